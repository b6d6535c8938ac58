//! The work of a marking, shared by all markers in all processes.
//!
//! A marker takes work, and gives back what is left after a bounded slice. Nobody waits for the lock, as its holder
//! may be stopped or dead.
//!
//! Invariant: marking is complete exactly when the pool is empty and every marker has given back what it took. A marker
//! that dies in a slice therefore keeps the marking incomplete for good.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize};

use craton_layout::ObjRef;
use craton_layout::address_map::OLD_SPACE;

use crate::tables::{BLOCK_BYTES, POOL, WHITE};

const REFERENCES: Range<usize> = POOL.start + 4096..POOL.start + (1 << 30);
const STACK: Range<usize> = REFERENCES.end..POOL.end;

/// How much of the old space one slice whitens.
const WHITEN_BYTES: usize = 64 * BLOCK_BYTES;
/// The most entries that one slice takes.
const BATCH: usize = 256;
const LOCK_ATTEMPTS: usize = 512;

/// An object to scan.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Work {
    pub object: ObjRef,
    /// The array element to go on from; zero for a whole object; or `UNCLAIMED`.
    pub next: u32,
}

impl Work {
    /// A root that was offered before `WHITE` was complete.
    pub const UNCLAIMED: u32 = u32::MAX;
}

/// Which `SoftReference`s keep their referents.
#[derive(Clone, Copy, Debug)]
pub struct SoftPolicy {
    /// Of `SoftReference.timestamp`. Zero means that none does.
    pub timestamp_offset: u32,
    /// Those last used at this time or later do.
    pub cutoff: i64,
}

impl SoftPolicy {
    pub const CLEAR_ALL: Self = Self { timestamp_offset: 0, cutoff: 0 };
}

#[repr(C)]
pub struct Pool {
    locked: AtomicBool,
    /// The markers that are in a slice.
    active: AtomicUsize,
    length: AtomicUsize,
    references: AtomicUsize,
    /// The part of the old space that no marker has yet taken to whiten.
    unwhitened: [AtomicUsize; 2],
    marked_bytes: AtomicUsize,
    soft_timestamp_offset: AtomicU32,
    soft_cutoff: AtomicI64,
    whitening: AtomicBool,
}

/// Proof that the pool is locked.
pub struct Locked(&'static Pool);

pub(crate) enum Taken {
    Whiten(Range<usize>),
    Objects,
    /// Others hold all the work.
    Busy,
    Drained,
}

/// The caller has mapped the mark tables. All zeros is a pool with no marking in progress.
#[inline]
pub fn pool() -> &'static Pool {
    // SAFETY: every field is atomic, and valid when zero. Without the mapping, an access faults.
    unsafe { &*(POOL.start as *const Pool) }
}

impl Pool {
    /// Gives up after some microseconds.
    pub fn try_lock(&'static self) -> Option<Locked> {
        for _ in 0..LOCK_ATTEMPTS {
            if !self.locked.load(Relaxed) && !self.locked.swap(true, Acquire) {
                return Some(Locked(self));
            }
            std::hint::spin_loop();
        }
        None
    }

    /// Whether `WHITE` is still being filled.
    pub fn is_whitening(&self) -> bool {
        self.whitening.load(Acquire)
    }

    /// The bytes of the objects marked so far.
    pub fn marked_bytes(&self) -> usize {
        self.marked_bytes.load(Relaxed)
    }

    /// A hint, for those who poll without disturbing the markers.
    pub fn looks_idle(&self) -> bool {
        self.active.load(Relaxed) == 0 && self.length.load(Relaxed) == 0 && !self.is_whitening()
    }

    pub(crate) fn soft_policy(&self) -> SoftPolicy {
        SoftPolicy {
            timestamp_offset: self.soft_timestamp_offset.load(Relaxed),
            cutoff: self.soft_cutoff.load(Relaxed),
        }
    }
}

