//! Maps regions of the address map.
//!
//! Invariant: a mapping never replaces another, and lasts as long as the process.

use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, OnceLock};

use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags, fcntl_add_seals, ftruncate, memfd_create};
pub use rustix::mm::ProtFlags as Protection;
use rustix::mm::{Advice, MapFlags, madvise, mmap, mmap_anonymous};

use crate::address_map::METADATA;

pub const READ_WRITE: Protection = Protection::READ.union(Protection::WRITE);
const FIXED: MapFlags = MapFlags::FIXED_NOREPLACE.union(MapFlags::NORESERVE);

/// An unnamed, sparse file of `length` zero bytes. It cannot shrink, so others may safely map it.
pub fn create_shared(name: &str, length: usize) -> io::Result<OwnedFd> {
    let file = memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    ftruncate(&file, length as u64)?;
    fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::SEAL)?;
    Ok(file)
}

/// A descriptor of the same file that refuses writable mapping and truncation.
pub fn read_only(file: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)
}

/// Maps `file` from its start over `range`. A forked child does not inherit it.
pub fn map_shared(range: Range<usize>, file: BorrowedFd<'_>, protection: Protection) -> io::Result<()> {
    // SAFETY: `FIXED_NOREPLACE` fails instead of touching an existing mapping.
    unsafe {
        let start = mmap(range.start as *mut c_void, range.len(), protection, MapFlags::SHARED | FIXED, file, 0)?;
        Ok(madvise(start, range.len(), Advice::LinuxDontFork)?)
    }
}

/// Maps writable zero pages over `range`.
pub fn map_private(range: Range<usize>) -> io::Result<()> {
    // SAFETY: `FIXED_NOREPLACE` fails instead of touching an existing mapping.
    unsafe { mmap_anonymous(range.start as *mut c_void, range.len(), READ_WRITE, MapFlags::PRIVATE | FIXED) }?;
    Ok(())
}

/// Zeroes `range` of a writable, shared mapping. Where it makes a large part of `unused` whole, the memory of that goes
/// back to the system.
///
/// # Safety
/// `unused` includes `range`, is zero elsewhere, and nothing accesses it meanwhile.
pub unsafe fn clear(range: Range<usize>, unused: Range<usize>) {
    const CHUNK_BYTES: usize = 64 << 10;
    let start = unused.start.next_multiple_of(CHUNK_BYTES).max(range.start / CHUNK_BYTES * CHUNK_BYTES);
    let end = (unused.end / CHUNK_BYTES * CHUNK_BYTES).min(range.end.next_multiple_of(CHUNK_BYTES));
    // SAFETY: the chunks lie in `unused`, and a hole reads as zeros.
    let is_punched = start < end && unsafe { madvise(start as *mut c_void, end - start, Advice::LinuxRemove) }.is_ok();
    let rest = if is_punched { [range.start..start, end..range.end] } else { [range, 0..0] };
    for part in rest.into_iter().filter(|part| !part.is_empty()) {
        // SAFETY: the part lies in `range`.
        unsafe { (part.start as *mut u8).write_bytes(0, part.len()) };
    }
}

/// Creates and maps empty, writable metadata on the first call. The descriptor is what services attach to.
pub fn create_metadata() -> io::Result<BorrowedFd<'static>> {
    static FILE: OnceLock<OwnedFd> = OnceLock::new();
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    if let Some(file) = FILE.get() {
        return Ok(file.as_fd());
    }
    let file = create_shared("craton-metadata", METADATA.len())?;
    map_shared(METADATA, file.as_fd(), READ_WRITE)?;
    Ok(FILE.get_or_init(|| file).as_fd())
}

/// Maps the mutator's metadata into a service, read-only.
pub fn attach_metadata(file: BorrowedFd<'_>) -> io::Result<()> {
    map_shared(METADATA, file, Protection::READ)
}
