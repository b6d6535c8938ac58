//! Lets compiled code hold classes weakly: code that names an unloadable class keeps its constants only while all such
//! classes live, and is invalidated with the first that dies.

use craton_abi::code::{CompiledMethod, Constant, Fact, Target, Tier};
use craton_layout::{Class, Ptr};
use parking_lot::Mutex;

use super::{Code, constants, install};

/// The code that has `unloadable_classes`.
static MORTAL: Mutex<Vec<&'static Code>> = Mutex::new(Vec::new());

/// The unloadable classes that the code relies on, each once.
pub(super) fn unloadable_classes(compiled: &CompiledMethod) -> Box<[Ptr<Class>]> {
    let mut classes = vec![compiled.method.class];
    classes.extend(compiled.relocations.iter().filter_map(|relocation| match relocation.target {
        Target::Class(class) | Target::Mirror(class) | Target::Resolved(class) => Some(class),
        Target::Method(method) | Target::Profile(method) => Some(method.class),
        Target::ObjectSlot(_) | Target::Code => None,
    }));
    classes.extend(compiled.facts.iter().filter_map(|fact| match *fact {
        Fact::Initialized(class) | Fact::OnlyImplementor { implementor: class, .. } => Some(class),
        Fact::Inlined(method) => Some(method.class),
        Fact::NotOverridden(_) | Fact::NoSubclass(_) | Fact::CallSiteTarget { .. } => None,
    }));
    if let Tier::Optimized(maps) = &compiled.tier {
        classes.extend(maps.virtual_objects.iter().map(|object| object.class));
        classes.extend(
            maps.constants
                .iter()
                .filter_map(|constant| if let Constant::Mirror(class) = *constant { Some(class) } else { None }),
        );
    }
    classes.retain(|class| class.is_unloadable());
    classes.sort_unstable_by_key(|class| class.address());
    classes.dedup();
    classes.into()
}

/// Baseline code names only what its own class keeps alive, so it needs no watching.
pub(super) fn watch(code: &'static Code) {
    match code.optimized() {
        Some(_) if !code.unloadable_classes.is_empty() => MORTAL.lock().push(code),
        _ => constants::make_permanent(&code.constant_slots),
    }
}

fn has_dead_class(code: &Code, is_dead: &dyn Fn(u32) -> bool) -> bool {
    code.unloadable_classes.iter().any(|class| is_dead(class.mirror().compressed()))
}

/// Visits the constants of code whose classes have all been marked. The world is stopped.
pub(crate) fn visit_live_constants(is_dead: &dyn Fn(u32) -> bool, visit: &mut dyn FnMut(u32)) {
    for code in MORTAL.lock().iter().filter(|code| !has_dead_class(code, is_dead)) {
        code.constant_slots.iter().for_each(|&slot| visit(constants::constant_at(slot)));
    }
}

/// The world is stopped at the end of a marking.
pub(crate) fn unload_code(is_dead: &dyn Fn(u32) -> bool) {
    MORTAL.lock().extract_if(.., |code| has_dead_class(code, is_dead)).for_each(install::discard);
    constants::clear_dead(is_dead);
}
