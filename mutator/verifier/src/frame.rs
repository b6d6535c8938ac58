//! The types in the locals and on the operand stack, and the operations that need no class loading.
//!
//! Invariant: a `long` or `double` is followed by its second slot; breaking the pair turns the rest into `Top`.

use craton_bytecode::{Kind, StackOp};

use crate::fault::{Checked, Fault, broken, require};
use crate::types::Type;

/// The types before an instruction. Locals beyond those listed are `Top`.
#[derive(Clone, Copy)]
pub(crate) struct FrameView<'t> {
    pub locals: &'t [Type],
    pub stack: &'t [Type],
    /// Whether a constructor has yet to call another.
    pub this_is_uninitialized: bool,
}

#[derive(Default)]
pub(crate) struct Frame {
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    pub this_is_uninitialized: bool,
    pub max_locals: usize,
    pub max_stack: usize,
    /// Changes whenever the locals do, so that handlers are checked again only then.
    pub version: u64,
}

impl Frame {
    #[inline]
    pub fn view(&self) -> FrameView<'_> {
        FrameView { locals: &self.locals, stack: &self.stack, this_is_uninitialized: self.this_is_uninitialized }
    }

    pub fn set(&mut self, view: FrameView) {
        self.locals.clear();
        self.locals.extend_from_slice(view.locals);
        self.stack.clear();
        self.stack.extend_from_slice(view.stack);
        self.this_is_uninitialized = view.this_is_uninitialized;
        self.version += 1;
    }

    #[inline]
    pub fn push(&mut self, value: Type) -> Checked {
        value.append_to(&mut self.stack);
        self.check_depth()
    }

    #[inline]
    fn check_depth(&self) -> Checked {
        require!(self.stack.len() <= self.max_stack, "Operand stack overflow");
        Ok(())
    }

    #[inline]
    pub fn pop_slot(&mut self) -> Checked<Type> {
        self.stack.pop().map_or_else(|| broken("Operand stack underflow"), Ok)
    }

    #[inline]
    fn pop_exactly(&mut self, expected: Type) -> Checked {
        let found = self.pop_slot()?;
        if found == expected { Ok(()) } else { Fault::Operand { found, expected: Some(expected) }.raise() }
    }

    #[inline]
    pub fn pop_primitive(&mut self, expected: Type) -> Checked {
        if let Some(second) = expected.second() {
            self.pop_exactly(second)?;
        }
        self.pop_exactly(expected)
    }

    /// Pops a reference, initialized or not.
    #[inline]
    pub fn pop_reference(&mut self) -> Checked<Type> {
        let found = self.pop_slot()?;
        if found.is_reference() { Ok(found) } else { not_a(Type::of(Kind::Reference), found) }
    }

    #[inline]
    pub fn pop(&mut self, kind: Kind) -> Checked<Type> {
        require!(self.stack.len() >= kind.slots(), "Operand stack underflow");
        match kind {
            Kind::Reference => self.pop_reference(),
            _ => self.pop_primitive(Type::of(kind)).map(|()| Type::of(kind)),
        }
    }

    pub fn shuffle(&mut self, op: StackOp) -> Checked {
        // The sizes of the groups of slots that move together, from the top; no value may straddle two.
        let groups: &[usize] = match op {
            StackOp::Pop | StackOp::Dup => &[1],
            StackOp::Pop2 | StackOp::Dup2 => &[2],
            StackOp::DupX1 | StackOp::Swap => &[1, 1],
            StackOp::DupX2 => &[1, 2],
            StackOp::Dup2X1 => &[2, 1],
            StackOp::Dup2X2 => &[2, 2],
        };
        let mut slots = self.stack.iter().rev().copied();
        let mut next = || slots.next().map_or_else(|| broken("Operand stack underflow"), Ok);
        let single = |found: Type| {
            let is_single = found != Type::Top && !found.is_second() && found.second().is_none();
            if is_single { Ok(()) } else { not_a(Type::Top, found) }
        };
        for &size in groups {
            match next()? {
                top if size == 1 => single(top)?,
                top if top.is_second() => _ = next()?,
                top => {
                    single(top).or_else(|_| Fault::Operand { found: top, expected: None }.raise())?;
                    single(next()?)?;
                }
            }
        }
        op.apply(&mut self.stack);
        self.check_depth()
    }

    #[inline]
    pub fn local(&self, kind: Kind, index: u16) -> Checked<Type> {
        let index = usize::from(index);
        if kind.slots() == 2 {
            require!(index + 1 < self.locals.len(), "get long/double overflows locals");
        }
        require!(index < self.max_locals, "Local variable table overflow");
        let found = self.locals.get(index).copied().unwrap_or(Type::Top);
        let fits = match kind {
            Kind::Reference => found.is_reference(),
            _ => found == Type::of(kind) && found.second().is_none_or(|second| self.locals[index + 1] == second),
        };
        if fits { Ok(found) } else { Fault::Local { index, found, kind }.raise() }
    }

    #[inline]
    pub fn store(&mut self, index: u16, value: Type) -> Checked {
        let first = usize::from(index);
        let last = first + usize::from(value.second().is_some());
        require!(last < self.max_locals, "Local variable table overflow");
        if last >= self.locals.len() {
            self.locals.resize(last + 1, Type::Top);
        }
        if self.locals[first].is_second() {
            self.locals[first - 1] = Type::Top;
        }
        if self.locals[last].second().is_some() {
            self.locals[last + 1] = Type::Top;
        }
        self.locals[last] = value.second().unwrap_or(value);
        self.locals[first] = value;
        self.version += 1;
        Ok(())
    }

    /// Changes the type of every slot that has the type `old`.
    pub fn replace(&mut self, old: Type, new: Type) {
        self.locals.iter_mut().chain(&mut self.stack).filter(|slot| **slot == old).for_each(|slot| *slot = new);
        self.version += 1;
    }
}

pub(crate) fn not_a<T>(expected: Type, found: Type) -> Checked<T> {
    Fault::Operand { found, expected: Some(expected) }.raise()
}
