//! Finds which instruction pushed each operand.
//!
//! Invariant: like HotSpot, this sweeps the code in order and stops on reaching the faulting instruction. What only a
//! later jump back would add is thus not seen, and the messages depend on that.

use craton_bytecode::{Bci, Decoded, Instruction, Kind, StackEffect, instructions};
use craton_classfile::{Code, ConstantPool};

/// Bounds the memory of the analysis, in stack slots.
const MAX_SLOTS: usize = 1_000_000;

/// The state before an instruction.
#[derive(Clone, Default)]
pub(crate) struct State {
    /// For each slot, the instruction that pushed it, unless that differs between paths.
    stack: Vec<Option<Bci>>,
    /// The first 64 locals that may have been stored to; all later ones count as such.
    written_locals: u64,
}

impl State {
    /// The source of the slot `depth` below the top.
    pub fn source(&self, depth: usize) -> Option<Bci> {
        *self.stack.iter().rev().nth(depth)?
    }

    pub fn has_written(&self, local: u16) -> bool {
        self.written_locals.checked_shr(local.into()).is_none_or(|bits| bits & 1 != 0)
    }

    fn step(&mut self, at: &Decoded, pool: &ConstantPool) -> Option<()> {
        match at.instruction {
            Instruction::Stack(op) => return op.apply(&mut self.stack),
            Instruction::CheckCast(_) => {}
            Instruction::Jsr(_) => self.stack.push(Some(at.bci)),
            ref instruction => {
                if let Instruction::Store(kind, first) = *instruction {
                    let slots: u64 = if kind.slots() == 2 { 0b11 } else { 0b1 };
                    self.written_locals |= slots.checked_shl(first.into()).unwrap_or(0);
                }
                let effect = StackEffect::of(instruction, pool)?;
                self.stack.truncate(self.stack.len().checked_sub(effect.pops)?);
                self.stack.extend(std::iter::repeat_n(Some(at.bci), effect.pushes.map_or(0, Kind::slots)));
            }
        }
        Some(())
    }

    fn merge(&mut self, other: &State) {
        self.written_locals |= other.written_locals;
        self.stack.iter_mut().zip(&other.stack).filter(|(own, other)| *own != *other).for_each(|(own, _)| *own = None);
    }
}

/// The states by bci.
pub(crate) struct Sources(Vec<Option<State>>);

impl Sources {
    /// `None` if `goal` is unreachable, or the code is malformed or too large.
    pub fn up_to(goal: Bci, code: &Code, pool: &ConstantPool) -> Option<Sources> {
        let mut states = vec![None; code.code.len() + 1];
        states[0] = Some(State::default());
        for row in code.handlers() {
            let caught = State { stack: vec![None], written_locals: 0 };
            states.get_mut(usize::from(row.handler))?.get_or_insert(caught);
        }
        let mut slots = 0;
        loop {
            let slots_before = slots;
            for at in instructions(code.code) {
                let at = at.ok()?;
                let Some(mut state) = states[at.bci as usize].clone() else { continue };
                if at.bci == goal {
                    return Some(Sources(states));
                }
                state.step(&at, pool)?;
                for next in successors(&at) {
                    let known = states.get_mut(next as usize)?;
                    match known {
                        Some(known) => state.merge(known),
                        None => slots += 1 + state.stack.len(),
                    }
                    *known = Some(state.clone());
                }
                if slots > MAX_SLOTS {
                    return None;
                }
            }
            if slots == slots_before {
                return None;
            }
        }
    }

    pub fn before(&self, bci: Bci) -> Option<&State> {
        self.0.get(bci as usize)?.as_ref()
    }
}

fn successors(at: &Decoded) -> Vec<Bci> {
    let mut next = Vec::from_iter(at.instruction.falls_through().then_some(at.next));
    at.instruction.for_each_target(|target| next.push(target));
    next
}
