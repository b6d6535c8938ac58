//! Slides the old objects towards the start of the space, around those that are pinned.
//!
//! The objects that start in one card form a *group*, which moves or stays as one. A table entry per card then gives
//! every new address by counting bits, so headers are left alone and one pass both updates and moves.
//!
//! Invariant: it runs in a pause, with an empty nursery, after a complete marking and sweep. No object moves up.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use craton_layout::address_map::OLD_SPACE;
use craton_layout::{ObjRef, Shape};
use craton_mark::tables::{BLOCK_BYTES, OBJECTS, ObjectBits, populated};

use super::objects;
use super::pages::await_zeroing;
use super::space::OldSpace;
use crate::references::for_each_slot_and_referent;
use crate::world::World;

const GROUP_SPAN: usize = ObjectBits::WORD_SPAN;

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Group {
    /// The words of the card that keep their order and stay adjacent: those of the objects, or all if they stay.
    words: u64,
    /// Where the first of them goes, compressed.
    destination: u32,
}

struct Plan {
    groups: Vec<Group>,
    gaps: Vec<Range<usize>>,
}

pub fn compact(space: &mut OldSpace, world: &mut dyn World, is_pinned: impl Fn(ObjRef) -> bool) {
    await_zeroing(|page| page != 0);
    let plan = Plan::new(space.extent(), is_pinned);
    world.visit_roots(&mut |root| plan.update(root));
    world.visit_weak_roots(false, &mut |root| plan.update(root));
    space.large.references().for_each(|reference| plan.update(reference));
    for block in space.extent().step_by(BLOCK_BYTES).filter(|&block| populated(block).swap(0, Relaxed) != 0) {
        for base in (block..block + BLOCK_BYTES).step_by(GROUP_SPAN) {
            group_objects(base, OBJECTS.word(base).swap(0, Relaxed)).for_each(|object| plan.relocate(object));
        }
    }
    space.reset(&plan.gaps);
}

fn group_objects(base: usize, bits: u64) -> impl Iterator<Item = ObjRef> {
    ObjectBits::addresses(base, bits).filter_map(ObjRef::from_address)
}

impl Plan {
    fn new(extent: Range<usize>, is_pinned: impl Fn(ObjRef) -> bool) -> Plan {
        let mut plan = Plan { groups: vec![Group::default(); extent.len() / GROUP_SPAN], gaps: Vec::new() };
        let mut cursor = extent.start;
        // The groups that stay and lie above the cursor.
        let mut obstacles = VecDeque::<Range<usize>>::new();
        let blocks = extent.clone().step_by(BLOCK_BYTES).filter(|&block| populated(block).load(Relaxed) != 0);
        for base in blocks.flat_map(|block| (block..block + BLOCK_BYTES).step_by(GROUP_SPAN)) {
            let starts = OBJECTS.word(base).load(Relaxed);
            if starts == 0 {
                continue;
            }
            let first = base + 8 * starts.trailing_zeros() as usize;
            let (mut words, mut bytes, mut end, mut stays) = (0, 0, first, false);
            for object in group_objects(base, starts) {
                // SAFETY: the object is live, and nothing has moved yet.
                let (class, size) = unsafe { (object.class(), object.size(&object.class())) };
                end = object.address() + size;
                words |= ObjectBits::mask(object.address(), end.min(base + GROUP_SPAN));
                bytes += size;
                stays |= class.shape == Shape::Mirror || is_pinned(object);
            }
            let destination = if stays {
                obstacles.push_back(first..end);
                words = ObjectBits::mask(first, base + GROUP_SPAN);
                first
            } else {
                while let Some(obstacle) = obstacles.pop_front_if(|obstacle| cursor + bytes > obstacle.start) {
                    plan.gaps.push(std::mem::replace(&mut cursor, obstacle.end)..obstacle.start);
                }
                cursor += bytes;
                cursor - bytes
            };
            plan.groups[(base - OLD_SPACE.start) / GROUP_SPAN] = Group { words, destination: (destination / 8) as u32 };
        }
        for obstacle in obstacles {
            plan.gaps.push(std::mem::replace(&mut cursor, obstacle.end)..obstacle.start);
        }
        plan.gaps.push(cursor..extent.end);
        plan
    }

    #[inline]
    fn update(&self, reference: &mut u32) {
        if let Some(address) = ObjRef::from_compressed(*reference).map(ObjRef::address) {
            let group = self.groups[(address - OLD_SPACE.start) / GROUP_SPAN];
            *reference = group.destination + (group.words & (ObjectBits::bit(address) - 1)).count_ones();
        }
    }

    fn relocate(&self, object: ObjRef) {
        let mut moved = object.compressed();
        self.update(&mut moved);
        let destination = moved as usize * 8;
        // SAFETY: objects move in address order and never up, so this one is intact and its destination is free.
        let size = unsafe {
            let size = object.size(&object.class());
            for_each_slot_and_referent(object, |slot| self.update(&mut *slot));
            if destination != object.address() {
                (destination as *mut u8).copy_from(object.at(0), size);
            }
            size
        };
        objects::record(destination, size);
        populated(destination).store(1, Relaxed);
    }
}
