//! Gives a computed NaN the bits that an x86-64 processor would, since PTX leaves them open. That costs a test after
//! each operation, so it is done only where the bits can be seen.

use craton_ir::{Binary, Function, Op, Unary, Value};
use rustc_hash::FxHashSet;

use crate::writer::{Class, Register, Writer, define};
use crate::{Body, integers};

/// How many more bits the fraction of a `double` has than that of a `float`.
const EXTRA_FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

/// The floating-point values from which a NaN could reach a store or a `Reinterpret`.
pub fn visible(body: &Body<'_>) -> FxHashSet<Value> {
    let function = body.function;
    let insts = || body.blocks.iter().flat_map(|&block| &function[block].insts).map(|&value| &function[value]);
    let sinks = insts().filter(|inst| matches!(inst.op, Op::Store(_) | Op::Unary(Unary::Reinterpret)));
    let mut work: Vec<Value> = sinks.filter_map(|inst| inst.args.last().copied()).collect();
    let mut visible = FxHashSet::default();
    while let Some(value) = work.pop() {
        let inst = &function[value];
        if !inst.ty.is_float() || !body.blocks.contains(&inst.block) || !visible.insert(value) {
            continue;
        }
        match inst.op {
            Op::Param => work.extend(incoming(function, body, value)),
            Op::Select(_) => work.extend(&inst.args[2..]),
            _ => work.extend(&inst.args),
        }
    }
    visible
}

fn incoming(function: &Function, body: &Body<'_>, param: Value) -> Vec<Value> {
    let target = function[param].block;
    let index = function[target].params.iter().position(|&other| other == param).expect("it is a parameter");
    let sources = body.blocks.iter().filter(|&&block| function.successors(block).any(|next| next == target));
    sources.map(|&block| function.incoming(block, index)).collect()
}

/// Whether the operation may give a NaN that is not simply one of its operands.
pub fn makes_nans(op: Op) -> bool {
    match op {
        Op::Binary(op) => !matches!(op, Binary::Min | Binary::Max),
        Op::Unary(op) => op != Unary::Reinterpret,
        _ => matches!(op, Op::Fma | Op::Leaf(_)),
    }
}

/// `result` has just been computed by `op` from floating-point operands.
pub fn settle(w: &mut Writer, op: Op, result: Register, operands: &[Register]) {
    let is_nan = w.compare("nan", result, result);
    w.detour(is_nan, |w| {
        let bits = match op {
            Op::Unary(Unary::Neg) => with_mask(w, Binary::Xor, operands[0], sign(result.class)),
            Op::Unary(Unary::Abs) => with_mask(w, Binary::And, operands[0], !sign(result.class)),
            Op::Unary(Unary::Convert) => converted(w, operands[0], result.class),
            // In HotSpot's remainder, a dividend that is NaN loses its sign.
            Op::Leaf(_) => {
                let magnitude = with_mask(w, Binary::And, operands[0], !sign(result.class));
                let dividend = w.reinterpret(result.class, magnitude);
                propagated(w, result.class, &[dividend, operands[1]])
            }
            _ => propagated(w, result.class, operands),
        };
        let nan = w.reinterpret(result.class, bits);
        w.assign(result, nan);
    });
}

fn sign(class: Class) -> i64 {
    -1 << (class.bits() - 1)
}

/// The exponent and the highest bit of the fraction.
fn quiet(class: Class) -> i64 {
    if class == Class::Float { 0x7fc0_0000 } else { 0x7ff8 << 48 }
}

fn with_mask(w: &mut Writer, op: Binary, value: Register, mask: i64) -> Register {
    let class = value.class.integer();
    let (bits, mask) = (w.reinterpret(class, value), w.constant(class, mask));
    integers::binary(w, op, bits, mask)
}

/// The first operand that is NaN, made quiet. An invalid operation on numbers gives a negative NaN without a payload.
fn propagated(w: &mut Writer, class: Class, operands: &[Register]) -> Register {
    let first = operands.iter().rev().fold(w.constant(class.integer(), sign(class)), |later, &operand| {
        let (is_nan, bits) = (w.compare("nan", operand, operand), w.reinterpret(class.integer(), operand));
        w.select(is_nan, bits, later)
    });
    with_mask(w, Binary::Or, first, quiet(class))
}

/// The sign and the upper part of the payload stay. The exponent, which is all ones, covers what is shifted over it.
fn converted(w: &mut Writer, from: Register, to: Class) -> Register {
    let bits = w.reinterpret(from.class.integer(), from);
    let moved = if to == Class::Double {
        let wide = integers::widen(w, bits);
        define!(w, Class::Long, "shl.b64", "{wide}, {EXTRA_FRACTION_BITS}")
    } else {
        let fraction = define!(w, Class::Long, "shr.u64", "{bits}, {EXTRA_FRACTION_BITS}");
        let high = define!(w, Class::Long, "shr.u64", "{bits}, 32");
        let [fraction, high] = [fraction, high].map(|part| define!(w, Class::Int, "cvt.u32.u64", "{part}"));
        let fraction = with_mask(w, Binary::And, fraction, !sign(to));
        let high = with_mask(w, Binary::And, high, sign(to));
        integers::binary(w, Binary::Or, fraction, high)
    };
    with_mask(w, Binary::Or, moved, quiet(to))
}
