//! Allocates metadata, in the mutator: from what unloaded classes have left, or else by bumping a pointer.
//!
//! Invariant: memory that is not handed out is zero.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::mm::{Advice, madvise};

use crate::address_map::{IMMUTABLE, METHOD_STATE_DELTA, METHODS, MUTABLE};
use crate::{FreeRanges, Ptr, Root, Slice, mapping, root};

/// Pages are committed this many bytes at a time, which costs a fraction of faulting them in one by one.
const COMMIT_BYTES: usize = 64 << 10;
/// Sizes are rounded up to this, so that little padding keeps freed neighbours apart.
const GRAIN_BYTES: usize = 8;

static FREE: [Mutex<FreeRanges>; Arena::ALL.len()] = [const { Mutex::new(FreeRanges::new()) }; _];
/// The bytes in each of `FREE`, which spare most programs its lock.
static FREE_BYTES: [AtomicUsize; Arena::ALL.len()] = [const { AtomicUsize::new(0) }; _];

/// The memory of one allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block {
    start: u32,
    bytes: u32,
}

impl Block {
    /// What `Arena::allocate` gave.
    pub fn of<T: 'static>(value: Ptr<T>) -> Block {
        Block::with_tail(value, 0)
    }

    /// What `Arena::allocate_with_tail` gave.
    pub fn with_tail<T: 'static>(value: Ptr<T>, tail: usize) -> Block {
        Block { start: value.address(), bytes: (size_of::<T>() + tail).next_multiple_of(GRAIN_BYTES) as u32 }
    }

    /// A whole slice that an arena gave.
    pub fn of_slice<T: 'static>(values: Slice<T>) -> Block {
        Block { start: values.address(), bytes: size_of_val(values.as_slice()).next_multiple_of(GRAIN_BYTES) as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.bytes) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arena {
    /// `Method` records only.
    Methods,
    Immutable,
    Mutable,
}

impl Arena {
    pub const ALL: [Arena; 3] = [Arena::Methods, Arena::Immutable, Arena::Mutable];

    fn range(self) -> Range<usize> {
        match self {
            Arena::Methods => METHODS,
            Arena::Immutable => IMMUTABLE,
            Arena::Mutable => MUTABLE.start + size_of::<Root>().next_multiple_of(64)..MUTABLE.end,
        }
    }

    /// The addresses that have ever been handed out.
    pub fn used(self) -> Range<usize> {
        let start = self.range().start;
        start..start + root().arena_bytes[self as usize].load(Ordering::Relaxed) as usize
    }

    pub fn used_bytes(self) -> usize {
        self.used().len().saturating_sub(FREE_BYTES[self as usize].load(Ordering::Relaxed))
    }

    /// The bytes that small allocations can still get. Half of what has been freed is written off to fragmentation.
    pub fn remaining(self) -> usize {
        self.range().end - self.used().end + FREE_BYTES[self as usize].load(Ordering::Relaxed) / 2
    }

    /// Gives blocks back. They may be empty, or repeated.
    ///
    /// # Safety
    /// Nothing reads or writes them any more, in any process.
    pub unsafe fn release(mut blocks: Vec<Block>) {
        blocks.sort_unstable();
        blocks.dedup();
        for arena in Arena::ALL {
            let ranges = blocks.iter().map(|block| block.range());
            let mut joined: Vec<Range<usize>> = Vec::new();
            for range in ranges.filter(|range| !range.is_empty() && arena.range().contains(&range.start)) {
                match joined.last_mut() {
                    Some(last) if last.end == range.start => last.end = range.end,
                    _ => joined.push(range),
                }
            }
            // SAFETY: the caller has given up the blocks.
            joined.into_iter().for_each(|range| arena.with_free(|free| unsafe { arena.give(free, range) }));
        }
    }

