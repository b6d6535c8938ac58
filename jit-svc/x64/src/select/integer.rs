//! Arithmetic on integers.

use craton_abi::registers::{RAX, RCX, RDX};
use craton_assembler::{Alu, BitCount, Cc, Mem, Shift, Size, Unary as Single};
use craton_ir::{Binary, Op, Type, Unary, Value};
use regalloc2::{Operand, OperandPos};

use super::Selector;
use super::condition::move_unless;
use crate::operand::Address;

impl Selector<'_> {
    pub(super) fn binary(&mut self, value: Value, op: Binary, left: Value, right: Value) {
        let (left, right) =
            if op.is_commutative() && self.prefers_swap(left, right) { (right, left) } else { (left, right) };
        match op {
            Binary::Add => self.sum(value, left, right),
            Binary::Sub => self.alu(value, Alu::Sub, left, right),
            Binary::And => self.and(value, left, right),
            Binary::Or => self.alu(value, Alu::Or, left, right),
            Binary::Xor if self.f.as_integer(right) == Some(-1) => self.single(value, Single::Not, left),
            Binary::Xor => self.alu(value, Alu::Xor, left, right),
            Binary::Mul => self.product(value, left, right),
            Binary::Min => self.extreme(value, Cc::Greater, left, right),
            Binary::Max => self.extreme(value, Cc::Less, left, right),
            Binary::Shl => self.shift(value, Shift::Left, left, right),
            Binary::Shr => self.shift(value, Shift::Arithmetic, left, right),
            Binary::UnsignedShr => self.shift(value, Shift::Logical, left, right),
            Binary::RotateLeft => self.shift(value, Shift::RotateLeft, left, right),
            Binary::CompressBits | Binary::ExpandBits => self.move_bits(value, op == Binary::ExpandBits, left, right),
            Binary::MulHigh => self.high_product(value, Single::Multiply, left, right),
            Binary::UnsignedMulHigh => self.high_product(value, Single::UnsignedMultiply, left, right),
            Binary::Div | Binary::Rem | Binary::UnsignedDiv | Binary::UnsignedRem => {
                self.divide(value, op, left, right)
            }
        }
    }

    fn alu(&mut self, value: Value, op: Alu, left: Value, right: Value) {
        let size = self.size(value);
        let operands = (self.output_over(value, left), self.source(right));
        self.pure(operands, move |e, (to, right)| e.operate(op, size, to, right));
    }

    fn move_bits(&mut self, value: Value, expands: bool, bits: Value, mask: Value) {
        let size = self.size(value);
        let operands = (self.output(value), self.input(bits), self.place(mask));
        self.pure(operands, move |e, (to, bits, mask)| e.move_bits(expands, size, to, bits, mask));
    }

    fn single(&mut self, value: Value, op: Single, operand: Value) {
        let (size, to) = (self.size(value), self.output_over(value, operand));
        self.pure(to, move |e, to| e.unary(op, size, to));
    }

    /// `value` as `x << shift`, if an address can do that instead.
    pub(super) fn as_scaled(&self, value: Value) -> Option<(Value, u8)> {
        let inst = self.absorb(value).filter(|inst| inst.op == Op::Binary(Binary::Shl))?;
        self.small_integer(inst.args[1])
            .filter(|shift| (1..=3).contains(shift))
            .map(|shift| (inst.args[0], shift as u8))
    }

    fn sum(&mut self, value: Value, left: Value, right: Value) {
        let offset = self.small_integer(right);
        if offset.is_none() && (self.loads_whole(right) || self.f.as_constant(right).is_some()) {
            return self.alu(value, Alu::Add, left, right);
        }
        let address = match (offset, self.as_scaled(left), self.as_scaled(right)) {
            (Some(offset), Some((index, shift)), _) => Address::absolute(offset).indexed(self.input(index), shift),
            (Some(offset), None, _) => Address::at(self.input(left), offset),
            (None, Some((index, shift)), _) => Address::at(self.input(right), 0).indexed(self.input(index), shift),
            (None, _, Some((index, shift))) => Address::at(self.input(left), 0).indexed(self.input(index), shift),
            (None, None, None) => Address::at(self.input(left), 0).indexed(self.input(right), 0),
        };
        self.effective_address(value, address);
    }

    fn effective_address(&mut self, value: Value, address: Address) {
        let (size, to) = (self.size(value), self.output(value));
        self.pure((to, address), move |e, (to, address)| match address {
            Mem { base, index: None, displacement, .. } if base == Some(to) => {
                e.alu_imm(Alu::Add, size, to, displacement)
            }
            Mem { base: Some(base), index: Some(index), shift: 0, .. } if base == to || index == to => {
                e.alu(Alu::Add, size, to, base ^ index ^ to);
            }
            Mem { base: None, index: Some(index), shift, displacement } if index == to && displacement.value == 0 => {
                e.shift_imm(Shift::Left, size, to, shift);
            }
            _ => e.lea(size, to, address),
        });
    }

    fn and(&mut self, value: Value, left: Value, right: Value) {
        let low_part = match self.f.as_integer(right) {
            Some(0xff) => Some(Size::Byte),
            Some(0xffff) => Some(Size::Word),
            Some(0xffff_ffff) => Some(Size::Dword),
            _ => None,
        };
        if let Some(part) = low_part {
            return self.zero_extend(value, part, left);
        }
        let is_inverse =
            |inst: &&craton_ir::Inst| inst.op == Op::Binary(Binary::Xor) && self.f.as_integer(inst.args[1]) == Some(-1);
        let inverted = |inverse, other| Some((self.absorb(inverse).filter(is_inverse)?.args[0], other));
        let Some((inverted, other)) = inverted(left, right).or_else(|| inverted(right, left)).filter(|_| self.cpu.bmi)
        else {
            return self.alu(value, Alu::And, left, right);
        };
        let size = self.size(value);
        let operands = (self.output(value), self.input(inverted), self.place(other));
        self.pure(operands, move |e, (to, inverted, other)| e.and_not(size, to, inverted, other));
    }

    fn zero_extend(&mut self, value: Value, part: Size, operand: Value) {
        let operands = (self.output(value), self.low_part(operand, part));
        self.pure(operands, move |e, (to, from)| e.zero_extend(part, to, from));
    }

    fn sign_extend(&mut self, value: Value, part: Size, operand: Value) {
        let size = self.size(value);
        let operands = (self.output(value), self.low_part(operand, part));
        self.pure(operands, move |e, (to, from)| e.sign_extend(size, part, to, from));
    }

    fn product(&mut self, value: Value, left: Value, right: Value) {
        let size = self.size(value);
        match self.small_integer(right) {
            Some(factor @ (3 | 5 | 9)) => {
                let left = self.input(left);
                self.effective_address(value, Address::at(left, 0).indexed(left, factor.ilog2() as u8));
            }
            // Two steps of one cycle each finish before a multiplication.
            Some(factor @ (7 | 15 | 31 | 63 | 127 | 17 | 33 | 65 | 129)) => {
                let (shift, op) =
                    if factor % 4 == 3 { (factor.ilog2() + 1, Alu::Sub) } else { (factor.ilog2(), Alu::Add) };
                let operands = (self.output(value), self.late_input(left));
                self.pure(operands, move |e, (to, left)| {
                    if shift == 3 {
                        e.lea(size, to, Mem::scaled(left, 3, 0));
                    } else {
                        e.mov(size, to, left);
                        e.shift_imm(Shift::Left, size, to, shift as u8);
                    }
                    e.alu(op, size, to, left);
                });
            }
            Some(factor) => {
                let operands = (self.output(value), self.place(left));
                self.pure(operands, move |e, (to, left)| e.multiply_imm(size, to, left, factor));
            }
            None => {
                let operands = (self.output_over(value, left), self.place(right));
                self.pure(operands, move |e, (to, right)| e.multiply(size, to, right));
            }
        }
    }

    fn high_product(&mut self, value: Value, op: Single, left: Value, right: Value) {
        let (left, low, high) = (self.register(left), self.fresh(Type::Long), self.own_register(value));
        self.fixed_input(left, RAX);
        let right = self.place(right);
        self.fixed_output(low, RAX, OperandPos::Late);
        self.fixed_output(high, RDX, OperandPos::Late);
        self.pure(right, move |e, right| e.unary(op, Size::Qword, right));
    }

    /// `left`, or `right` if `left` compares with it as `replaced`.
    fn extreme(&mut self, value: Value, replaced: Cc, left: Value, right: Value) {
        let size = self.size(value);
        let operands = [self.output(value), self.input(left), self.input(right)];
        self.pure(operands, move |e, registers @ [_, left, right]| {
            e.alu(Alu::Cmp, size, left, right);
            move_unless(e, size, [Some(replaced), None], registers);
        });
    }

    fn shift(&mut self, value: Value, op: Shift, left: Value, count: Value) {
        let size = self.size(value);
        match self.small_integer(count).map(|count| count as u8 % size.bits()) {
            Some(count @ 1..=3) if op == Shift::Left => {
                let address = Address::absolute(0).indexed(self.input(left), count);
                self.effective_address(value, address);
            }
            Some(count) if op == Shift::RotateLeft && self.cpu.bmi => {
                let operands = (self.output(value), self.place(left));
                self.pure(operands, move |e, (to, from)| {
                    e.rotate_right(size, to, from, count.wrapping_neg() % size.bits())
                });
            }
            Some(count) => {
                let to = self.output_over(value, left);
                self.pure(to, move |e, to| e.shift_imm(op, size, to, count));
            }
            None if op != Shift::RotateLeft && self.cpu.bmi => {
                let operands = (self.output(value), self.place(left), self.input(count));
                self.pure(operands, move |e, (to, from, count)| e.shift_by(op, size, to, from, count));
            }
            None => {
                let (left, count, result) = (self.register(left), self.register(count), self.own_register(value));
                self.fixed_input(left, RAX);
                self.fixed_input(count, RCX);
                self.fixed_output(result, RAX, OperandPos::Late);
                self.pure((), move |e, ()| e.shift_by_cl(op, size, RAX));
            }
        }
    }

    fn divide(&mut self, value: Value, op: Binary, left: Value, right: Value) {
        let size = self.size(value);
        let (dividends, divisors) = (self.f.range(left), self.f.range(right));
        let is_signed = matches!(op, Binary::Div | Binary::Rem) && (dividends.min < 0 || divisors.min < 0);
        let may_overflow =
            is_signed && divisors.contains(-1) && dividends.min == craton_ir::Range::full(self.ty(value)).min;
        let (dividend, result, other) = (self.register(left), self.own_register(value), self.fresh(Type::Long));
        let (quotient, remainder) =
            if matches!(op, Binary::Div | Binary::UnsignedDiv) { (result, other) } else { (other, result) };
        self.fixed_input(dividend, RAX);
        let divisor = self.late_input(right);
        self.fixed_output(quotient, RAX, OperandPos::Late);
        self.fixed_output(remainder, RDX, OperandPos::Late);
        self.pure(divisor, move |e, divisor| {
            let by_minus_one = may_overflow.then(|| {
                let (start, back) = e.detour(move |e, _| {
                    e.unary(Single::Negate, size, RAX);
                    e.clear(RDX);
                });
                e.alu_imm(Alu::Cmp, size, divisor, -1);
                e.jump_if(Cc::Equal, start);
                back
            });
            if is_signed {
                e.extend_dividend(size);
                e.unary(Single::Divide, size, divisor);
            } else {
                e.clear(RDX);
                e.unary(Single::UnsignedDivide, size, divisor);
            }
            by_minus_one.into_iter().for_each(|back| e.bind(back));
        });
    }

    pub(super) fn unary(&mut self, value: Value, op: Unary, operand: Value) {
        let size = self.size(operand);
        match op {
            _ if self.same_bits(value).is_some() => {}
            Unary::Neg => self.single(value, Single::Negate, operand),
            Unary::Abs => {
                let operands = [self.output(value), self.late_input(operand)];
                self.pure(operands, move |e, [to, from]| {
                    e.mov(size, to, from);
                    e.unary(Single::Negate, size, to);
                    e.mov_if(Cc::Sign, size, to, from);
                });
            }
            Unary::ReverseBytes => {
                let to = self.output_over(value, operand);
                self.pure(to, move |e, to| e.swap_bytes(size, to));
            }
            Unary::BitCount => self.count_bits(value, BitCount::Ones, operand),
            Unary::LeadingZeros if self.cpu.bmi => self.count_bits(value, BitCount::LeadingZeros, operand),
            Unary::TrailingZeros if self.cpu.bmi => self.count_bits(value, BitCount::TrailingZeros, operand),
            Unary::LeadingZeros => self.scan_bits(value, BitCount::HighestOne, operand),
            Unary::TrailingZeros => self.scan_bits(value, BitCount::LowestOne, operand),
            Unary::Convert if size == Size::Dword => self.sign_extend(value, Size::Dword, operand),
            Unary::Convert | Unary::ZeroExtend => self.zero_extend(value, Size::Dword, operand),
            Unary::ToByte => self.sign_extend(value, Size::Byte, operand),
            Unary::ToShort => self.sign_extend(value, Size::Word, operand),
            Unary::ToChar => self.zero_extend(value, Size::Word, operand),
            Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Rint | Unary::Reinterpret => {
                unreachable!("{op:?} takes or gives floating point")
            }
        }
    }

    fn count_bits(&mut self, value: Value, op: BitCount, operand: Value) {
        let size = self.size(operand);
        let operands = (self.output(value), self.place(operand));
        self.pure(operands, move |e, (to, from)| e.count_bits(op, size, to, from));
    }

    /// Counts zeros with `bsr` or `bsf`, whose result is undefined for zero.
    fn scan_bits(&mut self, value: Value, op: BitCount, operand: Value) {
        let size = self.size(operand);
        let bits = i32::from(size.bits());
        let operands = [self.output(value), self.input(operand)];
        self.pure(operands, move |e, [to, from]| {
            let found = e.label();
            e.count_bits(op, size, to, from);
            e.jump_if(Cc::NotEqual, found);
            e.mov_imm32(to, if op == BitCount::HighestOne { 2 * bits - 1 } else { bits });
            e.bind(found);
            if op == BitCount::HighestOne {
                e.alu_imm(Alu::Xor, Size::Dword, to, bits - 1);
            }
        });
    }

    pub(super) fn compare(&mut self, value: Value, left: Value, right: Value) {
        let size = self.size(left);
        let (left, result) = (self.input(left), self.own_register(value));
        let operands = (self.push(Operand::reg_def(result)), self.temporary(Type::Int), left, self.source(right));
        self.pure(operands, move |e, (to, less, left, right)| {
            e.operate(Alu::Cmp, size, left, right);
            e.set_if(Cc::Less, less);
            e.set_if(Cc::Greater, to);
            e.alu(Alu::Sub, Size::Byte, to, less);
            e.sign_extend(Size::Dword, Size::Byte, to, to);
        });
    }
}
