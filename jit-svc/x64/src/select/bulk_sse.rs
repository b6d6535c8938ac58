//! Operations on ranges of memory without masks: a loop over 16-byte vectors, then one over the remaining elements.
//!
//! Invariant: no byte outside the ranges is touched.

use craton_assembler::vector::{self, MOVUPS, MOVUPS_STORE};
use craton_assembler::{Alu, Cc, Label, Mem, Reg, Size};
use craton_ir::{Type, Value};
use craton_layout::BasicType;

use super::Selector;
use super::bulk::found_in_mask;
use super::memory::size_in_memory;
use crate::emitter::Emitter;
use crate::machine::{Literal, Role};
use crate::operand::{Bindings, R, Resolve};

const VECTOR_BYTES: i32 = 16;

/// The registers of a loop over `count` elements.
#[derive(Clone, Copy)]
struct Walk<T> {
    count: T,
    index: T,
    scratch: T,
    vectors: [T; 2],
}

impl Resolve for Walk<R> {
    type Output = Walk<Reg>;

    fn resolve(self, bindings: &Bindings) -> Walk<Reg> {
        let ([count, index, scratch], vectors) =
            ([self.count, self.index, self.scratch], self.vectors).resolve(bindings);
        Walk { count, index, scratch, vectors }
    }
}

impl Walk<Reg> {
    fn element(self, start: Reg, shift: u8) -> Mem {
        Mem::at(start, 0).indexed(self.index, shift)
    }

    /// Repeats `step` while `lanes` elements are left.
    fn repeat(self, e: &mut Emitter, lanes: i32, step: impl FnOnce(&mut Emitter)) {
        let (body, test) = (e.label(), e.label());
        e.jump(test);
        e.bind(body);
        step(e);
        e.alu_imm(Alu::Add, Size::Dword, self.index, lanes);
        e.bind(test);
        if lanes > 1 {
            e.lea(Size::Dword, self.scratch, Mem::at(self.index, lanes - 1));
        }
        e.alu(Alu::Cmp, Size::Dword, if lanes > 1 { self.scratch } else { self.index }, self.count);
        e.jump_if(Cc::Below, body);
    }

    fn found_in_mask(self, e: &mut Emitter, shift: u8, done: Label) -> Label {
        found_in_mask(e, self.index, self.scratch, shift, done)
    }

    /// Fills the first vector with the low `size` of `value`, where `ones` has a 1 in each such part of a word.
    fn broadcast(self, e: &mut Emitter, size: Size, value: Reg, ones: craton_assembler::Rm) {
        e.zero_extend(size, self.scratch, value);
        if size != Size::Qword {
            e.multiply(Size::Qword, self.scratch, ones);
        }
        let [all, _] = self.vectors;
        e.vector2(vector::MOVD.wide(true), all, self.scratch);
        e.vector3(vector::PUNPCKLQDQ, all, all, all);
    }
}

fn ones(size: Size) -> Literal {
    Literal::scalar(u64::MAX / (u64::MAX >> (64 - size.bits())))
}

