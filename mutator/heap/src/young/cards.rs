//! Finds the old slots that hold young objects.
//!
//! A dirty card is searched for words that look like young references, sixteen at a time. Only those are traced back
//! to their object, whose class tells whether they are references at all. Dead objects and free memory are skipped.
//!
//! Invariant: a card is cleaned before it is read, so whoever dirties it during the scan is not forgotten.

use std::arch::x86_64::{
    __m128i, _mm_add_epi32, _mm_cmplt_epi32, _mm_load_si128, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32,
    _mm_set1_epi32,
};
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use craton_layout::address_map::{DIRTY_CARD, NURSERY};
use craton_layout::object::{ARRAY_DATA_OFFSET, MIRROR_REFERENCES_OFFSET, REFERENT_OFFSET};
use craton_layout::{Class, ObjRef, Shape};
use craton_mark::prefetch;
use craton_mark::tables::OBJECTS;

use crate::card_table::{CARD_BYTES, card};
use crate::old::objects::Objects;

/// The old space is scanned in pieces of this size.
pub const STRIPE_BYTES: usize = STRIPE_CARDS * CARD_BYTES;
const STRIPE_CARDS: usize = 512;
/// How many dirty cards ahead of the scan are being loaded.
const LOOKAHEAD: usize = 3;

/// Cleans the cards of the stripe at `start`, and reports their slots that hold young objects. Returns how many cards
/// were dirty.
#[inline]
pub fn scan_stripe(start: usize, objects: Objects, mut visit: impl FnMut(*mut u32)) -> usize {
    let first = card(start).as_ptr();
    // SAFETY: the stripe's cards are adjacent and aligned. Racing stores only dirty cards that this scan need not see.
    let cards = unsafe { &*first.cast::<[u64; STRIPE_CARDS / 8]>() };
    if cards.iter().fold(0, |any, eight| any | eight) == 0 {
        return 0;
    }
    let mut dirty = [0u16; STRIPE_CARDS];
    let mut count = 0;
    for index in (0..STRIPE_CARDS / 8).filter(|&eight| cards[eight] != 0).flat_map(|eight| 8 * eight..8 * eight + 8) {
        dirty[count] = index as u16;
        count += usize::from(card(start + index * CARD_BYTES).load(Relaxed) != 0);
    }
    let address_of = |index: &u16| start + usize::from(*index) * CARD_BYTES;
    let dirty = &dirty[..count];
    dirty.iter().for_each(|index| card(address_of(index)).store(0, Relaxed));
    fence(SeqCst);
    let mut elements = 0..0;
    dirty.iter().take(LOOKAHEAD).map(address_of).for_each(prefetch_card);
    for (position, index) in dirty.iter().enumerate() {
        dirty.get(position + LOOKAHEAD).map(address_of).inspect(|&address| prefetch_card(address));
        for half in [address_of(index), address_of(index) + CARD_BYTES / 2] {
            let mut candidates = young_words(half);
            while candidates != 0 {
                let slot = half + 4 * candidates.trailing_zeros() as usize;
                candidates &= candidates - 1;
                if elements.contains(&slot) || is_slot(slot, objects, &mut elements) {
                    visit(slot as *mut u32);
                }
            }
        }
    }
    count
}

/// Makes the cards of `range` dirty exactly if they may hold a young object. The program may be running.
pub fn refresh(range: Range<usize>) {
    let cards = (range.start & !(CARD_BYTES - 1)..range.end).step_by(CARD_BYTES);
    cards.clone().for_each(|address| card(address).store(0, Relaxed));
    fence(SeqCst);
    for address in cards.filter(|&address| young_words(address) | young_words(address + CARD_BYTES / 2) != 0) {
        card(address).store(DIRTY_CARD, Relaxed);
    }
}

#[inline(always)]
fn prefetch_card(address: usize) {
    (address..address + CARD_BYTES).step_by(64).for_each(prefetch);
    prefetch(OBJECTS.word(address).as_ptr() as usize);
}

/// A bit for each of the 64 words at `address` whose value is within the nursery.
#[inline(always)]
fn young_words(address: usize) -> u64 {
    // SAFETY: the words are aligned and inside the old space; SSE2 is part of x86-64.
    unsafe {
        // Moves the nursery to the bottom of the signed range, where one comparison bounds it.
        let bias = _mm_set1_epi32(i32::MIN.wrapping_sub((NURSERY.start / 8) as i32));
        let bound = _mm_set1_epi32(i32::MIN + (NURSERY.len() / 8) as i32);
        let four =
            |index| _mm_cmplt_epi32(_mm_add_epi32(_mm_load_si128((address as *const __m128i).add(index)), bias), bound);
        let eight = |index| _mm_packs_epi32(four(index), four(index + 1));
        let sixteen = |index| _mm_movemask_epi8(_mm_packs_epi16(eight(index), eight(index + 2))) as u64;
        sixteen(0) | sixteen(4) << 16 | sixteen(8) << 32 | sixteen(12) << 48
    }
}

/// Whether `address` is a reference slot of a live object. If that is an array, its elements are left in `elements`.
#[inline(always)]
fn is_slot(address: usize, objects: Objects, elements: &mut Range<usize>) -> bool {
    let Some(object) = objects.last_at_or_before(address) else { return false };
    let offset = address - object.address();
    // SAFETY: the object is initialized and in place.
    let class = unsafe { object.class().get() };
    (offset < 256 && class.reference_bits >> (offset / 4) & 1 != 0) || is_other_slot(object, class, offset, elements)
}

fn is_other_slot(object: ObjRef, class: &Class, offset: usize, elements: &mut Range<usize>) -> bool {
    let slots = |start: u32, count: u32| start as usize..start as usize + 4 * count as usize;
    // SAFETY: the shape says which fields the object has.
    let tail = unsafe {
        match class.shape {
            Shape::ReferenceArray => slots(ARRAY_DATA_OFFSET, object.array_length()),
            Shape::Mirror => slots(class.instance_size, *object.at(MIRROR_REFERENCES_OFFSET as usize)),
            // An old `Reference` may be dead, so only a major cycle clears it.
            Shape::Reference => slots(REFERENT_OFFSET, 1),
            Shape::Instance | Shape::PrimitiveArray => 0..0,
        }
    };
    *elements = object.address() + tail.start..object.address() + tail.end;
    tail.contains(&offset) || class.far_references.iter().any(|run| slots(run.offset, run.count).contains(&offset))
}