    /// # Safety
    /// Nothing uses the range any more.
    unsafe fn give(self, free: &mut FreeRanges, range: Range<usize>) {
        let around = free.give(range.clone());
        let states = (self == Arena::Methods).then_some(METHOD_STATE_DELTA);
        for delta in [0].into_iter().chain(states) {
            // SAFETY: all around the range is free, and the lock keeps it so. A method's state goes with it.
            unsafe { mapping::clear(range.start + delta..range.end + delta, around.start + delta..around.end + delta) };
        }
    }

    fn with_free<T>(self, change: impl FnOnce(&mut FreeRanges) -> T) -> T {
        let mut free = FREE[self as usize].lock().expect("a panic ends the process");
        let result = change(&mut free);
        FREE_BYTES[self as usize].store(free.bytes(), Ordering::Relaxed);
        result
    }

    /// The address of `size` fresh zero bytes. Class definition refuses well before an arena is full.
    pub fn allocate_bytes(self, size: usize, alignment: usize) -> usize {
        let size = size.next_multiple_of(GRAIN_BYTES);
        let may_reuse = (1..=FREE_BYTES[self as usize].load(Ordering::Relaxed)).contains(&size);
        let reused = may_reuse.then(|| self.with_free(|free| free.take(size, alignment))).flatten();
        reused.unwrap_or_else(|| self.bump(size, alignment))
    }

    fn bump(self, size: usize, alignment: usize) -> usize {
        let range = self.range();
        let start_of = |used: u32| (range.start + used as usize).next_multiple_of(alignment);
        let claim =
            |used| Some(start_of(used) + size).filter(|&end| end <= range.end).map(|end| (end - range.start) as u32);
        let before = root().arena_bytes[self as usize].fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim);
        let before = before.expect("a metadata arena is full");
        let start = start_of(before);
        let fresh = (range.start + before as usize).next_multiple_of(COMMIT_BYTES)
            ..(start + size).next_multiple_of(COMMIT_BYTES);
        if !fresh.is_empty() {
            // SAFETY: the range is inside the arena, and populating changes no content. Failure only costs speed.
            let _ = unsafe { madvise(fresh.start as *mut _, fresh.len(), Advice::LinuxPopulateWrite) };
        }
        start
    }

    pub fn allocate<T: 'static>(self, value: T) -> Ptr<T> {
        self.allocate_with_tail(value, 0)
    }

    /// Places `value`, followed by `tail` zero bytes.
    pub fn allocate_with_tail<T: 'static>(self, value: T, tail: usize) -> Ptr<T> {
        let place = self.allocate_bytes(size_of::<T>() + tail, align_of::<T>()) as *mut T;
        // SAFETY: the place is fresh, aligned and large enough.
        Ptr::to(unsafe {
            place.write(value);
            &*place
        })
    }

    pub fn collect<T: 'static>(self, values: impl ExactSizeIterator<Item = T>) -> Slice<T> {
        let capacity = values.len();
        let place = self.allocate_bytes(size_of::<T>() * capacity, align_of::<T>()) as *mut T;
        // SAFETY: the place is fresh and aligned with room for `capacity` values, and the slice covers those written.
        Slice::of(unsafe {
            let written = values.take(capacity).enumerate().map(|(index, value)| place.add(index).write(value)).count();
            std::slice::from_raw_parts(place, written)
        })
    }

    pub fn copy<T: Copy + 'static>(self, values: &[T]) -> Slice<T> {
        let place = self.allocate_bytes(size_of_val(values), align_of::<T>()) as *mut T;
        // SAFETY: the place is fresh, aligned and large enough.
        Slice::of(unsafe {
            place.copy_from_nonoverlapping(values.as_ptr(), values.len());
            std::slice::from_raw_parts(place, values.len())
        })
    }

    /// # Safety
    /// All zeros is a valid `T`.
    pub unsafe fn zeroed<T: 'static>(self, length: usize) -> Slice<T> {
        let place = self.allocate_bytes(size_of::<T>() * length, align_of::<T>()) as *const T;
        // SAFETY: the place is fresh, aligned and zeroed, which the caller says is initialized.
        Slice::of(unsafe { std::slice::from_raw_parts(place, length) })
    }
}
