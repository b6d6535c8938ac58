//! The marking loop. A marking first *whitens* the old objects that existed when it began, then traces from the pool.
//!
//! Invariant: only an object whose `WHITE` bit this marker or another has cleared is ever read. Young objects and those
//! placed since the start are never white, so a racing mutator cannot lead the loop astray.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use craton_layout::object::{ARRAY_DATA_OFFSET, REFERENT_OFFSET};
use craton_layout::{Class, ObjRef, ReferenceKind, Shape};

use crate::pool::{Taken, Work, pool};
use crate::tables::{BLOCK_BYTES, FRESH_LINES, LineBits, MARKED_LINES, OBJECTS, ObjectBits, WHITE, is_old, populated};
use crate::{REFERENCE_NEXT_OFFSET, prefetch};

/// The objects that one slice scans: some tens of microseconds of work, or hundreds if every one misses the cache.
pub const SLICE_OBJECTS: usize = 4096;
/// The elements of an array that are scanned at a time.
const ARRAY_STEP: u32 = 128;
/// How many objects wait between their prefetch and their scan.
const PREFETCH_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Worked,
    /// Other markers hold all the work, or the lock.
    Busy,
    /// Everything offered so far has been traced.
    Drained,
}

#[derive(Default)]
pub struct Marker {
    stack: Vec<Work>,
    references: Vec<ObjRef>,
    marked_bytes: usize,
    /// Whether it has taken work that it could not yet give back.
    active: bool,
    /// Bits for the word of `MARKED_LINES` at this address, gathered because neighbours are often marked in a row.
    lines: (usize, u64),
}

impl Marker {
    /// Does one bounded slice of the marking in progress, if there is any.
    pub fn slice(&mut self) -> Outcome {
        if !self.active {
            let taken = pool().try_lock().map_or(Taken::Busy, |pool| pool.take(&mut self.stack));
            match taken {
                Taken::Whiten(range) => whiten(range),
                Taken::Objects => self.claim_roots(),
                Taken::Busy => return Outcome::Busy,
                Taken::Drained => return Outcome::Drained,
            }
            self.active = true;
        }
        self.trace();
        self.flush_lines();
        let Some(pool) = pool().try_lock() else { return Outcome::Busy };
        pool.give_back(&mut self.stack, &mut self.references, std::mem::take(&mut self.marked_bytes));
        self.active = false;
        Outcome::Worked
    }

    /// Whether a slice is unfinished, so that the marking cannot end without another.
    pub fn is_active(&self) -> bool {
        self.active
    }

    fn claim_roots(&mut self) {
        self.stack.retain_mut(|work| {
            let unclaimed = work.next == Work::UNCLAIMED;
            if unclaimed {
                work.next = 0;
            }
            !unclaimed || WHITE.claim(work.object.address())
        });
    }

    fn trace(&mut self) {
        let mut waiting = [None; PREFETCH_DEPTH];
        let (mut oldest, mut newest) = (0, 0);
        let mut spent = 0;
        loop {
            while newest - oldest < PREFETCH_DEPTH && spent < SLICE_OBJECTS {
                let Some(work) = self.stack.pop() else { break };
                prefetch(work.object.address());
                waiting[newest % PREFETCH_DEPTH] = Some(work);
                newest += 1;
            }
            let Some(work) = waiting[oldest % PREFETCH_DEPTH].take() else { return };
            oldest += 1;
            spent += self.scan(work);
        }
    }

    /// Returns the cost, in objects.
    #[inline(always)]
    fn scan(&mut self, Work { object, next }: Work) -> usize {
        // SAFETY: the object was white, so it is initialized, and neither moves nor is freed while marking lasts.
        let (class, size) = unsafe { (object.class().get(), object.size(&object.class())) };
        if next == 0 {
            self.mark_lines(object.address(), size);
        }
        if class.shape == Shape::ReferenceArray {
            return self.scan_array(object, next);
        }
        // SAFETY: as above.
        unsafe { object.for_each_slot(class, |slot| self.reach(slot)) };
        if class.shape == Shape::Reference {
            self.scan_referent(object, class);
        }
        1
    }

    fn scan_array(&mut self, array: ObjRef, start: u32) -> usize {
        // SAFETY: the caller has checked the shape.
        let length = unsafe { array.array_length() };
        let end = length.min(start + ARRAY_STEP);
        if end < length {
            self.stack.push(Work { object: array, next: end });
        }
        for index in (start..end).rev() {
            self.reach(array.at(ARRAY_DATA_OFFSET as usize + 4 * index as usize));
        }
        1 + (end - start) as usize / 8
    }

    #[cold]
    fn scan_referent(&mut self, reference: ObjRef, class: &Class) {
        let slot = reference.at::<u32>(REFERENT_OFFSET as usize);
        let soft = pool().soft_policy();
        // SAFETY: the object is a `Reference`, and the policy names a field of `SoftReference`.
        let (referent, is_strong) = unsafe {
            let is_strong = match class.reference_kind {
                ReferenceKind::Soft if soft.timestamp_offset != 0 => {
                    reference.at::<i64>(soft.timestamp_offset as usize).read_volatile() >= soft.cutoff
                }
                ReferenceKind::Final => reference.at::<u32>(REFERENCE_NEXT_OFFSET).read_volatile() != 0,
                kind => kind == ReferenceKind::None,
            };
            (slot.read_volatile(), is_strong)
        };
        if is_strong {
            self.reach(slot);
        } else if old_object(referent).is_some_and(|referent| WHITE.get(referent.address())) {
            self.references.push(reference);
        }
    }

    #[inline(always)]
    fn reach(&mut self, slot: *const u32) {
        // SAFETY: the slot is an aligned reference field of an object that stays in place.
        if let Some(object) = old_object(unsafe { slot.read_volatile() })
            && WHITE.claim(object.address())
        {
            self.stack.push(Work { object, next: 0 });
        }
    }

    #[inline(always)]
    fn mark_lines(&mut self, start: usize, size: usize) {
        self.marked_bytes += size;
        let word = start & !(LineBits::WORD_SPAN - 1);
        if start + size > word + LineBits::WORD_SPAN {
            return MARKED_LINES.set_range(start..start + size);
        }
        if word != self.lines.0 {
            self.flush_lines();
            self.lines.0 = word;
        }
        self.lines.1 |= LineBits::mask(start, start + size);
    }

    #[inline(always)]
    fn flush_lines(&mut self) {
        let bits = std::mem::take(&mut self.lines.1);
        if bits != 0 {
            MARKED_LINES.word(self.lines.0).fetch_or(bits, Relaxed);
        }
    }
}

#[inline(always)]
fn old_object(reference: u32) -> Option<ObjRef> {
    ObjRef::from_compressed(reference).filter(|_| is_old(reference))
}

/// Makes white the objects in `range` that are not in fresh lines.
fn whiten(range: Range<usize>) {
    for block in range.step_by(BLOCK_BYTES).filter(|&block| populated(block).load(Relaxed) != 0) {
        for address in (block..block + BLOCK_BYTES).step_by(ObjectBits::WORD_SPAN) {
            // A line becomes fresh before an object is placed in it, so the two are read in the other order.
            let mut objects = OBJECTS.word(address).load(Acquire);
            let fresh = FRESH_LINES.byte(address).load(Relaxed);
            if fresh != 0 {
                // A line has one byte of object bits.
                objects &= u64::from_le_bytes(std::array::from_fn(|line| (fresh >> line & 1).wrapping_sub(1)));
            }
            WHITE.word(address).store(objects, Relaxed);
        }
    }
}
