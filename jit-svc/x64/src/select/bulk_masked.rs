//! Operations on ranges of memory with AVX-512: one loop over 64-byte vectors, whose mask leaves out the lanes past the
//! end. A short range thus takes no branch on its length.
//!
//! Invariant: no byte outside the ranges is written, and a lane that is left out cannot fault.

use craton_assembler::packed::{self as p, Packed};
use craton_assembler::{Alu, BitCount, Cc, Label, Mem, Reg, Rm, Shift, Size, Unary, vector};
use craton_ir::{Type, Value};
use craton_layout::BasicType;

use super::Selector;
use super::bulk::found_in_mask;
use crate::emitter::Emitter;
use crate::machine::{Literal, Role};
use crate::operand::{Bindings, Place, R, Resolve};

const VECTOR_BYTES: u32 = 64;
/// These vector registers are never allocated, and need no `vzeroupper`.
const LOADED: Reg = 16;
const REPEATED: Reg = 17;
const OTHER: Reg = 18;
/// Mask registers: the lanes within the range, and those among them that end a search.
const WITHIN: u8 = 1;
const FOUND: u8 = 2;
/// Predicates of `vpcmp`.
const EQUAL: u8 = 0;
const NOT_EQUAL: u8 = 4;

/// By the shift of the element's size.
const BROADCASTS: [Packed; 4] =
    [p::VPBROADCASTB_GENERAL, p::VPBROADCASTW_GENERAL, p::VPBROADCASTD_GENERAL, p::VPBROADCASTQ_GENERAL];
const STORES: [Packed; 4] = [p::VMOVDQU8_STORE, p::VMOVDQU16_STORE, p::VMOVUPS_STORE, p::VMOVUPD_STORE];

/// The operands of a loop over `count` elements.
#[derive(Clone, Copy)]
struct Walk<T, Constant> {
    count: T,
    index: T,
    scratch: T,
    all_ones: Constant,
}

impl Resolve for Walk<R, Place> {
    type Output = Walk<Reg, Rm>;

    fn resolve(self, bindings: &Bindings) -> Walk<Reg, Rm> {
        let ([count, index, scratch], all_ones) =
            ([self.count, self.index, self.scratch], self.all_ones).resolve(bindings);
        Walk { count, index, scratch, all_ones }
    }
}

impl Walk<Reg, Rm> {
    fn element(self, start: Reg, shift: u8) -> Mem {
        Mem::at(start, 0).indexed(self.index, shift)
    }

    /// Turns a number below 64 in `scratch` into that many low bits, and keeps the flags.
    fn low_bits(self, e: &mut Emitter) {
        e.shift_by(Shift::Left, Size::Qword, self.scratch, self.all_ones, self.scratch);
        e.unary(Unary::Not, Size::Qword, self.scratch);
    }

    /// Runs `step` for each vector of elements of that size, and once for an empty range.
    fn repeat(self, e: &mut Emitter, shift: u8, step: impl FnOnce(&mut Emitter)) {
        let lanes = VECTOR_BYTES as i32 >> shift;
        e.clear(self.index);
        let body = e.here();
        e.mov(Size::Dword, self.scratch, self.count);
        e.alu(Alu::Sub, Size::Dword, self.scratch, self.index);
        e.alu_imm(Alu::Cmp, Size::Dword, self.scratch, lanes);
        self.low_bits(e);
        e.mov_if(Cc::AboveEqual, Size::Qword, self.scratch, self.all_ones);
        e.packed2(p::KMOVQ_FROM_GENERAL.at(16), WITHIN, self.scratch);
        step(e);
        e.alu_imm(Alu::Add, Size::Dword, self.index, lanes);
        e.alu(Alu::Cmp, Size::Dword, self.index, self.count);
        e.jump_if(Cc::Below, body);
    }

    fn jump_if_found(self, e: &mut Emitter, target: Label) {
        e.packed2(p::KMOVQ_TO_GENERAL.at(16), self.scratch, FOUND);
        e.test(Size::Qword, self.scratch, self.scratch);
        e.jump_if(Cc::NotEqual, target);
    }

    /// Leaves the index at the first element that `compare` puts into `FOUND`, or as `otherwise` sets it.
    fn search(
        self,
        e: &mut Emitter,
        shift: u8,
        compare: impl FnOnce(&mut Emitter),
        otherwise: impl FnOnce(&mut Emitter),
    ) {
        let done = e.label();
        let found = found_in_mask(e, self.index, self.scratch, 0, done);
        self.repeat(e, shift, |e| {
            compare(e);
            self.jump_if_found(e, found);
        });
        otherwise(e);
        e.bind(done);
    }
}

fn load(e: &mut Emitter, op: Packed, from: Mem) {
    e.packed2(op.at(VECTOR_BYTES).zeroing(WITHIN), LOADED, from);
}

fn store(e: &mut Emitter, op: Packed, to: Mem, vector: Reg) {
    e.packed2(op.at(VECTOR_BYTES).masked(WITHIN), vector, to);
}

fn broadcast(e: &mut Emitter, shift: u8, bits: Reg) {
    e.packed2(BROADCASTS[usize::from(shift)].at(VECTOR_BYTES), REPEATED, bits);
}

