//! Makes random functions, in the form in which the passes leave them, that end and stay inside their objects.

use craton_abi::code::Slot;
use craton_ir::{
    Access, Alias, Atomic, Barriers, Binary, Block, Bulk, Callee, Cond, Const, FrameState, Function, Inst, Op, Range,
    Stamp, State, Type, Unary, Value,
};
use craton_layout::profile::Trap;
use craton_layout::{BasicType, Method, Ptr};
use craton_x64::Cpu;
use proptest::prelude::Rng;
use proptest::test_runner::TestRng;

use crate::sandbox::{OBJECTS, REFERENCE_FIELDS, canonical};

const INTEGERS: [Type; 2] = [Type::Int, Type::Long];
const FLOATS: [Type; 2] = [Type::Float, Type::Double];
pub const TYPES: [Type; 5] = [Type::Int, Type::Long, Type::Float, Type::Double, Type::Reference];
const SCALARS: [BasicType; 6] =
    [BasicType::Boolean, BasicType::Byte, BasicType::Char, BasicType::Short, BasicType::Int, BasicType::Long];

pub struct Generator {
    pub f: Function,
    rng: TestRng,
    callee: Ptr<Method>,
    pub cpu: Cpu,
    pub block: Block,
    /// The values that dominate the end of `block`.
    pub values: Vec<Value>,
    budget: usize,
}

