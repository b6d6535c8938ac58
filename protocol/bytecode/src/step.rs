//! What an instruction does to a frame, in a compact form that the analyses can revisit without decoding again.

use std::ops::Range;

use crate::{Bci, ConstantKinds, Decoded, Instruction, Kind, StackEffect, StackOp};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Load(Kind, u16),
    Store(Kind, u16),
    Increment(u16),
    Ret(u16),
    /// With the return address.
    Jsr(u16),
    Shuffle(StackOp),
    /// Pops slots, and may push a value.
    Compute(u16, Option<Kind>),
    /// A fault only if it is reached.
    BadConstant,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub bci: Bci,
    pub action: Action,
}

impl Step {
    #[inline(always)]
    pub fn of(at: &Decoded<'_>, pool: &dyn ConstantKinds) -> Step {
        let action = match at.instruction {
            Instruction::Load(kind, local) => Action::Load(kind, local),
            Instruction::Store(kind, local) => Action::Store(kind, local),
            Instruction::Increment(local, _) => Action::Increment(local),
            Instruction::Ret(local) => Action::Ret(local),
            Instruction::Jsr(_) => Action::Jsr(at.next as u16),
            Instruction::Stack(op) => Action::Shuffle(op),
            ref other => match StackEffect::of(other, pool).map(|effect| (u16::try_from(effect.pops), effect.pushes)) {
                Some((Ok(pops), pushes)) => Action::Compute(pops, pushes),
                _ => Action::BadConstant,
            },
        };
        Step { bci: at.bci, action }
    }

    /// The locals that it uses, and whether it reads them; if not, it writes them.
    #[inline]
    pub fn locals(self) -> (Range<usize>, bool) {
        let (first, slots, reads) = match self.action {
            Action::Load(kind, local) => (local, kind.slots(), true),
            Action::Increment(local) | Action::Ret(local) => (local, 1, true),
            Action::Store(kind, local) => (local, kind.slots(), false),
            _ => (0, 0, false),
        };
        (usize::from(first)..usize::from(first) + slots, reads)
    }

    #[inline]
    pub fn changes_locals(self) -> bool {
        matches!(self.action, Action::Store(..) | Action::Increment(_))
    }
}

/// A pool for analyses that look only at local variables.
pub(crate) struct NoConstants;

impl ConstantKinds for NoConstants {
    fn descriptor(&self, _: u16) -> Option<&[u8]> {
        None
    }

    fn constant_kind(&self, _: u16) -> Option<Kind> {
        None
    }
}

/// The steps of the instructions that start in `range`, which must decode.
pub(crate) fn steps(code: &[u8], range: Range<Bci>, pool: &dyn ConstantKinds) -> Vec<Step> {
    let (mut steps, mut bci) = (Vec::with_capacity(range.len() / 2 + 4), range.start);
    while bci < range.end
        && let Ok(at) = crate::decode::decode_inline(code, bci)
    {
        steps.push(Step::of(&at, pool));
        bci = at.next;
    }
    steps
}
