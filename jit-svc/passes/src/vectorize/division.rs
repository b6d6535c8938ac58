//! Integer division in lanes, for which processors have no instruction.

use craton_ir::{Binary, Op, Type, Unary, Value, VectorOp};

use super::emitter::{Emitter, Lowered};

/// Below this, dividend and divisor are small enough for a multiplier of `SMALL_PRECISION` bits.
const SMALL: i64 = 1 << 10;
const SMALL_PRECISION: i64 = 20;

impl Emitter<'_> {
    pub fn divide(&mut self, op: Binary, dividend: Value, divisor: Value) -> Option<Value> {
        matches!(op, Binary::Div | Binary::Rem).then_some(())?;
        let (ty, constant) = (self.function[dividend].ty, self.function.as_integer(divisor));
        if let (Lowered::Scalar(first, stride @ 1..SMALL), Some(constant @ 2..SMALL)) =
            (self.lowered(dividend), constant)
            && self.function.range(dividend).min >= 0
            && constant + stride * i64::from(self.lanes) < SMALL
        {
            return Some(self.divide_series(op, first, stride, constant));
        }
        let (a, b) = (self.vector(dividend)?, self.vector(divisor)?);
        let quotient = match constant {
            Some(power @ 2..) if power.count_ones() == 1 => {
                let (bits, shift) = (i64::from(ty.bits()), i64::from(power.trailing_zeros()));
                let sign = if shift == 1 { a } else { self.binary_with(Binary::Shr, a, bits - 1) };
                let bias = self.binary_with(Binary::UnsignedShr, sign, bits - shift);
                let biased = self.binary(Binary::Add, a, bias);
                self.binary_with(Binary::Shr, biased, shift)
            }
            // The rounded quotient of two such doubles never reaches the next integer.
            _ if ty == Type::Int => {
                let [x, y] = [a, b]
                    .map(|operand| self.emit(Op::Unary(Unary::Convert), self.vector_type(Type::Double), &[operand]));
                let exact = self.binary(Binary::Div, x, y);
                self.emit(Op::Vector(VectorOp::Truncate), self.vector_type(ty), &[exact])
            }
            _ => return None,
        };
        if op == Binary::Div {
            return Some(quotient);
        }
        let multiple = self.binary(Binary::Mul, quotient, b);
        Some(self.binary(Binary::Sub, a, multiple))
    }

    /// Divides the first lane as a scalar. What the others add to its remainder is small.
    fn divide_series(&mut self, op: Binary, first: Value, stride: i64, divisor: i64) -> Value {
        let ty = self.function[first].ty;
        let mut rest = self.binary_with(Binary::Rem, first, divisor);
        if ty == Type::Long {
            rest = self.emit(Op::Unary(Unary::Convert), Type::Int, &[rest]);
        }
        let rests = self.series(rest, stride);
        let scaled = self.binary_with(Binary::Mul, rests, (1 << SMALL_PRECISION) / divisor + 1);
        let mut small = self.binary_with(Binary::UnsignedShr, scaled, SMALL_PRECISION);
        if op == Binary::Rem {
            let multiples = self.binary_with(Binary::Mul, small, divisor);
            small = self.binary(Binary::Sub, rests, multiples);
        }
        let wide =
            if ty == Type::Long { self.emit(Op::Unary(Unary::Convert), self.vector_type(ty), &[small]) } else { small };
        if op == Binary::Rem {
            return wide;
        }
        let quotient = self.binary_with(Binary::Div, first, divisor);
        let quotients = self.splat(quotient);
        self.binary(Binary::Add, quotients, wide)
    }
}