impl Selector<'_> {
    fn masked_walk(&mut self, value: Value, count: Value) -> Walk<R, Place> {
        let (index, all_ones) = (self.index(value), self.literal(Literal::scalar(u64::MAX)));
        Walk { count: self.input(count), index, scratch: self.temporary(Type::Long), all_ones }
    }

    pub(super) fn masked_fill(&mut self, value: Value, element: BasicType, args: &[Value]) {
        let (shift, is_float) = (element.size_shift(), self.ty(args[3]).is_float());
        let operands = ([self.start(args), self.input(args[3])], self.masked_walk(value, args[2]));
        self.add(Role::Effect, operands, move |e, ([start, given], walk)| {
            if is_float {
                e.vector2(vector::MOVD_STORE.wide(true), given, walk.scratch);
            }
            broadcast(e, shift, if is_float { walk.scratch } else { given });
            walk.repeat(e, shift, |e| store(e, STORES[usize::from(shift)], walk.element(start, shift), REPEATED));
        });
    }

    pub(super) fn masked_mismatch(&mut self, value: Value, args: &[Value]) {
        let operands = ([self.start(args), self.start(&args[2..])], self.masked_walk(value, args[4]));
        self.add(Role::Load, operands, |e, ([left, right], walk)| {
            let compare = |e: &mut Emitter| {
                let differs = p::VPCMPB_MASK.at(VECTOR_BYTES).with(NOT_EQUAL).masked(WITHIN);
                load(e, p::VMOVDQU8, walk.element(left, 0));
                // A load from a truncated file is skipped, and the comparison must not be skipped with it.
                e.packed2(p::VMOVDQU8.at(VECTOR_BYTES).zeroing(WITHIN), OTHER, walk.element(right, 0));
                e.packed3(differs, FOUND, LOADED, OTHER);
            };
            walk.search(e, 0, compare, |e| e.mov_imm32(walk.index, -1));
        });
    }

    pub(super) fn masked_count_positives(&mut self, value: Value, args: &[Value]) {
        let operands = (self.start(args), self.masked_walk(value, args[2]));
        self.add(Role::Load, operands, |e, (start, walk)| {
            let compare = |e: &mut Emitter| {
                load(e, p::VMOVDQU8, walk.element(start, 0));
                e.packed2(p::VPMOVB2M.at(VECTOR_BYTES), FOUND, LOADED);
            };
            walk.search(e, 0, compare, |e| e.mov(Size::Dword, walk.index, walk.count));
        });
    }

    pub(super) fn masked_index_of(&mut self, value: Value, element: BasicType, args: &[Value]) {
        let shift = element.size_shift();
        let op = if shift == 0 { p::VPCMPB_MASK } else { p::VPCMPW_MASK };
        let equals = op.at(VECTOR_BYTES).with(EQUAL).masked(WITHIN);
        let operands = ([self.start(args), self.input(args[3])], self.masked_walk(value, args[2]));
        self.add(Role::Load, operands, move |e, ([start, wanted], walk)| {
            broadcast(e, shift, wanted);
            let compare = |e: &mut Emitter| e.packed3(equals, FOUND, REPEATED, walk.element(start, shift));
            walk.search(e, shift, compare, |e| e.mov_imm32(walk.index, -1));
        });
    }

    pub(super) fn masked_inflate(&mut self, value: Value, args: &[Value]) {
        let operands = ([self.start(args), self.start(&args[2..])], self.masked_walk(value, args[4]));
        self.add(Role::Effect, operands, |e, ([to, from], walk)| {
            walk.repeat(e, 1, |e| {
                load(e, p::VPMOVZXBW, walk.element(from, 0));
                store(e, p::VMOVDQU16_STORE, walk.element(to, 1), LOADED);
            });
        });
    }

    pub(super) fn masked_compress(&mut self, value: Value, args: &[Value]) {
        let operands = ([self.start(args), self.start(&args[2..])], self.masked_walk(value, args[4]));
        self.add(Role::Effect, operands, |e, ([to, from], walk)| {
            let done = e.label();
            let store_bytes = move |e: &mut Emitter| store(e, p::VPMOVWB_STORE, walk.element(to, 0), LOADED);
            let found = e.out_of_line(move |e| {
                e.count_bits(BitCount::LowestOne, Size::Qword, walk.scratch, walk.scratch);
                walk.low_bits(e);
                e.packed2(p::KMOVQ_FROM_GENERAL.at(16), WITHIN, walk.scratch);
                store_bytes(e);
                e.count_bits(BitCount::Ones, Size::Qword, walk.scratch, walk.scratch);
                e.alu(Alu::Add, Size::Dword, walk.index, walk.scratch);
                e.jump(done);
            });
            e.mov_imm32(walk.scratch, 0xff00);
            broadcast(e, 1, walk.scratch);
            walk.repeat(e, 1, |e| {
                load(e, p::VMOVDQU16, walk.element(from, 1));
                e.packed3(p::VPTESTMW.at(VECTOR_BYTES), FOUND, LOADED, REPEATED);
                walk.jump_if_found(e, found);
                store_bytes(e);
            });
            e.mov(Size::Dword, walk.index, walk.count);
            e.bind(done);
        });
    }
}
