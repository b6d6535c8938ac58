//! The heap verifier. It shares no logic with the collector beyond reading its tables, and checks that:
//!
//! - every old object, and every young one that can be reached, has a real class and lies within its space;
//! - old objects overlap neither each other nor free memory, and can be found from their last word;
//! - every root and slot is null or the start of an object that no marking has found dead;
//! - the card of every old slot that holds a young object is dirty;
//! - no white, marked, fresh or pointing bit is left over between cycles.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use craton_layout::object::REFERENT_OFFSET;
use craton_layout::{Arena, Class, ObjRef, Ptr, Shape, root};
use craton_mark::tables::{FRESH_LINES, LineBits, MARKED_LINES, OBJECTS, ObjectBits, POINTING_CARDS, WHITE, populated};

use crate::barriers::is_young;
use crate::card_table::card;
use crate::heap::Heap;
use crate::old::objects::Objects;
use crate::old::space::OldSpace;
use crate::world::World;
use crate::young::nursery::Survivors;

/// Addresses are those of objects, or of slots where so named. A slot of zero is a root.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the object at {0:#x} has no valid class")]
    Header(usize),
    #[error("the object at {0:#x} overlaps another object or free memory, or runs past its space")]
    Overlap(usize),
    #[error("the object at {0:#x} cannot be found from its block or its last word")]
    Unfindable(usize),
    #[error("the slot at {slot:#x} (0 is a root) refers to {target:#x}, where there is no live object")]
    Dangling { slot: usize, target: usize },
    #[error("the slot at {slot:#x} holds a young object, but its card is clean")]
    CleanCard { slot: usize },
    #[error("free memory at {0:#x} is listed twice")]
    FreeTwice(usize),
    #[error("marks are left over at {0:#x}")]
    StaleMark(usize),
}

impl Heap {
    /// Every other thread is stopped.
    pub fn verify(&self, world: &mut dyn World) -> Result<(), Damage> {
        world.for_each_local(&mut |local| self.retire_old_buffer(local));
        self.check(&self.collector.lock().survivors, world)
    }

    pub(crate) fn verify_if_wanted(&self, when: &str, survivors: &Survivors, world: &mut dyn World) {
        if self.config.verify
            && let Err(damage) = self.check(survivors, world)
        {
            panic!("the heap is damaged {when} a collection: {damage}");
        }
    }

    fn check(&self, survivors: &Survivors, world: &mut dyn World) -> Result<(), Damage> {
        let old = self.old.lock();
        let mut young: Vec<_> = survivors.filled.iter().cloned().chain([self.eden.used()]).collect();
        young.sort_by_key(|range| range.start);
        let objects = Objects { sweeping: old.is_sweeping() };
        let mut verifier = Verifier { old: old.extent(), objects, young, seen: HashSet::new(), unvisited: Vec::new() };
        let mut roots: Vec<u32> = root().classes().map(|class| class.mirror.load(Relaxed)).collect();
        world.visit_roots(&mut |root| roots.push(*root));
        world.visit_weak_roots(false, &mut |root| roots.push(*root));
        roots.into_iter().try_for_each(|root| verifier.check_reference(0, root))?;
        verifier.check_old_space(&old)?;
        verifier.check_young_objects()?;
        if !old.is_sweeping() && !self.marking.active.load(Relaxed) { check_no_marks(old.extent()) } else { Ok(()) }
    }
}

struct Verifier {
    old: Range<usize>,
    objects: Objects,
    /// The parts of the nursery that are in use, in order.
    young: Vec<Range<usize>>,
    seen: HashSet<ObjRef>,
    unvisited: Vec<ObjRef>,
}

