//! Continuations: frames that leave the stack and come back, perhaps on another thread.
//!
//! Invariant: a continuation's frames lie directly on the native frame of `Continuation.enterSpecial`. The outer ones
//! may be frozen while the inner ones run.

mod freeze;
mod frozen;
mod inspection;
mod thaw;
pub(crate) mod virtual_thread;

use craton_abi::frame;
use craton_abi::registers::{ARGUMENTS, CALLEE};
use craton_abi::thread::Resume;
use craton_layout::{LoaderKind, Method};

pub(crate) use self::freeze::Gathered;
use self::freeze::Plan;
use crate::exec::{Anchor, Frame, FrameKind};
use crate::{Activation, Handle, JavaResult, Thread, vm};

const CLASS: &str = "jdk/internal/vm/Continuation";
const CHUNK: &str = "jdk/internal/vm/StackChunk";

/// Why frames cannot leave the stack; the values are those of `Continuation.pinnedReason`.
#[derive(Clone, Copy, Debug)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

/// A monitor operation that has to complete before the frames thaw.
#[derive(Clone, Copy)]
pub(crate) enum Unfinished {
    /// With `is_interrupted` it ends a wait, which then throws.
    Enter {
        depth: u32,
        is_interrupted: bool,
    },
    Wait {
        depth: u32,
    },
}

/// The yield itself is no part of what a continuation was doing.
fn is_yield(activation: &Activation) -> bool {
    activation.method.class.name == CLASS && activation.method.is_native()
}

pub(crate) fn is_entry(method: &Method) -> bool {
    method.is_native()
        && method.name == "enterSpecial"
        && method.class.name == CLASS
        && method.class.loader.kind == LoaderKind::Boot
}

fn is_entry_frame(frame: &Frame) -> bool {
    matches!(frame.kind, FrameKind::Standard { method, .. } if is_entry(&method))
}

impl Thread {
    fn current_anchor(&self) -> &Anchor {
        // SAFETY: the anchor is linked while its call, in which we are, is on the stack.
        unsafe { self.anchor.get().as_ref() }.expect("the thread is in a runtime call")
    }

    #[inline(always)]
    fn resume_with(&self, resume: Resume) {
        self.block.resume.set(resume);
        self.is_switching_frames.set(true);
    }

    /// The native `Continuation.enterSpecial`, which does nothing more: the call resumes in the continuation. The
    /// barrier calls it again.
    pub fn enter_continuation(&self, continuation: Handle, is_started: bool) -> JavaResult<()> {
        // SAFETY: the stub's frame stays on the stack during the call.
        let (entry_sp, return_address) =
            (self.current_anchor().calling_sp(), unsafe { (*self.current_anchor().frame).return_address });
        if return_address == vm().code.continuation_exits().finished {
            self.return_through_barrier(continuation, entry_sp);
            return Ok(());
        } else if is_started {
            return self.mount(continuation, entry_sp);
        }
        let enter = crate::class!(self, CLASS)?
            .methods
            .pointers()
            .find(|method| method.name == "enter")
            .expect("the JDK has it");
        let mut image = self.frame_image.borrow_mut();
        image.clear();
        image.push(return_address as u64);
        let pc = enter.state().entry.load(std::sync::atomic::Ordering::Acquire) as usize;
        let mut resume =
            Resume { sp: entry_sp - 8, pc, image: image.as_ptr() as usize, image_bytes: 8, ..Resume::default() };
        resume.registers.general[usize::from(CALLEE)] = enter.address().into();
        resume.registers.general[usize::from(ARGUMENTS[0])] = continuation.raw().compressed().into();
        self.resume_with(resume);
        Ok(())
    }

    /// The native `Continuation.doYield`, which does nothing more. Unless pinned, it returns 0 when it is continued.
    pub fn yield_continuation(&self) -> JavaResult<Option<Pinned>> {
        Ok(self.plan_freeze()?.map(|plan| self.freeze(plan, None)).err())
    }

    /// Counts critical sections, in which the continuation does not yield. False if the count would be negative.
    pub fn pin_continuation(&self, change: i32) -> bool {
        self.pin_count.get().checked_add_signed(change).map(|count| self.pin_count.set(count)).is_some()
    }

    /// The frames of the current run, up to the continuation's entry, or why they cannot leave the stack.
    fn walk_to_entry(&self, mut visit: impl FnMut(&Frame)) -> Result<(Frame, bool), Pinned> {
        if self.pin_count.get() != 0 {
            return Err(Pinned::CriticalSection);
        }
        let mut entry = Frame::of_anchor(self.current_anchor()).ok_or(Pinned::Native)?;
        while !is_entry_frame(&entry) {
            visit(&entry);
            entry = entry.caller().ok_or(Pinned::Native)?;
        }
        // SAFETY: the third argument of `enterSpecial` is in its frame.
        let is_virtual_thread = unsafe { *entry.slot::<u32>(frame::local(2)) } != 0;
        // Only a virtual thread's locks can move to another carrier.
        if !is_virtual_thread && self.block.lock_top.get() != 0 {
            Err(Pinned::Monitor)
        } else {
            Ok((entry, is_virtual_thread))
        }
    }

    pub fn continuation_pinned(&self) -> Option<Pinned> {
        self.walk_to_entry(|_| ()).err()
    }

    /// What a continuation that is not running was doing, innermost first.
    pub fn frozen_activations(&self, continuation: Handle) -> Vec<Activation> {
        frozen::frozen_activations(continuation).into_iter().skip_while(is_yield).collect()
    }
}
