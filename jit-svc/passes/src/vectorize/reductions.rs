//! The partial results that lanes keep: how they start, and how they become the scalar result.
//!
//! In a polynomial such as `hash * 31 + x`, each lane sums its own terms with the factor of a whole round, and is weighted
//! at the end by the factors of the iterations after it.

use craton_ir::{Binary, Cond, Op, Type, Unary, Value, VectorOp};

use super::emitter::Emitter;

impl Emitter<'_> {
    /// The lanes of `param` before the first round.
    pub fn start_reduction(&mut self, param: Value, op: Binary) -> Value {
        let first = self.firsts[&param];
        let zero = self.function.zero(self.function[first].ty);
        let neutral = self.splat(if matches!(op, Binary::Add | Binary::Xor) { zero } else { first });
        if !self.shapes.polynomials.contains_key(&param) {
            return neutral;
        }
        let operands = [self.iterations_after(self.function[first].ty), neutral, self.splat(first), neutral];
        self.emit(Op::Select(Cond::Eq), self.function[neutral].ty, &operands)
    }

    /// In each lane, how many iterations of the round come after its own.
    fn iterations_after(&mut self, ty: Type) -> Value {
        let last = self.function.integer(ty, i64::from(self.lanes) - 1);
        self.series(last, -1)
    }

    /// If `value` multiplies a polynomial: the same for a whole round.
    pub fn advance_polynomial(&mut self, value: Value) -> Option<Value> {
        let param = *self.function[value].args.first()?;
        let factor = self.shapes.polynomials.get(&param)?.wrapping_pow(self.lanes);
        let partial = self.vector(param)?;
        Some(self.binary_with(Binary::Mul, partial, factor))
    }

    pub fn finish_reduction(&mut self, param: Value, op: Binary, mut partial: Value) -> Value {
        let ty = self.function[param].ty;
        if let Some(&factor) = self.shapes.polynomials.get(&param) {
            let (exponents, zero) = (self.iterations_after(ty), self.splat_integer(ty, 0));
            for bit in (0..self.lanes.ilog2()).map(|position| 1 << position) {
                let has_bit = self.binary_with(Binary::And, exponents, bit.into());
                let scaled = self.binary_with(Binary::Mul, partial, factor.wrapping_pow(bit));
                partial = self.emit(Op::Select(Cond::Eq), self.vector_type(ty), &[has_bit, zero, partial, scaled]);
            }
            return self.emit(Op::Vector(VectorOp::Reduce(op)), ty, &[partial]);
        }
        let total = match ty.is_float() {
            true => self.reduce_floats(op, partial),
            false => self.emit(Op::Vector(VectorOp::Reduce(op)), ty, &[partial]),
        };
        self.binary(op, total, self.firsts[&param])
    }

    /// The least or greatest. No lane is NaN, unless all are.
    fn reduce_floats(&mut self, op: Binary, vector: Value) -> Value {
        let ty = self.function[vector].ty.scalar();
        let integer = if ty == Type::Double { Type::Long } else { Type::Int };
        let bits = self.emit(Op::Unary(Unary::Reinterpret), self.vector_type(integer), &[vector]);
        let keys = self.flip_negatives(bits);
        let best = self.emit(Op::Vector(VectorOp::Reduce(op)), integer, &[keys]);
        let bits = self.flip_negatives(best);
        self.emit(Op::Unary(Unary::Reinterpret), ty, &[bits])
    }

    /// Between the bits of floating-point numbers and integers that are in the same order.
    fn flip_negatives(&mut self, bits: Value) -> Value {
        let signs = self.binary_with(Binary::Shr, bits, i64::from(self.function[bits].ty.scalar().bits()) - 1);
        let magnitudes = self.binary_with(Binary::UnsignedShr, signs, 1);
        self.binary(Binary::Xor, bits, magnitudes)
    }
}
