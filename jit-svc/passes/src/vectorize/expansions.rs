//! Builds operations for which processors may have no vector instruction from those that they have.

use craton_ir::{Binary, Cond, Const, Op, Type, Unary, Value, VectorOp, arithmetic};

use super::emitter::Emitter;

impl Emitter<'_> {
    /// By a scalar count.
    pub fn rotate_left(&mut self, vector: Value, count: Value) -> Value {
        let opposite = self.emit(Op::Unary(Unary::Neg), Type::Int, &[count]);
        let (up, down) = (self.binary(Binary::Shl, vector, count), self.binary(Binary::UnsignedShr, vector, opposite));
        self.binary(Binary::Or, up, down)
    }

    /// Sums bits in pairs, then in fours and in bytes; a multiplication sums the bytes.
    pub fn bit_count(&mut self, mut counts: Value) -> Value {
        let ty = self.function[counts].ty.scalar();
        for (width, mask) in [(1, 0x5555_5555_5555_5555), (2, 0x3333_3333_3333_3333), (4, 0x0f0f_0f0f_0f0f_0f0f)] {
            let upper = self.binary_with(Binary::UnsignedShr, counts, width);
            let [lower, upper] = [counts, upper].map(|half| self.binary_with(Binary::And, half, mask));
            counts = self.binary(Binary::Add, lower, upper);
        }
        let sums = self.binary_with(Binary::Mul, counts, 0x0101_0101_0101_0101);
        let total = self.binary_with(Binary::UnsignedShr, sums, i64::from(ty.bits()) - 8);
        if ty == Type::Int {
            total
        } else {
            self.emit(Op::Unary(Unary::Convert), self.vector_type(Type::Int), &[total])
        }
    }

    /// Java's cast to `int`, which saturates and takes NaN to zero.
    pub fn cast_to_int(&mut self, vector: Value) -> Value {
        let (from, ints) = (self.function[vector].ty.scalar(), self.vector_type(Type::Int));
        let truncated = self.emit(Op::Vector(VectorOp::Truncate), ints, &[vector]);
        let too_large = self.function.constant(Const::number(from, arithmetic::from_float(from, 2f64.powi(31))));
        let (too_large, highest) = (self.splat(too_large), self.splat_integer(Type::Int, i32::MAX.into()));
        let saturated = self.emit(Op::Select(Cond::FloatLe), ints, &[too_large, vector, highest, truncated]);
        let zero = self.splat_integer(Type::Int, 0);
        self.emit(Op::Select(Cond::FloatEq), ints, &[vector, vector, saturated, zero])
    }
}
