//! Keeps the last of a stack for methods with `@ReservedStackAccess`, so that an overflow does not leave a lock of
//! `java.util.concurrent` half taken.
//!
//! Invariant: the reserved zone lies between a thread's limit and its floor, so a prologue in it polls.

use craton_abi::calls::RuntimeCall;
use craton_abi::frame;
use craton_abi::thread::Resume;
use craton_layout::{MethodFlags, ObjRef};

use super::frames::{Anchor, Frame, FrameKind};
use crate::Thread;
use crate::code::table_entry;

/// How far from the innermost activation a critical section is looked for.
const MAX_SECTION_DEPTH: usize = 256;

impl Thread {
    /// If a poll comes from a prologue that has no right to the reserved zone, sets `ThreadBlock::resume` so that the
    /// call of that method overflows.
    pub(super) fn overflows_at_poll(&self, anchor: &Anchor) -> bool {
        let Some(frame) = (anchor.calling_sp() < self.usual_stack_limit()).then(|| Frame::of_anchor(anchor)).flatten()
        else {
            return false;
        };
        let is_in_prologue = frame.activations().map(|activation| activation.bci).eq([0]);
        let mut callers = self.activations().skip(1).take(MAX_SECTION_DEPTH);
        if !is_in_prologue || callers.any(|caller| caller.method.flags.contains(MethodFlags::RESERVED_STACK_ACCESS)) {
            return false;
        }
        let locked = match frame.kind {
            FrameKind::Standard { method, .. } => {
                // SAFETY: a synchronized method has set its lock slot before it polls.
                let locked = method.is_synchronized().then(|| unsafe { *frame.slot::<u32>(frame::LOCK) });
                self.handle(locked.and_then(ObjRef::from_compressed))
            }
            FrameKind::Optimized(optimized) => {
                optimized.scopes().find_map(|scope| self.held_method_lock(&frame, optimized, scope))
            }
        };
        locked.map(|object| self.try_unlock(object));
        let pc = table_entry(RuntimeCall::StackOverflow.slot());
        self.block.resume.set(Resume { sp: frame.end(), pc, ..Resume::default() });
        true
    }
}
