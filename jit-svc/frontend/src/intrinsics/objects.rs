//! `Object`, `Class` and `Reference`.

use std::mem::offset_of;

use craton_abi::calls::Leaf;
use craton_ir::{Access, Alias, Binary, Cond, Const, Inst, ObjectStamp, Op, Order, Stamp, Type, Value};
use craton_jit_protocol::Object;
use craton_layout::object::{HASH_SHIFT, MIRROR_CLASS_OFFSET, STATUS_OFFSET};
use craton_layout::{BasicType, Class, ClassFlags, Ptr, Shape};

use super::{Expansion, Invocation, Row, Unfinished, arrays, decline_unless};
use crate::parser::Parser;

const OBJECT: &[&str] = &["java/lang/Object"];
const CLASS: &[&str] = &["java/lang/Class"];
const REFERENCES: &[&str] = &["java/lang/ref/Reference", "java/lang/ref/PhantomReference"];

/// An object with more fields is cloned by the runtime.
const MAX_CLONED_FIELDS: usize = 24;

pub const ROWS: &[Row] = &[
    (OBJECT, "<init>", "", |_, _| Ok(None)),
    (OBJECT, "getClass", "", get_class),
    (OBJECT, "hashCode", "", identity_hash),
    (OBJECT, "clone", "", clone),
    (&["java/lang/System"], "identityHashCode", "", identity_hash),
    (CLASS, "isInstance", "", is_instance),
    (CLASS, "isAssignableFrom", "", is_assignable_from),
    (CLASS, "cast", "", cast),
    (CLASS, "isArray", "", |p, i| constant_test(p, i, Class::is_array)),
    (CLASS, "isPrimitive", "", |p, i| constant_test(p, i, Class::is_primitive)),
    (CLASS, "isInterface", "", |p, i| constant_test(p, i, Class::is_interface)),
    (CLASS, "isHidden", "", is_hidden),
    (CLASS, "getSuperclass", "", get_superclass),
    (REFERENCES, "refersTo0", "", refers_to),
    (REFERENCES, "reachabilityFence", "", keep_alive),
];

impl Parser<'_, '_> {
    /// The class that a mirror, which is not null, stands for.
    pub(super) fn class_behind(&mut self, mirror: Value) -> Value {
        self.load_immutable(mirror, BasicType::Int, MIRROR_CLASS_OFFSET as usize, Stamp::Any)
    }

    fn mirror_of(&mut self, class: Value, token: Option<Value>) -> Value {
        let stamp = self.ir.mirror_class.map_or(ObjectStamp::NON_NULL, ObjectStamp::exactly);
        let access = Access::new(Alias::Immutable, BasicType::Reference, offset_of!(Class, mirror) as i32);
        self.ir.load(access, class, None, token, stamp.into())
    }

    pub(super) fn constant_class(&self, mirror: Value) -> Expansion<Ptr<Class>> {
        if let Some(Object::Mirror(class)) = self.as_object(mirror) { Ok(class) } else { Err(Unfinished::Declined) }
    }

    /// The bits of `mask` in the 16 at `offset` of a class.
    fn class_bits(&mut self, class: Value, offset: usize, mask: u16) -> Value {
        let bits = self.load_immutable(class, BasicType::Char, offset, Stamp::Any);
        self.ir.binary_with(Binary::And, bits, mask.into())
    }
}

fn get_class(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [object] = invocation.arguments();
    let class = parser.ir.class_of(object);
    Ok(Some(parser.mirror_of(class, None)))
}

fn identity_hash(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let ([object], null, zero) = (invocation.arguments(), parser.ir.null(), parser.ir.int(0));
    parser.return_if(Cond::Eq, [object, null], 0.01, Some(zero))?;
    let object = parser.ir.refined(object);
    let access = Access { order: Order::Opaque, ..Access::new(Alias::Any, BasicType::Int, STATUS_OFFSET as i32) };
    let status = parser.ir.load(access, object, None, None, Stamp::Any);
    let hash = parser.ir.binary_with(Binary::UnsignedShr, status, HASH_SHIFT.into());
    parser.return_if(Cond::Ne, [hash, zero], 0.95, Some(hash))?;
    Ok(Some(parser.ir.emit(Inst::new(Op::Leaf(Leaf::IdentityHash), Type::Int, &[object]))))
}

