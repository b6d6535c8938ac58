//! Floating-point arithmetic and conversions, with Java's results for NaN, signed zeros and values out of range.

use craton_assembler::vector::{self, Opcode, Scalar};
use craton_assembler::{Alu, Cc, Reg, Size, Unary as Single};
use craton_ir::{Binary, Op, Type, Unary, Value};

use super::Selector;
use crate::emitter::Emitter;
use crate::machine::Literal;
use crate::operand::{Place, R};

/// Unrolling makes a chain of steps.
const MAX_ACCUMULATING_STEPS: usize = 8;

/// The immediate of `roundsd` for `Rint`, `Floor` or `Ceil`, with the inexact exception suppressed.
pub fn rounding(op: Unary) -> u8 {
    match op {
        Unary::Floor => 9,
        Unary::Ceil => 10,
        _ => 8,
    }
}

pub fn comparison(is_double: bool) -> Opcode {
    if is_double { vector::UCOMISD } else { vector::UCOMISS }
}

impl Selector<'_> {
    pub(super) fn is_double(&self, value: Value) -> bool {
        self.ty(value) == Type::Double
    }

    pub(super) fn float_binary(&mut self, value: Value, op: Binary, left: Value, right: Value) {
        let scalar = match op {
            Binary::Add => Scalar::Add,
            Binary::Sub => Scalar::Subtract,
            Binary::Mul => Scalar::Multiply,
            Binary::Div => Scalar::Divide,
            Binary::Min | Binary::Max => return self.float_extreme(value, op, left, right),
            _ => unreachable!("{op:?} takes only integers"),
        };
        let opcode = scalar.of(self.is_double(value));
        let (left, right) =
            if op.is_commutative() && self.prefers_swap(left, right) { (right, left) } else { (left, right) };
        let [to, left] = self.float_output(value, left);
        let right = self.place(right);
        self.pure((to, left, right), move |e, (to, left, right)| e.vector3(opcode, to, left, right));
    }

    /// The result and the first operand, which are one register without AVX.
    pub(super) fn float_output(&mut self, value: Value, left: Value) -> [R; 2] {
        if self.cpu.avx { [self.output(value), self.input(left)] } else { [self.output_over(value, left); 2] }
    }

    /// Whether `value` is a loop variable that goes round through `op`, or a step on that way.
    fn accumulates(&self, value: Value, op: Binary) -> bool {
        let (f, jump) = (self.f, &self.f[self.f.terminator(self.block)]);
        let step = |&value: &Value| {
            f.as_binary(value, op).map(|(a, b)| if f[b].op == Op::Param || f[b].op == f[value].op { b } else { a })
        };
        let start = std::iter::successors(Some(value), step).take(MAX_ACCUMULATING_STEPS).last().unwrap_or(value);
        let params = f.successors(self.block).filter(|_| jump.op == Op::Jump).flat_map(|header| &f[header].params);
        params.zip(&jump.args).any(|(&param, &next)| param == start && f[next].op == Op::Binary(op))
    }

    fn float_extreme(&mut self, value: Value, op: Binary, left: Value, right: Value) {
        let is_double = self.is_double(value);
        let (scalar, of_equals) =
            if op == Binary::Min { (Scalar::Minimum, vector::ORPS) } else { (Scalar::Maximum, vector::ANDPS) };
        // It expects the flags of a comparison of the two.
        let combine = move |e: &mut Emitter, [to, left, right]: [Reg; 3]| {
            let (equal_or_nan, back) = e.detour(move |e, back| {
                let nan = e.label();
                e.jump_if(Cc::Parity, nan);
                // Equal values differ at most in the sign of zero.
                e.vector3(of_equals, to, left, right);
                e.jump(back);
                // The NaN is copied, as arithmetic would make a signalling one quiet.
                e.bind(nan);
                let left_is_nan = e.label();
                e.vector2(comparison(is_double), left, left);
                e.jump_if(Cc::Parity, left_is_nan);
                e.vector3(of_equals, to, right, right);
                e.jump(back);
                e.bind(left_is_nan);
                e.vector3(of_equals, to, left, left);
            });
            e.jump_if(Cc::Equal, equal_or_nan);
            e.vector3(scalar.of(is_double), to, left, right);
            e.bind(back);
        };
        let Some((best, other)) = [(left, right), (right, left)].into_iter().find(|pair| self.accumulates(pair.0, op))
        else {
            let operands = (self.float_output(value, left), self.input(right));
            return self.pure(operands, move |e, ([to, left], right)| {
                e.vector2(comparison(is_double), left, right);
                combine(e, [to, left, right]);
            });
        };
        // A running extreme seldom changes, and a branch keeps each iteration from waiting for the one before.
        let operands = [self.output_over(value, best), self.input(other)];
        self.pure(operands, move |e, [best, other]| {
            let (changes, back) = e.detour(move |e, _| combine(e, [best, best, other]));
            let [greater, less] = if op == Binary::Max { [best, other] } else { [other, best] };
            e.vector2(comparison(is_double), greater, less);
            e.jump_if(Cc::BelowEqual, changes);
            e.bind(back);
        });
    }

    pub(super) fn fused_multiply_add(&mut self, value: Value, args: &[Value]) {
        let opcode = vector::VFMADD231.wide(self.is_double(value));
        let (left, right) = if self.prefers_swap(args[0], args[1]) { (args[1], args[0]) } else { (args[0], args[1]) };
        let operands = (self.output_over(value, args[2]), self.input(left), self.place(right));
        self.pure(operands, move |e, (sum, left, right)| e.vector3(opcode, sum, left, right));
    }

    pub(super) fn float_unary(&mut self, value: Value, op: Unary, operand: Value) {
        let (from, to) = (self.ty(operand), self.ty(value));
        let is_double = from == Type::Double;
        let sign = 1u64 << (from.bits() - 1);
        let round = if is_double { vector::ROUNDSD } else { vector::ROUNDSS };
        match op {
            Unary::Neg => self.mask(value, vector::XORPS, operand, sign),
            Unary::Abs => self.mask(value, vector::ANDPS, operand, sign - 1),
            Unary::Sqrt => self.merging(value, Scalar::SquareRoot.of(is_double), operand, None),
            Unary::Floor | Unary::Ceil | Unary::Rint => self.merging(value, round, operand, Some(rounding(op))),
            Unary::Reinterpret => {
                let (result, operand) = (self.output(value), self.input(operand));
                let (opcode, operands) = if to.is_float() {
                    (vector::MOVD, [result, operand])
                } else {
                    (vector::MOVD_STORE, [operand, result])
                };
                self.pure(operands, move |e, [float, general]| {
                    e.vector2(opcode.wide(from.bits() == 64), float, general)
                });
            }
            Unary::Convert if from.is_integer() => {
                let opcode = Scalar::FromInteger.of(to == Type::Double).wide(from == Type::Long);
                let operands = (self.output(value), self.place(operand));
                self.draft.probe = None;
                self.pure(operands, move |e, (to, from)| {
                    // The conversion keeps the upper lanes, so it would wait for the register's last value.
                    e.vector3(vector::XORPS, to, to, to);
                    e.vector3(opcode, to, to, from);
                });
            }
            Unary::Convert if to.is_integer() => self.truncate(value, operand),
            Unary::Convert => self.merging(value, Scalar::Convert.of(is_double), operand, None),
            _ => unreachable!("{op:?} takes only integers"),
        }
    }

    fn mask(&mut self, value: Value, opcode: Opcode, operand: Value, bits: u64) {
        let operands = (self.float_output(value, operand), self.literal(Literal::repeated(bits, 16)));
        self.pure(operands, move |e, ([to, from], mask)| e.vector3(opcode, to, from, mask));
    }

    /// An instruction that takes its upper lanes from another register. Naming the operand there adds no dependence.
    fn merging(&mut self, value: Value, opcode: Opcode, operand: Value, immediate: Option<u8>) {
        let operands = self.float_output(value, operand);
        self.pure(operands, move |e, [to, from]| match immediate {
            Some(immediate) => e.vector3_imm(opcode, to, from, from, immediate),
            None => e.vector3(opcode, to, from, from),
        });
    }

    /// The processor gives the least integer for NaN and for whatever is out of range.
    fn truncate(&mut self, value: Value, operand: Value) {
        let (size, is_double) = (self.size(value), self.is_double(operand));
        let operands = (self.output(value), self.input(operand), self.literal(Literal::scalar(0)));
        self.pure(operands, move |e, (to, from, zero)| {
            let (least, back) = e.detour(move |e, back| {
                let positive = e.label();
                e.vector2(comparison(is_double), from, zero);
                e.jump_if(Cc::Above, positive);
                e.jump_if(Cc::NoParity, back);
                e.clear(to);
                e.jump(back);
                e.bind(positive);
                e.unary(Single::Not, size, to);
            });
            e.vector2(Scalar::Truncate.of(is_double).wide(size == Size::Qword), to, from);
            e.alu_imm(Alu::Cmp, size, to, 1);
            e.jump_if(Cc::Overflow, least);
            e.bind(back);
        });
    }

    pub(super) fn float_compare(&mut self, value: Value, unordered: i8, left: Value, right: Value) {
        let opcode = comparison(self.is_double(left));
        let (left, right) = if unordered > 0 { (right, left) } else { (left, right) };
        let operands: (_, _, Place) = (self.output(value), self.input(left), self.place(right));
        self.pure(operands, move |e, (to, left, right)| {
            // The carry is set for less and for unordered.
            e.vector2(opcode, left, right);
            e.set_if(Cc::Above, to);
            e.zero_extend(Size::Byte, to, to);
            e.alu_imm(Alu::SubWithBorrow, Size::Dword, to, 0);
            if unordered > 0 {
                e.unary(Single::Negate, Size::Dword, to);
            }
        });
    }
}
