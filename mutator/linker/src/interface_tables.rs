//! Selects the implementation of each interface method for a concrete class (JVMS 5.4.6).

use craton_layout::{Access, Arena, Class, Method, MethodFlags, Ptr, Symbol};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::lookup::maximally_specific;
use crate::methods::build_error_method;

/// Fills the class's interface tables. `prepare` gives an entry to each method that is made to stand for an error.
pub fn fill_interface_tables(class: Ptr<Class>, prepare: &dyn Fn(Ptr<Method>)) {
    let dispatched = |interface: Ptr<Class>| interface.methods.pointers().filter(|method| method.is_dispatched());
    let mut selections: FxHashMap<(Symbol, Symbol), Selection> = FxHashMap::default();
    for method in class.all_interfaces().flat_map(dispatched) {
        selections.entry((method.name, method.descriptor)).or_default().declarations.push(method);
    }
    if selections.is_empty() {
        return;
    }
    for method in class.lineage().flat_map(|ancestor| ancestor.methods.pointers()) {
        if !method.access.intersects(Access::STATIC | Access::PRIVATE)
            && let Some(selection) = selections.get_mut(&(method.name, method.descriptor))
        {
            selection.from_class.get_or_insert(method);
        }
    }
    for slot in class.secondaries.iter() {
        let Some(interface) = slot.class.filter(|secondary| secondary.is_interface()) else { continue };
        let select = |method: Ptr<Method>| match &selections[&(method.name, method.descriptor)] {
            Selection { from_class: Some(found), .. } if found.access.contains(Access::PUBLIC) => *found,
            Selection { from_class: Some(found), .. } => error_method(found, MethodFlags::INACCESSIBLE, prepare),
            Selection { declarations, .. } => select_among(declarations, prepare).unwrap_or(method),
        };
        let table: Vec<_> = dispatched(interface).map(select).collect();
        let inherited = class.superclass.and_then(|superclass| superclass.secondary(interface)?.methods.get());
        let is_unchanged = |superclass: Ptr<Class>| {
            dispatched(interface).zip(&table).all(|(method, &selected)| superclass.select(method) == Some(selected))
        };
        let shared = inherited.filter(|_| class.superclass.is_some_and(is_unchanged));
        if let Some(table) = shared.or_else(|| Arena::Immutable.copy(&table).pointers().next()) {
            slot.methods.set(table);
        }
    }
}

#[derive(Default)]
struct Selection {
    from_class: Option<Ptr<Method>>,
    declarations: SmallVec<[Ptr<Method>; 2]>,
}

/// What the superinterfaces of `class` give for a method that no class implements: the one default, or an abstract
/// method that stands for the error.
pub fn select_default(class: Ptr<Class>, method: &Method, prepare: &dyn Fn(Ptr<Method>)) -> Option<Ptr<Method>> {
    select_among(&crate::lookup::interface_declarations(class, method.name, method.descriptor), prepare)
}

fn select_among(declarations: &[Ptr<Method>], prepare: &dyn Fn(Ptr<Method>)) -> Option<Ptr<Method>> {
    let mut defaults = maximally_specific(declarations).filter(|method| !method.is_abstract());
    match (defaults.next(), defaults.next()) {
        (Some(first), Some(_)) => Some(error_method(&first, MethodFlags::CONFLICT, prepare)),
        (only, _) => only.or_else(|| maximally_specific(declarations).next()),
    }
}

fn error_method(at_fault: &Method, error: MethodFlags, prepare: &dyn Fn(Ptr<Method>)) -> Ptr<Method> {
    let method = build_error_method(at_fault, error);
    prepare(method);
    method
}
