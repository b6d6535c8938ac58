//! Moves a frame from invalidated baseline code to the interpreter, which uses the same frame.
//!
//! Baseline code is invalidated only when an agent redefines a method that it has inlined.

use std::mem::offset_of;
use std::sync::atomic::Ordering;

use craton_abi::calls::{RuntimeCall, Stub};
use craton_abi::frame;
use craton_abi::thread::Resume;
use craton_bytecode::{Instruction, decode};
use craton_layout::address_map::METHOD_STATE_DELTA;
use craton_layout::{Bci, Method, MethodState, Ptr};

use super::entry::Outcome;
use super::frame_roots::map_at;
use super::frames::{Frame, invoked_entry};
use crate::code::table_entry;
use crate::{Code, Thread};

/// What a frame has done by the time that a call returns to it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// Nothing of the instruction.
    Before,
    /// An invoke has its result in a register.
    Returned,
    /// An allocation has its object in `ThreadBlock::result`.
    Allocated,
    /// `monitorenter` or `monitorexit` is complete.
    After,
    /// The prologue has locked the object in `ThreadBlock::result`.
    Entered,
}

/// `None` if the call reaches no safepoint unless it throws, or if all that follows it is a return.
fn progress(method: &Method, bci: Bci, return_address: usize) -> Option<Progress> {
    // SAFETY: the return address follows a call, whose last four bytes say where it finds its target.
    let operand = unsafe { ((return_address - 4) as *const u32).read_unaligned() };
    let calls = |slots: &[u32]| slots.contains(&operand);
    let instruction = decode(&method.code, bci).ok()?.instruction;
    if operand as usize == METHOD_STATE_DELTA + offset_of!(MethodState, entry) {
        Some(Progress::Returned)
    } else if calls(&[Stub::CheckEntry.slot(), Stub::CheckLoop.slot(), RuntimeCall::Resolve.slot()]) {
        Some(Progress::Before)
    } else if calls(&[Stub::AllocateInstance.slot(), Stub::AllocateArray.slot(), RuntimeCall::NewMultiArray.slot()]) {
        Some(Progress::Allocated)
    } else if calls(&[Stub::Lock.slot()]) {
        Some(if matches!(instruction, Instruction::MonitorEnter) { Progress::After } else { Progress::Entered })
    } else {
        (calls(&[Stub::Unlock.slot()]) && matches!(instruction, Instruction::MonitorExit)).then_some(Progress::After)
    }
}

/// The addresses at which a stopped frame of baseline code may go on.
pub(crate) fn baseline_exits(code: &Code) -> Vec<usize> {
    let sites = code.tables().calls.iter().map(|&(offset, bci)| ((code.start + offset) as usize, bci));
    sites.filter(|&(site, bci)| progress(&code.method, bci.into(), site).is_some()).map(|(site, _)| site).collect()
}

impl Thread {
    /// This reaches no safepoint, as a result may be in a place that is no root.
    pub(super) fn leave_baseline(&self, frame: &Frame, method: Ptr<Method>, bci: Bci, site: usize) -> Outcome {
        let progress = progress(&method, bci, site).expect("only the exits are made to fault");
        let position = match progress {
            Progress::Allocated | Progress::After => decode(&method.code, bci).expect("the instruction has run").next,
            Progress::Before | Progress::Returned | Progress::Entered => bci,
        };
        let call = invoked_entry(&method, bci).filter(|_| progress == Progress::Returned);
        let passed: u32 = call.map_or(0, |entry| entry.argument_slots.load(Ordering::Relaxed).into());
        let depth = map_at(frame, method, position).stack_depth() as u32 - passed;
        // SAFETY: these places are inside the frame, and the save area stays on the stack during the call.
        let registers = unsafe {
            match progress {
                Progress::Allocated => {
                    *frame.slot(frame::operand(method.max_locals, depth - 1)) = self.block.result.get();
                }
                Progress::Entered => *frame.slot(frame::LOCK) = self.block.result.get() as u32,
                Progress::Before | Progress::Returned | Progress::After => {}
            }
            *frame.slot(frame::POSITION) = method.code.address() + position;
            *frame.slot(frame::STACK_TOP) = frame::operand(method.max_locals, depth);
            *frame.registers.expect("the frame is in a runtime call")
        };
        let stub = if progress == Progress::Returned { Stub::InterpreterReturn } else { Stub::InterpreterResume };
        self.block.resume.set(Resume { sp: frame.sp, pc: table_entry(stub.slot()), registers, ..Resume::default() });
        Outcome::Resume
    }
}
