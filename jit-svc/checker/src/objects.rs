//! Conditions that are not about integers, and that hold by what their operands are: tests of `null`, of identity and
//! of classes, and comparisons of floating-point constants.

use std::mem::offset_of;

use craton_ir::{Alias, Cond, Condition, Const, Function, ObjectStamp, Op, Value};
use craton_layout::{BasicType, Class, Ptr};

pub fn always(function: &Function, Condition { cond, a, b }: Condition) -> bool {
    let (stamp, class) = (function.object_stamp(a), function.as_class(b));
    let is_null = function.is_null(function.origin(a));
    let is_within = class.is_some_and(|class| is_always_instance(stamp, class));
    let is_apart = class.is_some_and(|class| is_never_instance(stamp, class));
    let is_subtype = function.as_class(a).zip(class).map(|(a, b)| a.is_subtype_of(b));
    match cond {
        Cond::Instance => stamp.non_null && is_within,
        Cond::NotInstance => is_null || is_apart,
        Cond::Castable => is_null || is_within || is_element_of_class(function, a, b).is_some(),
        Cond::NotCastable => stamp.non_null && is_apart,
        Cond::Subtype => a == b || is_subtype == Some(true),
        Cond::NotSubtype => is_subtype == Some(false),
        Cond::Eq => function.origin(a) == function.origin(b),
        Cond::Ne => differs_from(function, a, b) || differs_from(function, b, a),
        _ => compare_floats(function, cond, a, b) == Some(true),
    }
}

fn is_always_instance(stamp: ObjectStamp, class: Ptr<Class>) -> bool {
    let is_object = class.superclass.is_none() && !class.is_primitive();
    is_object || stamp.class.is_some_and(|known| known.is_subtype_of(class))
}

fn is_never_instance(stamp: ObjectStamp, class: Ptr<Class>) -> bool {
    // A class that is not loaded yet may implement any interface.
    let may_share_subclass = |known: Ptr<Class>| {
        class.is_subtype_of(known) || [known, class].iter().any(|class| class.base_element().is_interface())
    };
    !is_always_instance(stamp, class) && stamp.class.is_some_and(|known| stamp.exact || !may_share_subclass(known))
}

/// For two references, or two addresses of metadata.
fn differs_from(function: &Function, a: Value, b: Value) -> bool {
    let is_unique =
        |value: Value| matches!(function[function.origin(value)].op, Op::Const(_) | Op::New | Op::NewArray(_));
    let (own, other) = (function.object_stamp(a), function.object_stamp(b));
    let is_other_class = || {
        let bound = function.object_stamp(function.resolve(function[a].args[0])).class;
        bound.zip(function.as_class(b)).is_some_and(|(bound, class)| !class.is_subtype_of(bound))
    };
    is_unique(a) && is_unique(b) && function.origin(a) != function.origin(b)
        || own.non_null && function.is_null(function.origin(b))
        || (own.non_null || other.non_null) && other.class.is_some_and(|class| is_never_instance(own, class))
        || matches!(function[a].op, Op::ClassOf) && is_other_class()
}

/// An element of an array fits the class of that array's elements.
fn is_element_of_class(function: &Function, element: Value, class: Value) -> Option<()> {
    let base = |load: Value, alias: Alias, offset: Option<usize>| {
        let inst = &function[function.origin(load)];
        let Op::Load(access) = inst.op else { return None };
        let is_there = access.alias == alias && offset.is_none_or(|offset| access.offset as usize == offset);
        is_there.then(|| function.origin(inst.args[0]))
    };
    let array = base(element, Alias::Element(BasicType::Reference), None)?;
    let array_class = &function[base(class, Alias::Immutable, Some(offset_of!(Class, element)))?];
    (matches!(array_class.op, Op::ClassOf) && function.origin(array_class.args[0]) == array).then_some(())
}

fn compare_floats(function: &Function, cond: Cond, a: Value, b: Value) -> Option<bool> {
    let number = |value: Value| match function.as_constant(value)? {
        Const::Float(bits) => Some(f64::from(f32::from_bits(bits))),
        Const::Double(bits) => Some(f64::from_bits(bits)),
        _ => None,
    };
    let (a, b) = (number(a)?, number(b)?);
    let outcomes = [(Cond::FloatEq, a == b), (Cond::FloatLt, a < b), (Cond::FloatLe, a <= b)];
    outcomes.into_iter().find(|row| [cond, cond.negated()].contains(&row.0)).map(|row| row.1 == (row.0 == cond))
}
