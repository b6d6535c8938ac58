//! What a process that a VM has started does with the descriptors that it inherits.

use std::os::fd::RawFd;
use std::{fs, io};

/// Closes all but the standard ones. The JDK opens files without `O_CLOEXEC`, and a pipe held open here would keep its
/// reader waiting.
///
/// # Safety
/// Nothing in this process may own a descriptor yet.
pub unsafe fn close_inherited_descriptors() -> io::Result<()> {
    let names = fs::read_dir("/proc/self/fd")?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    let descriptors = names.iter().filter_map(|name| name.to_str()?.parse::<RawFd>().ok());
    for descriptor in descriptors.filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing owns it. The folder's own is closed already, and gives `EBADF`.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
