//! The nursery's three spaces: eden between two survivor spaces.
//!
//! Invariant: eden and either survivor space are adjacent, so one comparison tells whether a minor collection moves an
//! object. Only one survivor space holds objects between collections.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use craton_layout::ObjRef;
use craton_layout::address_map::NURSERY;

use crate::memory::{self, HUGE_PAGE_BYTES, MIB};

const SURVIVOR_SPAN: usize = 256 * MIB;
const EDEN: Range<usize> = NURSERY.start + SURVIVOR_SPAN..NURSERY.end - SURVIVOR_SPAN;
/// The rest of eden's addresses are for allocations that are granted beyond its limit.
pub const LARGEST_EDEN_BYTES: usize = 448 * MIB;
/// Under stress, eden moves through this much memory before it reuses an address.
const ROTATION_BYTES: usize = 4 * MIB;
/// Fills vacated memory when debugging. As a class, it is an address at which nothing is mapped.
const POISON: u8 = 0x0e;

pub struct Eden {
    start: AtomicUsize,
    top: AtomicUsize,
    limit: AtomicUsize,
    /// Memory from here on was zero when eden was last emptied.
    untouched: AtomicUsize,
}

impl Eden {
    pub fn new(capacity: usize) -> Self {
        let [start, top, untouched] = [EDEN.start; 3].map(AtomicUsize::new);
        Self { start, top, limit: (EDEN.start + capacity).into(), untouched }
    }

    /// Takes between `least` and `most` zeroed bytes. With `granted`, it may pass the limit.
    pub fn take(&self, least: usize, most: usize, granted: bool) -> Option<Range<usize>> {
        let limit = self.limit.load(Relaxed);
        let end_from = |top: usize| (top + most).min(limit).max(top + least);
        let claim = |top| Some(end_from(top)).filter(|&end| end <= if granted { EDEN.end } else { limit });
        let start = self.top.fetch_update(Relaxed, Relaxed, claim).ok()?;
        let end = end_from(start);
        // SAFETY: the update above made the range this thread's own.
        unsafe { memory::fill(start..end.min(self.untouched.load(Relaxed)), 0) };
        Some(start..end)
    }

    pub fn used(&self) -> Range<usize> {
        self.start.load(Relaxed)..self.top.load(Relaxed)
    }

    pub fn capacity(&self) -> usize {
        self.limit.load(Relaxed) - self.start.load(Relaxed)
    }

    pub fn committed(&self) -> usize {
        self.untouched.load(Relaxed).max(self.top.load(Relaxed)).next_multiple_of(HUGE_PAGE_BYTES) - EDEN.start
    }

    /// The part within the limit that has no memory yet.
    pub fn untouched(&self) -> Range<usize> {
        EDEN.start + self.committed()..self.limit.load(Relaxed)
    }

    /// Forgets every object. With `poison`, a stale reference then faults instead of finding another object.
    ///
    /// # Safety
    /// The program is stopped, and nothing refers to eden.
    pub unsafe fn empty(&self, poison: bool) {
        let used = self.used();
        self.untouched.fetch_max(used.end, Relaxed);
        let start = if poison && used.end < EDEN.start + ROTATION_BYTES { used.end } else { EDEN.start };
        if poison {
            // SAFETY: by the caller's promise.
            unsafe { memory::fill(used, POISON) };
        }
        [&self.start, &self.top, &self.limit].iter().for_each(|field| field.store(start, Relaxed));
    }

    /// The program is stopped.
    pub fn set_capacity(&self, bytes: usize) {
        self.limit.store(self.start.load(Relaxed) + bytes.min(LARGEST_EDEN_BYTES), Relaxed);
    }

    /// Returns the memory past the first `keep` bytes that holds no object. The program is stopped.
    pub fn trim(&self, keep: usize) {
        let start = self.top.load(Relaxed).max(EDEN.start + keep).next_multiple_of(HUGE_PAGE_BYTES);
        let end = self.untouched.load(Relaxed).next_multiple_of(HUGE_PAGE_BYTES);
        // SAFETY: the range is above `top`.
        if start < end && unsafe { memory::release(start..end) } {
            self.untouched.store(start, Relaxed);
        }
    }
}

#[derive(Default)]
pub struct Survivors {
    /// Which of the two spaces holds the survivors.
    side: usize,
    /// The parts of it that objects fill without a gap.
    pub filled: Vec<Range<usize>>,
    /// How much of each space has memory behind it.
    touched: [usize; 2],
}

impl Survivors {
    pub fn bytes(&self) -> usize {
        self.filled.iter().map(Range::len).sum()
    }

    pub fn committed(&self) -> usize {
        self.touched.iter().sum()
    }

    /// The program is stopped for as long as the iterator is used.
    pub fn objects(&self) -> impl Iterator<Item = ObjRef> + '_ {
        self.filled.iter().flat_map(|range| {
            std::iter::successors(ObjRef::from_address(range.start), |object| {
                // SAFETY: objects fill the range without a gap.
                let next = object.address() + unsafe { object.size(&object.class()) };
                ObjRef::from_address(next).filter(|_| next < range.end)
            })
        })
    }

    /// The addresses that the next collection vacates.
    pub fn condemned(&self) -> Range<usize> {
        if self.side == 0 { NURSERY.start..EDEN.end } else { EDEN.start..NURSERY.end }
    }

    /// Where the next collection may put up to `capacity` bytes of survivors.
    pub fn reserve(&self, capacity: usize) -> Range<usize> {
        let start = Self::start(1 - self.side);
        start..start + capacity.min(SURVIVOR_SPAN)
    }

    /// Makes `filled`, in the reserve, the survivors.
    ///
    /// # Safety
    /// Nothing refers to the present ones.
    pub unsafe fn flip(&mut self, filled: Vec<Range<usize>>, poison: bool) {
        if poison {
            // SAFETY: by the caller's promise.
            self.filled.iter().for_each(|range| unsafe { memory::fill(range.clone(), POISON) });
        }
        self.filled = filled;
        self.side = 1 - self.side;
        self.touched[self.side] = self.touched[self.side].max(self.span());
    }

    /// Returns the memory past the first `keep` bytes of each space that holds no object.
    pub fn trim(&mut self, keep: usize) {
        for side in 0..2 {
            let keep = keep.next_multiple_of(HUGE_PAGE_BYTES).max(if side == self.side { self.span() } else { 0 });
            let start = Self::start(side);
            // SAFETY: the range is above the survivors.
            if keep < self.touched[side] && unsafe { memory::release(start + keep..start + self.touched[side]) } {
                self.touched[side] = keep;
            }
        }
    }

    fn span(&self) -> usize {
        let end = self.filled.iter().map(|range| range.end - Self::start(self.side)).max();
        end.unwrap_or(0).next_multiple_of(HUGE_PAGE_BYTES)
    }

    fn start(side: usize) -> usize {
        [NURSERY.start, EDEN.end][side]
    }
}
