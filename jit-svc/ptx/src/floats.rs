//! Java's floating-point arithmetic. Without `.ftz`, PTX keeps subnormal numbers.

use craton_ir::{Binary, Type, Unary, arithmetic};

use crate::integers;
use crate::writer::{Class, Register, Writer, define, put};

pub fn binary(w: &mut Writer, op: Binary, a: Register, b: Register) -> Register {
    let opcode = match op {
        Binary::Add => "add",
        Binary::Sub => "sub",
        Binary::Mul => "mul",
        Binary::Div => "div",
        Binary::Min => return extreme(w, "lt", Binary::Or, a, b),
        Binary::Max => return extreme(w, "gt", Binary::And, a, b),
        _ => unreachable!("{op:?} takes only integers"),
    };
    let bits = a.class.bits();
    define!(w, a.class, "{opcode}.rn.f{bits}", "{a}, {b}")
}

/// PTX's `min` and `max` ignore a NaN. Equal operands differ at most in the sign of zero, which `on_bits` settles.
fn extreme(w: &mut Writer, relation: &str, on_bits: Binary, a: Register, b: Register) -> Register {
    let [x, y] = [a, b].map(|operand| w.reinterpret(a.class.integer(), operand));
    let merged = integers::binary(w, on_bits, x, y);
    let merged = w.reinterpret(a.class, merged);
    let (wins, is_equal, is_nan) = (w.compare(relation, a, b), w.compare("eq", a, b), w.compare("nan", a, a));
    let result = w.select(wins, a, b);
    let result = w.select(is_equal, merged, result);
    w.select(is_nan, a, result)
}

/// Gives a value of `class`.
pub fn unary(w: &mut Writer, op: Unary, class: Class, a: Register) -> Register {
    let (from, bits) = (a.class.bits(), class.bits());
    match op {
        Unary::Neg => define!(w, class, "neg.f{bits}", "{a}"),
        Unary::Abs => define!(w, class, "abs.f{bits}", "{a}"),
        Unary::Sqrt => define!(w, class, "sqrt.rn.f{bits}", "{a}"),
        Unary::Floor => define!(w, class, "cvt.rmi.f{bits}.f{bits}", "{a}"),
        Unary::Ceil => define!(w, class, "cvt.rpi.f{bits}.f{bits}", "{a}"),
        Unary::Rint => define!(w, class, "cvt.rni.f{bits}.f{bits}", "{a}"),
        Unary::Convert if class == Class::Double => define!(w, class, "cvt.f64.f32", "{a}"),
        Unary::Convert if class == Class::Float => define!(w, class, "cvt.rn.f32.f64", "{a}"),
        // PTX saturates as Java does, but does not turn every NaN into zero.
        Unary::Convert => {
            let (truncated, is_number) = (define!(w, class, "cvt.rzi.s{bits}.f{from}", "{a}"), w.compare("eq", a, a));
            w.select(is_number, truncated, 0)
        }
        Unary::Reinterpret => w.reinterpret(class, a),
        _ => unreachable!("{op:?} takes only integers"),
    }
}

fn literal(w: &mut Writer, class: Class, value: f64) -> Register {
    w.constant(class, arithmetic::from_float(if class == Class::Float { Type::Float } else { Type::Double }, value))
}

/// `a % b`, by binary long division. Each step is exact: it doubles or halves a multiple of the divisor, or subtracts
/// it from a number that is less than twice as large.
pub fn remainder(w: &mut Writer, a: Register, b: Register) -> Register {
    let (class, bits) = (a.class, a.class.bits());
    let [grow, shrink, done] = [(); 3].map(|()| w.label());
    let [result, infinity, zero, half] = [f64::NAN, f64::INFINITY, 0.0, 0.5].map(|value| literal(w, class, value));
    let [rest, divisor] = [a, b].map(|operand| unary(w, Unary::Abs, class, operand));
    for is_valid in [w.compare("lt", rest, infinity), w.compare("gt", divisor, zero)] {
        put!(w, "@!{is_valid} bra {done}");
    }
    let multiple = w.copy(divisor);

    w.bind(&grow);
    let twice = binary(w, Binary::Add, multiple, multiple);
    let fits = w.compare("le", twice, rest);
    put!(w, "@!{fits} bra {shrink}");
    w.assign(multiple, twice);
    put!(w, "bra {grow}");

    w.bind(&shrink);
    let (fits, has_more) = (w.compare("le", multiple, rest), w.compare("gt", multiple, divisor));
    put!(w, "@{fits} sub.rn.f{bits} {rest}, {rest}, {multiple}");
    put!(w, "mul.rn.f{bits} {multiple}, {multiple}, {half}");
    put!(w, "@{has_more} bra {shrink}");

    let dividend_bits = w.reinterpret(class.integer(), a);
    let (is_negative, negation) = (w.compare("lt", dividend_bits, 0), unary(w, Unary::Neg, class, rest));
    let signed = w.select(is_negative, negation, rest);
    w.assign(result, signed);
    w.bind(&done);
    result
}
