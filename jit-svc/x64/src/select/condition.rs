//! Conditions, and the instructions that act on them: guards, branches, selects and tests.

use craton_abi::registers::THREAD;
use craton_assembler::packed::VPBLENDVB;
use craton_assembler::vector::{MOVD, MOVD_STORE, Opcode, Scalar};
use craton_assembler::{Alu, Cc, Label, Mem, Reg, Rm, Size};
use craton_ir::{Access, Binary, Cond, Condition, Op, Type, Value};
use craton_layout::profile::Trap;

use super::Selector;
use super::float::comparison;
use super::memory::{put_value, size_in_memory};
use super::subtype::{TypeCheck, is_exact};
use crate::emitter::{Emitter, thread_offset};
use crate::machine::Role;
use crate::operand::{Bindings, Place, R, Resolve, Source};

/// An instruction or two that set the flags.
#[derive(Clone, Copy)]
enum Flags {
    Compare(Size, Place, Source),
    And(Size, Place, Source),
    Float(Opcode, R, Place),
    /// Computes `left op right` in a temporary; with no operation, multiplies.
    Trial {
        op: Option<Alu>,
        size: Size,
        temporary: R,
        left: R,
        right: Place,
    },
}

#[derive(Clone, Copy)]
enum Check {
    Flags(Flags, Cc),
    /// Equal and ordered.
    FloatEqual(Flags),
    Type(TypeCheck),
}

/// Holds if the outcome of the check is `sense`.
#[derive(Clone, Copy)]
struct Test {
    check: Check,
    sense: bool,
}

impl Resolve for Test {
    type Output = Test;

    /// Its operands are resolved as it is encoded.
    fn resolve(self, _: &Bindings) -> Test {
        self
    }
}

impl Flags {
    fn set(self, e: &mut Emitter) {
        match self {
            Flags::Compare(size, left, right) => match (left, right).resolve(&e.bindings) {
                // Both leave no carry and no overflow.
                (Rm::Reg(left), Source::Imm(zero)) if zero == 0.into() => e.test(size, left, left),
                (left, right) => e.operate(Alu::Cmp, size, left, right),
            },
            Flags::And(size, left, right) => match (left, right).resolve(&e.bindings) {
                (left, Source::Imm(mask)) => e.test_imm(size, left, mask.value),
                (left, Source::Place(Rm::Reg(right))) => e.test(size, left, right),
                _ => unreachable!("the mask is direct"),
            },
            Flags::Float(opcode, left, right) => {
                let (left, right) = (left, right).resolve(&e.bindings);
                e.vector2(opcode, left, right);
            }
            Flags::Trial { op, size, temporary, left, right } => {
                let (temporary, left, right) = (temporary, left, right).resolve(&e.bindings);
                e.mov(size, temporary, left);
                match op {
                    Some(op) => e.alu(op, size, temporary, right),
                    None => e.multiply(size, temporary, right),
                }
            }
        }
    }
}

impl Test {
    /// The flags and their condition, if one condition decides.
    fn simple(self) -> Option<(Flags, Cc)> {
        let Check::Flags(flags, cc) = self.check else { return None };
        Some((flags, if self.sense { cc } else { cc.negated() }))
    }

    /// Jumps if the test's outcome is `outcome`, and otherwise falls through.
    fn jump(self, e: &mut Emitter, outcome: bool, target: Label) {
        let wanted = self.sense == outcome;
        match self.check {
            Check::Flags(flags, cc) => {
                flags.set(e);
                e.jump_if(if wanted { cc } else { cc.negated() }, target);
            }
            Check::FloatEqual(flags) => {
                let after = e.label();
                flags.set(e);
                e.jump_if(Cc::NotEqual, if wanted { after } else { target });
                e.jump_if(if wanted { Cc::NoParity } else { Cc::Parity }, target);
                e.bind(after);
            }
            Check::Type(check) => check.jump(e, wanted, target),
        }
    }
}

