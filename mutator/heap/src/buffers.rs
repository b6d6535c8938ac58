//! A thread's two allocation buffers.
//!
//! Invariant: a buffer's unused part counts among the thread's granted bytes only until the buffer is replaced.

use std::cell::Cell;
use std::ops::Range;

use craton_abi::allocation_site::Buffer;
use craton_abi::thread::HeapLocal;

use crate::memory::KIB;

/// A thread's buffers double from the first size to the last, so that idle threads hold little. The last is zeroed
/// just before it is used, and fits the first-level cache.
const FIRST_BUFFER_BYTES: usize = KIB;
pub const LAST_BUFFER_BYTES: usize = 32 * KIB;

/// Indices in `HeapLocal::private`.
pub const REQUESTS_SINCE_REFUSAL: usize = 0;
const BUFFER_BYTES: usize = 1;
/// Where the lasting buffer starts, compressed, if it is in the old space; else zero.
pub const OLD_BUFFER_START: usize = 2;
/// What the thread has pretenured since it last told the heap.
pub const UNREPORTED_BYTES: usize = 3;

fn bounds(local: &HeapLocal, buffer: Buffer) -> [&Cell<usize>; 2] {
    match buffer {
        Buffer::Ordinary => [&local.top, &local.end],
        Buffer::Lasting => [&local.lasting_top, &local.lasting_end],
    }
}

pub fn room(local: &HeapLocal, buffer: Buffer) -> usize {
    let [top, end] = bounds(local, buffer);
    end.get() - top.get()
}

/// Makes `free` the buffer, and returns what was left of the one before.
pub fn replace(local: &HeapLocal, buffer: Buffer, free: Range<usize>) -> Range<usize> {
    let [top, end] = bounds(local, buffer);
    let unused = top.replace(free.start)..end.replace(free.end);
    local.granted_bytes.update(|bytes| bytes + free.len() as u64 - unused.len() as u64);
    unused
}

/// The size for the thread's next buffer.
pub fn grow(local: &HeapLocal) -> usize {
    let size = &local.private[BUFFER_BYTES];
    size.update(|bytes| (2 * bytes).clamp(FIRST_BUFFER_BYTES as u32, LAST_BUFFER_BYTES as u32));
    size.get() as usize
}

/// Takes away the thread's buffers, of which none is old.
pub fn drop_young(local: &HeapLocal) {
    [Buffer::Ordinary, Buffer::Lasting].into_iter().for_each(|buffer| _ = replace(local, buffer, 0..0));
    local.private[BUFFER_BYTES].update(|bytes| bytes / 4);
}
