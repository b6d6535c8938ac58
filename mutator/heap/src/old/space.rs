//! The free memory of the old space, and its accounts.
//!
//! Free lines form *runs*, of a block or more, and smaller *holes*. Runs are used lowest first, so the top of the space
//! falls idle and can be returned. Each sweep rebuilds both from nothing, which joins neighbours.
//!
//! Invariant: free memory is whole lines, has no object bits, and lies outside both the window and what awaits the sweep.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use craton_layout::address_map::{NURSERY, OLD_SPACE};
use craton_mark::tables::{BLOCK_BYTES, FRESH_LINES, LINE_BYTES, populated, take_marked_bytes};

use super::holes::{Bins, Hole, Holes};
use super::large::LargeObjects;
use super::pages::{Pages, Preparation, Zeroing, bases};
use super::sweep::Sweep;
use crate::memory::{HUGE_PAGE_BYTES, KIB};

/// How many blocks an allocator sweeps at a time: about 10 µs.
const SWEEP_BLOCKS: usize = 64;
/// How many times an allocator sweeps in search of a hole before it settles for a run.
const SWEEPS_FOR_HOLE: usize = 4;
/// The same for a run, before it settles for the top of the space; and once more for each block that it needs.
const SWEEPS_FOR_RUN: usize = 8;
/// The first touch of a huge page can take this long in a virtual machine.
const HUGE_PAGE_MILLIS: u32 = 5;
/// About how many bytes of holes an allocator takes at a time.
const BATCH_BYTES: usize = 16 * KIB;
/// The holes may all be too short for what comes, so up to this share of the memory is committed ahead despite them.
const SPARE_SHARE: usize = 32;

pub struct OldSpace {
    /// The end of the addresses ever used.
    end: usize,
    /// From start to end.
    runs: BTreeMap<usize, usize>,
    holes: Holes,
    run_bytes: usize,
    /// What allocators have taken and no marking has found dead.
    used: usize,
    /// What allocators have ever taken and kept.
    allocated: usize,
    /// Whether a marking is in progress, so that what is taken becomes fresh.
    marking: bool,
    sweep: Option<Sweep>,
    pages: Pages,
    /// What is withheld from allocation until the next sweep, to be evacuated.
    window: Range<usize>,
    pub large: LargeObjects,
}

impl OldSpace {
    pub fn new(pause_goal_millis: Option<u32>) -> Self {
        Self {
            end: OLD_SPACE.start,
            runs: BTreeMap::new(),
            holes: Holes::default(),
            run_bytes: 0,
            used: 0,
            allocated: 0,
            marking: false,
            sweep: None,
            pages: Pages::new(pause_goal_millis.is_none_or(|millis| millis >= HUGE_PAGE_MILLIS)),
            window: 0..0,
            large: LargeObjects::default(),
        }
    }

