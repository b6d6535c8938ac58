//! Jars from Debian's packages, which are downloaded and unpacked on first use, and not installed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use craton_tests::{Outcome, files_below};

/// The folder `usr/share` of the package.
pub fn shared_files(package: &str) -> PathBuf {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("debian");
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(cache.join("lock")).unwrap();
    lock.lock().unwrap();
    let folder = cache.join(package);
    if !folder.exists() {
        let scratch = tempfile::tempdir_in(&cache).unwrap();
        let apt = |arguments: &[&str]| Outcome::of(Command::new("apt-get").args(arguments).current_dir(&scratch));
        // A fresh machine has no lists of packages yet.
        if apt(&["download", package]).status != 0 {
            apt(&["update"]).assert_success();
            apt(&["download", package]).assert_success();
        }
        let (archive, unpacked) = (files_below(scratch.path(), "deb").remove(0), scratch.path().join("unpacked"));
        Outcome::of(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(&unpacked)).assert_success();
        fs::rename(unpacked, &folder).unwrap();
    }
    folder.join("usr/share")
}

/// Of the working folder, and of each package's jar with the given name.
pub fn class_path(jars: &[(&str, &str)]) -> OsString {
    let paths = jars.iter().map(|(package, jar)| shared_files(package).join(jar));
    std::env::join_paths(paths.chain([".".into()])).unwrap()
}
