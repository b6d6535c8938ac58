//! Names objects to the compiler, and keeps those that installed code uses.
//!
//! Invariant: an id is never reused, and holds its object weakly until code refers to it.

use craton_abi::code::ObjectId;
use craton_layout::address_map::CONSTANT_SLOTS;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::{Handle, Thread, Weak};

struct Constants {
    /// By id: the object, and its index in `CONSTANT_SLOTS` if it has one.
    objects: Vec<(Weak, Option<u32>)>,
    by_hash: FxHashMap<i32, SmallVec<[ObjectId; 2]>>,
    /// For each slot in use, whether code that never dies refers to it.
    is_permanent: Vec<bool>,
}

static CONSTANTS: Mutex<Constants> = Mutex::new(Constants {
    objects: Vec::new(),
    by_hash: FxHashMap::with_hasher(FxBuildHasher),
    is_permanent: Vec::new(),
});

impl Constants {
    fn find(&self, hash: i32, object: Handle) -> Option<ObjectId> {
        self.by_hash.get(&hash)?.iter().copied().find(|id| self.objects[id.0 as usize].0.refers_to(Some(object)))
    }

    fn slots(&mut self) -> &mut [u32] {
        // SAFETY: the region is mapped with room for these, and the lock guards it against all but reads by code.
        unsafe { std::slice::from_raw_parts_mut(CONSTANT_SLOTS.start as *mut u32, self.is_permanent.len()) }
    }
}

/// Visits either the permanent constants or the others. The world is stopped.
pub(crate) fn visit_constants(permanent: bool, visit: &mut dyn FnMut(&mut u32)) {
    let mut constants = CONSTANTS.lock();
    for index in 0..constants.is_permanent.len() {
        if constants.is_permanent[index] == permanent && constants.slots()[index] != 0 {
            visit(&mut constants.slots()[index]);
        }
    }
}

fn index_of(slot: u32) -> usize {
    (slot as usize - CONSTANT_SLOTS.start) / 4
}

pub(super) fn make_permanent(slots: &[u32]) {
    let mut constants = CONSTANTS.lock();
    slots.iter().for_each(|&slot| constants.is_permanent[index_of(slot)] = true);
}

pub(super) fn constant_at(slot: u32) -> u32 {
    CONSTANTS.lock().slots()[index_of(slot)]
}

pub(super) fn clear_dead(is_dead: &dyn Fn(u32) -> bool) {
    CONSTANTS.lock().slots().iter_mut().filter(|slot| is_dead(**slot)).for_each(|slot| *slot = 0);
}

impl Thread {
    pub fn object_id(&self, object: Handle) -> ObjectId {
        let hash = self.identity_hash(object);
        let mut constants = CONSTANTS.lock();
        constants.find(hash, object).unwrap_or_else(|| {
            let id = ObjectId(constants.objects.len() as u32);
            constants.objects.push((Weak::new(object), None));
            constants.by_hash.entry(hash).or_default().push(id);
            id
        })
    }

    pub(super) fn existing_object_id(&self, object: Handle) -> Option<ObjectId> {
        CONSTANTS.lock().find(self.identity_hash(object), object)
    }

    /// `None` if the object has died, or the id was never given out.
    pub fn object_with_id(&self, id: ObjectId) -> Option<Handle> {
        CONSTANTS.lock().objects.get(id.0 as usize)?.0.get(self)
    }

    /// The address of a root that holds the object from now on. `None` if it has died, or no root is left.
    pub(super) fn constant_slot(&self, id: ObjectId) -> Option<u32> {
        let mut constants = CONSTANTS.lock();
        let (weak, slot) = *constants.objects.get(id.0 as usize)?;
        let object = weak.get(self)?;
        let slot = slot.or_else(|| {
            let index = Some(constants.is_permanent.len()).filter(|&index| index < CONSTANT_SLOTS.len() / 4)?;
            constants.is_permanent.push(false);
            constants.slots()[index] = object.raw().compressed();
            Some(*constants.objects[id.0 as usize].1.insert(index as u32))
        })?;
        Some(CONSTANT_SLOTS.start as u32 + 4 * slot)
    }
}
