//! Places objects in the old space for one thread: bumps through a hole, then picks the tightest one that fits.
//!
//! Invariant: no two allocators share a line, and each is retired before a marking begins or ends.

use std::ops::Range;

use craton_mark::tables::LINE_BYTES;
use parking_lot::Mutex;

use super::space::{Hole, OldSpace, REFILL_BYTES};

/// Holes are sorted by their number of lines; the last bin has all the longer ones.
const BINS: usize = 64;
/// The most lines that an allocator keeps for later objects.
const HOARD_LINES: usize = 8 * REFILL_BYTES / LINE_BYTES;
/// How many batches of holes are tried for an object before it gets a run.
const FETCHES: usize = 4;

pub struct Allocator {
    /// The memory being filled.
    pub current: Range<usize>,
    bins: [Vec<Hole>; BINS],
    /// Bit `i` is set if `bins[i]` is not empty.
    filled: u64,
    /// The lines in the bins.
    hoarded: usize,
}

impl Default for Allocator {
    fn default() -> Self {
        Self { current: 0..0, bins: std::array::from_fn(|_| Vec::new()), filled: 0, hoarded: 0 }
    }
}

impl Allocator {
    /// The address of `size` bytes, which are not zeroed. `None` only if the address space is used up.
    #[inline]
    pub fn allocate(&mut self, size: usize, space: &Mutex<OldSpace>) -> Option<usize> {
        if self.current.len() < size {
            self.refill(size, space)?;
        }
        self.current.start += size;
        Some(self.current.start - size)
    }

    /// Makes `current` at least `size` bytes long.
    #[inline(never)]
    pub fn refill(&mut self, size: usize, space: &Mutex<OldSpace>) -> Option<()> {
        let lines = size.div_ceil(LINE_BYTES);
        let next = match self.take_fitting(lines).or_else(|| self.fetch_fitting(lines, space)) {
            Some(hole) => hole.range(),
            None => {
                let (run, preparation) = space.lock().take_run(size, REFILL_BYTES)?;
                preparation.commit();
                run
            }
        };
        if next.start != self.current.end {
            self.shelve_current();
            self.current.start = next.start;
        }
        self.current.end = next.end;
        Some(())
    }

    /// Gives back all that is unused.
    pub fn retire(&mut self, space: &mut OldSpace) {
        self.shelve_current();
        self.bins.iter_mut().flat_map(|bin| bin.drain(..)).for_each(|hole| space.put_back(hole));
        (self.filled, self.hoarded) = (0, 0);
    }

    /// Fetches a few batches of holes, until one has `lines` lines.
    fn fetch_fitting(&mut self, lines: usize, space: &Mutex<OldSpace>) -> Option<Hole> {
        let mut space = space.lock();
        for _ in 0..FETCHES {
            if self.hoarded >= HOARD_LINES {
                // What no object has fitted for so long goes to the back of the queue.
                self.retire(&mut space);
            }
            if !space.take_holes(|hole| self.shelve(hole)) {
                break;
            }
            if let Some(hole) = self.take_fitting(lines) {
                return Some(hole);
            }
        }
        None
    }

    fn shelve_current(&mut self) {
        if let Some(hole) = Hole::within(std::mem::take(&mut self.current)) {
            self.shelve(hole);
        }
    }

    fn shelve(&mut self, hole: Hole) {
        let bin = (hole.lines as usize).min(BINS - 1);
        self.bins[bin].push(hole);
        self.filled |= 1 << bin;
        self.hoarded += hole.lines as usize;
    }

    fn take_fitting(&mut self, lines: usize) -> Option<Hole> {
        let least = lines.min(BINS - 1);
        let index = least + (self.filled >> least).trailing_zeros() as usize;
        let bin = self.bins.get_mut(index)?;
        let position = bin.iter().rposition(|hole| hole.lines as usize >= lines)?;
        let hole = bin.swap_remove(position);
        if bin.is_empty() {
            self.filled &= !(1 << index);
        }
        self.hoarded -= hole.lines as usize;
        Some(hole)
    }
}
