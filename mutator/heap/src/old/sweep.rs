//! Turns a finished marking into free memory, a block at a time.
//!
//! Invariant: below the cursor the dead have lost their object bits, and the white, marked and fresh bits are zero.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use craton_mark::tables::{
    BLOCK_BYTES, FRESH_LINES, LINE_BYTES, LineBits, MARKED_LINES, OBJECTS, ObjectBits, WHITE, populated,
};

pub struct Sweep {
    unswept: Range<usize>,
    /// Where the free lines that end at the cursor start. They are reported once their end is known.
    free_from: usize,
}

impl Sweep {
    pub fn new(range: Range<usize>) -> Self {
        Self { free_from: range.start, unswept: range }
    }

    pub fn cursor(&self) -> usize {
        self.unswept.start
    }

    /// Sweeps up to `blocks` blocks and reports their free ranges in address order. Returns whether any block is left.
    pub fn step(&mut self, blocks: usize, mut free: impl FnMut(Range<usize>)) -> bool {
        let end = self.unswept.end.min(self.unswept.start + blocks * BLOCK_BYTES);
        for block in (self.unswept.start..end).step_by(BLOCK_BYTES) {
            forget_dead(block);
            for base in (block..block + BLOCK_BYTES).step_by(LineBits::WORD_SPAN) {
                let used = take(MARKED_LINES.word(base)) | take(FRESH_LINES.word(base));
                self.find_free_lines(base, used, &mut free);
            }
        }
        self.unswept.start = end;
        // Reporting the open range now lets allocation start on it; its continuation is joined to it later.
        if self.free_from < end && (end - self.free_from >= BLOCK_BYTES || self.unswept.is_empty()) {
            free(std::mem::replace(&mut self.free_from, end)..end);
        }
        !self.unswept.is_empty()
    }

    fn find_free_lines(&mut self, base: usize, mut used: u64, free: &mut impl FnMut(Range<usize>)) {
        while used != 0 {
            let first = used.trailing_zeros();
            let start = base + first as usize * LINE_BYTES;
            if self.free_from < start {
                free(self.free_from..start);
            }
            self.free_from = start + (used >> first).trailing_ones() as usize * LINE_BYTES;
            // The carry runs through the lowest run of ones and clears it.
            used &= used.wrapping_add(1 << first);
        }
    }
}

fn forget_dead(block: usize) {
    if populated(block).load(Relaxed) == 0 {
        return;
    }
    let mut left = 0;
    for address in (block..block + BLOCK_BYTES).step_by(ObjectBits::WORD_SPAN) {
        let dead = WHITE.word(address).load(Relaxed);
        let objects = OBJECTS.word(address).load(Relaxed) & !dead;
        if dead != 0 {
            OBJECTS.word(address).store(objects, Relaxed);
            WHITE.word(address).store(0, Release);
        }
        left |= objects;
    }
    populated(block).store(u8::from(left != 0), Relaxed);
}

fn take(word: &AtomicU64) -> u64 {
    let bits = word.load(Relaxed);
    if bits != 0 {
        word.store(0, Relaxed);
    }
    bits
}
