//! The *window*: the part of the old space that is evacuated when the marking in progress ends.
//!
//! Invariant: nothing is allocated in it while the marking lasts. By its end, every live old slot that points into the
//! window is on a card that is dirty or in `POINTING_CARDS`.

use std::ops::Range;

use craton_layout::address_map::OLD_SPACE;
use craton_layout::object::REFERENCE_SHIFT;

use crate::tables::POINTING_CARDS;

/// A range of compressed references, empty by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub(crate) first: u32,
    pub(crate) count: u32,
}

impl Window {
    pub fn new(addresses: Range<usize>) -> Self {
        Self { first: (addresses.start >> REFERENCE_SHIFT) as u32, count: (addresses.len() >> REFERENCE_SHIFT) as u32 }
    }

    #[inline]
    pub fn addresses(self) -> Range<usize> {
        (self.first as usize) << REFERENCE_SHIFT..(self.first as usize + self.count as usize) << REFERENCE_SHIFT
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    #[inline(always)]
    pub fn contains(self, reference: u32) -> bool {
        reference.wrapping_sub(self.first) < self.count
    }

    /// Remembers `slot` if `reference`, which it holds, is to the window.
    #[inline(always)]
    pub fn note(self, slot: usize, reference: u32) {
        if self.contains(reference) {
            note_pointing(slot);
        }
    }
}

/// Remembers that the card of `address` may point into the window. The nursery is searched whole instead.
#[cold]
pub fn note_pointing(address: usize) {
    if address >= OLD_SPACE.start && !POINTING_CARDS.get(address) {
        POINTING_CARDS.set_range(address..address + 1);
    }
}