impl Locked {
    /// Starts a marking of the old objects below `limit`, which is a multiple of the block size.
    pub fn begin(&self, limit: usize, soft: SoftPolicy) {
        let pool = self.0;
        pool.unwhitened[0].store(OLD_SPACE.start, Relaxed);
        pool.unwhitened[1].store(limit, Relaxed);
        pool.whitening.store(limit > OLD_SPACE.start, Relaxed);
        pool.marked_bytes.store(0, Relaxed);
        pool.soft_timestamp_offset.store(soft.timestamp_offset, Relaxed);
        pool.soft_cutoff.store(soft.cutoff, Relaxed);
    }

    /// Makes old objects, and what they reach, live in this marking.
    pub fn offer(&self, objects: &[ObjRef]) {
        let objects = objects.iter().copied();
        if self.0.is_whitening() {
            append(STACK, &self.0.length, objects.map(|object| Work { object, next: Work::UNCLAIMED }));
        } else {
            let white = objects.filter(|object| WHITE.claim(object.address()));
            append(STACK, &self.0.length, white.map(|object| Work { object, next: 0 }));
        }
    }

    /// Removes the marked `Reference`s whose referents were white when they were scanned.
    pub fn take_references(&self) -> Vec<ObjRef> {
        let mut references = Vec::new();
        remove(REFERENCES, &self.0.references, usize::MAX, &mut references);
        references
    }

    pub(crate) fn take(&self, stack: &mut Vec<Work>) -> Taken {
        let pool = self.0;
        let [start, limit] = [0, 1].map(|index| pool.unwhitened[index].load(Relaxed));
        let length = pool.length.load(Relaxed);
        let taken = if start < limit {
            let end = limit.min(start + WHITEN_BYTES);
            pool.unwhitened[0].store(end, Relaxed);
            Taken::Whiten(start..end)
        } else if length > 0 && !pool.is_whitening() {
            remove(STACK, &pool.length, length.div_ceil(2).min(BATCH), stack);
            Taken::Objects
        } else {
            return if pool.active.load(Relaxed) == 0 { Taken::Drained } else { Taken::Busy };
        };
        pool.active.fetch_add(1, Relaxed);
        taken
    }

    pub(crate) fn give_back(&self, stack: &mut Vec<Work>, references: &mut Vec<ObjRef>, marked_bytes: usize) {
        let pool = self.0;
        append(STACK, &pool.length, stack.drain(..));
        append(REFERENCES, &pool.references, references.drain(..));
        pool.marked_bytes.fetch_add(marked_bytes, Relaxed);
        let was_last = pool.active.fetch_sub(1, Relaxed) == 1;
        if was_last && pool.unwhitened[0].load(Relaxed) >= pool.unwhitened[1].load(Relaxed) {
            pool.whitening.store(false, Release);
        }
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        self.0.locked.store(false, Release);
    }
}

fn append<T>(area: Range<usize>, length: &AtomicUsize, values: impl Iterator<Item = T>) {
    let mut count = length.load(Relaxed);
    for value in values {
        assert!(count < area.len() / size_of::<T>(), "the marking pool is full");
        // SAFETY: the place is inside `area`, which the holder of the lock has to itself.
        unsafe { (area.start as *mut T).add(count).write(value) };
        count += 1;
    }
    length.store(count, Relaxed);
}

/// Moves up to `most` values from the top of `area` into `into`.
fn remove<T: Copy>(area: Range<usize>, length: &AtomicUsize, most: usize, into: &mut Vec<T>) {
    let count = length.load(Relaxed).min(area.len() / size_of::<T>());
    let left = count.saturating_sub(most);
    // SAFETY: `append` wrote `count` values into `area`, which the holder of the lock has to itself.
    into.extend_from_slice(unsafe { &std::slice::from_raw_parts(area.start as *const T, count)[left..] });
    length.store(left, Relaxed);
}
