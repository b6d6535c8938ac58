//! Gives values virtual registers, and adds them to the draft instruction in the cheapest form that it accepts.

use cranelift_entity::EntityRef;
use craton_abi::code::Target;
use craton_assembler::vector::{Scalar, XORPS};
use craton_assembler::{Imm, Reg, Size, Symbol};
use craton_ir::{Const, Inst, Op, Type, Unary, Value};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, PReg, RegClass, VReg};

use super::Selector;
use crate::machine::{Content, Literal};
use crate::operand::{Address, Place, R, Source};

/// More would be spilled, which costs more than making them again.
const SHARED_COPIES: usize = 4;

pub fn size_of_type(ty: Type) -> Size {
    if matches!(ty, Type::Long | Type::Double | Type::Wide) { Size::Qword } else { Size::Dword }
}

impl<'a> Selector<'a> {
    pub(super) fn size(&self, value: Value) -> Size {
        size_of_type(self.ty(value))
    }

    pub(super) fn fresh(&mut self, ty: Type) -> VReg {
        self.code.contents.push(match ty {
            Type::Reference => Content::Reference,
            Type::Wide => Content::Wide,
            Type::Vector(lanes) => Content::Vector { bytes: lanes.bytes() as u8 },
            _ => Content::Number,
        });
        VReg::new(
            self.code.contents.len() - 1,
            if ty.is_float() || ty.lanes().is_some() { RegClass::Float } else { RegClass::Int },
        )
    }

    /// Whether the upper half of the register of an `Int` may hold anything.
    pub(super) fn is_dirty(&self, value: Value) -> bool {
        let inst = &self.f[value];
        inst.ty == Type::Int
            && match inst.op {
                Op::Param => inst.block == craton_ir::Block::ENTRY,
                Op::Unary(Unary::Convert) => self.ty(inst.args[0]) == Type::Long,
                Op::Call(_) | Op::Leaf(_) | Op::Atomic(..) => true,
                _ => false,
            }
    }

    /// The operand of a conversion that needs no instruction.
    pub(super) fn same_bits(&self, value: Value) -> Option<Value> {
        let inst = &self.f[value];
        let Op::Unary(op @ (Unary::Convert | Unary::ZeroExtend)) = inst.op else { return None };
        let from = inst.args[0];
        let is_free = match (self.ty(from), inst.ty) {
            (Type::Long, Type::Int) => true,
            (Type::Int, Type::Long) => (op == Unary::ZeroExtend || self.f.range(from).min >= 0) && !self.is_dirty(from),
            _ => false,
        };
        (is_free && self.f.as_constant(from).is_none()).then_some(from)
    }

    /// Of a value that is not a constant.
    pub(super) fn own_register(&mut self, value: Value) -> VReg {
        if let Some(register) = self.code.registers[value.index()] {
            return register;
        }
        let register = match self.same_bits(value) {
            Some(original) => self.own_register(original),
            None => self.fresh(self.ty(value)),
        };
        self.code.registers[value.index()] = Some(register);
        register
    }