impl Selector<'_> {
    fn test(&mut self, cond: Cond, left: Value, right: Value) -> Test {
        let sense = cond.is_positive();
        let check = match if sense { cond } else { cond.negated() } {
            Cond::Eq => self.integer_check(Cc::Equal, left, right),
            Cond::Subtype if self.f.as_class(right).is_some_and(is_exact) => self.integer_check(Cc::Equal, left, right),
            Cond::Lt => self.integer_check(Cc::Less, left, right),
            Cond::Le => self.integer_check(Cc::LessEqual, left, right),
            Cond::Below => self.integer_check(Cc::Below, left, right),
            Cond::BelowEq => self.integer_check(Cc::BelowEqual, left, right),
            Cond::FloatEq => Check::FloatEqual(self.float_flags(left, right)),
            // Unordered operands set the carry, so "above" is false for them.
            Cond::FloatLt => Check::Flags(self.float_flags(right, left), Cc::Above),
            Cond::FloatLe => Check::Flags(self.float_flags(right, left), Cc::AboveEqual),
            Cond::AddFits => self.trial(Some(Alu::Add), left, right),
            Cond::SubFits => self.trial(Some(Alu::Sub), left, right),
            Cond::MulFits => self.trial(None, left, right),
            positive => Check::Type(self.type_check(positive, left, right, self.f.object_stamp(left).non_null)),
        };
        Test { check, sense }
    }

    fn float_flags(&mut self, left: Value, right: Value) -> Flags {
        Flags::Float(comparison(self.is_double(left)), self.input(left), self.place(right))
    }

    fn trial(&mut self, op: Option<Alu>, left: Value, right: Value) -> Check {
        let (size, temporary) = (self.size(left), self.temporary(Type::Long));
        let flags = Flags::Trial { op, size, temporary, left: self.input(left), right: self.place(right) };
        self.draft.probe = None;
        Check::Flags(flags, Cc::NoOverflow)
    }

    fn integer_check(&mut self, cc: Cc, left: Value, right: Value) -> Check {
        let (cc, left, right) =
            if self.prefers_swap(left, right) { (cc.swapped(), right, left) } else { (cc, left, right) };
        let size = self.size(left);
        let Some(immediate) = self.immediate(right) else {
            return Check::Flags(Flags::Compare(size, Place::Operand(self.input(left)), self.source(right)), cc);
        };
        if cc == Cc::Equal && immediate.symbol.is_none() {
            if let Some(and) =
                self.absorb(left).filter(|inst| inst.op == Op::Binary(Binary::And) && immediate.value == 0)
            {
                return Check::Flags(self.mask_flags(size, and.args[0], and.args[1]), cc);
            }
            // A 16-bit immediate would stall the decoder.
            if self.loaded_size(left) == Some(Size::Byte) && self.range_of_load(left).contains(immediate.value.into()) {
                let left = Place::Memory(self.address_of_load(left));
                return Check::Flags(Flags::Compare(Size::Byte, left, Source::Imm(immediate)), cc);
            }
        }
        Check::Flags(Flags::Compare(size, self.place(left), Source::Imm(immediate)), cc)
    }

    fn mask_flags(&mut self, size: Size, value: Value, mask: Value) -> Flags {
        match self.small_integer(mask) {
            Some(bits @ 0..=0xff) => Flags::And(Size::Byte, self.low_part(value, Size::Byte), Source::Imm(bits.into())),
            Some(bits) => Flags::And(size, self.place(value), Source::Imm(bits.into())),
            None => Flags::And(size, self.place(mask), Source::Place(Place::Operand(self.input(value)))),
        }
    }

    pub(super) fn guard(&mut self, value: Value, cond: Cond, trap: Trap) {
        let [left, right] = [0, 1].map(|index| self.f[value].args[index]);
        let test = match cond {
            Cond::Ne if self.f.is_null(right) => return self.null_guard(value, trap, left),
            // `null` leaves by the same exit, so the load of the class can test for it.
            Cond::Instance if !self.f.object_stamp(left).non_null => {
                self.null_guard(value, trap, left);
                Test { check: Check::Type(self.type_check(cond, left, right, true)), sense: true }
            }
            _ => self.test(cond, left, right),
        };
        self.with_state(value, Some(trap));
        self.add(Role::Guard, test, |e, test| test.jump(e, false, e.exit));
    }

    fn null_guard(&mut self, guard: Value, trap: Trap, object: Value) {
        let object = self.register(object);
        let object = Place::Operand(self.push(regalloc2::Operand::any_use(object)));
        let check = Check::Flags(Flags::Compare(Size::Dword, object, Source::Imm(0.into())), Cc::NotEqual);
        self.with_state(guard, Some(trap));
        self.add(Role::NullGuard, Test { check, sense: true }, |e, test| test.jump(e, false, e.exit));
    }

    pub(super) fn branch(&mut self, cond: Cond, left: Value, right: Value) {
        let test = self.test(cond, left, right);
        let likely = usize::from(self.f[self.block].successors[0].probability < 0.5);
        self.add(Role::Branch, test, move |e, test| {
            let taken =
                e.successors.iter().position(|&successor| Some(successor) == e.next).map_or(likely, |next| 1 - next);
            let (target, other) = (e.successors[taken], e.successors[1 - taken]);
            test.jump(e, taken == 0, target);
            e.continue_at(other);
        });
    }

    pub(super) fn test_value(&mut self, value: Value, cond: Cond, left: Value, right: Value) {
        let test = self.test(cond, left, right);
        let to = self.early_output(value);
        self.draft.probe = None;
        self.pure((to, test), |e, (to, test)| {
            e.clear(to);
            if let Some((flags, cc)) = test.simple() {
                flags.set(e);
                return e.set_if(cc, to);
            }
            let done = e.label();
            test.jump(e, false, done);
            e.mov_imm32(to, 1);
            e.bind(done);
        });
    }

    pub(super) fn choose(&mut self, value: Value, cond: Cond, compared: [Value; 2], choices: [Value; 2]) {
        let (cond, [x, y]) =
            if cond.is_positive() { (cond, choices) } else { (cond.negated(), [choices[1], choices[0]]) };
        let (size, is_float) = (self.size(value), self.ty(value).is_float());
        if is_float && self.choose_by_mask(value, cond, compared, [x, y]) {
            return;
        }
        let test = self.test(cond, compared[0], compared[1]);
        let bits = is_float.then(|| [self.temporary(Type::Long), self.temporary(Type::Long)]);
        let operands = ([self.output(value), self.input(x), self.input(y)], test, bits);
        self.pure(operands, move |e, (registers, test, bits)| {
            let (flags, ccs) = match test.check {
                Check::Flags(flags, cc) => (flags, [Some(cc.negated()), None]),
                Check::FloatEqual(flags) => (flags, [Some(Cc::NotEqual), Some(Cc::Parity)]),
                Check::Type(_) => unreachable!("a select compares"),
            };
            flags.set(e);
            let (Some([first, second]), [to, x, y]) = (bits, registers) else {
                return move_unless(e, size, ccs, registers);
            };
            e.vector2(MOVD_STORE.wide(true), x, first);
            e.vector2(MOVD_STORE.wide(true), y, second);
            move_unless(e, size, ccs, [first, first, second]);
            e.vector2(MOVD.wide(true), to, first);
        });
    }

    /// Where the condition fails, the store goes to the arguments of runtime calls, which are not in use.
    pub(super) fn store_if(&mut self, value: Value, access: Access) {
        let inst = &self.f[value];
        let (Some(Condition { cond, a, b }), Some(&stored)) = (inst.store_condition(), inst.args.last()) else {
            unreachable!("it is a conditional store")
        };
        let (size, is_float) = (size_in_memory(access.basic_type), self.ty(stored).is_float());
        let (test, address) = (self.test(cond, a, b), self.address(value, access));
        let operands = (test, address, self.stored_source(stored), self.temporary(Type::Long));
        self.draft.probe = None;
        self.add(Role::Effect, operands, move |e, (test, address, source, place)| {
            let ((flags, cc), offset) = (test.simple().expect("one flag decides it"), thread_offset!(arguments));
            e.lea(Size::Qword, place, address);
            e.alu_imm(Alu::Sub, Size::Qword, place, offset);
            flags.set(e);
            e.mov_if(cc.negated(), Size::Qword, place, THREAD);
            put_value(e, size, is_float, Mem::at(place, offset), source);
        });
    }

    /// Chooses between floating-point values without the flags, if that is possible. `cond` is positive.
    fn choose_by_mask(&mut self, value: Value, cond: Cond, [left, right]: [Value; 2], [x, y]: [Value; 2]) -> bool {
        let is_double = self.is_double(value);
        // These instructions give their second operand unless the first is strictly less, or greater.
        if cond == Cond::FloatLt && ([x, y] == [left, right] || [x, y] == [right, left]) {
            let opcode = if x == left { Scalar::Minimum } else { Scalar::Maximum }.of(is_double);
            let operands = (self.float_output(value, x), self.input(y));
            self.pure(operands, move |e, ([to, x], y)| e.vector3(opcode, to, x, y));
            return true;
        }
        let predicate = [Cond::FloatEq, Cond::FloatLt, Cond::FloatLe].iter().position(|&other| other == cond);
        let Some(predicate) = predicate.filter(|_| self.cpu.avx && self.ty(left) == self.ty(value)) else {
            return false;
        };
        let compared = (self.temporary(Type::Double), self.input(left), self.place(right));
        let choices = [self.output(value), self.input(x), self.input(y)];
        self.pure((compared, choices), move |e, ((mask, left, right), [to, x, y])| {
            e.vector3_imm(Scalar::Compare.of(is_double), mask, left, right, predicate as u8);
            e.packed3(VPBLENDVB.at(16).with(mask << 4), to, y, x);
        });
        true
    }
}

/// `to = y` if one of the conditions holds, and else `to = x`.
pub fn move_unless(e: &mut Emitter, size: Size, ccs: [Option<Cc>; 2], [to, x, y]: [Reg; 3]) {
    match ccs {
        [Some(cc), None] if to == y => e.mov_if(cc.negated(), size, to, x),
        [Some(first), Some(second)] if to == y => {
            let done = e.label();
            e.mov(size, to, to);
            e.jump_if(first, done);
            e.mov_if(second.negated(), size, to, x);
            e.bind(done);
        }
        _ => {
            if to != x {
                e.mov(size, to, x);
            }
            ccs.into_iter().flatten().for_each(|cc| e.mov_if(cc, size, to, y));
        }
    }
}
