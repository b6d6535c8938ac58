//! Visits every class, method and object that compiled code names, to turn addresses into numbers or back.
//!
//! Invariant: the patterns here name every field, so that none can be added to the format without being considered.

use craton_abi::code::{Constant, Fact, ObjectId, Target, VirtualObject};
use craton_layout::{Class, Method, Ptr};
use craton_maps::{OptimizedOutline, Outline, Packed, PackedMethod};

pub trait Renamer {
    type Error;

    fn class(&mut self, class: &mut Ptr<Class>) -> Result<(), Self::Error>;
    fn method(&mut self, method: &mut Ptr<Method>) -> Result<(), Self::Error>;
    fn object(&mut self, object: &mut ObjectId) -> Result<(), Self::Error>;
}

/// What stands for a number in the place of a pointer.
pub fn disguise<T: 'static>(number: u32) -> Ptr<T> {
    // SAFETY: a record's pointers are never followed, only turned back into numbers.
    unsafe { Ptr::from_address(number + 1) }.expect("the address is not zero")
}

pub fn number_of<T: 'static>(disguised: Ptr<T>) -> u32 {
    disguised.address() - 1
}

pub fn rename<R: Renamer>(compiled: &mut PackedMethod, names: &mut R) -> Result<(), R::Error> {
    let PackedMethod { method, code: _, relocations, facts, outline, maps } = compiled;
    let Packed { methods, roots: _, debug: _ } = maps;
    names.method(method)?;
    relocations.iter_mut().try_for_each(|relocation| rename_target(&mut relocation.target, names))?;
    facts.iter_mut().try_for_each(|fact| rename_fact(fact, names))?;
    methods.iter_mut().try_for_each(|method| names.method(method))?;
    match outline {
        Outline::Baseline { entries: _ } => Ok(()),
        Outline::Optimized(outline) => rename_outline(outline, names),
    }
}

fn rename_target<R: Renamer>(target: &mut Target, names: &mut R) -> Result<(), R::Error> {
    match target {
        Target::Class(class) | Target::Mirror(class) | Target::Resolved(class) => names.class(class),
        Target::Method(method) | Target::Profile(method) => names.method(method),
        Target::ObjectSlot(object) => names.object(object),
        Target::Code => Ok(()),
    }
}

fn rename_fact<R: Renamer>(fact: &mut Fact, names: &mut R) -> Result<(), R::Error> {
    match fact {
        Fact::NotOverridden(method) | Fact::Inlined(method) => names.method(method),
        Fact::NoSubclass(class) | Fact::Initialized(class) => names.class(class),
        Fact::OnlyImplementor { supertype, implementor } => names.class(supertype).and(names.class(implementor)),
        Fact::CallSiteTarget { call_site, target } => names.object(call_site).and(names.object(target)),
    }
}

fn rename_outline<R: Renamer>(outline: &mut OptimizedOutline, names: &mut R) -> Result<(), R::Error> {
    // Code with kernels is never saved.
    let OptimizedOutline { virtual_objects, constants, frame_size: _, osr_bci: _, null_faults: _, kernels: _ } =
        outline;
    for VirtualObject { class, length: _, is_cached_box: _, fields: _ } in virtual_objects {
        names.class(class)?;
    }
    constants.iter_mut().try_for_each(|constant| match constant {
        Constant::Mirror(class) => names.class(class),
        Constant::Object(object) => names.object(object),
        Constant::Bits(_) => Ok(()),
    })
}
