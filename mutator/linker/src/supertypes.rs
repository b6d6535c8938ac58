//! Builds the display and the hashed table of secondary supertypes, which make subtype checks constant-time.

use std::mem::offset_of;

use craton_layout::{Arena, Class, DISPLAY_DEPTH, Ptr, SecondarySlot};

/// Gives `class` the supertypes of `parent` and `others`, and those classes themselves. It enters its own display if
/// it `may_be_primary` and is shallow enough.
pub fn inherit(class: &mut Class, parent: Option<Ptr<Class>>, others: &[Ptr<Class>], may_be_primary: bool) {
    let this = Ptr::to(class);
    class.this = Some(this);
    class.display = parent.map_or([None; DISPLAY_DEPTH], |parent| parent.display);
    if may_be_primary && let Some(depth) = class.display.iter().position(Option::is_none) {
        class.display[depth] = Some(this);
        class.check_offset = (offset_of!(Class, display) + 4 * depth) as u32;
    }
    let mut secondaries: Vec<Ptr<Class>> = Vec::new();
    for &supertype in parent.iter().chain(others) {
        secondaries.extend(supertype.secondaries.iter().filter_map(|slot| slot.class));
        secondaries.extend((supertype.check_offset == Class::SECONDARY_CHECK).then_some(supertype));
    }
    secondaries.sort_unstable_by_key(|secondary| secondary.address());
    secondaries.dedup();

    let buckets = (secondaries.len() * 2).next_power_of_two();
    class.secondary_mask = ((buckets - 1) * size_of::<SecondarySlot>()) as u32;
    let mut slots: Vec<Option<Ptr<Class>>> = vec![None; buckets];
    for secondary in secondaries {
        let first = (secondary.secondary_hash & class.secondary_mask) as usize / size_of::<SecondarySlot>();
        match slots[first..].iter_mut().find(|slot| slot.is_none()) {
            Some(slot) => *slot = Some(secondary),
            None => slots.push(Some(secondary)),
        }
    }
    slots.push(None);
    class.secondaries =
        Arena::Mutable.collect(slots.into_iter().map(|class| SecondarySlot { class, ..Default::default() }));
}
