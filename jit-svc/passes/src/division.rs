//! Turns division by a constant into multiplication and shifts (Granlund and Montgomery, 1994).
//!
//! With `m = 2^p / d + 1` and `e = m * d - 2^p`, the product `x * m >> p` is the quotient rounded down whenever
//! `e * |x| < 2^p`, except that it is one too low for negative multiples. The range of `x` decides the smallest `p`.

use craton_ir::{Binary, Builder, Function, Op, Type, Unary, Value};

use crate::Graph;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let mut blocks: Vec<_> = graph
        .insts(function)
        .filter(|&value| reducible(function, value).is_some())
        .map(|value| function[value].block)
        .collect();
    if blocks.is_empty() {
        return false;
    }
    blocks.dedup();
    let mut builder = Builder::rebuilding(function);
    for block in blocks {
        builder.switch_to(block);
        for value in std::mem::take(&mut builder[block].insts) {
            let Some((op, dividend, divisor)) = reducible(&builder, value) else {
                builder[block].insts.push(value);
                continue;
            };
            let dividend = builder.resolve(dividend);
            let quotient = divide(&mut builder, dividend, divisor.abs());
            let result = match op {
                Binary::Div if divisor < 0 => builder.unary(Unary::Neg, quotient),
                Binary::Div => quotient,
                _ => {
                    let multiple = builder.binary_with(Binary::Mul, quotient, divisor.abs());
                    builder.binary(Binary::Sub, dividend, multiple)
                }
            };
            builder.replace(value, result);
        }
    }
    function.apply_replacements();
    false
}

fn reducible(function: &Function, value: Value) -> Option<(Binary, Value, i64)> {
    let Op::Binary(op @ (Binary::Div | Binary::Rem)) = function[value].op else { return None };
    let (dividend, divisor) = function.as_binary_with(value, op)?;
    let most = if function[value].ty == Type::Long { i64::MAX } else { i32::MAX.into() };
    (2..=most).contains(&divisor.checked_abs()?).then_some((op, dividend, divisor))
}

fn divide(builder: &mut Builder, dividend: Value, divisor: i64) -> Value {
    let (ty, range) = (builder[dividend].ty, builder.range(dividend));
    let bits = i64::from(ty.bits());
    let sign = |builder: &mut Builder| builder.binary_with(Binary::Shr, dividend, bits - 1);
    if divisor.count_ones() == 1 {
        let shift = i64::from(divisor.trailing_zeros());
        let source = if shift == 1 { dividend } else { sign(builder) };
        let bias = builder.binary_with(Binary::UnsignedShr, source, bits - shift);
        let biased = builder.binary(Binary::Add, dividend, bias);
        return builder.binary_with(Binary::Shr, biased, shift);
    }
    let largest = u128::from(range.min.unsigned_abs().max(range.max.unsigned_abs()));
    let is_small = largest <= 1 << 31;
    let multiplier = |precision: i64| (1u128 << precision) / divisor as u128 + 1;
    let is_exact =
        |&precision: &i64| (multiplier(precision) * divisor as u128 - (1 << precision)) * largest < 1 << precision;
    let precision =
        (if is_small && divisor < 1 << 31 { 0 } else { 64 }..127).find(is_exact).expect("63 + log2(d) bits suffice");
    let magic = multiplier(precision) as i64;
    let wide = builder.convert(dividend, Type::Long);
    let (product, shift) = if precision < 64 {
        (builder.binary_with(Binary::Mul, wide, magic), precision)
    } else if range.min >= 0 {
        (builder.binary_with(Binary::UnsignedMulHigh, wide, magic), precision - 64)
    } else {
        let high = builder.binary_with(Binary::MulHigh, wide, magic);
        (if magic < 0 { builder.binary(Binary::Add, high, wide) } else { high }, precision - 64)
    };
    let floor = builder.binary_with(Binary::Shr, product, shift);
    let (floor, sign) = (builder.convert(floor, ty), sign(builder));
    builder.binary(Binary::Sub, floor, sign)
}
