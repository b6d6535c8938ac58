//! Intervals of mathematical integers, and the interval of an instruction's result given those of its operands.

use craton_ir::{Binary, Function, Op, Range, Type, Unary, Value};

/// Inclusive. It is empty only where execution cannot get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

pub const fn between(low: i128, high: i128) -> Interval {
    Interval { low, high }
}

impl From<Range> for Interval {
    fn from(range: Range) -> Interval {
        between(range.min.into(), range.max.into())
    }
}

impl Interval {
    pub fn of_type(ty: Type) -> Interval {
        Interval::signed(ty.bits())
    }

    fn signed(bits: u32) -> Interval {
        between(-1 << (bits - 1), (1 << (bits - 1)) - 1)
    }

    fn unsigned(bits: u32) -> Interval {
        between(0, (1 << bits) - 1)
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn is_inside(self, other: Interval) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn meet(self, other: Interval) -> Interval {
        between(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn join(self, other: Interval) -> Interval {
        between(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn shifted(self, by: i128) -> Interval {
        between(self.low + by, self.high + by)
    }

    /// For a function that is monotonic in each argument. `None` if it overflows.
    pub fn combine(self, other: Interval, function: fn(i128, i128) -> Option<i128>) -> Option<Interval> {
        let side = |a: i128| Some((function(a, other.low)?, function(a, other.high)?));
        let ((w, x), (y, z)) = (side(self.low)?, side(self.high)?);
        Some(between(w.min(x).min(y).min(z), w.max(x).max(y).max(z)))
    }

    /// What is left after keeping the bits that `whole` has.
    fn truncated(self, whole: Interval) -> Interval {
        if self.is_inside(whole) { self } else { whole }
    }

    /// The same bits, read as an unsigned number.
    pub fn as_unsigned(self, ty: Type) -> Interval {
        let whole = Interval::unsigned(ty.bits());
        (if self.high < 0 { self.shifted(whole.high + 1) } else { self }).truncated(whole)
    }
}

pub fn is_derived(op: Op) -> bool {
    matches!(op, Op::Binary(_) | Op::Unary(_) | Op::Select(_) | Op::Test(_) | Op::Compare(_) | Op::ArrayLength)
}

/// For an integer whose operation `is_derived`.
pub fn derive(function: &Function, value: Value, mut of: impl FnMut(Value) -> Interval) -> Interval {
    let inst = &function[value];
    let mut operand = |index: usize| of(function.resolve(inst.args[index]));
    let whole = Interval::of_type(inst.ty);
    let from = function[inst.args[0]].ty;
    let unwrapped = match inst.op {
        Op::Binary(op) => unwrapped(op, inst.ty, operand(0), operand(1)),
        Op::Unary(Unary::BitCount | Unary::LeadingZeros | Unary::TrailingZeros) => Some(between(0, from.bits().into())),
        Op::Unary(op) if from.is_integer() => unary(op, from, operand(0)),
        Op::Select(_) => Some(operand(2).join(operand(3))),
        Op::Test(_) => Some(between(0, 1)),
        Op::Compare(_) => Some(between(-1, 1)),
        Op::ArrayLength => Some(between(0, whole.high)),
        _ => None,
    };
    unwrapped.map_or(whole, |interval| interval.truncated(whole))
}

/// The result before it is cut to its type.
pub fn unwrapped(op: Binary, ty: Type, a: Interval, b: Interval) -> Option<Interval> {
    let counts = between(0, (ty.bits() - 1).into());
    let count = if b.low == b.high { between(b.low & counts.high, b.low & counts.high) } else { b.truncated(counts) };
    let divisor = (b.low >= 0 && b.high > 0).then(|| between(b.low.max(1), b.high));
    match op {
        _ if a.is_empty() || b.is_empty() => None,
        Binary::Add => a.combine(b, i128::checked_add),
        Binary::Sub => a.combine(b, i128::checked_sub),
        Binary::Mul => a.combine(b, i128::checked_mul),
        Binary::Min => a.combine(b, |a, b| Some(a.min(b))),
        Binary::Max => a.combine(b, |a, b| Some(a.max(b))),
        Binary::Div => a.combine(divisor?, i128::checked_div),
        Binary::UnsignedDiv => a.as_unsigned(ty).combine(divisor?, i128::checked_div),
        Binary::Rem => {
            let most = (b.high.max(-b.low) - 1).max(0);
            Some(a.join(between(0, 0)).meet(between(-most, most)))
        }
        Binary::UnsignedRem => Some(between(0, (divisor?.high - 1).min(a.as_unsigned(ty).high))),
        Binary::Shl => a.combine(count, |a, count| a.checked_mul(1 << count)),
        Binary::Shr => a.combine(count, |a, count| Some(a >> count)),
        Binary::UnsignedShr => a.as_unsigned(ty).combine(count, |a, count| Some(a >> count)),
        Binary::And => Some(between(0, a.as_unsigned(ty).high.min(b.as_unsigned(ty).high))),
        Binary::Or | Binary::Xor => {
            let highest = a.as_unsigned(ty).high | b.as_unsigned(ty).high;
            Some(Interval::unsigned(i128::BITS - highest.leading_zeros()))
        }
        Binary::RotateLeft | Binary::MulHigh | Binary::UnsignedMulHigh => None,
        Binary::CompressBits | Binary::ExpandBits => None,
    }
}

fn unary(op: Unary, from: Type, a: Interval) -> Option<Interval> {
    Some(match op {
        Unary::Neg => between(-a.high, -a.low),
        Unary::Abs => between(0, a.high.max(-a.low)),
        Unary::Convert => a,
        Unary::ZeroExtend => a.as_unsigned(from),
        Unary::ToByte => a.truncated(Interval::signed(8)),
        Unary::ToShort => a.truncated(Interval::signed(16)),
        Unary::ToChar => a.truncated(Interval::unsigned(16)),
        _ => return None,
    })
}