impl Generator {
    pub fn new(rng: TestRng, method: Ptr<Method>, callee: Ptr<Method>, cpu: Cpu) -> Generator {
        let mut this = Generator {
            f: Function::new(method, None),
            rng,
            callee,
            cpu,
            block: Block::ENTRY,
            values: Vec::new(),
            budget: 0,
        };
        this.budget = 5 + this.below(150);
        this.enter(Block::ENTRY);
        for index in 0..5 + this.below(6) {
            let param = this.f.add_param(Block::ENTRY, TYPES[index * 2 % 5], Stamp::Any);
            this.values.push(param);
        }
        this.f.entry_state = Some(this.state(false));
        for _ in 0..this.below(3) {
            this.early_return();
        }
        this.statements(usize::MAX, 0);
        this.state_user(Op::Poll, &[], Type::Void);
        let result = this.value(Type::Long);
        this.add(Op::Return, Type::Void, &[result]);
        this
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.rng.next_u32() as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn number(&mut self, ty: Type) -> i64 {
        let bits = match ty {
            Type::Reference => return if self.below(40) == 0 { 0 } else { 1 + self.below(OBJECTS) as i64 },
            Type::Float | Type::Double => {
                let any = self.rng.next_u32() as i32 as f64 / 16.0;
                let value = self.pick(&[0.0, -0.0, 1.0, -2.5, f64::NAN, f64::INFINITY, -1e19, 3e9, any, any, any]);
                craton_ir::arithmetic::from_float(ty, value)
            }
            _ => {
                let (any, small) = (self.rng.next_u64() as i64, self.below(36) as i64 - 2);
                self.pick(&[0, -1, 0xff, 0xffff, 0xffff_ffff, Range::full(ty).min, any, any >> 32, small, small, small])
            }
        };
        canonical(ty, bits)
    }

    pub fn value(&mut self, ty: Type) -> Value {
        if (ty.is_integer() || ty.is_float()) && self.below(5) == 0 {
            let bits = self.number(ty);
            return self.f.constant(Const::number(ty, bits));
        }
        // Recent values are likelier, so that many have one use, next to them.
        let candidates: Vec<Value> =
            self.values.iter().rev().copied().filter(|&value| self.f[value].ty == ty).collect();
        let reach = self.pick(&[1, 3, candidates.len()]).min(candidates.len());
        self.pick(&candidates[..reach])
    }

    pub fn add(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.f.append(self.block, Inst::new(op, ty, args));
        self.values.extend((ty != Type::Void).then_some(value));
        value
    }

    fn state(&mut self, in_call: bool) -> State {
        let count = self.pick(&[0, 3, 25]);
        let mut slot = |index| {
            let ty = self.pick(&TYPES);
            (Slot::Local(index), self.value(ty))
        };
        let values = (0..count).map(&mut slot).collect();
        let (method, bci) = (self.f.method, self.f.states.len() as u16);
        self.f.add_state(FrameState { method, bci, stack_depth: 0, in_call, caller: None, values, objects: Vec::new() })
    }

    fn state_user(&mut self, op: Op, args: &[Value], ty: Type) {
        let state = self.state(matches!(op, Op::Call(_)));
        let value = self.add(op, ty, args);
        self.f[value].state = Some(state);
    }

    pub fn masked(&mut self, ty: Type, mask: i64) -> Value {
        let args = [self.value(ty), self.f.integer(ty, mask)];
        let value = self.add(Op::Binary(Binary::And), ty, &args);
        self.f[value].stamp = Range::new(0, mask).into();
        value
    }

    pub fn condition(&mut self, last: Cond) -> (Cond, [Value; 2]) {
        let cond = self.pick(&Cond::ALL[..=last as usize]);
        let ty = match cond {
            Cond::Eq | Cond::Ne => self.pick(&[Type::Int, Type::Long, Type::Reference]),
            _ if cond.is_comparison() && !cond.is_integer_comparison() => self.pick(&FLOATS),
            _ if cond as u8 >= Cond::Instance as u8 && cond as u8 <= Cond::NotSubtype as u8 => {
                return self.condition(last);
            }
            _ => self.pick(&INTEGERS),
        };
        (cond, [self.value(ty), self.value(ty)])
    }

    pub fn object(&mut self) -> Value {
        let args = [self.value(Type::Reference), self.f.null()];
        self.state_user(Op::Guard(Cond::Ne, Trap::Null), &args, Type::Void);
        args[0]
    }

    fn place(&mut self, basic_type: BasicType) -> (Access, Vec<Value>) {
        let mut access = Access::new(Alias::Any, basic_type, 8 * self.below(3) as i32);
        if basic_type == BasicType::Reference {
            access.offset = (REFERENCE_FIELDS + 4 * self.below(4)) as i32;
        }
        let object = self.object();
        if basic_type == BasicType::Reference || self.below(2) == 0 {
            return (access, vec![object]);
        }
        access.scale = basic_type.size_shift();
        let base = if self.below(2) == 0 { object } else { self.add(Op::Widen, Type::Wide, &[object]) };
        let base = if base != object && self.below(2) == 0 { self.value(Type::Wide) } else { base };
        let ty = self.pick(&INTEGERS);
        let (mut index, step) = (self.masked(ty, 15), self.below(8) as i64);
        if step > 3 {
            let step = self.f.integer(ty, step);
            index = self.add(Op::Binary(Binary::Add), ty, &[index, step]);
        }
        (access, vec![base, index])
    }

    fn memory(&mut self) {
        let basic_type = if self.below(4) == 0 { BasicType::Reference } else { self.pick(&SCALARS) };
        let (access, mut args) = self.place(basic_type);
        let (ty, is_reference) = (Type::from(basic_type), basic_type == BasicType::Reference);
        let written =
            Access { barriers: Barriers { log: is_reference && self.below(2) == 0, card: is_reference }, ..access };
        match self.below(8) {
            0..4 => _ = self.add(Op::Load(access), ty, &args),
            4 if !is_reference => {
                let operands = [self.add(Op::Load(access), ty, &args), self.value(ty)];
                let op = self.pick(&[Binary::Add, Binary::Sub, Binary::Xor]);
                args.push(self.add(Op::Binary(op), ty, &operands));
                self.add(Op::Store(access), Type::Void, &args);
            }
            5 if !is_reference => {
                let cond = self.pick(&[Cond::Eq, Cond::Lt, Cond::Above, Cond::FloatLt, Cond::FloatNotLe]);
                let compared = self.pick(if cond.is_integer_comparison() { &INTEGERS } else { &FLOATS });
                args.extend([self.value(compared), self.value(compared), self.value(ty)]);
                self.add(Op::StoreIf(cond, access), Type::Void, &args);
            }
            4..7 => {
                args.push(self.value(ty));
                self.add(Op::Store(written), Type::Void, &args);
            }
            _ => {
                let all = [Atomic::Add, Atomic::Exchange, Atomic::CompareAndSet, Atomic::CompareAndExchange];
                let atomic = self.pick(&all[usize::from(is_reference)..]);
                if atomic.operands() == 2 {
                    let expected =
                        if self.below(2) == 0 { self.value(ty) } else { self.add(Op::Load(access), ty, &args) };
                    args.push(expected);
                }
                args.push(self.value(ty));
                self.add(
                    Op::Atomic(atomic, written),
                    if atomic == Atomic::CompareAndSet { Type::Int } else { ty },
                    &args,
                );
            }
        }
    }

    fn bulk(&mut self) {
        let (first, second) = (self.object(), self.object());
        // Each count can exceed a vector of 64 bytes.
        let (count, bytes) = (self.masked(Type::Int, 0x2f), self.masked(Type::Int, 0x5f));
        let (low, high) = (self.masked(Type::Long, 7), self.f.long(128));
        let (element, value) = (self.pick(&[BasicType::Byte, BasicType::Char, BasicType::Int]), self.value(Type::Int));
        let (bulk, ty, args) = match self.below(6) {
            0 => (Bulk::Fill(element), Type::Void, vec![first, low, count, value]),
            1 => (Bulk::Mismatch, Type::Int, vec![first, low, second, self.pick(&[low, high]), bytes]),
            2 => (Bulk::CountPositives, Type::Int, vec![first, low, bytes]),
            3 => (
                Bulk::IndexOf(self.pick(&[BasicType::Byte, BasicType::Char])),
                Type::Int,
                vec![first, low, bytes, value],
            ),
            4 => (Bulk::Inflate(BasicType::Char), Type::Void, vec![first, high, second, low, count]),
            _ => (Bulk::Compress, Type::Int, vec![first, low, second, high, count]),
        };
        self.add(Op::Bulk(bulk), ty, &args);
    }

    fn binary(&mut self) {
        use Binary::{Add, And, Div, Max, Min, Mul, MulHigh, Or, Rem, RotateLeft, Shl, Shr, Sub, Xor};
        use Binary::{UnsignedDiv, UnsignedMulHigh, UnsignedRem, UnsignedShr};
        let all = [
            Add,
            Sub,
            Mul,
            Div,
            Min,
            Max,
            Add,
            Rem,
            UnsignedDiv,
            UnsignedRem,
            And,
            Or,
            Xor,
            Shl,
            Shr,
            UnsignedShr,
            RotateLeft,
            MulHigh,
            UnsignedMulHigh,
        ];
        let ty = self.pick(&TYPES[..4]);
        let op = self.pick(&all[..if ty.is_float() { 6 } else { all.len() - 2 * usize::from(ty == Type::Int) }]);
        let moves_bits = ty.is_integer() && self.cpu.bmi && self.below(10) == 0;
        let op = if moves_bits { self.pick(&[Binary::CompressBits, Binary::ExpandBits]) } else { op };
        let mut right = self.value(if op.is_shift() { Type::Int } else { ty });
        if op.is_division() && ty.is_integer() {
            let one = self.f.integer(ty, 1);
            right = self.add(Op::Binary(Or), ty, &[right, one]);
        }
        let left = self.value(ty);
        self.add(Op::Binary(op), ty, &[left, right]);
    }

    fn unary(&mut self) {
        use Unary::{Abs, BitCount, Ceil, Convert, Floor, LeadingZeros, Neg, Reinterpret, ReverseBytes, Rint, Sqrt};
        use Unary::{ToByte, ToChar, ToShort, TrailingZeros, ZeroExtend};
        let (from, other) = (self.pick(&TYPES[..4]), self.pick(&TYPES[..4]));
        let (op, to) = match (self.below(4), from) {
            (0 | 1, _) if from != other => (Convert, other),
            (_, Type::Float | Type::Double) => (self.pick(&[Neg, Abs, Sqrt, Floor, Ceil, Rint]), from),
            (2, Type::Int) => self.pick(&[
                (ToByte, from),
                (ToChar, from),
                (ToShort, from),
                (ZeroExtend, Type::Long),
                (Reinterpret, Type::Float),
            ]),
            _ => self.pick(&[
                (Neg, from),
                (Abs, from),
                (ReverseBytes, from),
                (BitCount, Type::Int),
                (LeadingZeros, Type::Int),
                (TrailingZeros, Type::Int),
            ]),
        };
        let operand = self.value(from);
        self.add(Op::Unary(op), to, &[operand]);
    }

    pub fn statements(&mut self, count: usize, depth: usize) {
        for _ in 0..count {
            let Some(budget) = self.budget.checked_sub(1) else { return };
            self.budget = budget;
            let ty = self.pick(&TYPES);
            match self.below(if depth < 3 { 32 } else { 28 }) {
                0..8 => self.binary(),
                8 => self.vectors(),
                9..13 => self.unary(),
                13..19 => self.memory(),
                19 => self.bulk(),
                20 | 21 => {
                    let (cond, [a, b]) = self.condition(Cond::FloatNotLe);
                    let any = [a, b, self.value(ty), self.value(ty)];
                    let args = self.pick(&[any, any, [a, b, a, b], [a, b, b, a]]);
                    let ty = self.f[args[2]].ty;
                    self.add(Op::Select(cond), ty, &args);
                }
                22 | 23 => {
                    let (cond, args) = self.condition(Cond::MulOverflows);
                    match self.below(12) {
                        0 => self.state_user(Op::Guard(cond, Trap::Speculation), &args, Type::Void),
                        _ => _ = self.add(Op::Test(cond), Type::Int, &args),
                    }
                }
                24 if ty.is_float() && self.cpu.fma && self.below(2) == 0 => {
                    let args = [(); 3].map(|()| self.value(ty));
                    self.add(Op::Fma, ty, &args);
                }
                24 if ty != Type::Reference => {
                    let (unordered, args) = (self.pick(&[-1, 1]), [(); 2].map(|()| self.value(ty)));
                    self.add(Op::Compare(unordered), Type::Int, &args);
                }
                24 | 25 => self.state_user(Op::Poll, &[], Type::Void),
                26 | 27 => {
                    let types: Vec<Type> = (0..self.below(9)).map(|_| self.pick(&TYPES)).collect();
                    let args: Vec<Value> = [Type::Long].into_iter().chain(types).map(|ty| self.value(ty)).collect();
                    let result = self.pick(&INTEGERS);
                    self.state_user(Op::Call(Callee::Direct(self.callee)), &args, result);
                }
                28 | 29 => {
                    let (cond, args) = self.condition(Cond::MulOverflows);
                    self.alternatives(Op::Branch(cond), &args, 2, depth);
                }
                30 => self.switch(depth),
                _ => self.counted_loop(depth),
            }
        }
    }
}
