//! The kinds of value in a frame, and how each instruction changes them.
//!
//! Invariant: a slot becomes `Reference` only from an instruction that makes a reference or by a copy of one. Nothing
//! else is type-checked: that is the verifier's job.

use crate::step::{Action, Step};
use crate::{
    BasicType, Bci, CodeError, ConstantKinds, Decoded, Fault, FieldType, Instruction, Kind, MethodCode,
    MethodDescriptor, Slot,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SlotKind {
    /// Never written, or different on different paths.
    Unknown,
    /// A value; for a `long` or `double`, the slot with the lower index.
    Value(Kind),
    /// The other slot of a `long` or `double`.
    Second,
    /// What a `jsr` pushes: the bci of the instruction after it.
    ReturnAddress(u16),
}

impl SlotKind {
    pub const REFERENCE: SlotKind = SlotKind::Value(Kind::Reference);
}

/// How an instruction changes the operand stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackEffect {
    /// In slots.
    pub pops: usize,
    pub pushes: Option<Kind>,
}

impl StackEffect {
    /// `None` for a bad constant, and for `Stack` and `Jsr`, which push no single typed value.
    #[inline(always)]
    pub fn of(instruction: &Instruction<'_>, pool: &(impl ConstantKinds + ?Sized)) -> Option<StackEffect> {
        use Instruction::*;
        let field = |index| BasicType::from_letter(*pool.descriptor(index)?.first()?)?.kind();
        let (pops, pushes) = match *instruction {
            Nop | Increment(..) | Goto(_) | Ret(_) => (0, None),
            Const(constant) => (0, Some(constant.kind())),
            Ldc(index) | Ldc2(index) => (0, Some(pool.constant_kind(index)?)),
            Load(kind, _) => (0, Some(kind)),
            Store(kind, _) => (kind.slots(), None),
            ArrayLoad(element) => (2, element.kind()),
            ArrayStore(element) => (2 + element.slots(), None),
            Binary(kind, op) => (kind.slots() + op.right_kind(kind).slots(), Some(kind)),
            Negate(kind) => (kind.slots(), Some(kind)),
            Convert(from, to) => (from.slots(), to.kind()),
            Compare(kind, _) => (2 * kind.slots(), Some(Kind::Int)),
            IfZero(..) | Switch(_) | Throw | MonitorEnter | MonitorExit => (1, None),
            If(..) => (2, None),
            Return(kind) => (kind.map_or(0, Kind::slots), None),
            GetStatic(index) => (0, Some(field(index)?)),
            PutStatic(index) => (field(index)?.slots(), None),
            GetField(index) => (1, Some(field(index)?)),
            PutField(index) => (1 + field(index)?.slots(), None),
            Invoke(invoke, index) => {
                let descriptor = MethodDescriptor::parse(pool.descriptor(index)?)?;
                (usize::from(invoke.has_receiver()) + descriptor.parameter_slots(), descriptor.return_type().kind())
            }
            New(_) => (0, Some(Kind::Reference)),
            NewArray(_) | NewReferenceArray(_) | CheckCast(_) => (1, Some(Kind::Reference)),
            NewMultiArray(_, dimensions) => (dimensions.into(), Some(Kind::Reference)),
            ArrayLength | InstanceOf(_) => (1, Some(Kind::Int)),
            Stack(_) | Jsr(_) => return None,
        };
        Some(StackEffect { pops, pushes })
    }
}

/// The state before an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The locals, then the operand stack from its bottom.
    pub(crate) slots: Vec<SlotKind>,
    max_locals: usize,
}

impl Frame {
    /// The frame on entry to a method.
    pub fn entry(method: &MethodCode<'_>) -> Result<Frame, CodeError> {
        let descriptor = MethodDescriptor::parse(method.descriptor).ok_or(Fault::Constant.at(0))?;
        let max_locals = usize::from(method.max_locals);
        let mut frame = Frame { slots: Vec::with_capacity(max_locals + usize::from(method.max_stack)), max_locals };
        if !method.is_static {
            frame.push(Kind::Reference);
        }
        descriptor.parameters().for_each(|FieldType { kind, .. }| frame.push(kind));
        if frame.slots.len() > max_locals {
            return Err(Fault::Local.at(0));
        }
        frame.slots.resize(max_locals, SlotKind::Unknown);
        Ok(frame)
    }

    pub fn locals(&self) -> &[SlotKind] {
        &self.slots[..self.max_locals]
    }

    /// The operand stack, bottom first.
    pub fn stack(&self) -> &[SlotKind] {
        &self.slots[self.max_locals..]
    }

