//! Finds the JDK whose class library Craton runs.
//!
//! Invariant: the places are tried in order and lazily, so a set `CRATON_JDK` or `JAVA_HOME` costs no search.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Context, JDK_LINK, LaunchError};

const FEATURE_VERSION: &str = "25";

/// Folders whose children are JDKs or conda environments.
const SYSTEM_FOLDERS: [&str; 6] =
    ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/opt/java", "/opt", "/opt/conda/envs"];
const USER_FOLDERS: [&str; 3] = [".sdkman/candidates/java", ".local/share/craton", ".jdks"];
const USER_CONDA_ROOTS: [&str; 6] =
    ["miniforge3", "miniconda3", "anaconda3", "micromamba", ".conda", ".local/share/mamba"];

const HOW_TO_INSTALL: &str = "\
Install a JDK 25, for example with one of
    sudo apt install openjdk-25-jdk-headless
    sudo dnf install java-25-openjdk-devel
    conda create -p ~/.local/share/craton/jdk -c conda-forge openjdk=25
or name one with --jdk, CRATON_JDK or JAVA_HOME.";

pub struct Jdk {
    pub home: PathBuf,
    /// The text of the `release` file: lines of `KEY="value"`.
    release: String,
}

impl Jdk {
    /// The JDK of any version at `folder`, which may also be a conda environment or a home that Craton has made.
    fn at(folder: &Path) -> Option<Self> {
        [folder.join(JDK_LINK), folder.to_owned(), folder.join("lib/jvm")].into_iter().find_map(|home| {
            let release = fs::read_to_string(home.join("release")).ok()?;
            home.join("lib/modules").is_file().then_some(Self { home, release })
        })
    }

    fn value(&self, key: &str) -> Option<&str> {
        let value = self.release.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
        Some(value.trim_matches('"'))
    }

    fn version(&self) -> &str {
        self.value("JAVA_VERSION").unwrap_or("of no stated version")
    }

    pub fn runtime_version(&self) -> &str {
        self.value("JAVA_RUNTIME_VERSION").unwrap_or_else(|| self.version())
    }

    fn is_supported(&self) -> bool {
        self.version().split(['.', '-', '+']).next() == Some(FEATURE_VERSION)
    }

    fn mismatch(&self, source: &str) -> String {
        format!("{source} names {}, which is Java {}, not {FEATURE_VERSION}", self.home.display(), self.version())
    }
}

/// `named` is the value of `--jdk`. A wrong one is an error, as is a `CRATON_JDK` that holds no JDK at all.
pub fn find(named: Option<&Path>, context: &mut Context) -> Result<Jdk, LaunchError> {
    let mut jdk = choose(named, context).map_err(|reason| LaunchError {
        status: 2,
        ..LaunchError::launcher(format!(
            "Error: Could not find Java SE Runtime Environment.\n{reason}.\n{HOW_TO_INSTALL}"
        ))
    })?;
    // Like `java`, report a `java.home` that is absolute and free of links.
    jdk.home = fs::canonicalize(&jdk.home).unwrap_or(jdk.home);
    Ok(jdk)
}

fn choose(named: Option<&Path>, context: &mut Context) -> Result<Jdk, String> {
    let open = |source: &str, folder: &Path| {
        Jdk::at(folder)
            .ok_or_else(|| format!("{source} names {}, which lacks lib/modules or release", folder.display()))
    };
    if let Some(folder) = named {
        let jdk = open("--jdk", folder)?;
        return if jdk.is_supported() { Ok(jdk) } else { Err(jdk.mismatch("--jdk")) };
    }
    if let Some(folder) = context.path("CRATON_JDK") {
        let jdk = open("CRATON_JDK", &folder)?;
        if jdk.is_supported() {
            return Ok(jdk);
        }
        context.warn(format_args!("{}; looking for another", jdk.mismatch("CRATON_JDK")));
    }
    let search_path = context.path("PATH").unwrap_or_default();
    let on_path = env::split_paths(&search_path).filter_map(|folder| home_of_java_in(&folder));
    let candidates = context.path("JAVA_HOME").into_iter().chain(on_path).chain(usual_homes(context));
    let found = candidates.filter_map(|folder| Jdk::at(&folder)).find(Jdk::is_supported);
    found.ok_or_else(|| format!("There is no JDK {FEATURE_VERSION} in JAVA_HOME, on PATH or in the usual folders"))
}

fn home_of_java_in(folder: &Path) -> Option<PathBuf> {
    let java = Some(folder.join("java")).filter(|java| java.exists())?;
    Some(fs::canonicalize(java).ok()?.parent()?.parent()?.to_owned())
}

fn usual_homes(context: &Context) -> impl Iterator<Item = PathBuf> {
    let home = context.path("HOME");
    let in_home =
        |names: &[&str]| -> Vec<_> { names.iter().filter_map(|name| Some(home.as_ref()?.join(name))).collect() };
    let mut conda_roots = in_home(&USER_CONDA_ROOTS);
    conda_roots.extend(["CONDA_PREFIX", "MAMBA_ROOT_PREFIX"].into_iter().filter_map(|name| context.path(name)));

    let mut folders = Vec::from(SYSTEM_FOLDERS.map(PathBuf::from));
    folders.extend(context.path("SDKMAN_CANDIDATES_DIR").map(|candidates| candidates.join("java")));
    folders.extend(in_home(&USER_FOLDERS));
    folders.extend(conda_roots.iter().map(|root| root.join("envs")));
    folders.into_iter().flat_map(children).chain(conda_roots)
}

/// In descending order of name, which puts later releases first.
fn children(folder: PathBuf) -> Vec<PathBuf> {
    let mut children: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path()).collect();
    children.sort_unstable_by(|a, b| b.cmp(a));
    children
}
