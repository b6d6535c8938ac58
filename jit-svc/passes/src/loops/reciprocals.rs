//! Turns the division of `Int`s by a value that a loop does not change into a multiplication, by a reciprocal that is
//! computed before the loop.
//!
//! With `2^(l-1) < |d| <= 2^l`, the multiplier `2^(31+l) / |d| + 1` is exact in the sense of the `division` pass for every
//! dividend, and its product with one fits in a `Long`.

use craton_ir::{Binary, Builder, Function, Loop, Op, Type, Unary, Value};

use crate::Graph;

/// Divisions for each entry of the loop, to make up for the one that finds the reciprocal.
const MIN_DIVISIONS: f32 = 16.0;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let divisions: Vec<(Value, Loop)> =
        graph.insts(function).filter_map(|value| Some((value, outermost_loop(function, graph, value)?))).collect();
    if divisions.is_empty() {
        return false;
    }
    let mut builder = Builder::rebuilding(function);
    for (value, this) in divisions {
        let (block, op) = (builder[value].block, builder[value].op);
        let [dividend, divisor] = [0, 1].map(|index| builder.resolve(builder[value].args[index]));
        let [size, multiplier, shift, sign] =
            builder.before_terminator(graph.preheader(this), |builder| reciprocal(builder, divisor));
        let position = builder[block].insts.iter().position(|&other| other == value).expect("it is in its block");
        let rest = builder[block].insts.split_off(position);
        // Nothing that is numbered in the rest of the block is available yet.
        let mut builder = Builder::rebuilding(&mut builder);
        builder.switch_to(block);
        let wide = builder.convert(dividend, Type::Long);
        let product = builder.binary(Binary::Mul, wide, multiplier);
        let floor = builder.binary(Binary::Shr, product, shift);
        let (floor, negative) = (builder.convert(floor, Type::Int), builder.binary_with(Binary::Shr, dividend, 31));
        let quotient = builder.binary(Binary::Sub, floor, negative);
        let result = if op == Op::Binary(Binary::Div) {
            let flipped = builder.binary(Binary::Xor, quotient, sign);
            builder.binary(Binary::Sub, flipped, sign)
        } else {
            let multiple = builder.binary(Binary::Mul, quotient, size);
            builder.binary(Binary::Sub, dividend, multiple)
        };
        builder[block].insts.extend(rest);
        builder.replace(value, result);
    }
    function.apply_replacements();
    true
}

/// Of those in which the divisor of a frequent division is invariant.
fn outermost_loop(function: &Function, graph: &Graph, value: Value) -> Option<Loop> {
    let inst = &function[value];
    let is_division = matches!(inst.op, Op::Binary(Binary::Div | Binary::Rem)) && inst.ty == Type::Int;
    let divisor = *inst.args.get(1).filter(|&&divisor| is_division && function.as_constant(divisor).is_none())?;
    let this =
        graph.loops.enclosing(inst.block).take_while(|&this| graph.is_invariant(function, this, divisor)).last()?;
    (function[inst.block].frequency >= MIN_DIVISIONS * function[graph.preheader(this)].frequency).then_some(this)
}

/// The magnitude of the divisor, the multiplier, the shift and the sign. Zero, which a guard in the loop may still have to
/// rule out, is taken as one.
fn reciprocal(builder: &mut Builder, divisor: Value) -> [Value; 4] {
    let wide = builder.convert(divisor, Type::Long);
    let size = builder.unary(Unary::Abs, wide);
    let size = builder.binary_with(Binary::Max, size, 1);
    let below = builder.binary_with(Binary::Sub, size, 1);
    let (zeros, most, one) = (builder.unary(Unary::LeadingZeros, below), builder.int(64 + 31), builder.long(1));
    let shift = builder.binary(Binary::Sub, most, zeros);
    let power = builder.binary(Binary::Shl, one, shift);
    let quotient = builder.binary(Binary::UnsignedDiv, power, size);
    let multiplier = builder.binary_with(Binary::Add, quotient, 1);
    [builder.convert(size, Type::Int), multiplier, shift, builder.binary_with(Binary::Shr, divisor, 31)]
}
