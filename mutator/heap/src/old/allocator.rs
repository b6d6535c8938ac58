//! Places objects in the old space for one thread: bumps through a hole, then picks the tightest one that fits.
//!
//! Small objects have a cursor of their own, so they fill the short holes and a larger object never displaces them.
//!
//! Invariant: no two allocators share a line, and each is retired before a marking begins or ends.

use std::ops::Range;

use craton_mark::prefetch;
use craton_mark::tables::{LINE_BYTES, OBJECTS};
use parking_lot::Mutex;

use super::holes::{Bins, Hole, Holes};
use super::space::OldSpace;
use crate::memory::KIB;

const SMALL_BYTES: usize = 128;
/// How much of a run is taken at a time: less while there are holes, which later objects may fit.
const RUN_BYTES: usize = 64 * KIB;
const RUN_BYTES_BESIDE_HOLES: usize = 4 * KIB;
/// How much of the next hole is loaded ahead of its use.
const PREFETCH_BYTES: usize = 16 * LINE_BYTES;

#[derive(Default)]
pub struct Allocator {
    /// The memory being filled with small objects, and with others.
    cursors: [Range<usize>; 2],
    holes: Holes,
    /// The bins in which the space had holes when it was last asked.
    offered: Bins,
}

impl Allocator {
    /// The memory that an object of `size` bytes goes into, if that is long enough.
    #[inline(always)]
    pub fn cursor(&mut self, size: usize) -> &mut Range<usize> {
        &mut self.cursors[usize::from(size > SMALL_BYTES)]
    }

    /// The address of `size` bytes, which are not zeroed. `None` only if the address space is used up.
    pub fn allocate(&mut self, size: usize, space: &Mutex<OldSpace>) -> Option<usize> {
        if self.cursor(size).len() < size {
            self.refill(size, space)?;
        }
        self.cursor(size).start += size;
        Some(self.cursor(size).start - size)
    }

    /// Makes the cursor for `size` at least that long.
    #[inline(never)]
    pub fn refill(&mut self, size: usize, space: &Mutex<OldSpace>) -> Option<()> {
        let next = self.find(size, space)?;
        let cursor = self.cursor(size);
        if next.start == cursor.end {
            cursor.end = next.end;
        } else if let Some(rest) = Hole::within(std::mem::replace(cursor, next)) {
            self.holes.push(rest);
        }
        Some(())
    }

    /// Gives back all that is unused.
    pub fn retire(&mut self, space: &mut OldSpace) {
        let cursors = std::mem::take(&mut self.cursors).into_iter().filter_map(Hole::within);
        cursors.chain(self.holes.iter()).for_each(|hole| space.put_back(hole));
        self.holes.clear();
    }

    fn find(&mut self, size: usize, space: &Mutex<OldSpace>) -> Option<Range<usize>> {
        let own = self.holes.filled().tightest(size);
        if own.is_none_or(|own| self.offered.tightest(size).is_some_and(|offered| offered < own)) {
            let mut space = space.lock();
            self.offered = space.take_holes(size, own, &mut self.holes);
            if self.holes.filled().tightest(size).is_none() {
                let beside_holes = self.offered.tightest(size / 2).is_some();
                let (run, preparation) =
                    space.take_run(size, if beside_holes { RUN_BYTES_BESIDE_HOLES } else { RUN_BYTES })?;
                drop(space);
                preparation.commit();
                return Some(run);
            }
        }
        let bin = self.holes.filled().tightest(size)?;
        let hole = self.holes.pop(bin)?;
        if let Some(next) = self.holes.peek(bin).map(Hole::range) {
            prefetch(OBJECTS.byte(next.start).as_ptr() as usize);
            (next.start..next.end.min(next.start + PREFETCH_BYTES)).step_by(LINE_BYTES).for_each(prefetch);
        }
        Some(hole.range())
    }
}
