//! Maps the heap's part of the address map, and advises the kernel about it.
//!
//! Invariant: only `release` gives advice that changes content, and only for the nursery and the old space.

use std::arch::x86_64::{_mm_setzero_si128, _mm_sfence, _mm_stream_si128};
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use craton_layout::address_map::{CARDS, NURSERY, OLD_SPACE};
use craton_layout::mapping::{READ_WRITE, create_shared, map_private, map_shared};
pub use craton_mark::tables::HUGE_PAGE_BYTES;
use craton_mark::tables::{HEAP_TABLES, MARK_TABLES, MARKED_LINES, OBJECTS, ObjectBits, PRIVATE_TABLES, WHITE};

use crate::card_table::{CARD_BYTES, card};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const PAGE_BYTES: usize = 4 * KIB;

/// Linux 6.1; the `libc` crate has it for glibc only.
const MADV_COLLAPSE: i32 = 25;

/// How often pages of the old space have been returned to the system.
pub static OLD_RELEASES: AtomicU64 = AtomicU64::new(0);

/// The files that the service may read.
pub struct SharedFiles {
    pub old_space: OwnedFd,
    pub heap_tables: OwnedFd,
}

pub fn map() -> io::Result<SharedFiles> {
    [CARDS, NURSERY, PRIVATE_TABLES].into_iter().try_for_each(map_private)?;
    advise(NURSERY, libc::MADV_HUGEPAGE);
    advise(NURSERY, libc::MADV_DONTFORK);
    Ok(SharedFiles {
        old_space: map_file("craton-old-space", OLD_SPACE)?,
        heap_tables: map_file("craton-heap-tables", HEAP_TABLES)?,
    })
}

pub fn map_mark_tables() -> io::Result<OwnedFd> {
    map_file("craton-mark-tables", MARK_TABLES)
}

/// Puts empty mark tables in the place of the present ones. Returns their file, unless none could be made.
///
/// # Safety
/// No other thread is using the mark tables.
pub unsafe fn replace_mark_tables() -> Option<OwnedFd> {
    // SAFETY: by the caller's promise, nothing uses the range until it is mapped again below.
    unsafe { libc::munmap(MARK_TABLES.start as *mut _, MARK_TABLES.len()) };
    // A program that has used up its descriptors marks for itself, in private memory.
    map_mark_tables().inspect_err(|_| map_private(MARK_TABLES).expect("the range was just unmapped")).ok()
}

fn map_file(name: &str, range: Range<usize>) -> io::Result<OwnedFd> {
    let file = create_shared(name, range.len())?;
    map_shared(range, file.as_fd(), READ_WRITE)?;
    Ok(file)
}

/// The old space has grown by the huge page at `address`. Its tables are read at random, so they too get a huge page,
/// once it has grown into a quarter of one.
pub fn collapse_tables(address: usize) {
    let is_due = |heap_bytes_per_byte: usize| {
        let span = heap_bytes_per_byte * HUGE_PAGE_BYTES;
        address % span == span / 4
    };
    if is_due(ObjectBits::WORD_SPAN / 8) {
        [OBJECTS, WHITE].iter().for_each(|table| collapse(table.word(address).as_ptr() as usize));
    }
    if is_due(CARD_BYTES) {
        collapse(card(address).as_ptr() as usize);
        collapse(MARKED_LINES.word(address).as_ptr() as usize);
    }
}

/// Backs an address of the heap, its tables or the code cache with a huge page, if the kernel can. No content changes.
pub fn collapse(address: usize) {
    let start = address & !(HUGE_PAGE_BYTES - 1);
    // The kernel collapses only what has at least one page.
    advise(start..start + PAGE_BYTES, libc::MADV_POPULATE_WRITE);
    advise(start..start + HUGE_PAGE_BYTES, MADV_COLLAPSE);
}

/// Gives memory to a part of the heap ahead of its use. No content changes.
pub fn populate(range: Range<usize>) {
    advise(range, libc::MADV_POPULATE_WRITE);
}

/// Returns the memory behind whole pages of the nursery or the old space, which then read as zero if this succeeds.
///
/// # Safety
/// The range holds no object.
pub unsafe fn release(range: Range<usize>) -> bool {
    let is_old = OLD_SPACE.contains(&range.start);
    let is_released = advise(range, if is_old { libc::MADV_REMOVE } else { libc::MADV_DONTNEED });
    OLD_RELEASES.fetch_add(is_old.into(), SeqCst);
    is_released
}

/// # Safety
/// The range is the caller's own part of the heap.
#[inline]
pub unsafe fn fill(range: Range<usize>, byte: u8) {
    // SAFETY: by the caller's promise.
    unsafe { (range.start as *mut u8).write_bytes(byte, range.len()) }
}

/// Zeroes whole lines past the caches. That is faster than `fill`, if they are not used before the caches have moved on.
///
/// # Safety
/// The range is the caller's own part of the heap, and its ends are multiples of 16.
pub unsafe fn stream_zeros(range: Range<usize>) {
    // SAFETY: by the caller's promise; SSE2 is part of x86-64, and the fence orders the stores as ordinary ones.
    unsafe {
        range.step_by(16).for_each(|address| _mm_stream_si128(address as *mut _, _mm_setzero_si128()));
        _mm_sfence();
    }
}

fn advise(range: Range<usize>, advice: i32) -> bool {
    // SAFETY: only `release`, which is unsafe, passes advice that changes content.
    unsafe { libc::madvise(range.start as *mut _, range.len(), advice) == 0 }
}