impl Selector<'_> {
    fn walk(&mut self, value: Value, count: Value) -> Walk<R> {
        let index = self.index(value);
        let vectors = [self.temporary(Type::Double), self.temporary(Type::Double)];
        Walk { count: self.input(count), index, scratch: self.temporary(Type::Long), vectors }
    }

    pub(super) fn fill(&mut self, value: Value, element: BasicType, args: &[Value]) {
        let (size, shift) = (size_in_memory(element), element.size_shift());
        let is_float = self.ty(args[3]).is_float();
        let given = [self.start(args), self.input(args[3])];
        let operands =
            (given, self.walk(value, args[2]), self.literal(ones(size)), is_float.then(|| self.temporary(Type::Long)));
        self.add(Role::Effect, operands, move |e, ([start, given], walk, ones, bits)| {
            bits.into_iter().for_each(|bits| e.vector2(vector::MOVD_STORE.wide(true), given, bits));
            let bits = bits.unwrap_or(given);
            walk.broadcast(e, size, bits, ones);
            e.clear(walk.index);
            for vectors in [4, 1] {
                walk.repeat(e, (vectors * VECTOR_BYTES) >> shift, |e| {
                    for offset in (0..vectors).map(|vector| vector * VECTOR_BYTES) {
                        e.vector2(MOVUPS_STORE, walk.vectors[0], Mem::at(start, offset).indexed(walk.index, shift));
                    }
                });
            }
            walk.repeat(e, 1, |e| e.store(size, walk.element(start, shift), bits));
        });
    }

    pub(super) fn mismatch(&mut self, value: Value, args: &[Value]) {
        let operands = ([self.start(args), self.start(&args[2..])], self.walk(value, args[4]));
        self.add(Role::Load, operands, |e, ([left, right], walk)| {
            let ([a, b], done) = (walk.vectors, e.label());
            let (in_vector, in_word) = (walk.found_in_mask(e, 0, done), walk.found_in_mask(e, 3, done));
            e.clear(walk.index);
            walk.repeat(e, VECTOR_BYTES, |e| {
                e.vector2(MOVUPS, a, walk.element(left, 0));
                e.vector2(MOVUPS, b, walk.element(right, 0));
                e.vector3(vector::PCMPEQB, a, a, b);
                e.vector2(vector::PMOVMSKB, walk.scratch, a);
                e.alu_imm(Alu::Xor, Size::Dword, walk.scratch, 0xffff);
                e.jump_if(Cc::NotEqual, in_vector);
            });
            for size in [Size::Dword, Size::Byte] {
                walk.repeat(e, i32::from(size.bits() / 8), |e| {
                    e.zero_extend(size, walk.scratch, walk.element(left, 0));
                    e.alu(Alu::Xor, size, walk.scratch, walk.element(right, 0));
                    e.jump_if(Cc::NotEqual, if size == Size::Byte { done } else { in_word });
                });
            }
            e.mov_imm32(walk.index, -1);
            e.bind(done);
        });
    }

    pub(super) fn count_positives(&mut self, value: Value, args: &[Value]) {
        let operands = (self.start(args), self.walk(value, args[2]));
        self.add(Role::Load, operands, |e, (start, walk)| {
            let done = e.label();
            let in_vector = walk.found_in_mask(e, 0, done);
            e.clear(walk.index);
            walk.repeat(e, VECTOR_BYTES, |e| {
                e.vector2(MOVUPS, walk.vectors[0], walk.element(start, 0));
                e.vector2(vector::PMOVMSKB, walk.scratch, walk.vectors[0]);
                e.test(Size::Dword, walk.scratch, walk.scratch);
                e.jump_if(Cc::NotEqual, in_vector);
            });
            walk.repeat(e, 1, |e| {
                e.alu_imm(Alu::Cmp, Size::Byte, walk.element(start, 0), 0);
                e.jump_if(Cc::Less, done);
            });
            e.bind(done);
        });
    }

    pub(super) fn index_of(&mut self, value: Value, element: BasicType, args: &[Value]) {
        let (size, shift) = (size_in_memory(element), element.size_shift());
        let operands = ([self.start(args), self.input(args[3])], self.walk(value, args[2]), self.literal(ones(size)));
        self.add(Role::Load, operands, move |e, ([start, wanted], walk, ones)| {
            let ([all, loaded], done) = (walk.vectors, e.label());
            let in_vector = walk.found_in_mask(e, shift, done);
            walk.broadcast(e, size, wanted, ones);
            e.clear(walk.index);
            walk.repeat(e, VECTOR_BYTES >> shift, |e| {
                e.vector2(MOVUPS, loaded, walk.element(start, shift));
                e.vector3(if size == Size::Byte { vector::PCMPEQB } else { vector::PCMPEQW }, loaded, loaded, all);
                e.vector2(vector::PMOVMSKB, walk.scratch, loaded);
                e.test(Size::Dword, walk.scratch, walk.scratch);
                e.jump_if(Cc::NotEqual, in_vector);
            });
            walk.repeat(e, 1, |e| {
                e.alu(Alu::Cmp, size, wanted, walk.element(start, shift));
                e.jump_if(Cc::Equal, done);
            });
            e.mov_imm32(walk.index, -1);
            e.bind(done);
        });
    }

    pub(super) fn inflate(&mut self, value: Value, args: &[Value]) {
        let operands = ([self.start(args), self.start(&args[2..])], self.walk(value, args[4]));
        self.add(Role::Effect, operands, |e, ([to, from], walk)| {
            e.clear(walk.index);
            walk.repeat(e, VECTOR_BYTES / 2, |e| {
                e.vector2(vector::PMOVZXBW, walk.vectors[0], walk.element(from, 0));
                e.vector2(MOVUPS_STORE, walk.vectors[0], walk.element(to, 1));
            });
            walk.repeat(e, 1, |e| {
                e.zero_extend(Size::Byte, walk.scratch, walk.element(from, 0));
                e.store(Size::Word, walk.element(to, 1), walk.scratch);
            });
        });
    }

    pub(super) fn compress(&mut self, value: Value, args: &[Value]) {
        let high_bytes = self.literal(Literal::repeated(0xff00_ff00_ff00_ff00, 16));
        let operands = ([self.start(args), self.start(&args[2..])], self.walk(value, args[4]), high_bytes);
        self.add(Role::Effect, operands, |e, ([to, from], walk, high_bytes)| {
            let (chars, one_by_one, done) = (walk.vectors[0], e.label(), e.label());
            e.clear(walk.index);
            walk.repeat(e, VECTOR_BYTES / 2, |e| {
                e.vector2(MOVUPS, chars, walk.element(from, 1));
                e.vector2(vector::PTEST, chars, high_bytes);
                e.jump_if(Cc::NotEqual, one_by_one);
                e.vector3(vector::PACKUSWB, chars, chars, chars);
                e.vector2(vector::Scalar::Store.of(true), chars, walk.element(to, 0));
            });
            e.bind(one_by_one);
            walk.repeat(e, 1, |e| {
                e.zero_extend(Size::Word, walk.scratch, walk.element(from, 1));
                e.alu_imm(Alu::Cmp, Size::Dword, walk.scratch, 0xff);
                e.jump_if(Cc::Above, done);
                e.store(Size::Byte, walk.element(to, 0), walk.scratch);
            });
            e.bind(done);
        });
    }
}
