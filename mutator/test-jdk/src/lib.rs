//! Gives tests the JDK's classes, its tools, and damaged class files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use craton_jimage::Image;
use proptest::prelude::{Strategy, any};
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

/// The JDK that `craton run` would use.
pub fn home() -> &'static Path {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut context = craton_cli::Context::new(&|name| std::env::var_os(name));
        match craton_cli::parse(vec!["run".into(), "Main".into()], &mut context) {
            Ok(craton_cli::Command::Run(options)) => options.jdk_home.clone(),
            _ => panic!("the tests need a JDK 25; `craton run -version` says how to install one"),
        }
    });
    &HOME
}

pub fn image() -> &'static Image {
    static IMAGE: LazyLock<Image> = LazyLock::new(|| Image::open(home().join("lib/modules")).unwrap());
    &IMAGE
}

/// The class file of a class in any of the JDK's modules.
pub fn class_bytes(name: &[u8]) -> Option<Vec<u8>> {
    let package = &name[..name.iter().rposition(|&byte| byte == b'/')?];
    image().find_class(image().module_of_package(package)?, name).unwrap().map(Into::into)
}

/// The name and class file of each class of `module` whose name starts with `prefix`, sorted by name.
pub fn classes(module: &str, prefix: &str) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut names: Vec<_> = image().class_names(module).filter(|name| name.starts_with(prefix.as_bytes())).collect();
    names.sort();
    let bytes_of = |name: &[u8]| image().find_class(module, name).unwrap().unwrap().into();
    names.into_iter().map(|name| (name.clone(), bytes_of(&name))).collect()
}

/// Runs one of the JDK's tools, which must succeed, and gives what it prints.
pub fn run(tool: &str, arguments: &[&dyn AsRef<OsStr>]) -> String {
    let output = Command::new(home().join("bin").join(tool)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{tool} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

/// Makes a property test try the same inputs in every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..Config::default() }
}

/// A change to one byte.
#[derive(Clone, Debug)]
pub struct Mutation {
    place: Index,
    keep: u8,
    add: u8,
}

impl Mutation {
    /// Small changes, which often give another plausible index or opcode, and arbitrary ones.
    pub fn any() -> impl Strategy<Value = Mutation> {
        (any::<Index>(), select(&[0, 1, 2, 3][..]), any::<u8>()).prop_map(|(place, sort, byte)| {
            let (keep, add) = [(0xff, 1), (0xff, 0xff), (0, byte), (0xff, 1 << (byte % 8))][sort];
            Mutation { place, keep, add }
        })
    }

    pub fn apply(&self, bytes: &mut [u8]) {
        let byte = self.place.get_mut(bytes);
        *byte = (*byte & self.keep).wrapping_add(self.add);
    }
}
