//! Interval arithmetic: the range of a result, and the outcome of a comparison, from the ranges of the operands.
//!
//! Invariant: a result that may wrap around has the full range of its type.

use crate::{Binary, Cond, Inst, Op, Range, Type, Unary, Value};

/// The range of an instruction that gives an integer. `operand` gives the type and range of a value.
pub fn of_inst(inst: &Inst, operand: impl Fn(Value) -> (Type, Range)) -> Range {
    let range = |index: usize| operand(inst.args[index]).1;
    let known = match inst.op {
        Op::Binary(op) => binary(op, inst.ty, range(0), range(1)),
        Op::Unary(op) => unary(op, inst.ty, operand(inst.args[0])),
        Op::Compare(_) => Some(Range::new(-1, 1)),
        Op::Test(_) => Some(Range::new(0, 1)),
        Op::Select(_) => Some(range(2).union(range(3))),
        Op::ArrayLength => Some(Range::LENGTH),
        Op::Load(access) if access.basic_type.size_shift() < 2 => Some(Range::of(access.basic_type)),
        _ => None,
    };
    known.unwrap_or(Range::full(inst.ty))
}

/// `None` if it may be anything.
pub fn binary(op: Binary, ty: Type, a: Range, b: Range) -> Option<Range> {
    let (a_min, a_max, b_min, b_max) = (i128::from(a.min), i128::from(a.max), i128::from(b.min), i128::from(b.max));
    let corners = |f: fn(i128, i128) -> i128, low: i128, high: i128| {
        let values = [f(a_min, low), f(a_min, high), f(a_max, low), f(a_max, high)];
        Range::fitting(ty, values.into_iter().min()?, values.into_iter().max()?)
    };
    let last_bit = i64::from(ty.bits() - 1);
    let count = match b {
        _ if b.min == b.max => Range::new(b.min & last_bit, b.min & last_bit),
        _ if b.is_within(Range::new(0, last_bit)) => b,
        _ => Range::new(0, last_bit),
    };
    let (a_natural, b_natural) = (a.min >= 0, b.min >= 0);
    match op {
        Binary::Add => Range::fitting(ty, a_min + b_min, a_max + b_max),
        Binary::Sub => Range::fitting(ty, a_min - b_max, a_max - b_min),
        Binary::Mul => corners(|a, b| a * b, b_min, b_max),
        Binary::Div if b_natural && b.max > 0 => corners(|a, b| a / b, b_min.max(1), b_max),
        Binary::Rem => {
            let largest = (b_min.abs().max(b_max.abs()) - 1).max(0);
            Range::fitting(ty, a_min.clamp(-largest, 0), a_max.clamp(0, largest))
        }
        Binary::UnsignedRem if b_natural && b.max > 0 => Some(Range::new(0, b.max - 1)),
        Binary::Min => Some(Range::new(a.min.min(b.min), a.max.min(b.max))),
        Binary::Max => Some(Range::new(a.min.max(b.min), a.max.max(b.max))),
        Binary::And => {
            [a, b].iter().filter(|range| range.min >= 0).map(|range| range.max).min().map(|max| Range::new(0, max))
        }
        Binary::Or | Binary::Xor if a_natural && b_natural => Some(Range::new(0, mask_covering(a.max | b.max))),
        Binary::Shl => corners(|a, count| a << count, count.min.into(), count.max.into()),
        Binary::UnsignedShr if !a_natural => {
            (count.min > 0).then(|| Range::new(0, Range::full(ty).max >> (count.min - 1)))
        }
        Binary::Shr | Binary::UnsignedShr => corners(|a, count| a >> count, count.min.into(), count.max.into()),
        _ => None,
    }
}

/// All the bits that a number from zero to `max` may have.
pub fn mask_covering(max: i64) -> i64 {
    u64::MAX.checked_shr(max.leading_zeros()).unwrap_or(0) as i64
}

fn unary(op: Unary, ty: Type, (from, a): (Type, Range)) -> Option<Range> {
    let truncated = |to: Range| Some(if a.is_within(to) { a } else { to });
    let (min, max) = (i128::from(a.min), i128::from(a.max));
    match op {
        Unary::Neg => Range::fitting(ty, -max, -min),
        Unary::Abs => Range::fitting(ty, 0, min.abs().max(max.abs())),
        Unary::BitCount | Unary::LeadingZeros | Unary::TrailingZeros => Some(Range::new(0, from.bits().into())),
        Unary::Convert if from.is_integer() => truncated(Range::full(ty)),
        Unary::ZeroExtend => truncated(Range::new(0, u32::MAX.into())),
        Unary::ToByte => truncated(Range::new(i8::MIN.into(), i8::MAX.into())),
        Unary::ToChar => truncated(Range::new(0, u16::MAX.into())),
        Unary::ToShort => truncated(Range::new(i16::MIN.into(), i16::MAX.into())),
        _ => None,
    }
}

/// The outcome of a condition on two integers, if their ranges decide it.
pub fn decide(cond: Cond, ty: Type, a: Range, b: Range) -> Option<bool> {
    if !cond.is_positive() {
        return decide(cond.negated(), ty, a, b).map(|holds| !holds);
    }
    let either = |always: bool, never: bool| (always || never).then_some(always);
    let unsigned = |range: Range| match range.min < 0 && range.max >= 0 {
        true => (0, u64::MAX),
        false => (range.min as u64, range.max as u64),
    };
    let ((a_low, a_high), (b_low, b_high)) = (unsigned(a), unsigned(b));
    match cond {
        Cond::Eq => either(a.min == a.max && a == b, a.max < b.min || b.max < a.min),
        Cond::Lt => either(a.max < b.min, a.min >= b.max),
        Cond::Le => either(a.max <= b.min, a.min > b.max),
        Cond::Below => either(a_high < b_low, a_low >= b_high),
        Cond::BelowEq => either(a_high <= b_low, a_low > b_high),
        Cond::AddFits => binary(Binary::Add, ty, a, b).map(|_| true),
        Cond::SubFits => binary(Binary::Sub, ty, a, b).map(|_| true),
        Cond::MulFits => binary(Binary::Mul, ty, a, b).map(|_| true),
        _ => None,
    }
}