fn clone(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [object] = invocation.arguments();
    let stamp = parser.ir.object_stamp(object);
    let bound = stamp.class.ok_or(Unfinished::Declined)?;
    if bound.is_array() {
        return arrays::clone(parser, object, bound);
    }
    let fields: Vec<_> =
        bound.lineage().flat_map(|class| class.fields.pointers()).filter(|field| !field.is_static()).collect();
    decline_unless(bound.flags.contains(ClassFlags::CLONEABLE) && bound.shape == Shape::Instance)?;
    decline_unless(fields.len() <= MAX_CLONED_FIELDS && crate::objects::is_concrete(&bound))?;
    decline_unless(stamp.exact || parser.oracle.is_leaf(bound))?;
    let copy = parser.allocate_instance(bound);
    for field in fields {
        let access = Access { order: Order::Plain, ..Access::field(field) };
        let value = parser.ir.load(access, object, None, None, Stamp::Any);
        parser.ir.store(access, copy, None, value);
    }
    Ok(Some(copy))
}

fn is_instance(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [mirror, object] = invocation.arguments();
    let class = parser.class_behind(mirror);
    Ok(Some(parser.ir.test(Cond::Instance, object, class)))
}

fn is_assignable_from(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [supertype, subtype] = invocation.arguments();
    let subtype = parser.require_object(subtype)?;
    let [supertype, subtype] = [supertype, subtype].map(|mirror| parser.class_behind(mirror));
    Ok(Some(parser.ir.test(Cond::Subtype, subtype, supertype)))
}

fn cast(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [mirror, object] = invocation.arguments();
    let class = parser.class_behind(mirror);
    parser.require(Cond::Castable, object, class)?;
    Ok(Some(parser.ir.refined(object)))
}

fn constant_test(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, test: fn(&Class) -> bool) -> Expansion {
    let class = parser.constant_class(invocation.call.arguments[0])?;
    Ok(Some(parser.ir.int(test(&class).into())))
}

fn is_hidden(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let (class, zero) = (parser.class_behind(invocation.call.arguments[0]), parser.ir.int(0));
    let hidden = parser.class_bits(class, offset_of!(Class, flags), ClassFlags::HIDDEN.bits());
    Ok(Some(parser.ir.test(Cond::Ne, hidden, zero)))
}

fn get_superclass(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [mirror] = invocation.arguments();
    if let Ok(class) = parser.constant_class(mirror) {
        let superclass = class.superclass.filter(|_| !class.is_interface());
        return Ok(Some(parser.ir.constant(superclass.map_or(Const::Null, Const::Mirror))));
    }
    let (class, zero, null) = (parser.class_behind(mirror), parser.ir.int(0), parser.ir.null());
    let interface = parser.class_bits(class, offset_of!(Class, access), craton_layout::Access::INTERFACE.bits());
    parser.return_if(Cond::Ne, [interface, zero], 0.1, Some(null))?;
    let superclass = parser.load_immutable(class, BasicType::Int, offset_of!(Class, superclass), Stamp::Any);
    parser.return_if(Cond::Eq, [superclass, zero], 0.1, Some(null))?;
    let token = parser.ir.anchor();
    Ok(Some(parser.mirror_of(superclass, Some(token))))
}

/// Unlike `get`, it does not keep the referent alive.
fn refers_to(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [reference, object] = invocation.arguments();
    let field =
        invocation.method.class.lineage().find_map(|class| class.field("referent")).ok_or(Unfinished::Declined)?;
    let access = Access { order: Order::Opaque, ..Access::field(field) };
    let referent = parser.ir.load(access, reference, None, None, Stamp::Any);
    Ok(Some(parser.ir.test(Cond::Eq, referent, object)))
}

fn keep_alive(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    parser.ir.emit(Inst::new(Op::KeepAlive, Type::Void, &invocation.call.arguments));
    Ok(None)
}