    pub fn extent(&self) -> Range<usize> {
        OLD_SPACE.start..self.end
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn allocated(&self) -> usize {
        self.allocated
    }

    pub fn hole_bytes(&self) -> usize {
        self.holes.bytes()
    }

    /// What counts against the heap's limit: the memory that can be neither returned nor used for any object.
    pub fn footprint(&self) -> usize {
        self.used + self.holes.bytes()
    }

    pub fn committed(&self) -> usize {
        self.pages.committed_bytes()
    }

    pub fn is_sweeping(&self) -> bool {
        self.sweep.is_some()
    }

    pub fn runs(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + '_ {
        self.runs.iter().map(|(&start, &end)| start..end)
    }

    pub fn run_bytes(&self) -> usize {
        self.run_bytes
    }

    /// The free pages that still have memory, which large objects and promotion use before any other.
    pub fn pooled_pages(&self) -> usize {
        self.runs.iter().flat_map(whole_pages).filter(|page| self.pages.is_committed(page * HUGE_PAGE_BYTES)).count()
    }

    pub fn window(&self) -> Range<usize> {
        self.window.clone()
    }

    /// For each huge page, about how many bytes are in objects or runs. The rest is lost to fragmentation.
    pub fn useful_bytes(&mut self) -> Vec<usize> {
        let mut useful: Vec<_> = bases(&self.extent()).map(|base| *self.pages.occupied(base)).collect();
        for run in self.runs() {
            for base in bases(&run) {
                useful[(base - OLD_SPACE.start) / HUGE_PAGE_BYTES] +=
                    run.end.min(base + HUGE_PAGE_BYTES) - run.start.max(base);
            }
        }
        useful
    }

    pub fn free_ranges(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.runs().chain(self.holes.iter().map(Hole::range))
    }

    /// Whether there are addresses for `bytes` in one piece, and after that for promoting a whole nursery.
    pub fn has_addresses_for(&self, bytes: usize) -> bool {
        let unused = OLD_SPACE.end - self.end;
        let needed = bytes.saturating_add(2 * NURSERY.len());
        let long_runs = || self.runs().map(|run| run.len()).filter(|&length| length >= HUGE_PAGE_BYTES);
        unused >= needed
            || (unused + long_runs().sum::<usize>() >= needed && long_runs().chain([unused]).any(|run| run >= bytes))
    }

    /// Hands over a batch of the tightest holes for `size`, if their bin is below `than`. Returns the bins that are left.
    pub fn take_holes(&mut self, size: usize, than: Option<usize>, into: &mut Holes) -> Bins {
        for _ in 0..SWEEPS_FOR_HOLE {
            if than.is_some() || self.holes.filled().tightest(size).is_some() || !self.sweep(SWEEP_BLOCKS) {
                break;
            }
        }
        let bin = self.holes.filled().tightest(size).filter(|&bin| than.is_none_or(|than| bin < than));
        let enough = into.bytes() + BATCH_BYTES;
        while into.bytes() < enough
            && let Some(hole) = bin.and_then(|bin| self.holes.pop(bin))
        {
            self.hand_out(hole.range(), hole.range());
            self.pages.touch(hole.range());
            into.push(hole);
        }
        self.holes.filled()
    }

    /// Takes at least `least` bytes in one piece, and up to `most`, which is zero if no further object will start there.
    /// `None` only if the address space is used up.
    pub fn take_run(&mut self, least: usize, most: usize) -> Option<(Range<usize>, Preparation)> {
        let least = least.next_multiple_of(LINE_BYTES);
        let run = self.find_run(least)?;
        let taken = run.start..run.end.min(run.start + most.max(least));
        self.runs.remove(&run.start);
        self.run_bytes -= run.len();
        self.add_free(taken.end..run.end);
        let starts = if most > 0 { taken.clone() } else { taken.start..taken.start + 1 };
        self.hand_out(taken.clone(), starts);
        Some((taken.clone(), self.pages.take(taken)))
    }

    /// Takes back what an allocator has not used.
    pub fn put_back(&mut self, hole: Hole) {
        if self.marking {
            FRESH_LINES.clear_range(hole.range());
        }
        self.used -= hole.range().len();
        self.allocated -= hole.range().len();
        self.add_free(hole.range());
    }

    /// No allocator holds memory, and the previous sweep is over.
    pub fn begin_marking(&mut self, window: Range<usize>) {
        self.marking = true;
        bases(&self.extent()).for_each(|base| *self.pages.occupied(base) = 0);
        if !window.is_empty() {
            self.withhold(&window);
        }
        self.window = window;
    }

    fn withhold(&mut self, window: &Range<usize>) {
        // Whatever comes of the evacuation, the next one is of other pages.
        bases(window).for_each(|base| *self.pages.occupied(base) = HUGE_PAGE_BYTES);
        self.holes.remove_overlapping(window);
        for (start, end) in self.runs.extract_if(..window.end, |_, end| *end > window.start).collect::<Vec<_>>() {
            self.run_bytes -= end - start;
            [start..window.start, window.end..end]
                .into_iter()
                .filter(|rest| !rest.is_empty())
                .for_each(|rest| self.add_free(rest));
        }
        self.recount();
    }

    /// No allocator holds memory.
    pub fn abandon_marking(&mut self) {
        if std::mem::take(&mut self.marking) {
            FRESH_LINES.clear_range(self.extent());
            bases(&self.extent()).for_each(|base| *self.pages.occupied(base) = HUGE_PAGE_BYTES);
            self.window = 0..0;
        }
    }

    /// Marking is complete and has kept about `live` bytes. No allocator holds memory.
    pub fn begin_sweep(&mut self, live: usize) {
        (self.marking, self.window) = (false, 0..0);
        self.large.forget_dead();
        bases(&self.extent()).for_each(|base| *self.pages.occupied(base) += take_marked_bytes(base));
        // The free top of the space needs no sweep, and serves those who cannot wait for one.
        let top = self.runs().next_back().filter(|run| run.end == self.end);
        let top = top.map_or(self.end, |run| run.start.next_multiple_of(BLOCK_BYTES));
        self.forget_free();
        self.add_free(top..self.end);
        self.used = live;
        self.sweep = Some(Sweep::new(OLD_SPACE.start..top));
    }

    /// Returns whether there is more to sweep.
    pub fn sweep(&mut self, blocks: usize) -> bool {
        let Some(mut sweep) = self.sweep.take() else { return false };
        if sweep.step(blocks, |range| self.add_free(range)) {
            self.sweep = Some(sweep);
        } else {
            self.recount();
        }
        self.is_sweeping()
    }

    pub fn finish_sweep(&mut self) {
        self.sweep(self.extent().len() / BLOCK_BYTES);
    }

    /// Replaces the free memory after a compaction, which has written everything outside `gaps`.
    pub fn reset(&mut self, gaps: &[Range<usize>]) {
        self.forget_free();
        let mut start = OLD_SPACE.start;
        for gap in gaps.iter().cloned().filter_map(Hole::within).map(Hole::range) {
            self.pages.touch(start..gap.start);
            start = gap.end;
            self.add_free(gap);
        }
        self.pages.touch(start..self.end);
        self.recount();
    }

    /// Returns the highest free page to the system if more than `keep` bytes are committed. Tells whether it did.
    pub fn release_page(&mut self, keep: usize) -> bool {
        let ahead = self.end / HUGE_PAGE_BYTES..self.pages.end() / HUGE_PAGE_BYTES;
        let mut pages = self.runs.iter().flat_map(whole_pages).chain(ahead).rev();
        // SAFETY: the page lies inside a free run, or beyond all that has been used.
        self.committed() > keep && pages.any(|page| unsafe { self.pages.release(page * HUGE_PAGE_BYTES) })
    }

    /// The lowest free page that is not zero, for the caller to finish.
    pub fn page_to_zero(&mut self) -> Option<Zeroing> {
        let mut bases = self.runs.iter().flat_map(whole_pages).map(|page| page * HUGE_PAGE_BYTES);
        // SAFETY: the page lies inside a free run.
        bases.find_map(|base| unsafe { self.pages.start_zeroing(base) })
    }

    pub fn is_committed(&self, page: usize) -> bool {
        self.pages.is_committed(page)
    }

    pub fn waits_for_huge_pages(&self) -> bool {
        self.pages.waits_for_huge_pages
    }

    /// A page that the next `bytes` of allocation may need, for the caller to commit, unless that would pass `limit`.
    pub fn page_to_commit(&mut self, bytes: usize, limit: usize) -> Option<usize> {
        if self.is_sweeping() || self.committed() + HUGE_PAGE_BYTES > limit {
            return None;
        }
        let mut left = bytes.saturating_sub(self.holes.bytes()).max(bytes.min(self.committed() / SPARE_SHARE));
        let runs = self.runs.iter().map(|(&start, &end)| start..end).chain(Some(self.end..OLD_SPACE.end));
        let needed = runs.map_while(|run| {
            let length = run.len().min(left);
            left -= length;
            (length > 0).then(|| run.start.div_ceil(HUGE_PAGE_BYTES)..(run.start + length).div_ceil(HUGE_PAGE_BYTES))
        });
        needed.flatten().map(|page| page * HUGE_PAGE_BYTES).find(|&base| self.pages.commit(base))
    }

    fn find_run(&mut self, bytes: usize) -> Option<Range<usize>> {
        let (mut from, mut sweeps) = (OLD_SPACE.start, SWEEPS_FOR_RUN + bytes / BLOCK_BYTES);
        loop {
            let swept = self.sweep.as_ref().filter(|_| sweeps > 0).map(Sweep::cursor);
            let candidates = || self.runs.range(from..swept.unwrap_or(usize::MAX)).map(|(&start, &end)| start..end);
            if let Some(run) = candidates().find(|run| run.len() >= bytes) {
                return Some(run);
            }
            let last = candidates().next_back();
            // Sweeping can lengthen the last run, and no other.
            from = last.as_ref().map_or(from, |run| run.start);
            if swept.is_some() {
                self.sweep(SWEEP_BLOCKS);
                sweeps -= 1;
                continue;
            }
            let tail = last.filter(|run| run.end == self.end).map_or(0, |run| run.len());
            let end = (self.end + bytes - tail).next_multiple_of(HUGE_PAGE_BYTES);
            if end > OLD_SPACE.end {
                return None;
            }
            let added = std::mem::replace(&mut self.end, end)..end;
            self.add_free(added);
        }
    }

    /// Objects will start in `starts`.
    fn hand_out(&mut self, range: Range<usize>, starts: Range<usize>) {
        self.used += range.len();
        self.allocated += range.len();
        if self.marking {
            FRESH_LINES.set_range(range);
        }
        for block in (starts.start & !(BLOCK_BYTES - 1)..starts.end).step_by(BLOCK_BYTES) {
            populated(block).store(1, Relaxed);
        }
    }

    fn add_free(&mut self, range: Range<usize>) {
        let may_join = range.len() >= BLOCK_BYTES || range.start.is_multiple_of(BLOCK_BYTES);
        let before = may_join.then(|| self.runs.range(..range.start).next_back()).flatten();
        let joined = before.filter(|&(_, &end)| end == range.start).map(|(&start, _)| start);
        if joined.is_some() || range.len() >= BLOCK_BYTES {
            self.run_bytes += range.len();
            let end = self.runs.remove(&range.end).unwrap_or(range.end);
            self.runs.insert(joined.unwrap_or(range.start), end);
        } else if let Some(hole) = Hole::within(range) {
            self.holes.push(hole);
        }
    }

    fn forget_free(&mut self) {
        self.runs.clear();
        self.holes.clear();
        self.run_bytes = 0;
    }

    fn recount(&mut self) {
        self.used = self.extent().len() - self.run_bytes - self.holes.bytes();
    }
}

/// The numbers of the huge pages that lie inside a run.
fn whole_pages((&start, &end): (&usize, &usize)) -> Range<usize> {
    start.div_ceil(HUGE_PAGE_BYTES)..end / HUGE_PAGE_BYTES
}
