//! `Math`, the bits of numbers, and boxing.

use craton_ir::{Binary, Cond, Const, Inst, Op, Type, Unary, Value, arithmetic};
use craton_layout::BasicType;

use super::{Expansion, Invocation, Row, Unfinished, call_leaf, decline_unless};
use crate::parser::Parser;

const MATH: &[&str] = &["java/lang/Math"];
const BOTH_MATHS: &[&str] = &["java/lang/Math", "java/lang/StrictMath"];
const INTEGERS: &[&str] = &["java/lang/Integer", "java/lang/Long"];
const FLOAT: &[&str] = &["java/lang/Float"];
const DOUBLE: &[&str] = &["java/lang/Double"];

pub const ROWS: &[Row] = &[
    (BOTH_MATHS, "abs", "", |p, i| unary(p, i, Unary::Abs)),
    (BOTH_MATHS, "sqrt", "", |p, i| unary(p, i, Unary::Sqrt)),
    (BOTH_MATHS, "floor", "", |p, i| unary(p, i, Unary::Floor)),
    (BOTH_MATHS, "ceil", "", |p, i| unary(p, i, Unary::Ceil)),
    (BOTH_MATHS, "rint", "", |p, i| unary(p, i, Unary::Rint)),
    (BOTH_MATHS, "round", "", round),
    (BOTH_MATHS, "min", "", |p, i| binary(p, i, Binary::Min)),
    (BOTH_MATHS, "max", "", |p, i| binary(p, i, Binary::Max)),
    (MATH, "multiplyHigh", "", |p, i| binary(p, i, Binary::MulHigh)),
    (MATH, "unsignedMultiplyHigh", "", |p, i| binary(p, i, Binary::UnsignedMulHigh)),
    (MATH, "addExact", "", |p, i| exact(p, i, Binary::Add, Cond::AddFits)),
    (MATH, "subtractExact", "", |p, i| exact(p, i, Binary::Sub, Cond::SubFits)),
    (MATH, "multiplyExact", "", |p, i| exact(p, i, Binary::Mul, Cond::MulFits)),
    (MATH, "fma", "", fma),
    (MATH, "pow", "", pow),
    (INTEGERS, "bitCount", "", |p, i| unary(p, i, Unary::BitCount)),
    (INTEGERS, "numberOfLeadingZeros", "", |p, i| unary(p, i, Unary::LeadingZeros)),
    (INTEGERS, "numberOfTrailingZeros", "", |p, i| unary(p, i, Unary::TrailingZeros)),
    (INTEGERS, "reverseBytes", "", |p, i| unary(p, i, Unary::ReverseBytes)),
    (INTEGERS, "rotateLeft", "", |p, i| binary(p, i, Binary::RotateLeft)),
    (INTEGERS, "rotateRight", "", rotate_right),
    (INTEGERS, "compress", "", |p, i| move_bits(p, i, Binary::CompressBits)),
    (INTEGERS, "expand", "", |p, i| move_bits(p, i, Binary::ExpandBits)),
    (INTEGERS, "divideUnsigned", "", |p, i| divide(p, i, Binary::UnsignedDiv)),
    (INTEGERS, "remainderUnsigned", "", |p, i| divide(p, i, Binary::UnsignedRem)),
    (INTEGERS, "compare", "", compare),
    (FLOAT, "floatToRawIntBits", "", |p, i| unary(p, i, Unary::Reinterpret)),
    (FLOAT, "intBitsToFloat", "", |p, i| unary(p, i, Unary::Reinterpret)),
    (DOUBLE, "doubleToRawLongBits", "", |p, i| unary(p, i, Unary::Reinterpret)),
    (DOUBLE, "longBitsToDouble", "", |p, i| unary(p, i, Unary::Reinterpret)),
    (&["java/lang/Integer"], "valueOf", "(I)", |p, i| value_of(p, i, "java/lang/Integer$IntegerCache", -128)),
    (&["java/lang/Long"], "valueOf", "(J)", |p, i| value_of(p, i, "java/lang/Long$LongCache", -128)),
    (&["java/lang/Short"], "valueOf", "(S)", |p, i| value_of(p, i, "java/lang/Short$ShortCache", -128)),
    (&["java/lang/Character"], "valueOf", "(C)", |p, i| value_of(p, i, "java/lang/Character$CharacterCache", 0)),
    (&["jdk/internal/util/Preconditions"], "checkIndex", "", check_index),
];

