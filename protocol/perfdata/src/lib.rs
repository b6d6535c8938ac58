//! The files `/tmp/hsperfdata_USER/PID`, by which `jps`, `jcmd` and the Attach API find the Java VMs of a machine.
//!
//! Craton's holds only constant strings, so no pause ever waits for a write to it.

mod folder;
mod format;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use memmap2::{MmapOptions, MmapRaw};
use nix::unistd::{Uid, User};
use parking_lot::Mutex;
use rustix::fs::{Mode, open};

use crate::folder::{Folder, WARY, own_name};

const FOLDER_PREFIX: &str = "hsperfdata_";

enum OwnFile {
    NotYet,
    Published { path: PathBuf, _lock: MmapRaw },
    Withdrawn,
}

static OWN_FILE: Mutex<OwnFile> = Mutex::new(OwnFile::NotYet);

/// Lists this process with the named `strings`, unless it is already ending.
pub fn publish(strings: &[(&str, &str)]) -> io::Result<()> {
    let user = User::from_uid(Uid::effective())?.ok_or(io::ErrorKind::NotFound)?;
    let path = Path::new("/tmp").join(format!("{FOLDER_PREFIX}{}", user.name));
    let folder = Folder::open(&path)?;
    folder.remove_stale_files()?;
    let mut own = OWN_FILE.lock();
    if matches!(*own, OwnFile::NotYet) {
        *own = OwnFile::Published { _lock: folder.add(&format::encode(strings))?, path: path.join(own_name()) };
    }
    Ok(())
}

/// For when the process ends.
pub fn withdraw() {
    let mut own = OWN_FILE.lock();
    if let OwnFile::Published { path, .. } = &*own {
        let _ = fs::remove_file(path);
    }
    *own = OwnFile::Withdrawn;
}

/// Maps the file of any VM, read-only. In a container, that has a `/tmp` and a pid of its own.
pub fn map(pid: u32) -> io::Result<MmapRaw> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
    let inner_pid = pids.and_then(|pids| pids.split_whitespace().last()).ok_or(io::ErrorKind::NotFound)?;
    let folders = fs::read_dir(format!("/proc/{pid}/root/tmp"))?.flatten();
    let folders = folders.filter(|it| it.file_name().as_encoded_bytes().starts_with(FOLDER_PREFIX.as_bytes()));
    let files = folders.filter_map(|it| open(it.path().join(inner_pid), WARY, Mode::empty()).ok().map(File::from));
    // An earlier process with this pid may have left a file under another user's name.
    let newest = files.max_by_key(|file| file.metadata().and_then(|it| it.modified()).ok());
    MmapOptions::new().map_raw_read_only(&newest.ok_or(io::ErrorKind::NotFound)?)
}
