//! Builds operations for which processors may have no vector instruction from those that they have.

use craton_ir::{Binary, Cond, Const, Op, Range, Type, Unary, Value, VectorOp, arithmetic};

use super::emitter::Emitter;

impl Emitter<'_> {
    /// By a count of the scalar loop.
    pub fn shift(&mut self, op: Binary, vector: Value, count: Value) -> Option<Value> {
        match (self.uniform(count), op) {
            (Some(count), Binary::RotateLeft) => Some(self.rotate_left(vector, count)),
            (Some(count), _) => Some(self.binary(op, vector, count)),
            (None, Binary::RotateLeft) => None,
            (None, _) => {
                let (ty, counts) = (self.function[vector].ty, self.vector(count)?);
                let mut counts = self.binary_with(Binary::And, counts, i64::from(ty.scalar().bits()) - 1);
                if ty.scalar() == Type::Long {
                    counts = self.emit(Op::Unary(Unary::Convert), ty, &[counts]);
                }
                Some(self.binary(op, vector, counts))
            }
        }
    }

    /// `Math.min` or `Math.max` of two floating-point values of the scalar loop. NaN is left to that loop.
    pub fn extreme(&mut self, op: Binary, operands: [Value; 2]) -> Option<Value> {
        let [a, b] = [self.vector(operands[0])?, self.vector(operands[1])?];
        let ty = self.function[a].ty;
        let first_or_second = |emitter: &mut Self, [x, y]: [Value; 2]| {
            emitter.emit(Op::Select(Cond::FloatLt), ty, &if op == Binary::Min { [x, y, x, y] } else { [y, x, x, y] })
        };
        let constant = self.function.as_constant(operands[1]).and_then(Const::bits);
        let number = constant.map(|bits| arithmetic::to_float(ty.scalar(), bits)).filter(|number| !number.is_nan());
        if number.is_some_and(|number| number != 0.0) {
            return Some(first_or_second(self, [b, a]));
        }
        for vector in [Some(a), number.is_none().then_some(b)].into_iter().flatten() {
            let is_ordered = self.nowhere(Cond::FloatNe, vector, vector);
            self.check(is_ordered)?;
        }
        // The two differ only for zeros of opposite signs.
        let both = [[a, b], [b, a]].map(|order| first_or_second(self, order));
        Some(self.binary(if op == Binary::Min { Binary::Or } else { Binary::And }, both[0], both[1]))
    }

    fn rotate_left(&mut self, vector: Value, count: Value) -> Value {
        let opposite = self.emit(Op::Unary(Unary::Neg), Type::Int, &[count]);
        let (up, down) = (self.binary(Binary::Shl, vector, count), self.binary(Binary::UnsignedShr, vector, opposite));
        self.binary(Binary::Or, up, down)
    }

    pub fn bit_count(&mut self, vector: Value) -> Value {
        let (op, ty) = (Op::Unary(Unary::BitCount), self.function[vector].ty);
        let total = if self.supports(op, ty, &[vector]) { self.emit(op, ty, &[vector]) } else { self.sum_bits(vector) };
        let ints = self.vector_type(Type::Int);
        if ty == ints { total } else { self.emit(Op::Unary(Unary::Convert), ints, &[total]) }
    }

    /// Sums bits in pairs, then in fours and in bytes; a multiplication sums the bytes.
    fn sum_bits(&mut self, mut counts: Value) -> Value {
        let ty = self.function[counts].ty.scalar();
        for (width, mask) in [(1, 0x5555_5555_5555_5555), (2, 0x3333_3333_3333_3333), (4, 0x0f0f_0f0f_0f0f_0f0f)] {
            let upper = self.binary_with(Binary::UnsignedShr, counts, width);
            let [lower, upper] = [counts, upper].map(|half| self.binary_with(Binary::And, half, mask));
            counts = self.binary(Binary::Add, lower, upper);
        }
        let sums = self.binary_with(Binary::Mul, counts, 0x0101_0101_0101_0101);
        self.binary_with(Binary::UnsignedShr, sums, i64::from(ty.bits()) - 8)
    }

    /// Java's cast to `int` or `long`, which saturates and takes NaN to zero.
    pub fn cast_to_integer(&mut self, vector: Value, to: Type) -> Value {
        let (from, integers) = (self.function[vector].ty.scalar(), self.vector_type(to));
        let truncated = self.emit(Op::Vector(VectorOp::Truncate), integers, &[vector]);
        let too_large = arithmetic::from_float(from, 2f64.powi(to.bits() as i32 - 1));
        let too_large = self.function.constant(Const::number(from, too_large));
        let (too_large, highest) = (self.splat(too_large), self.splat_integer(to, Range::full(to).max));
        let saturated = self.emit(Op::Select(Cond::FloatLe), integers, &[too_large, vector, highest, truncated]);
        let zero = self.splat_integer(to, 0);
        self.emit(Op::Select(Cond::FloatEq), integers, &[vector, vector, saturated, zero])
    }
}
