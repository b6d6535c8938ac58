//! A user's folder of files, which is shared with HotSpot, and perhaps with other containers.
//!
//! Invariant: a VM holds an exclusive `flock` on its file, and nobody removes a file that another has locked.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{AtFlags, Dir, FlockOperation, Mode, OFlags, flock, mkdir, open, openat, unlinkat};
use rustix::process::{Pid, geteuid, getpid, test_kill_process};

/// Anyone can put a link or a pipe into `/tmp`.
pub const WARY: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

pub struct Folder(File);

impl Folder {
    /// Makes it if need be, and refuses one that somebody else could change.
    pub fn open(path: &Path) -> io::Result<Folder> {
        let _ = mkdir(path, Mode::from(0o755));
        let folder = File::from(open(path, WARY | OFlags::DIRECTORY, Mode::empty())?);
        let metadata = folder.metadata()?;
        let is_private = metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o022 == 0;
        is_private.then_some(Folder(folder)).ok_or_else(|| io::ErrorKind::PermissionDenied.into())
    }

    /// A VM that is killed leaves its file behind.
    pub fn remove_stale_files(&self) -> io::Result<()> {
        for entry in Dir::read_from(&self.0)? {
            let entry = entry?;
            let name = entry.file_name();
            let pid = name.to_str().ok().and_then(|name| Pid::from_raw(name.parse().ok().filter(|&pid| pid > 0)?));
            if pid.is_some_and(|pid| pid == getpid() || test_kill_process(pid).is_err())
                && let Ok(file) = openat(&self.0, name, WARY, Mode::empty())
                && flock(&file, FlockOperation::NonBlockingLockExclusive).is_ok()
            {
                let _ = unlinkat(&self.0, name, AtFlags::empty());
            }
        }
        Ok(())
    }

    /// Adds the file of this process. The mapping holds its lock, and takes none of the program's descriptors.
    pub fn add(&self, contents: &[u8]) -> io::Result<MmapRaw> {
        let flags = WARY | OFlags::RDWR | OFlags::CREATE | OFlags::EXCL;
        let mut file = File::from(openat(&self.0, own_name(), flags, Mode::from(0o600))?);
        flock(&file, FlockOperation::NonBlockingLockExclusive)?;
        file.write_all(contents).and_then(|()| MmapOptions::new().map_raw_read_only(&file)).inspect_err(|_| {
            let _ = unlinkat(&self.0, own_name(), AtFlags::empty());
        })
    }
}

pub fn own_name() -> String {
    std::process::id().to_string()
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn only_the_unlocked_files_of_ended_processes_are_stale() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("files");
        let folder = Folder::open(&path).unwrap();
        // Linux has no pid above 2^22.
        let (ended, in_container) = ("5000000".to_owned(), "5000001".to_owned());
        let running = std::os::unix::process::parent_id().to_string();
        let names = [ended, own_name(), in_container, running, "notes".into(), "-1".into()];
        let files = names.each_ref().map(|name| File::create(path.join(name)).unwrap());
        flock(&files[2], FlockOperation::LockExclusive).unwrap();
        folder.remove_stale_files().unwrap();
        assert_eq!(names.map(|name| path.join(name).exists()), [false, false, true, true, true, true]);
    }

    #[test]
    fn the_file_of_a_running_vm_with_the_same_pid_is_kept() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("files");
        let folder = Folder::open(&path).unwrap();
        let _lock = folder.add(b"first").unwrap();
        folder.remove_stale_files().unwrap();
        assert!(folder.add(b"second").is_err());
        assert_eq!(fs::read(path.join(own_name())).unwrap(), b"first");
    }

    #[test]
    fn a_link_and_a_folder_that_others_can_write_are_refused() {
        let temp = tempfile::tempdir().unwrap();
        let (path, link) = (temp.path().join("files"), temp.path().join("link"));
        Folder::open(&path).unwrap();
        symlink(&path, &link).unwrap();
        assert!(Folder::open(&link).is_err());
        fs::set_permissions(&path, Permissions::from_mode(0o777)).unwrap();
        assert!(Folder::open(&path).is_err());
    }
}
