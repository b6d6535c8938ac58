//! Records where old objects start, and finds them again from any address inside them.
//!
//! Invariant: an object's bit is set only once it is initialized. Every page that starts inside an object larger than a
//! page names that object in the cover table; other entries are stale, and are checked before use.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use craton_layout::ObjRef;
use craton_layout::address_map::OLD_SPACE;
use craton_mark::tables::{BLOCK_BYTES, OBJECTS, ObjectBits, PRIVATE_TABLES, WHITE, populated};

use crate::memory::PAGE_BYTES;

const WORD_SPAN: usize = ObjectBits::WORD_SPAN;

/// Makes an initialized object known. The caller has the object's first line to itself.
#[inline(always)]
pub fn record(address: usize, size: usize) {
    if size > PAGE_BYTES {
        record_cover(address, size);
    }
    let byte = OBJECTS.byte(address);
    byte.store(byte.load(Relaxed) | 1 << (address / 8 % 8), Release);
}

#[cold]
fn record_cover(address: usize, size: usize) {
    for page in (address.next_multiple_of(PAGE_BYTES)..address + size).step_by(PAGE_BYTES) {
        cover(page).store((address / 8) as u32, Relaxed);
    }
}

fn cover(address: usize) -> &'static AtomicU32 {
    // SAFETY: the table has an entry for each page of the address map, and is only accessed atomically.
    unsafe { AtomicU32::from_ptr((PRIVATE_TABLES.start as *mut u32).add(address % OLD_SPACE.end / PAGE_BYTES)) }
}

/// The old objects, without those that a finished marking has found dead.
#[derive(Clone, Copy)]
pub struct Objects {
    /// Whether a sweep may be under way, so that the white objects are dead.
    pub sweeping: bool,
}

impl Objects {
    #[inline(always)]
    fn word(self, address: usize) -> u64 {
        // A sweep clears the object bits before the white ones, so the two are read in the other order.
        let dead = if self.sweeping { WHITE.word(address).load(Acquire) } else { 0 };
        OBJECTS.word(address).load(Acquire) & !dead
    }

    pub fn contains(self, address: usize) -> bool {
        self.word(address) & ObjectBits::bit(address) != 0
    }

    /// The only object that can hold `address`; the caller checks its size.
    #[inline(always)]
    pub fn last_at_or_before(self, address: usize) -> Option<ObjRef> {
        let mut base = address & !(WORD_SPAN - 1);
        let mut bits = self.word(base) & ObjectBits::mask(base, address + 1);
        while bits == 0 {
            if address - base >= PAGE_BYTES {
                let covering = ObjRef::from_compressed(cover(address).load(Relaxed));
                return covering.filter(|object| self.contains(object.address()));
            }
            base -= WORD_SPAN;
            bits = self.word(base);
        }
        ObjRef::from_address(base + 8 * bits.ilog2() as usize)
    }

    /// The objects that start in `range`, which is whole blocks, in address order.
    pub fn within(self, range: Range<usize>) -> impl Iterator<Item = ObjRef> {
        let blocks = range.step_by(BLOCK_BYTES).filter(|&block| populated(block).load(Relaxed) != 0);
        let words = blocks.flat_map(|block| (block..block + BLOCK_BYTES).step_by(WORD_SPAN));
        words.flat_map(move |base| ObjectBits::addresses(base, self.word(base))).filter_map(ObjRef::from_address)
    }
}