fn unary(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, op: Unary) -> Expansion {
    let [operand] = invocation.arguments();
    Ok(Some(parser.ir.unary(op, operand)))
}

fn binary(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, op: Binary) -> Expansion {
    let [a, b] = invocation.arguments();
    Ok(Some(parser.ir.binary(op, a, b)))
}

/// Adding a half before the floor is taken would round a second time.
fn round(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let ([value], ir) = (invocation.arguments(), &mut parser.ir);
    let (floor, ty) = (ir.unary(Unary::Floor, value), ir[value].ty);
    let [half, one] = [0.5, 1.0].map(|number| ir.constant(Const::number(ty, arithmetic::from_float(ty, number))));
    let (fraction, above) = (ir.binary(Binary::Sub, value, floor), ir.binary(Binary::Add, floor, one));
    let nearest = ir.select(Cond::FloatLe, half, fraction, above, floor);
    Ok(Some(ir.convert(nearest, invocation.call.ty)))
}

fn rotate_right(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [value, distance] = invocation.arguments();
    let leftwards = parser.ir.unary(Unary::Neg, distance);
    Ok(Some(parser.ir.binary(Binary::RotateLeft, value, leftwards)))
}

fn move_bits(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, op: Binary) -> Expansion {
    decline_unless(parser.frontend.has_v3)?;
    binary(parser, invocation, op)
}

fn compare(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    Ok(Some(parser.ir.emit(Inst::new(Op::Compare(-1), Type::Int, &invocation.call.arguments))))
}

fn exact(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, op: Binary, fits: Cond) -> Expansion {
    let [a, b] = invocation.arguments();
    let b = parser.ir.convert(b, invocation.call.ty);
    parser.require(fits, a, b)?;
    Ok(Some(parser.ir.binary(op, a, b)))
}

fn divide(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, op: Binary) -> Expansion {
    let ([a, b], ty) = (invocation.arguments(), invocation.call.ty);
    let zero = parser.ir.zero(ty);
    let token = parser.require(Cond::Ne, b, zero)?;
    Ok(Some(parser.ir.emit(Inst::new(Op::Binary(op), ty, &[a, b]).with_token(token))))
}

fn fma(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    decline_unless(parser.frontend.has_v3)?;
    Ok(Some(parser.ir.emit(Inst::new(Op::Fma, invocation.call.ty, &invocation.call.arguments))))
}

fn pow(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [base, exponent] = invocation.arguments();
    if parser.ir.as_constant(exponent) == Some(Const::Double(2f64.to_bits())) {
        return Ok(Some(parser.ir.binary(Binary::Mul, base, base)));
    }
    call_leaf(parser, invocation)
}

fn value_of(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, cache_class: &str, low: i64) -> Expansion {
    let [value] = invocation.arguments();
    let cache = box_cache(parser, invocation, cache_class).ok_or(Unfinished::Declined)?;
    let ty = parser.ir[value].ty;
    let low = parser.ir.integer(ty, low);
    let state = parser.state_before();
    let inst = Inst::new(Op::Box(invocation.method.class), Type::Reference, &[value, cache, low]);
    Ok(Some(parser.ir.emit(inst.with_state(state))))
}

fn box_cache(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, class: &str) -> Option<Value> {
    // A box has no landing pad.
    if parser.has_trapped(craton_layout::profile::Trap::Exception) {
        return None;
    }
    let field = parser.oracle.boot_class(class)?.field("cache")?;
    let answer = parser.oracle.static_value(invocation.method, field)?;
    Some(parser.heap_constant(answer, BasicType::Reference, 0))
}

fn check_index(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [index, length] = invocation.arguments();
    parser.require_not_negative(length)?;
    parser.require(Cond::Below, index, length)?;
    Ok(Some(index))
}
