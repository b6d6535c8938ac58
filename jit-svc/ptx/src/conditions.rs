//! Conditions on numbers, as predicates.

use craton_ir::{Binary, Cond};

use crate::integers::binary;
use crate::writer::{Class, Register, Writer, define};

/// `None` if the condition is about classes.
pub fn test(w: &mut Writer, cond: Cond, a: Register, b: Register) -> Option<Register> {
    let against_zero = |signs: &'static [&'static str; 2]| signs[usize::from(!cond.is_positive())];
    Some(match cond {
        Cond::Eq | Cond::FloatEq => w.compare("eq", a, b),
        Cond::Ne => w.compare("ne", a, b),
        Cond::Lt | Cond::FloatLt => w.compare("lt", a, b),
        Cond::Le | Cond::FloatLe => w.compare("le", a, b),
        Cond::Gt => w.compare("gt", a, b),
        Cond::Ge => w.compare("ge", a, b),
        Cond::FloatNe => w.compare("neu", a, b),
        Cond::FloatNotLt => w.compare("geu", a, b),
        Cond::FloatNotLe => w.compare("gtu", a, b),
        Cond::Below => w.compare_unsigned("lt", a, b),
        Cond::BelowEq => w.compare_unsigned("le", a, b),
        Cond::Above => w.compare_unsigned("gt", a, b),
        Cond::AboveEq => w.compare_unsigned("ge", a, b),
        Cond::AddFits | Cond::AddOverflows => {
            let sum = binary(w, Binary::Add, a, b);
            let overflow = differs_from_both(w, sum, a, b);
            w.compare(against_zero(&["ge", "lt"]), overflow, 0)
        }
        Cond::SubFits | Cond::SubOverflows => {
            let difference = binary(w, Binary::Sub, a, b);
            let overflow = differs_from_both(w, a, difference, b);
            w.compare(against_zero(&["ge", "lt"]), overflow, 0)
        }
        Cond::MulFits | Cond::MulOverflows => {
            let (low, high, bits) = (binary(w, Binary::Mul, a, b), binary(w, Binary::MulHigh, a, b), a.class.bits());
            let sign = define!(w, a.class, "shr.s{bits}", "{low}, {}", bits - 1);
            let excess = binary(w, Binary::Xor, high, sign);
            w.compare(against_zero(&["eq", "ne"]), excess, 0)
        }
        Cond::Instance | Cond::NotInstance | Cond::Castable | Cond::NotCastable | Cond::Subtype | Cond::NotSubtype => {
            return None;
        }
    })
}

/// Negative if the sign of `sum` is that of neither addend.
fn differs_from_both(w: &mut Writer, sum: Register, a: Register, b: Register) -> Register {
    let [first, second] = [a, b].map(|addend| binary(w, Binary::Xor, sum, addend));
    binary(w, Binary::And, first, second)
}

/// -1, 0 or 1, or `unordered` if an operand is NaN.
pub fn three_way(w: &mut Writer, a: Register, b: Register, unordered: i8) -> Register {
    [("lt", -1), ("eq", 0), ("gt", 1)].into_iter().fold(w.constant(Class::Int, unordered.into()), |other, case| {
        let (holds, result) = (w.compare(case.0, a, b), w.constant(Class::Int, case.1));
        w.select(holds, result, other)
    })
}
