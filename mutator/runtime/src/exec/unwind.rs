//! Finds the handler of an exception, and releases the locks of the methods that it leaves.
//!
//! Invariant: frames stay on the stack, and walkable, until the runtime call resumes.

use craton_abi::calls::{RuntimeCall, Stub};
use craton_abi::frame;
use craton_abi::thread::Resume;
use craton_layout::{Bci, Method, ObjRef, Ptr};
use craton_options::LogTopics;

use super::frames::{Anchor, Frame, FrameKind, Optimized};
use crate::code::table_entry;
use crate::{Code, Handle, Thread, Thrown, to_stderr, vm};

impl Thread {
    /// Sets `ThreadBlock::resume` to the nearest handler, or to the Rust code that called Java.
    pub(super) fn unwind(&self, anchor: &Anchor, thrown: Thrown) {
        let mut exception = self.catch(thrown);
        if vm().log(LogTopics::EXCEPTIONS) {
            let place = self.activations().next().map(|top| format!("{} at bci {}", top.method, top.bci));
            let message = self.message_of(exception).unwrap_or_default();
            to_stderr!("[exceptions] {}: {message} in {}", exception.class(), place.unwrap_or_default());
        }
        let mut sp = anchor.calling_sp();
        let mut next = Frame::of_anchor(anchor);
        // Code that rethrows has done its own part, and a failed deoptimization cannot run a handler.
        let mut skips =
            matches!(anchor.call, RuntimeCall::Rethrow | RuntimeCall::Deoptimize | RuntimeCall::Invalidated);
        while let Some(frame) = next {
            let is_caught = match frame.kind {
                _ if frame.has_frozen_callees() => return self.throw_through_barrier(&frame, exception),
                _ if std::mem::take(&mut skips) => false,
                FrameKind::Standard { method, bci, baseline } => {
                    self.unwind_standard(&frame, method, bci, baseline, &mut exception)
                }
                FrameKind::Optimized(optimized) => self.unwind_optimized(&frame, optimized, &mut exception),
            };
            if is_caught {
                return;
            }
            (sp, next) = (frame.end() + 8, frame.caller());
        }
        self.throw_object(exception);
        self.block.resume.set(Resume { sp, pc: table_entry(Stub::CallJavaReturn.slot()), ..Resume::default() });
    }

    /// The handler for `exception`, which is replaced if a catch type fails to resolve.
    fn find_handler(&self, method: Ptr<Method>, bci: Bci, exception: &mut Handle) -> Option<Bci> {
        for handler in method.handlers.iter().filter(|handler| handler.covers(bci)) {
            // Comparing names first keeps unwinding from loading classes, for which the stack may have no room.
            if handler.catch_type == 0 {
                return Some(handler.handler.into());
            } else if exception.class().may_be_subclass_of(&method.version, handler.catch_type) {
                let resolve = || self.resolve_class_entry(method.version, handler.catch_type);
                match self.with_stack_reserve(resolve).unwrap_or_else(resolve) {
                    Ok(class) if exception.is_instance_of(class) => return Some(handler.handler.into()),
                    Ok(_) => {}
                    Err(thrown) => *exception = self.catch(thrown),
                }
            }
        }
        None
    }

    fn unwind_standard(
        &self,
        frame: &Frame,
        method: Ptr<Method>,
        bci: Bci,
        baseline: Option<&Code>,
        exception: &mut Handle,
    ) -> bool {
        let Some(handler) = self.find_handler(method, bci, exception) else {
            if method.is_synchronized() && !method.code.is_empty() {
                // SAFETY: such a frame has its lock slot set.
                let locked = unsafe { frame.slot::<u32>(frame::LOCK).replace(0) };
                self.release_method_lock(self.handle(ObjRef::from_compressed(locked)), exception);
            }
            return false;
        };
        // SAFETY: these places are inside the frame, which has room for one operand.
        unsafe {
            *frame.slot(frame::operand(method.max_locals, 0)) = u64::from(exception.raw().compressed());
            *frame.slot(frame::POSITION) = method.code.address() + handler;
            *frame.slot(frame::STACK_TOP) = frame::operand(method.max_locals, 1);
        }
        let pc = baseline
            .filter(|code| !code.is_invalid())
            .and_then(|code| code.entry_at(handler))
            .unwrap_or_else(|| table_entry(Stub::InterpreterResume.slot()));
        self.block.resume.set(Resume { sp: frame.sp, pc, ..Resume::default() });
        true
    }

    fn release_method_lock(&self, locked: Option<Handle>, exception: &mut Handle) {
        if let Some(Err(thrown)) = locked.map(|object| self.monitor_exit(object)) {
            *exception = self.catch(thrown);
        }
    }

    fn unwind_optimized(&self, frame: &Frame, optimized: Optimized, exception: &mut Handle) -> bool {
        let Optimized { code, site, .. } = optimized;
        if let Some(pad) = site.landing_pad.filter(|_| !code.is_invalid()) {
            // SAFETY: the save area stays on the stack during the call.
            let registers = frame.registers.map(|registers| unsafe { *registers }).unwrap_or_default();
            self.block.result.set(exception.raw().compressed().into());
            self.block.resume.set(Resume {
                sp: frame.sp,
                pc: (code.start + pad) as usize,
                registers,
                ..Resume::default()
            });
            return true;
        }
        for (left, scope) in optimized.scopes().enumerate() {
            if let Some(handler) = self.find_handler(scope.method, scope.bci.into(), exception) {
                match self.deoptimize_to_handler(frame, optimized, left, handler, *exception) {
                    Ok(()) => return true,
                    Err(thrown) => *exception = self.catch(thrown),
                }
            }
            self.release_method_lock(self.held_method_lock(frame, optimized, scope), exception);
        }
        false
    }
}
