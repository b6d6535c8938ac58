//! Folds operations on objects and classes, and works out their stamps.

use std::mem::offset_of;

use craton_layout::object::MIRROR_CLASS_OFFSET;
use craton_layout::{BasicType, Class};

use super::Builder;
use crate::{Access, Alias, Binary, Condition, Const, Inst, ObjectStamp, Op, Stamp, Type, Value};

impl Builder<'_> {
    /// Refines objects by a condition that the branch before this block has shown.
    pub fn assume(&mut self, condition: Condition) {
        self.learn(condition, None);
    }

    pub(super) fn fold_object_operation(&mut self, inst: &mut Inst) -> Option<Value> {
        let first = *inst.args.first()?;
        match inst.op {
            Op::Refine => self.fold_refine(inst),
            Op::KeepAlive => self.is_null(first).then_some(first),
            Op::ClassOf => {
                let class = self.object_stamp(self.refined(first)).exact_class()?;
                Some(self.constant(Const::Class(class)))
            }
            Op::ArrayLength => match self[self.origin(first)] {
                Inst { op: Op::Const(Const::Object { length, .. }), .. } => Some(self.int(length as i32)),
                // The same value, with the stamp of a length.
                Inst { op: Op::NewArray(_), ref args, .. } => Some(self.binary_with(Binary::Max, args[1], 0)),
                _ => None,
            },
            Op::New | Op::NewArray(_) => {
                let stamp = self.as_class(first).map_or(ObjectStamp::NON_NULL, ObjectStamp::exactly);
                inst.stamp = inst.stamp.intersection(stamp.into());
                None
            }
            Op::Box(class) => {
                inst.stamp = ObjectStamp::exactly(class).into();
                None
            }
            Op::Load(access) => self.fold_load(inst, access),
            _ => None,
        }
    }

    fn fold_refine(&mut self, inst: &mut Inst) -> Option<Value> {
        let Stamp::Object(stamp) = inst.stamp else { return Some(inst.args[0]) };
        let object = inst.args[0];
        let suffices = |value: Value| self.object_stamp(value).implies(stamp) || self.is_null(value) && !stamp.non_null;
        if suffices(object) {
            return Some(object);
        }
        let best = self.refined(object);
        if suffices(best) {
            return Some(best);
        }
        inst.args[0] = best;
        inst.stamp = self.object_stamp(best).intersection(stamp).into();
        None
    }

    fn fold_load(&mut self, inst: &mut Inst, access: Access) -> Option<Value> {
        let base = self.origin(inst.args[0]);
        if access.alias == Alias::Element(BasicType::Reference) && inst.ty == Type::Reference {
            let element = self.object_stamp(inst.args[0]).class?.element?;
            inst.stamp = inst.stamp.intersection(ObjectStamp::declared(element).into());
        }
        if inst.index().is_some() {
            return None;
        }
        let is_at = |offset: usize| access.alias == Alias::Immutable && access.offset as usize == offset;
        let constant = match self[base].op {
            Op::Box(_) => {
                let is_value = matches!(access.alias, Alias::Field(field) if field.name == "value");
                let boxed = self[base].args[0];
                return (is_value && self[boxed].ty == inst.ty).then_some(boxed);
            }
            Op::Const(Const::Class(class)) if is_at(offset_of!(Class, mirror)) => Const::Mirror(class),
            Op::Const(Const::Class(class)) if is_at(offset_of!(Class, element)) => {
                class.element.map_or(Const::Int(0), Const::Class)
            }
            Op::Const(Const::Mirror(class)) if is_at(MIRROR_CLASS_OFFSET as usize) => Const::Class(class),
            _ if is_at(MIRROR_CLASS_OFFSET as usize) => return self.class_behind_mirror(base),
            _ => return None,
        };
        Some(self.constant(constant))
    }

    pub(super) fn class_behind_mirror(&mut self, mirror: Value) -> Option<Value> {
        match self.as_constant(mirror) {
            Some(Const::Mirror(class)) => Some(self.constant(Const::Class(class))),
            _ if self[mirror].ty == Type::Reference => self.class_with_member(mirror, offset_of!(Class, mirror)),
            _ => None,
        }
    }
}
