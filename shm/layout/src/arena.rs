//! Bump allocation of metadata, in the mutator.
//!
//! Invariant: memory is handed out once, and zeroed.

use std::ops::Range;
use std::sync::atomic::Ordering;

use rustix::mm::{Advice, madvise};

use crate::address_map::{IMMUTABLE, METHODS, MUTABLE};
use crate::{Ptr, Root, Slice, root};

/// Pages are committed this many bytes at a time, which costs a fraction of faulting them in one by one.
const COMMIT_BYTES: usize = 64 << 10;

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

    /// The addresses handed out so far.
    pub fn used(self) -> Range<usize> {
        let start = self.range().start;
        start..start + root().arena_bytes[self as usize].load(Ordering::Relaxed) as usize
    }

    pub fn remaining(self) -> usize {
        self.range().end - self.used().end
    }

    /// The address of `size` fresh zero bytes. Class definition refuses well before an arena is full.
    pub fn allocate_bytes(self, size: usize, alignment: usize) -> usize {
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