    /// Runs `build` for instructions that come before the draft.
    pub(super) fn beforehand<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let draft = std::mem::take(&mut self.draft);
        let result = build(self);
        self.draft = draft;
        result
    }

    /// The register that `make` gives for the value as a `ty`, which later instructions may share.
    pub(super) fn derive(&mut self, value: Value, ty: Type, make: impl FnOnce(&mut Self) -> VReg) -> VReg {
        if let Some(&(.., register)) = self.derived.iter().find(|known| (known.0, known.1) == (value, ty)) {
            return register;
        }
        let register = self.beforehand(make);
        if self.derived.len() == SHARED_COPIES {
            self.derived.remove(0);
        }
        self.derived.push((value, ty, register));
        register
    }

    pub(super) fn register(&mut self, value: Value) -> VReg {
        match self.f.as_constant(value) {
            None => self.own_register(value),
            Some(Const::Object { .. } | Const::Mirror(_)) => {
                self.derive(value, Type::Reference, |s| s.materialize(value))
            }
            Some(_) => self.beforehand(|s| s.materialize(value)),
        }
    }

    /// A new register that holds the constant.
    pub(super) fn materialize(&mut self, value: Value) -> VReg {
        let register = self.fresh(self.ty(value));
        let to = self.push(Operand::reg_def(register));
        let load = self.constant_loader(value);
        self.pure(to, load);
        register
    }

    /// What puts a constant in a register.
    pub(super) fn constant_loader(&mut self, value: Value) -> impl Fn(&mut crate::emitter::Emitter, Reg) + use<> {
        let (ty, integer) = (self.ty(value), self.f.as_integer(value));
        let is_zero = matches!(self.f[value].op, Op::Const(Const::Null | Const::Float(0) | Const::Double(0)));
        let source = (integer.is_none() && !is_zero).then(|| self.source(value));
        move |e, to| match (crate::operand::Resolve::resolve(source, &e.bindings), integer) {
            (Some(Source::Place(from)), _) if ty.is_float() => e.vector2(Scalar::Load.of(ty == Type::Double), to, from),
            (Some(Source::Place(from)), _) => e.mov(Size::Dword, to, from),
            (Some(Source::Imm(immediate)), _) => e.mov_imm32(to, immediate),
            (None, _) if ty.is_float() => e.vector3(XORPS, to, to, to),
            (None, None | Some(0)) => e.clear(to),
            (None, Some(integer)) if ty == Type::Int => e.mov_imm32(to, integer as i32),
            (None, Some(integer)) => e.mov_imm64(to, integer),
        }
    }

    /// A register with the value, whose upper half is zero if the value has 32 bits.
    pub(super) fn clean_register(&mut self, value: Value) -> VReg {
        let register = self.register(value);
        if !self.is_dirty(value) {
            return register;
        }
        self.derive(value, Type::Int, |s| {
            let clean = s.fresh(Type::Int);
            let operands = (s.push(Operand::reg_def(clean)), Place::Operand(s.push(Operand::any_use(register))));
            s.pure(operands, |e, (to, from)| e.mov(Size::Dword, to, from));
            clean
        })
    }

    pub(super) fn symbol(&mut self, target: Target) -> Symbol {
        *self.symbols.entry(target).or_insert_with(|| {
            self.code.symbols.push(target);
            Symbol::new(self.code.symbols.len() - 1)
        })
    }

    pub(super) fn literal(&mut self, literal: Literal) -> Place {
        let literals = &mut self.code.literals;
        Place::Literal(literals.iter().position(|known| *known == literal).unwrap_or_else(|| {
            literals.push(literal);
            literals.len() - 1
        }))
    }

    pub(super) fn push(&mut self, operand: Operand) -> R {
        self.draft.operands.push(operand);
        R(self.draft.operands.len() as u8 - 1)
    }

    pub(super) fn input(&mut self, value: Value) -> R {
        let register = self.register(value);
        self.push(Operand::reg_use(register))
    }

    pub(super) fn clean_input(&mut self, value: Value) -> R {
        let register = self.clean_register(value);
        self.push(Operand::reg_use(register))
    }

    /// An input in a register that no result has.
    pub(super) fn late_input(&mut self, value: Value) -> R {
        let register = self.register(value);
        self.push(Operand::reg_use_at_end(register))
    }

    pub(super) fn fixed_input(&mut self, register: VReg, number: Reg) -> R {
        self.push(Operand::reg_fixed_use(register, PReg::new(number.into(), register.class())))
    }

    /// A result that is written after the inputs are read.
    pub(super) fn output(&mut self, value: Value) -> R {
        let register = self.own_register(value);
        self.push(Operand::reg_def(register))
    }

    /// A result in a register that no input has.
    pub(super) fn early_output(&mut self, value: Value) -> R {
        let register = self.own_register(value);
        self.push(Operand::reg_def_at_start(register))
    }

    pub(super) fn fixed_output(&mut self, register: VReg, number: Reg, position: OperandPos) -> R {
        let constraint = OperandConstraint::FixedReg(PReg::new(number.into(), register.class()));
        self.push(Operand::new(register, constraint, OperandKind::Def, position))
    }

    /// The register that holds `input` before the instruction, and `result` after it.
    pub(super) fn overwrite(&mut self, input: VReg, result: VReg) -> R {
        let position = self.push(Operand::reg_use(input));
        self.push(Operand::reg_reuse_def(result, position.0.into()))
    }

    pub(super) fn output_over(&mut self, value: Value, input: Value) -> R {
        let (input, result) = (self.register(input), self.own_register(value));
        self.overwrite(input, result)
    }

    pub(super) fn temporary(&mut self, ty: Type) -> R {
        let register = self.fresh(ty);
        self.push(Operand::reg_temp(register))
    }

    pub(super) fn immediate(&mut self, value: Value) -> Option<Imm> {
        Some(match self.f.as_constant(value)? {
            Const::Int(value) => value.into(),
            Const::Long(value) => i32::try_from(value).ok()?.into(),
            Const::Null => 0.into(),
            Const::Mirror(class) => self.symbol(Target::Mirror(class)).into(),
            Const::Class(class) => self.symbol(Target::Class(class)).into(),
            Const::Method(method) => self.symbol(Target::Method(method)).into(),
            Const::Float(_) | Const::Double(_) | Const::Object { .. } => return None,
        })
    }

    pub(super) fn small_integer(&self, value: Value) -> Option<i32> {
        self.f.as_integer(value).and_then(|integer| integer.try_into().ok())
    }

    /// The value where it is: a load that can be done here instead, a constant in memory, a register or a slot.
    pub(super) fn place(&mut self, value: Value) -> Place {
        if self.loads_whole(value) {
            return Place::Memory(self.address_of_load(value));
        }
        match self.f.as_constant(value) {
            Some(Const::Long(integer)) => self.literal(Literal::scalar(integer as u64)),
            Some(Const::Double(bits)) => self.literal(Literal::scalar(bits)),
            Some(Const::Float(bits)) => self.literal(Literal::scalar(bits.into())),
            Some(Const::Object { id, .. }) => Place::Memory(Address::absolute(self.symbol(Target::ObjectSlot(id)))),
            _ => {
                let register = self.register(value);
                Place::Operand(self.push(Operand::any_use(register)))
            }
        }
    }

    pub(super) fn source(&mut self, value: Value) -> Source {
        self.immediate(value).map_or_else(|| Source::Place(self.place(value)), Source::Imm)
    }

    /// An immediate or a register.
    pub(super) fn direct(&mut self, value: Value) -> Source {
        self.immediate(value).map_or_else(|| Source::Place(Place::Operand(self.input(value))), Source::Imm)
    }

    pub(super) fn is_used_once(&self, value: Value) -> bool {
        self.uses[value.index()] == 1
    }

    /// The instruction of `value`, if its only user may do its work instead.
    pub(super) fn absorb(&self, value: Value) -> Option<&'a Inst> {
        Some(&self.f[value]).filter(|inst| self.is_used_once(value) && inst.block == self.block)
    }

    /// Whether an operation on these is better with `right` on the left, where it is overwritten.
    pub(super) fn prefers_swap(&self, left: Value, right: Value) -> bool {
        let rank = |value: Value| match self.f[value].op {
            Op::Const(_) => 3,
            _ if self.loads_whole(value) => 2,
            _ if self.absorb(value).is_some() => 0,
            _ => 1,
        };
        rank(left) > rank(right)
    }
}
