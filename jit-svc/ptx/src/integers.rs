//! Java's integer arithmetic.

use craton_ir::{Binary, Unary};

use crate::writer::{Class, Register, Writer, define};

pub fn binary(w: &mut Writer, op: Binary, a: Register, b: Register) -> Register {
    let (class, bits) = (a.class, a.class.bits());
    let opcode = match op {
        Binary::Add => "add.s",
        Binary::Sub => "sub.s",
        Binary::Mul => "mul.lo.s",
        Binary::MulHigh => "mul.hi.s",
        Binary::UnsignedMulHigh => "mul.hi.u",
        Binary::UnsignedDiv => "div.u",
        Binary::UnsignedRem => "rem.u",
        Binary::Min => "min.s",
        Binary::Max => "max.s",
        Binary::And => "and.b",
        Binary::Or => "or.b",
        Binary::Xor => "xor.b",
        Binary::Shl => "shl.b",
        Binary::Shr => "shr.s",
        Binary::UnsignedShr => "shr.u",
        Binary::CompressBits | Binary::ExpandBits => unreachable!("a body with these is refused"),
        Binary::Div => return divide(w, a, b),
        // PTX leaves the sign of a remainder to the machine.
        Binary::Rem => {
            let quotient = divide(w, a, b);
            let product = binary(w, Binary::Mul, quotient, b);
            return binary(w, Binary::Sub, a, product);
        }
        Binary::RotateLeft => {
            let back = define!(w, Class::Int, "neg.s32", "{b}");
            let (high, low) = (binary(w, Binary::Shl, a, b), binary(w, Binary::UnsignedShr, a, back));
            return binary(w, Binary::Or, high, low);
        }
    };
    // PTX clamps a distance where Java masks it.
    let b = if op.is_shift() { define!(w, Class::Int, "and.b32", "{b}, {}", bits - 1) } else { b };
    define!(w, class, "{opcode}{bits}", "{a}, {b}")
}

/// PTX does not define `MIN / -1`, so nothing is divided by -1.
fn divide(w: &mut Writer, a: Register, b: Register) -> Register {
    let (class, bits) = (a.class, a.class.bits());
    let is_ordinary = w.compare("ne", b, -1);
    let divisor = w.select(is_ordinary, b, 1);
    let quotient = define!(w, class, "div.s{bits}", "{a}, {divisor}");
    let negation = define!(w, class, "neg.s{bits}", "{a}");
    w.select(is_ordinary, quotient, negation)
}

/// Gives a value of `class`.
pub fn unary(w: &mut Writer, op: Unary, class: Class, a: Register) -> Register {
    let (from, bits) = (a.class.bits(), class.bits());
    match op {
        Unary::Neg => define!(w, class, "neg.s{bits}", "{a}"),
        // `ptxas` may take the result of `abs` to be positive, which that of `MIN` is not.
        Unary::Abs => {
            let (is_natural, negation) = (w.compare("ge", a, 0), unary(w, Unary::Neg, class, a));
            w.select(is_natural, a, negation)
        }
        Unary::BitCount => define!(w, class, "popc.b{from}", "{a}"),
        Unary::LeadingZeros => define!(w, class, "clz.b{from}", "{a}"),
        Unary::TrailingZeros => {
            let reversed = define!(w, a.class, "brev.b{from}", "{a}");
            unary(w, Unary::LeadingZeros, class, reversed)
        }
        Unary::ReverseBytes => (0..bits).step_by(8).fold(w.constant(class, 0), |done, position| {
            let shifted = define!(w, class, "shr.u{bits}", "{a}, {position}");
            let byte = define!(w, class, "and.b{bits}", "{shifted}, 255");
            let room = define!(w, class, "shl.b{bits}", "{done}, 8");
            binary(w, Binary::Or, room, byte)
        }),
        Unary::Convert if class.is_float() => define!(w, class, "cvt.rn.f{bits}.s{from}", "{a}"),
        Unary::Convert if class == Class::Long => define!(w, class, "cvt.s64.s32", "{a}"),
        Unary::Convert => define!(w, class, "cvt.u32.u64", "{a}"),
        Unary::ZeroExtend => define!(w, class, "cvt.u64.u32", "{a}"),
        Unary::Reinterpret => w.reinterpret(class, a),
        Unary::ToByte => define!(w, class, "cvt.s32.s8", "{a}"),
        Unary::ToChar => define!(w, class, "cvt.u32.u16", "{a}"),
        Unary::ToShort => define!(w, class, "cvt.s32.s16", "{a}"),
        Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Rint => unreachable!("{op:?} takes no integer"),
    }
}

pub fn widen(w: &mut Writer, a: Register) -> Register {
    unary(w, Unary::Convert, Class::Long, a)
}
