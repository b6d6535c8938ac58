//! Programs that need a JNI library.

use std::path::PathBuf;
use std::process::Command;

use craton_tests::{Outcome, classes, craton, jdk_tool, tests_folder};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    tests_folder().join("fixtures").join(name)
}

#[test]
fn a_jni_library_sees_what_it_sees_on_hotspot() {
    let folder = TempDir::new().unwrap();
    let library = folder.path().join("libnatives.so");
    let include = PathBuf::from(jdk_tool("../include").get_program());
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-pthread", "-I"]).arg(&include).arg("-I").arg(include.join("linux"));
    Outcome::of(compiler.arg(fixture("jni/natives.c")).arg("-o").arg(&library)).assert_success();

    let run = |mut vm: Command, options: &[&str]| {
        vm.args(options).args(["--enable-native-access=ALL-UNNAMED", "-cp"]).arg(classes(&fixture("jni")));
        Outcome::of(vm.arg("Natives").arg(&library)).assert_success()
    };
    let expected = run(jdk_tool("java"), &[]);
    assert!(expected.contains("references: 1 1 kinds 1 2 3\n"), "{expected}");
    for options in [&[][..], &["-Xcomp"], &["--gc-stress=7"]] {
        assert_eq!(run(craton(), options), expected, "{options:?}");
    }
}
