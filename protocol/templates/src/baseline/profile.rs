//! Lays out a method's profile.

use std::sync::atomic::AtomicU32;

use craton_bytecode::{Instruction, InvokeKind, instructions};
use craton_layout::profile::{Profile, Site, SiteKind, TYPE_ROWS};
use craton_layout::{Arena, BasicType, Method, Ptr, Slice};

/// What an instruction records, and in how many cells.
fn site_of(instruction: Instruction<'_>) -> Option<(SiteKind, usize)> {
    use Instruction::{ArrayStore, CheckCast, If, IfZero, InstanceOf, Invoke, Switch};
    Some(match instruction {
        If(..) | IfZero(..) => (SiteKind::Branch, 2),
        Switch(switch) => (SiteKind::Switch, 1 + switch.cases().len()),
        Invoke(InvokeKind::Static | InvokeKind::Special | InvokeKind::Dynamic, _) => (SiteKind::Call, 1),
        Invoke(..) | CheckCast(_) | InstanceOf(_) | ArrayStore(BasicType::Reference) => {
            (SiteKind::Types, 2 * TYPE_ROWS + 2)
        }
        _ => return None,
    })
}

/// The method's profile, which is created if it has none. For the mutator.
pub fn allocate_profile(method: Ptr<Method>) -> Ptr<Profile> {
    if let Some(profile) = method.state().profile.get() {
        return profile;
    }
    let (mut sites, mut cell_count) = (Vec::new(), 0);
    for at in instructions(&method.code).map_while(Result::ok) {
        if let Some((kind, cells)) = site_of(at.instruction) {
            sites.push(Site { bci: at.bci as u16, kind, first_cell: cell_count as u32 });
            cell_count += cells;
        }
    }
    let empty = Profile { entries: AtomicU32::new(0), sites: Arena::Immutable.copy(&sites), cells: Slice::EMPTY };
    let profile = Arena::Mutable.allocate_with_tail(empty, cell_count * size_of::<AtomicU32>());
    let first_cell = (profile.address() as usize + size_of::<Profile>()) as *const AtomicU32;
    // SAFETY: nobody else has the profile yet, and its tail is that many zeroed, aligned cells.
    unsafe { profile.unpublished().cells = Slice::of(std::slice::from_raw_parts(first_cell, cell_count)) };
    method.state().profile.get_or_set(profile)
}
