//! Evaluates operations on numbers.
//!
//! Invariant: a number is held as an `i64`: an integer sign-extended, and a floating-point number as its bits.

use std::cmp::Ordering;

use crate::{Binary, Cond, Const, Type, Unary};

impl Const {
    pub fn number(ty: Type, bits: i64) -> Const {
        match ty {
            Type::Long => Const::Long(bits),
            Type::Float => Const::Float(bits as u32),
            Type::Double => Const::Double(bits as u64),
            _ => Const::Int(bits as i32),
        }
    }

    pub fn bits(self) -> Option<i64> {
        match self {
            Const::Int(value) => Some(value.into()),
            Const::Long(value) => Some(value),
            Const::Float(bits) => Some(bits.into()),
            Const::Double(bits) => Some(bits as i64),
            _ => None,
        }
    }
}

/// Brings the result of a 64-bit operation back to the width of an integer type.
pub fn wrap(ty: Type, value: i64) -> i64 {
    if ty == Type::Long { value } else { (value as i32).into() }
}

pub fn unsigned(ty: Type, value: i64) -> u64 {
    if ty == Type::Long { value as u64 } else { (value as u32).into() }
}

/// Exact, as every `float` is a `double`.
pub fn to_float(ty: Type, bits: i64) -> f64 {
    if ty == Type::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// Rounding a `double` result of the basic operations once more gives the correctly rounded `float`.
pub fn from_float(ty: Type, value: f64) -> i64 {
    if ty == Type::Float { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
}

/// `None` for an integer division by zero.
pub fn binary(op: Binary, ty: Type, a: i64, b: i64) -> Option<i64> {
    if ty.is_float() {
        let (x, y) = (to_float(ty, a), to_float(ty, b));
        return Some(match op {
            Binary::Add => from_float(ty, x + y),
            Binary::Sub => from_float(ty, x - y),
            Binary::Mul => from_float(ty, x * y),
            Binary::Div => from_float(ty, x / y),
            Binary::Min | Binary::Max if x.is_nan() => a,
            Binary::Min | Binary::Max if !y.is_nan() && x.total_cmp(&y).is_lt() == (op == Binary::Min) => a,
            Binary::Min | Binary::Max => b,
            _ => return None,
        });
    }
    let count = b as u32 & (ty.bits() - 1);
    let result = match op {
        _ if op.is_division() && b == 0 => return None,
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.wrapping_div(b),
        Binary::Rem => a.wrapping_rem(b),
        Binary::UnsignedDiv => (unsigned(ty, a) / unsigned(ty, b)) as i64,
        Binary::UnsignedRem => (unsigned(ty, a) % unsigned(ty, b)) as i64,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::UnsignedShr => (unsigned(ty, a) >> count) as i64,
        Binary::RotateLeft if ty == Type::Long => a.rotate_left(count),
        Binary::RotateLeft => (a as i32).rotate_left(count).into(),
        Binary::CompressBits => set_bits(unsigned(ty, b)).map(|(rank, at)| (a >> at & 1) << rank).sum(),
        Binary::ExpandBits => set_bits(unsigned(ty, b)).map(|(rank, at)| (a >> rank & 1) << at).sum(),
        Binary::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        Binary::UnsignedMulHigh => ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64,
    };
    Some(wrap(ty, result))
}

/// The positions of the ones in `mask`, each after its rank among them.
fn set_bits(mask: u64) -> impl Iterator<Item = (usize, u32)> {
    (0..u64::BITS).filter(move |at| mask >> at & 1 != 0).enumerate()
}

pub fn unary(op: Unary, from: Type, to: Type, a: i64) -> i64 {
    let on_float = |function: fn(f64) -> f64| from_float(to, function(to_float(from, a)));
    let sign = 1 << (from.bits() - 1);
    match op {
        Unary::Neg if from.is_float() => a ^ sign,
        Unary::Abs if from.is_float() => a & !sign,
        Unary::Neg => wrap(to, a.wrapping_neg()),
        Unary::Abs => wrap(to, a.wrapping_abs()),
        Unary::Sqrt => on_float(f64::sqrt),
        Unary::Floor => on_float(f64::floor),
        Unary::Ceil => on_float(f64::ceil),
        Unary::Rint => on_float(f64::round_ties_even),
        Unary::BitCount => unsigned(from, a).count_ones().into(),
        Unary::LeadingZeros => (unsigned(from, a).leading_zeros() + from.bits() - 64).into(),
        Unary::TrailingZeros => a.trailing_zeros().min(from.bits()).into(),
        Unary::ReverseBytes => a.swap_bytes() >> (64 - from.bits()),
        Unary::Convert => match (from.is_float(), to) {
            (true, Type::Int) => (to_float(from, a) as i32).into(),
            (true, Type::Long) => to_float(from, a) as i64,
            (true, _) => on_float(|value| value),
            (false, Type::Float) => (a as f32).to_bits().into(),
            (false, Type::Double) => from_float(to, a as f64),
            (false, _) => wrap(to, a),
        },
        Unary::ZeroExtend => (a as u32).into(),
        Unary::Reinterpret if to == Type::Float => (a as u32).into(),
        Unary::Reinterpret if to == Type::Int => wrap(to, a),
        Unary::Reinterpret => a,
        Unary::ToByte => (a as i8).into(),
        Unary::ToChar => (a as u16).into(),
        Unary::ToShort => (a as i16).into(),
    }
}

/// `None` if either is NaN.
pub fn compare(ty: Type, a: i64, b: i64) -> Option<Ordering> {
    if ty.is_float() { to_float(ty, a).partial_cmp(&to_float(ty, b)) } else { Some(a.cmp(&b)) }
}

/// `None` if the condition is about classes.
pub fn holds(cond: Cond, ty: Type, a: i64, b: i64) -> Option<bool> {
    if !cond.is_positive() {
        return holds(cond.negated(), ty, a, b).map(|holds| !holds);
    }
    let fits = |result: Option<i64>| result.is_some_and(|result| wrap(ty, result) == result);
    Some(match cond {
        Cond::Eq | Cond::FloatEq => compare(ty, a, b).is_some_and(Ordering::is_eq),
        Cond::Lt | Cond::FloatLt => compare(ty, a, b).is_some_and(Ordering::is_lt),
        Cond::Le | Cond::FloatLe => compare(ty, a, b).is_some_and(Ordering::is_le),
        Cond::Below => (a as u64) < b as u64,
        Cond::BelowEq => a as u64 <= b as u64,
        Cond::AddFits => fits(a.checked_add(b)),
        Cond::SubFits => fits(a.checked_sub(b)),
        Cond::MulFits => fits(a.checked_mul(b)),
        _ => return None,
    })
}
