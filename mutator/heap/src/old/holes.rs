//! Holes, the free ranges that are shorter than a block, sorted into bins by length.
//!
//! Invariant: within a bin, holes leave in the order in which they came, which after a sweep is that of their addresses.

use std::collections::VecDeque;
use std::ops::Range;

use craton_mark::tables::LINE_BYTES;

/// Shorter gaps are not worth an entry, and wait for their neighbours to die.
const SHORTEST_LINES: usize = 3;
/// Up to this many lines, each length has a bin. The bins for longer holes are `WIDE_BIN_LINES` wide.
const EXACT_LINES: usize = 48;
const WIDE_BIN_LINES: usize = 32;
const BINS: usize = 64;

/// Free lines, by number.
#[derive(Clone, Copy)]
pub struct Hole {
    first: u32,
    lines: u32,
}

impl Hole {
    /// The whole lines of `range`, if they are enough to keep.
    pub fn within(range: Range<usize>) -> Option<Hole> {
        let first = range.start.div_ceil(LINE_BYTES);
        let lines = (range.end / LINE_BYTES).saturating_sub(first);
        (lines >= SHORTEST_LINES).then_some(Hole { first: first as u32, lines: lines as u32 })
    }

    pub fn range(self) -> Range<usize> {
        self.first as usize * LINE_BYTES..(self.first + self.lines) as usize * LINE_BYTES
    }

    fn bin(self) -> usize {
        let lines = self.lines as usize;
        if lines <= EXACT_LINES { lines } else { (EXACT_LINES + (lines - EXACT_LINES) / WIDE_BIN_LINES).min(BINS - 1) }
    }
}

/// A set of bins.
#[derive(Clone, Copy, Default)]
pub struct Bins(u64);

impl Bins {
    /// The bin of the set with the shortest holes that all have room for `size` bytes.
    pub fn tightest(self, size: usize) -> Option<usize> {
        let lines = size.div_ceil(LINE_BYTES);
        let least =
            if lines <= EXACT_LINES { lines } else { EXACT_LINES + (lines - EXACT_LINES).div_ceil(WIDE_BIN_LINES) };
        let fitting = self.0.checked_shr(least.try_into().ok()?)?;
        (fitting != 0).then(|| least + fitting.trailing_zeros() as usize)
    }
}

pub struct Holes {
    bins: [VecDeque<Hole>; BINS],
    filled: Bins,
    bytes: usize,
}

impl Default for Holes {
    fn default() -> Self {
        Self { bins: [const { VecDeque::new() }; BINS], filled: Bins(0), bytes: 0 }
    }
}

impl Holes {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The bins that are not empty.
    pub fn filled(&self) -> Bins {
        self.filled
    }

    pub fn push(&mut self, hole: Hole) {
        self.bins[hole.bin()].push_back(hole);
        self.filled.0 |= 1 << hole.bin();
        self.bytes += hole.range().len();
    }

    pub fn peek(&self, bin: usize) -> Option<Hole> {
        self.bins[bin].front().copied()
    }

    pub fn pop(&mut self, bin: usize) -> Option<Hole> {
        let hole = self.bins[bin].pop_front()?;
        self.filled.0 &= !(u64::from(self.bins[bin].is_empty()) << bin);
        self.bytes -= hole.range().len();
        Some(hole)
    }

    pub fn iter(&self) -> impl Iterator<Item = Hole> + '_ {
        self.bins.iter().flatten().copied()
    }

    /// Drops the holes that overlap `range`, and returns their bytes.
    pub fn remove_overlapping(&mut self, range: &Range<usize>) -> usize {
        let all = std::mem::take(self);
        let is_apart = |hole: &Hole| hole.range().end <= range.start || range.end <= hole.range().start;
        all.iter().filter(is_apart).for_each(|hole| self.push(hole));
        all.bytes - self.bytes
    }

    pub fn clear(&mut self) {
        self.bins.iter_mut().for_each(VecDeque::clear);
        (self.filled, self.bytes) = (Bins(0), 0);
    }
}