    pub(crate) fn return_addresses(&self) -> impl Iterator<Item = (Slot, Bci)> + '_ {
        let places = (0..self.max_locals).map(Slot::Local).chain((0..).map(Slot::Stack));
        places.zip(&self.slots).filter_map(|(place, slot)| match *slot {
            SlotKind::ReturnAddress(bci) => Some((place, bci.into())),
            _ => None,
        })
    }

    /// The frame with which a handler starts if the next instruction throws.
    pub(crate) fn throwing(&self) -> Frame {
        Frame { slots: [self.locals(), &[SlotKind::REFERENCE]].concat(), max_locals: self.max_locals }
    }

    /// Becomes a copy of `other`, without allocating.
    #[inline]
    pub(crate) fn assign(&mut self, other: &Frame) {
        self.slots.clear();
        self.slots.extend_from_slice(&other.slots);
    }

    /// Forgets whatever differs in `other`, and tells whether anything did.
    pub(crate) fn merge(&mut self, other: &Frame) -> Result<bool, Fault> {
        if self.slots.len() != other.slots.len() {
            return Err(Fault::StackDepth);
        }
        let mut changed = false;
        for (slot, other) in self.slots.iter_mut().zip(&other.slots) {
            if slot != other && *slot != SlotKind::Unknown {
                *slot = SlotKind::Unknown;
                changed = true;
            }
        }
        Ok(changed)
    }

    /// Moves past an instruction.
    #[inline]
    pub fn step(&mut self, at: &Decoded<'_>, max_stack: u16, pool: &dyn ConstantKinds) -> Result<(), CodeError> {
        self.apply(Step::of(at, pool), max_stack)
    }

    #[inline]
    pub(crate) fn apply(&mut self, step: Step, max_stack: u16) -> Result<(), CodeError> {
        self.execute(step.action).map_err(|fault| fault.at(step.bci))?;
        let overflows = self.slots.len() > self.max_locals + usize::from(max_stack);
        if overflows { Err(Fault::Overflow.at(step.bci)) } else { Ok(()) }
    }

    #[inline]
    fn execute(&mut self, action: Action) -> Result<(), Fault> {
        match action {
            Action::Load(Kind::Reference, local) => {
                let loaded = self.slots[self.local(local, 1)?];
                self.slots.push(loaded);
            }
            Action::Load(kind, local) => {
                self.local(local, kind.slots())?;
                self.push(kind);
            }
            Action::Store(kind, local) => self.store(kind, local)?,
            Action::Increment(local) => {
                let local = self.local(local, 1)?;
                self.slots[local] = SlotKind::Value(Kind::Int);
            }
            Action::Ret(local) => _ = self.local(local, 1)?,
            Action::Jsr(address) => self.slots.push(SlotKind::ReturnAddress(address)),
            Action::Shuffle(op) => {
                self.base_of(op.shuffle().0)?;
                op.apply(&mut self.slots);
            }
            Action::Compute(pops, pushes) => {
                self.slots.truncate(self.base_of(pops.into())?);
                if let Some(kind) = pushes {
                    self.push(kind);
                }
            }
            Action::BadConstant => return Err(Fault::Constant),
        }
        Ok(())
    }

    fn store(&mut self, kind: Kind, local: u16) -> Result<(), Fault> {
        let (from, first) = (self.base_of(kind.slots())?, self.local(local, kind.slots())?);
        let after = first + kind.slots();
        // Overwriting half of a `long` or `double` destroys the other half.
        if first > 0 && self.slots[first] == SlotKind::Second {
            self.slots[first - 1] = SlotKind::Unknown;
        }
        if self.locals().get(after) == Some(&SlotKind::Second) {
            self.slots[after] = SlotKind::Unknown;
        }
        self.slots[first..after].fill(SlotKind::Second);
        self.slots[first] = if kind == Kind::Reference { self.slots[from] } else { SlotKind::Value(kind) };
        self.slots.truncate(from);
        Ok(())
    }

    #[inline]
    fn push(&mut self, kind: Kind) {
        self.slots.push(SlotKind::Value(kind));
        if kind.slots() == 2 {
            self.slots.push(SlotKind::Second);
        }
    }

    /// The index of the deepest of the top `count` stack slots.
    #[inline]
    fn base_of(&self, count: usize) -> Result<usize, Fault> {
        if count <= self.stack().len() { Ok(self.slots.len() - count) } else { Err(Fault::Underflow) }
    }

    #[inline]
    fn local(&self, local: u16, slots: usize) -> Result<usize, Fault> {
        if usize::from(local) + slots <= self.max_locals { Ok(local.into()) } else { Err(Fault::Local) }
    }
}
