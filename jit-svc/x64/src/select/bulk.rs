//! Operations on ranges of memory: where a range starts, copies, and the choice of loop for the others.

use craton_abi::calls::Leaf;
use craton_abi::registers::THREAD;
use craton_assembler::{Alu, BitCount, Label, Reg, Shift, Size};
use craton_ir::{Bulk, Op, Type, Value};
use craton_layout::BasicType;
use craton_layout::object::REFERENCE_SHIFT;
use regalloc2::{Operand, VReg};

use super::Selector;
use crate::emitter::Emitter;
use crate::operand::{Address, R};

/// Code that adds the position of the lowest bit of `mask`, shifted right, to `index`, and goes to `done`.
pub(super) fn found_in_mask(e: &mut Emitter, index: Reg, mask: Reg, shift: u8, done: Label) -> Label {
    e.out_of_line(move |e| {
        e.count_bits(BitCount::LowestOne, Size::Qword, mask, mask);
        if shift > 0 {
            e.shift_imm(Shift::Logical, Size::Dword, mask, shift);
        }
        e.alu(Alu::Add, Size::Dword, index, mask);
        e.jump(done);
    })
}

impl Selector<'_> {
    /// The address of a place. It is stale after the next safepoint.
    fn interior(&mut self, place: &[Value]) -> VReg {
        self.beforehand(|s| {
            let offset = s.small_integer(place[1]);
            let address = Address::absolute(offset.unwrap_or(0)).indexed(s.input(place[0]), REFERENCE_SHIFT as u8);
            let address = Address { base: offset.is_none().then(|| s.input(place[1])), ..address };
            let register = s.fresh(Type::Long);
            let to = s.push(Operand::reg_def(register));
            s.pure((to, address), |e, (to, address)| e.lea(Size::Qword, to, address));
            register
        })
    }

    pub(super) fn start(&mut self, place: &[Value]) -> R {
        let register = self.interior(place);
        self.push(Operand::reg_use(register))
    }

    /// The register that counts a loop's elements, which is the result of `value` if it has one.
    pub(super) fn index(&mut self, value: Value) -> R {
        if self.ty(value) == Type::Void { self.temporary(Type::Int) } else { self.early_output(value) }
    }

    /// Whether a count is likely to be the same each time. Branches on it then cost little, and a load can take its
    /// value from a plain store, but has to wait for a masked one.
    fn is_steady(&self, count: Value) -> bool {
        matches!(self.f[count].op, Op::Const(_) | Op::ArrayLength)
    }

    pub(super) fn bulk(&mut self, value: Value, bulk: Bulk) {
        let args = &self.f[value].args[..];
        match bulk {
            Bulk::Copy(element) => self.copy(element, args),
            Bulk::Fill(element) if self.cpu.avx512 && !self.is_steady(args[2]) => {
                self.masked_fill(value, element, args)
            }
            Bulk::Mismatch if self.cpu.avx512 => self.masked_mismatch(value, args),
            Bulk::CountPositives if self.cpu.avx512 => self.masked_count_positives(value, args),
            Bulk::IndexOf(element) if self.cpu.avx512 => self.masked_index_of(value, element, args),
            Bulk::Inflate(_) if self.cpu.avx512 => self.masked_inflate(value, args),
            Bulk::Compress if self.cpu.avx512 => self.masked_compress(value, args),
            Bulk::Fill(element) => self.fill(value, element, args),
            Bulk::Mismatch => self.mismatch(value, args),
            Bulk::CountPositives => self.count_positives(value, args),
            Bulk::IndexOf(element) => self.index_of(value, element, args),
            Bulk::Inflate(_) => self.inflate(value, args),
            Bulk::Compress => self.compress(value, args),
        }
    }

    fn copy(&mut self, element: BasicType, args: &[Value]) {
        let (to, from, count) = (self.interior(args), self.interior(&args[2..]), self.clean_register(args[4]));
        let derived = self.fresh(Type::Long);
        let result = self.push(Operand::reg_def(derived));
        if element == BasicType::Reference {
            self.pure(result, |e, to| e.mov(Size::Qword, to, THREAD));
            return self.call_leaf(Leaf::CopyReferences, &[derived, to, from, count]);
        }
        let bytes = Address::absolute(0).indexed(self.push(Operand::reg_use(count)), element.size_shift());
        self.pure((result, bytes), |e, (to, bytes)| e.lea(Size::Qword, to, bytes));
        self.call_leaf(Leaf::CopyBytes, &[to, from, derived]);
    }
}
