//! Instructions on vectors, by their `Plan`.
//!
//! Invariant: a mask register holds nothing between instructions.

use craton_assembler::packed::{self as p, Form, Packed};
use craton_assembler::vector::{MOVD, MOVD_STORE};
use craton_assembler::{Alu, Reg, Rm, Size};
use craton_ir::{Cond, Lanes, Op, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::vector_plan::{Comparison, Plan, Shift, is_wide, left_shift, plan};
use crate::emitter::Emitter;
use crate::machine::{Literal, Role};
use crate::operand::{Place, R};

/// `k1`
const MASK: u8 = 1;
/// For `vpshufd` and `vpermq`: elements 0 and 2 first; the upper half first; element 1 first.
const EVEN_FIRST: u8 = 0b1000;
const UPPER_FIRST: u8 = 0b1110;
const SECOND_FIRST: u8 = 0b01;

impl Shift {
    fn encode(self, e: &mut Emitter, to: Reg, from: Reg, count: u8) {
        e.packed3(self.by_immediate.with(count), self.operation, to, from);
    }
}

/// Takes the low halves of four `long`s, with AVX2.
fn narrow(e: &mut Emitter, to: Reg, from: Reg) {
    e.packed2(p::VPSHUFD.at(32).with(EVEN_FIRST), to, from);
    e.packed2(p::VPERMQ.at(32).with(EVEN_FIRST), to, to);
}

impl Selector<'_> {
    fn lanes(&self, value: Value) -> Lanes {
        self.ty(value).lanes().expect("the plan is for a vector")
    }

    pub(super) fn involves_vectors(&self, value: Value) -> bool {
        let inst = &self.f[value];
        matches!(inst.op, Op::Vector(_))
            || inst.ty.lanes().is_some()
            || matches!(inst.op, Op::Store(_))
                && inst.args.last().is_some_and(|&stored| self.ty(stored).lanes().is_some())
    }

    /// A load of whole lanes that can be done here instead, a register or a slot.
    fn vector_place(&mut self, value: Value) -> Place {
        let lane = super::memory::size_in_memory(self.lanes(value).element);
        if self.loaded_size(value) == Some(lane) {
            return Place::Memory(self.address_of_load(value));
        }
        let register = self.own_register(value);
        Place::Operand(self.push(regalloc2::Operand::any_use(register)))
    }

    pub(super) fn vector(&mut self, value: Value) -> Result<(), String> {
        let inst = &self.f[value];
        let args = &inst.args[..];
        let types: SmallVec<[Type; 4]> = args.iter().map(|&arg| self.ty(arg)).collect();
        let plan = plan(inst, &types, self.cpu.avx512).filter(|_| self.cpu.avx2);
        self.code.has_vectors = true;
        match plan.ok_or_else(|| format!("the back end has no vector instruction for {:?} of {types:?}", inst.op))? {
            Plan::Unary(form) => {
                let operands = (self.output(value), self.vector_place(args[0]));
                self.pure(operands, move |e, (to, from)| e.packed2(form, to, from));
            }
            Plan::Binary(form) => {
                let commutes = matches!(inst.op, Op::Binary(op) if op.is_commutative());
                let first = usize::from(commutes && self.loaded_size(args[0]).is_some());
                let operands = (self.output(value), self.input(args[first]), self.vector_place(args[1 - first]));
                self.pure(operands, move |e, (to, left, right)| e.packed3(form, to, left, right));
            }
            Plan::WithConstant(form, bits) => {
                let constant = self.literal(Literal::repeated(bits, self.lanes(value).bytes()));
                let operands = (self.output(value), self.input(args[0]), constant);
                self.pure(operands, move |e, (to, left, right)| e.packed3(form, to, left, right));
            }
            Plan::Negate(subtract) => {
                let operands = [self.output(value), self.late_input(args[0])];
                self.pure(operands, move |e, [to, from]| {
                    e.packed3(p::VPXOR.at(16), to, to, to);
                    e.packed3(subtract, to, to, from);
                });
            }
            Plan::Shift(shift, by_register) => self.shift_lanes(value, shift, by_register),
            Plan::Extend(right, bits) => {
                let (left, operands) = (left_shift(self.lanes(value)), [self.output(value), self.input(args[0])]);
                self.pure(operands, move |e, [to, from]| {
                    left.encode(e, to, from, 32 - bits);
                    right.encode(e, to, to, 32 - bits);
                });
            }
            Plan::Narrow => {
                let direct = self.cpu.avx512.then(|| p::VPMOVQD_STORE.at(self.lanes(args[0]).bytes()));
                let operands = [self.output(value), self.input(args[0])];
                self.pure(operands, move |e, [to, from]| match direct {
                    Some(form) => e.packed2(form, from, to),
                    None => narrow(e, to, from),
                });
            }
            Plan::MultiplyAdd(form) => {
                let operands = (self.output_over(value, args[2]), self.input(args[0]), self.vector_place(args[1]));
                self.pure(operands, move |e, (sum, left, right)| e.packed3(form, sum, left, right));
            }
            Plan::Load(form) => {
                self.note_load(value);
                let operands = (self.address_of_load(value), self.output(value));
                self.pure(operands, move |e, (address, to)| e.packed2(form, to, address));
            }
            Plan::Store(form) => {
                let Op::Store(access) = inst.op else { unreachable!("only a store has this plan") };
                let operands = (self.address(value, access), self.input(args[args.len() - 1]));
                self.add(Role::Effect, operands, move |e, (address, from)| e.packed2(form, from, address));
            }
            Plan::Masked(form, test) => self.access_where(value, form, test),
            Plan::Reverse(form) => {
                let lanes = self.lanes(value);
                let last = (1 << lanes.element.size_shift()) - 1;
                let word =
                    |word: u8| u64::from_le_bytes(std::array::from_fn(|byte| (8 * (word % 2) + byte as u8) ^ last));
                let order = self.literal(Literal((0..lanes.bytes() as u8 / 8).map(word).collect()));
                let operands = (self.output(value), self.input(args[0]), order);
                self.pure(operands, move |e, (to, from, order)| e.packed3(form, to, from, order));
            }
            Plan::Insert(form) => {
                let operands = (self.output(value), self.input(args[0]), self.place(args[1]));
                self.pure(operands, move |e, (to, vector, scalar)| e.packed3(form, to, vector, scalar));
            }
            Plan::Extract(lane) => self.extract(value, lane),
            Plan::Join(form) => {
                let operands = [self.output(value), self.input(args[0]), self.input(args[1])];
                self.pure(operands, move |e, [to, lower, upper]| e.packed3(form, to, lower, upper));
            }
            Plan::Splat(form) => self.splat(value, form, args[0]),
            Plan::LaneNumbers => {
                let lanes = self.lanes(value);
                let word = |index: u64| if is_wide(lanes) { index } else { (2 * index + 1) << 32 | (2 * index) };
                let numbers = self.literal(Literal((0..u64::from(lanes.bytes()) / 8).map(word).collect()));
                let to = self.output(value);
                self.pure((to, numbers), move |e, (to, numbers)| e.packed2(p::VMOVUPS.at(lanes.bytes()), to, numbers));
            }
            Plan::Select(comparison) => self.select_lanes(value, comparison),
            Plan::LaneBits(comparison) => self.lane_bits(value, comparison),
            Plan::Reduce(op) => self.reduce(value, op, args[0]),
            Plan::End => self.add(Role::Effect, (), |e, ()| e.clear_upper_halves()),
        }
        Ok(())
    }

    fn access_where(&mut self, value: Value, form: Form, test: Option<Form>) {
        let inst = &self.f[value];
        let is_load = inst.ty != Type::Void;
        let address = self.address(value, inst.op.access().expect("only an access has this plan"));
        // Lanes that are switched off do not fault.
        self.draft.probe = None;
        let operands =
            (address, self.input(inst.args[2]), if is_load { self.output(value) } else { self.input(inst.args[3]) });
        self.add(if is_load { Role::Load } else { Role::Effect }, operands, move |e, (address, mask, vector)| {
            let Some(test) = test else { return e.packed3(form, vector, mask, address) };
            e.packed3(test, MASK, mask, mask);
            if is_load {
                e.packed3(p::VPXOR.at(16), vector, vector, vector);
            }
            e.packed2(form.masked(MASK), vector, address);
        });
    }

    fn extract(&mut self, value: Value, lane: u8) {
        let vector = self.f[value].args[0];
        let (lanes, is_float) = (self.lanes(vector), self.ty(value).is_float());
        let start = lane << lanes.element.size_shift();
        let operands = [self.output(value), self.input(vector), self.temporary(Type::Double)];
        self.pure(operands, move |e, [to, mut from, part]| {
            if start >= 16 {
                e.packed2(p::VEXTRACTI128.at(lanes.bytes()).with(start / 16), from, part);
                from = part;
            }
            let word = start % 16 / 4;
            match (is_float, is_wide(lanes)) {
                (true, _) => e.packed2(p::VPSHUFD.at(16).with(word | ((word + 1) % 4) << 2), to, from),
                (false, true) => e.packed2(p::VPEXTRQ.at(16).with(word / 2), from, to),
                (false, false) => e.packed2(p::VPEXTRD.at(16).with(word), from, to),
            }
        });
    }

    fn shift_lanes(&mut self, value: Value, shift: Shift, by_register: Form) {
        let [from, count] = [0, 1].map(|index| self.f[value].args[index]);
        let mask = if is_wide(self.lanes(value)) { 63 } else { 31 };
        let vectors = [self.output(value), self.input(from)];
        if let Some(count) = self.small_integer(count) {
            return self.pure(vectors, move |e, [to, from]| shift.encode(e, to, from, (count & mask) as u8));
        }
        let counts = [self.input(count), self.temporary(Type::Int), self.temporary(Type::Double)];
        self.pure((vectors, counts), move |e, ([to, from], [count, masked, moved])| {
            e.mov(Size::Dword, masked, count);
            e.alu_imm(Alu::And, Size::Dword, masked, mask);
            e.vector2(MOVD, moved, masked);
            e.packed3(by_register, to, from, moved);
        });
    }

    fn splat(&mut self, value: Value, form: Form, scalar: Value) {
        let to = self.output(value);
        match self.f.as_constant(scalar).and_then(|constant| constant.bits()) {
            Some(0) => self.pure(to, |e, to| e.packed3(p::VPXOR.at(16), to, to, to)),
            Some(bits) => {
                let literal = self.literal(Literal::scalar(bits as u64));
                self.pure((to, literal), move |e, (to, from)| e.packed2(form, to, from));
            }
            None => {
                let (is_float, size) = (self.ty(scalar).is_float(), self.size(scalar));
                let from = self.place(scalar);
                self.pure((to, from), move |e, (to, from)| match from {
                    Rm::Reg(general) if !is_float => {
                        e.vector2(MOVD.wide(size == Size::Qword), to, general);
                        e.packed2(form, to, to);
                    }
                    _ => e.packed2(form, to, from),
                });
            }
        }
    }

    /// The operands of the comparison, and a temporary for its result unless that is the mask register.
    fn compared(&mut self, value: Value, comparison: Comparison) -> (R, Place, Option<R>) {
        let (args, first) = (&self.f[value].args, usize::from(comparison.is_swapped));
        (
            self.input(args[first]),
            self.vector_place(args[1 - first]),
            (!self.cpu.avx512).then(|| self.temporary(Type::Double)),
        )
    }

    fn select_lanes(&mut self, value: Value, comparison: Comparison) {
        let (args, lanes, chosen) = (&self.f[value].args, self.lanes(value), 2 + usize::from(comparison.is_negated));
        // These instructions give their second operand unless the first is strictly less, or greater.
        if self.f[value].op == Op::Select(Cond::FloatLt) && (args[2..] == args[..2] || args[2..] == [args[1], args[0]])
        {
            let forms = if args[2] == args[0] { [p::VMINPS, p::VMINPD] } else { [p::VMAXPS, p::VMAXPD] };
            let form = forms[usize::from(is_wide(lanes))].at(lanes.bytes());
            let operands = [self.output(value), self.input(args[2]), self.input(args[3])];
            return self.pure(operands, move |e, [to, first, second]| e.packed3(form, to, first, second));
        }
        let choices = [self.output(value), self.input(args[chosen]), self.input(args[5 - chosen])];
        let compared = self.compared(value, comparison);
        self.pure((compared, choices), move |e, ((left, right, vector), [to, chosen, other])| {
            e.packed3(comparison.form, vector.unwrap_or(MASK), left, right);
            let Some(mask) = vector else {
                let blend = if is_wide(lanes) { p::VPBLENDMQ } else { p::VPBLENDMD };
                return e.packed3(blend.at(lanes.bytes()).masked(MASK), to, other, chosen);
            };
            match (is_wide(comparison.lanes), is_wide(lanes)) {
                (false, true) => e.packed2(p::VPMOVSXDQ.at(lanes.bytes()), mask, mask),
                (true, false) => narrow(e, mask, mask),
                _ => {}
            }
            e.packed3(p::VPBLENDVB.at(lanes.bytes()).with(mask << 4), to, other, chosen);
        });
    }

    fn lane_bits(&mut self, value: Value, comparison: Comparison) {
        let (operands, lanes) = ((self.compared(value, comparison), self.output(value)), comparison.lanes);
        self.pure(operands, move |e, ((left, right, vector), to)| {
            e.packed3(comparison.form, vector.unwrap_or(MASK), left, right);
            match vector {
                Some(mask) => {
                    e.packed2(if is_wide(lanes) { p::VMOVMSKPD } else { p::VMOVMSKPS }.at(lanes.bytes()), to, mask)
                }
                None => e.packed2(p::KMOVW_TO_GENERAL.at(16), to, MASK),
            }
            if comparison.is_negated {
                e.alu_imm(Alu::Xor, Size::Dword, to, (1 << lanes.count) - 1);
            }
        });
    }

    /// Combines the upper half with the lower until one lane is left.
    fn reduce(&mut self, value: Value, op: Packed, vector: Value) {
        let lanes = self.lanes(vector);
        let operands =
            [self.output(value), self.input(vector), self.temporary(Type::Double), self.temporary(Type::Double)];
        self.pure(operands, move |e, [to, mut rest, upper, combined]| {
            for half in (1..=lanes.count.ilog2()).map(|step| lanes.bytes() >> step) {
                match half {
                    32 => e.packed2(p::VEXTRACTI64X4.at(64).with(1), rest, upper),
                    16 => e.packed2(p::VEXTRACTI128.at(32).with(1), rest, upper),
                    8 => e.packed2(p::VPSHUFD.at(16).with(UPPER_FIRST), upper, rest),
                    _ => e.packed2(p::VPSHUFD.at(16).with(SECOND_FIRST), upper, rest),
                }
                e.packed3(op.at(half.max(16)), combined, rest, upper);
                rest = combined;
            }
            e.vector2(MOVD_STORE.wide(is_wide(lanes)), rest, to);
        });
    }
}