impl Verifier {
    fn check_old_space(&mut self, old: &OldSpace) -> Result<(), Damage> {
        let mut free: Vec<_> = old.free_ranges().collect();
        free.sort_by_key(|range| range.start);
        if let Some(pair) = free.windows(2).find(|pair| pair[0].end > pair[1].start) {
            return Err(Damage::FreeTwice(pair[1].start));
        }
        let is_hidden = |&base: &usize| populated(base).load(Relaxed) == 0 && OBJECTS.word(base).load(Relaxed) != 0;
        if let Some(base) = self.old.clone().step_by(ObjectBits::WORD_SPAN).find(is_hidden) {
            return Err(Damage::Unfindable(base + 8 * OBJECTS.word(base).load(Relaxed).trailing_zeros() as usize));
        }
        let mut free = free.into_iter().peekable();
        let mut previous_end = 0;
        for object in self.objects.within(self.old.clone()) {
            let start = object.address();
            while free.next_if(|range| range.end <= start).is_some() {}
            if start < previous_end {
                return Err(Damage::Overlap(start));
            }
            previous_end = self.check_object(object, free.peek().map_or(self.old.end, |range| range.start))?;
            if self.objects.last_at_or_before(previous_end - 4).is_none_or(|found| found.address() < start) {
                return Err(Damage::Unfindable(start));
            }
        }
        Ok(())
    }

    fn check_young_objects(&mut self) -> Result<(), Damage> {
        while let Some(object) = self.unvisited.pop() {
            self.check_object(object, self.young_end(object.address()).unwrap_or(0))?;
        }
        Ok(())
    }

    /// Returns the end of the object, which must not pass `limit`.
    fn check_object(&mut self, object: ObjRef, limit: usize) -> Result<usize, Damage> {
        let class = class_of(object).ok_or(Damage::Header(object.address()))?;
        // SAFETY: the class is real, and the fields that give the size are within the mapped heap.
        let end = object.address() + unsafe { object.size(&class) };
        if end > limit {
            return Err(Damage::Overlap(object.address()));
        }
        let mut result = Ok(end);
        let mut check = |slot: *mut u32| {
            // SAFETY: the slot is inside the object.
            if let Err(damage) = self.check_reference(slot as usize, unsafe { *slot }) {
                result = Err(damage);
            }
        };
        // SAFETY: the class is the object's.
        unsafe { object.for_each_slot(&class, &mut check) };
        if class.shape == Shape::Reference {
            check(object.at(REFERENT_OFFSET as usize));
        }
        result
    }

    fn check_reference(&mut self, slot: usize, reference: u32) -> Result<(), Damage> {
        let Some(object) = ObjRef::from_compressed(reference) else { return Ok(()) };
        let target = object.address();
        let exists = if is_young(object) {
            self.young_end(target).is_some()
        } else {
            self.old.contains(&target) && self.objects.contains(target)
        };
        if !exists {
            return Err(Damage::Dangling { slot, target });
        }
        if is_young(object) && self.old.contains(&slot) && card(slot).load(Relaxed) == 0 {
            return Err(Damage::CleanCard { slot });
        }
        if is_young(object) && self.seen.insert(object) {
            self.unvisited.push(object);
        }
        Ok(())
    }

    fn young_end(&self, address: usize) -> Option<usize> {
        let index = self.young.partition_point(|range| range.start <= address).checked_sub(1)?;
        Some(self.young[index].end).filter(|&end| address < end)
    }
}

fn class_of(object: ObjRef) -> Option<Ptr<Class>> {
    // SAFETY: the address is within a space of the heap.
    let address = unsafe { *object.at::<u32>(0) };
    let is_plausible =
        Arena::Mutable.used().contains(&(address as usize)) && address.is_multiple_of(align_of::<Class>() as u32);
    // SAFETY: the address is mapped and aligned, and only `this`, for which any bits are valid, is read before it is
    // known to be a class.
    is_plausible.then(|| unsafe { Ptr::<Class>::from_address(address) })?.filter(|&class| class.this == Some(class))
}

fn check_no_marks(extent: Range<usize>) -> Result<(), Damage> {
    let has_lines = |base| MARKED_LINES.word(base).load(Relaxed) | FRESH_LINES.word(base).load(Relaxed) != 0;
    let has_lines = |base| has_lines(base) || POINTING_CARDS.word(base).load(Relaxed) != 0;
    let lines = extent.clone().step_by(LineBits::WORD_SPAN).find(|&base| has_lines(base));
    let mut objects = Objects { sweeping: false }.within(extent).map(ObjRef::address);
    lines
        .or_else(|| objects.find(|&address| WHITE.get(address)))
        .map_or(Ok(()), |address| Err(Damage::StaleMark(address)))
}
