//! `craton java-home`: makes a Java home whose launchers are Craton, and whose other files are links into a JDK.
//!
//! The launchers are hard links to one copy of the executable, and not symbolic links or scripts. So a script that
//! resolves `java` with `readlink -f`, and a program that starts its own executable again, both stay inside the home.
//!
//! Invariant: each entry is replaced atomically, so VMs that start meanwhile find the old one or the new one.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use craton_cache::{Key, build_identity};
use craton_cli::{HomeFolder, JDK_LINK, Launcher};

const OWN_EXECUTABLE: &str = "/proc/self/exe";
/// Names the build and the JDK that the home was last made from. It is written last.
const STAMP: &str = "craton-stamp";
const DRAFT: &str = "craton-draft";

/// Makes the home or brings it up to date, and gives its path as a line.
pub fn java_home(jdk: &Path, folder: HomeFolder) -> anyhow::Result<String> {
    let home = match folder {
        HomeFolder::Named(home) => home,
        HomeFolder::Below(parent) => parent.join(default_name(jdk)?),
    };
    let home = update(jdk, &home).with_context(|| home.display().to_string())?;
    Ok(format!("{}\n", home.display()))
}

/// Each pair of an installed Craton and a JDK has its own home, whose name outlasts upgrades of both.
fn default_name(jdk: &Path) -> io::Result<String> {
    let key = Key::of(&[std::env::current_exe()?.as_os_str().as_bytes(), jdk.as_os_str().as_bytes()]);
    Ok(format!("java-25-{:08x}", key.0 as u32))
}

fn update(jdk: &Path, home: &Path) -> anyhow::Result<PathBuf> {
    fs::create_dir_all(home)?;
    let home = home.canonicalize()?;
    let lock = File::open(&home)?;
    lock.lock()?;
    let build = build_identity().context("this executable has no build ID")?;
    let stamp = build.and(jdk.as_os_str().as_bytes()).and(&fs::read(jdk.join("release"))?).to_string();
    if fs::read_to_string(home.join(STAMP)).is_ok_and(|found| found == stamp) {
        return Ok(home);
    }
    let is_ours = home.join(JDK_LINK).is_symlink() || names_in(&home)?.iter().all(|name| name == DRAFT);
    ensure!(is_ours, "it holds other files; name a folder that is new, empty or made by this command");

    let place = |name: &Path, make: &dyn Fn(&Path) -> io::Result<()>| {
        let draft = home.join(DRAFT);
        let _ = fs::remove_file(&draft);
        make(&draft).and_then(|()| fs::rename(&draft, home.join(name)))
    };
    place(Path::new(JDK_LINK), &|draft| symlink(jdk, draft))?;
    for name in names_in(jdk)?.iter().filter(|&name| name != "bin") {
        place(name, &|draft| symlink(Path::new(JDK_LINK).join(name), draft))?;
    }
    fs::create_dir_all(home.join("bin"))?;
    place(Path::new("bin/java"), &|draft| fs::copy(OWN_EXECUTABLE, draft).map(drop))?;
    for name in names_in(&jdk.join("bin"))?.iter().filter(|&name| name != "java") {
        let launcher = Path::new("bin").join(name);
        place(&launcher, &|draft| match Launcher::named(name.as_os_str()) {
            Some(_) => fs::hard_link(home.join("bin/java"), draft),
            None => symlink(Path::new("..").join(JDK_LINK).join(&launcher), draft),
        })?;
    }
    place(Path::new(STAMP), &|draft| fs::write(draft, &stamp))?;
    Ok(home)
}

fn names_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect()
}
