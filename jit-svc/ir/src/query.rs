//! Questions about values that their definitions and stamps answer.

use std::mem::offset_of;

use craton_layout::{BasicType, Class};

use crate::{
    Alias, Binary, Cond, Condition, Function, Inst, ObjectStamp, Op, SwitchTable, Type, Unary, Value, arithmetic,
    ranges,
};

impl Function {
    /// It gives or takes a vector.
    pub fn is_vector_inst(&self, inst: &Inst) -> bool {
        inst.ty.lanes().is_some() || inst.args.last().is_some_and(|&last| self[last].ty.lanes().is_some())
    }

    /// The index of the successor that a switch takes.
    pub fn switch_successor(&self, table: SwitchTable, key: i64) -> usize {
        self.switch_tables[table].iter().find(|case| i64::from(case.0) == key).map_or(0, |case| case.1 as usize)
    }

    /// The operands, if the value is the result of `op`.
    pub fn as_binary(&self, value: Value, op: Binary) -> Option<(Value, Value)> {
        let inst = &self[value];
        matches!(inst.op, Op::Binary(found) if found == op).then(|| (inst.args[0], inst.args[1]))
    }

    /// The same, if the second operand is an integer constant.
    pub fn as_binary_with(&self, value: Value, op: Binary) -> Option<(Value, i64)> {
        let (a, b) = self.as_binary(value, op)?;
        Some((a, self.as_integer(b)?))
    }

    pub fn as_unary(&self, value: Value, op: Unary) -> Option<Value> {
        matches!(self[value].op, Op::Unary(found) if found == op).then(|| self[value].args[0])
    }

    /// An integer as the wrapping sum of a variable and a constant.
    pub fn split_constant(&self, value: Value) -> (Option<Value>, i64) {
        let sum = || self.as_binary_with(value, Binary::Add).map(|(variable, constant)| (Some(variable), constant));
        self.as_integer(value).map(|constant| (None, constant)).or_else(sum).unwrap_or((Some(value), 0))
    }

    /// The outcome of a condition, if its operands decide it.
    pub fn decide_by_stamps(&self, condition: Condition) -> Option<bool> {
        let Condition { cond, a, b } = condition;
        if !cond.is_positive() {
            return self.decide_by_stamps(condition.negated()).map(|holds| !holds);
        }
        let ty = self[a].ty;
        match cond {
            Cond::Instance | Cond::Castable if self.is_null(self.origin(a)) => Some(cond == Cond::Castable),
            Cond::Castable if self.is_element_for(a, b) => Some(true),
            Cond::Instance | Cond::Castable => {
                let stamp = self.object_stamp(a);
                stamp
                    .is_instance_of(self.as_class(b)?)
                    .filter(|&holds| stamp.non_null || holds == (cond == Cond::Castable))
            }
            Cond::Subtype if a == b => Some(true),
            Cond::Subtype => Some(self.as_class(a)?.is_subtype_of(self.as_class(b)?)),
            Cond::Eq if ty == Type::Reference => self.are_same_object(a, b),
            _ if ty.is_float() => {
                arithmetic::holds(cond, ty, self.as_constant(a)?.bits()?, self.as_constant(b)?.bits()?)
            }
            _ if a == b && cond.is_comparison() => arithmetic::holds(cond, ty, 0, 0),
            Cond::Eq if self.as_constant(a).is_some() && self.as_constant(b).is_some() => Some(false),
            Cond::Eq
                if self[a].op == Op::ClassOf
                    && let Some(class) = self.as_class(b) =>
            {
                self.object_stamp(self[a].args[0]).class.filter(|&bound| !class.is_subtype_of(bound)).map(|_| false)
            }
            _ => ranges::decide(cond, ty, self.range(a), self.range(b)),
        }
    }

    /// Whether `class` is the element class of the array from which `value` was loaded.
    fn is_element_for(&self, value: Value, class: Value) -> bool {
        let load = &self[self.origin(value)];
        let array_class = self.class_with_member(class, offset_of!(Class, element)).map(|class| &self[class]);
        matches!(load.op, Op::Load(access) if access.alias == Alias::Element(BasicType::Reference))
            && array_class
                .is_some_and(|class| class.op == Op::ClassOf && self.origin(class.args[0]) == self.origin(load.args[0]))
    }

    fn are_same_object(&self, a: Value, b: Value) -> Option<bool> {
        let (first, second) = (self.origin(a), self.origin(b));
        if first == second {
            return Some(true);
        }
        let is_own = |value: Value| matches!(self[value].op, Op::Const(_) | Op::New | Op::NewArray(_));
        let (stamp, other) = (self.object_stamp(a), self.object_stamp(b));
        let excludes = |stamp: ObjectStamp, other: ObjectStamp| {
            stamp.class.is_some_and(|class| other.is_instance_of(class) == Some(false))
        };
        let differ = is_own(first) && is_own(second)
            || stamp.non_null && self.is_null(second)
            || (stamp.non_null || other.non_null) && (excludes(stamp, other) || excludes(other, stamp));
        differ.then_some(false)
    }

    /// The class from which a value was loaded, if from the member at `offset`.
    pub(crate) fn class_with_member(&self, value: Value, offset: usize) -> Option<Value> {
        let Inst { op: Op::Load(access), args, .. } = &self[self.origin(value)] else { return None };
        let is_member = access.alias == Alias::Immutable && access.offset as usize == offset && args.len() == 1;
        (is_member && self[args[0]].ty == Type::Int).then_some(args[0])
    }
}
