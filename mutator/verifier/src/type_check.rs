//! Verification by type checking (JVMS 4.10.1): one pass, in which every jump must fit the stack map at its target.

use craton_bytecode::{Bci, Decoded, Instruction, Opcode, decode};
use craton_classfile::Code;

use crate::fault::{Checked, require};
use crate::frame::FrameView;
use crate::outline::{Outline, undecodable};
use crate::rules::Verifier;
use crate::stack_maps::StackMaps;
use crate::subtyping::Classes;
use crate::types::Type;

/// Its tables are reused from method to method.
#[derive(Default)]
pub(crate) struct TypeChecker {
    outline: Outline,
    maps: StackMaps,
    /// For each handler, the version of the locals that it was last checked against.
    checked_versions: Vec<Option<u64>>,
}

impl TypeChecker {
    pub fn check<'a>(&mut self, verifier: &mut Verifier<'a>, code: &Code<'a>) -> Checked {
        self.outline.read(verifier, code)?;
        self.outline.check_variables(verifier, code)?;
        self.maps.read(verifier, &self.outline, code.stack_map_table(&verifier.class.pool))?;
        self.checked_versions.clear();
        self.checked_versions.resize(self.outline.catches.len(), None);

        let (mut bci, mut maps_passed, mut next_map) = (0, 0, self.maps.bci(0));
        let mut is_reached = true;
        while (bci as usize) < code.code.len() {
            verifier.bci = Some(bci);
            if bci == next_map {
                let map = self.maps.frame(maps_passed);
                let matches = !is_reached || fits(&mut verifier.classes, verifier.frame.view(), map)?;
                require!(matches, "Instruction type does not match stack map");
                verifier.frame.set(map);
                maps_passed += 1;
                next_map = self.maps.bci(maps_passed);
            } else {
                require!(is_reached, "Expecting a stack map frame");
            }
            let at = decode(code.code, bci).or_else(|error| undecodable(error.fault))?;
            if self.outline.catches.is_empty() {
                self.step(verifier, &at)?;
            } else {
                self.step_with_handlers(verifier, &at)?;
            }
            (is_reached, bci) = (at.instruction.falls_through(), at.next);
        }
        verifier.bci = Some(bci);
        require!(!is_reached, "Control flow falls through code end");
        Ok(())
    }

    #[inline(always)]
    fn step(&self, verifier: &mut Verifier, at: &Decoded) -> Checked {
        verifier.step(at)?;
        match at.instruction {
            Instruction::IfZero(.., target) | Instruction::If(.., target) | Instruction::Goto(target) => {
                self.jump(verifier, at, target)
            }
            Instruction::Switch(switch) => {
                self.jump(verifier, at, switch.default_target())?;
                switch.cases().try_for_each(|(_, target)| self.jump(verifier, at, target))
            }
            _ => Ok(()),
        }
    }

    /// A handler sees the locals from before a store, and from both before and after a constructor's call.
    fn step_with_handlers(&mut self, verifier: &mut Verifier, at: &Decoded) -> Checked {
        let this_was_uninitialized = verifier.frame.this_is_uninitialized;
        let is_store = matches!(at.instruction, Instruction::Store(..));
        if is_store || at.opcode == Opcode::Invokespecial {
            self.check_handlers(verifier, at.bci, this_was_uninitialized)?;
        }
        self.step(verifier, at)?;
        if is_store { Ok(()) } else { self.check_handlers(verifier, at.bci, this_was_uninitialized) }
    }

    fn check_handlers(&mut self, verifier: &mut Verifier, bci: Bci, this_is_uninitialized: bool) -> Checked {
        let Verifier { frame, classes, .. } = verifier;
        for (catch, checked) in self.outline.catches.iter().zip(&mut self.checked_versions) {
            if !catch.covers.contains(&bci) || checked.replace(frame.version) == Some(frame.version) {
                continue;
            }
            let thrown = FrameView { locals: &frame.locals, stack: &[catch.exception], this_is_uninitialized };
            let matches = fits(classes, thrown, self.maps.frame_at(catch.handler)?)?;
            require!(matches, "Stack map does not match the one at exception handler {}", catch.handler);
        }
        Ok(())
    }

    fn jump(&self, verifier: &mut Verifier, at: &Decoded, target: Bci) -> Checked {
        let offset = target.wrapping_sub(at.bci) as i32;
        require!(
            offset.unsigned_abs() <= u16::MAX.into(),
            "Illegal target of jump or branch (bci {} + offset {offset})",
            at.bci
        );
        let matches = fits(&mut verifier.classes, verifier.frame.view(), self.maps.frame_at(target)?)?;
        require!(matches, "Inconsistent stackmap frames at branch target {target}");
        Ok(())
    }
}

/// Whether the frame `from` is assignable to the stack map `to`.
fn fits(classes: &mut Classes, from: FrameView, to: FrameView) -> Checked<bool> {
    if from.stack.len() != to.stack.len() {
        return Ok(false);
    }
    for (from, to) in [(from.locals, to.locals), (from.stack, to.stack)] {
        for (index, &to) in to.iter().enumerate() {
            if !classes.is_assignable(from.get(index).copied().unwrap_or(Type::Top), to)? {
                return Ok(false);
            }
        }
    }
    Ok(to.this_is_uninitialized || !from.this_is_uninitialized)
}
