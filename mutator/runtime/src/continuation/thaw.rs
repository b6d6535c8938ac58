//! Puts frozen frames back on the stack, a few at a time. The last of them returns to a barrier, which fetches more.
//!
//! Invariant: from the moment that frames are thawed until the runtime call resumes in them, no safepoint is reached.

use craton_abi::calls::RuntimeCall;
use craton_abi::registers::{RAX, SavedRegisters};
use craton_abi::thread::Resume;
use craton_layout::ObjRef;

use super::frozen::{Arrays, Header, continuation_of, frozen_activations, set_frozen};
use crate::code::{is_made_to_fault, table_entry};
use crate::exec::Frame;
use crate::{Activation, Handle, JavaResult, Thread, vm};

/// Each barrier in a row fetches twice as many frames as the last, between these bounds.
const BARRIER_BATCHES: std::ops::RangeInclusive<u32> = 2..=32;

impl Frame {
    /// Whether this is a continuation's entry, and frozen frames lie between it and its callee.
    #[inline]
    pub(crate) fn has_frozen_callees(&self) -> bool {
        // SAFETY: beneath a frame on the stack lies the address at which it continues.
        unsafe { *((self.sp - 8) as *const usize) == vm().code.continuation_exits().barrier }
    }

    /// Those callees, innermost first.
    pub(crate) fn frozen_callees(&self) -> Vec<Activation> {
        frozen_activations(continuation_of(self))
    }
}

impl Thread {
    /// Continues after the last freeze, unless the monitor that that was for is still taken.
    pub(super) fn mount(&self, continuation: Handle, entry_sp: usize) -> JavaResult<()> {
        let arrays = Arrays::of(continuation);
        // SAFETY: a started continuation that is not running is frozen; no safepoint is reached while this is in use.
        let header = unsafe { &mut *arrays.header };
        if entry_sp.saturating_sub(header.frame_bytes as usize) < self.block.stack_floor.get() {
            return Err(self.stack_overflow());
        }
        // SAFETY: `freeze` has stored the lock stack and the monitor's object there.
        let (locks, object) = unsafe {
            let locks = arrays.references.add(header.entries as usize);
            (std::slice::from_raw_parts(locks, header.locks.into()), *locks.add(header.locks.into()))
        };
        let mut is_interrupted = false;
        if let (Some(operation), Some(object)) = (header.unfinished, self.handle(ObjRef::from_compressed(object))) {
            let thread = self.mounted_thread().expect("only virtual threads unmount on monitors");
            match self.finish_monitor_operation(thread, operation, object) {
                Ok(interrupted) => is_interrupted = interrupted,
                Err(unfinished) => {
                    header.unfinished = Some(unfinished);
                    return Ok(());
                }
            }
        }
        if !locks.is_empty() {
            self.inflate_fast_locks();
            self.set_fast_locked(locks.iter().copied());
        }
        // `RuntimeCall::MonitorEnter` gives its object, and `doYield` zero.
        self.block.result.set(object.into());
        // An interrupted wait calls its native again, which throws.
        let call = is_interrupted.then_some(RuntimeCall::InvokeNative);
        self.resume_with(self.thaw(continuation, entry_sp, call, true));
        Ok(())
    }

    /// Hands the result of the frame that has returned to the barrier to its caller.
    pub(super) fn return_through_barrier(&self, continuation: Handle, entry_sp: usize) {
        let mut resume = self.thaw(continuation, entry_sp, None, false);
        resume.registers.general[usize::from(RAX)] = self.block.arguments[0].get();
        resume.registers.float[0] = self.block.arguments[1].get();
        self.resume_with(resume);
    }

    /// Sets `ThreadBlock::resume` so that the innermost frozen callee of `entry` gets the exception.
    pub(crate) fn throw_through_barrier(&self, entry: &Frame, exception: Handle) {
        self.throw_object(exception);
        self.block.resume.set(self.thaw(continuation_of(entry), entry.sp, Some(RuntimeCall::StackOverflow), false));
    }

    /// Pops the next batch of frames. The innermost continues, or with `call` looks as if it had just made that.
    #[inline(always)]
    fn thaw(&self, continuation: Handle, entry_sp: usize, call: Option<RuntimeCall>, is_first: bool) -> Resume {
        let (arrays, exits) = (Arrays::of(continuation), vm().code.continuation_exits());
        // SAFETY: frames are frozen, each after its address, and each entry's place lies in them. They are patched
        // where they are, and copied by the time of the next safepoint. Nothing returns to the word beneath the entry.
        unsafe {
            let (header, word) = (*arrays.header, |address: usize| *(address as *const usize));
            let (mut start, mut registers) = (arrays.end - header.frame_bytes as usize, SavedRegisters::default());
            let saved = header.has_registers.then_some(start as *const SavedRegisters);
            start += saved.map_or(0, |_| size_of::<SavedRegisters>());
            let mut cut = Frame::end_of(start + 8, word(start));
            // Invalidated code comes first in its batch, which spares the fault of returning into it.
            for _ in 1..header.batch {
                if cut == arrays.end || is_made_to_fault(word(cut)) {
                    break;
                }
                cut = Frame::end_of(cut + 8, word(cut));
            }

            let frame_bytes = (arrays.end - cut) as u32;
            let mut entries = header.entries as usize;
            while entries > 0 && (*arrays.entries.add(entries - 1)).distance() > frame_bytes {
                entries -= 1;
                let place = (*arrays.entries.add(entries)).place(arrays.end);
                place.inspect(|place| place.set(*arrays.references.add(entries)));
            }
            saved.inspect(|saved| registers = **saved);
            let extra = if is_first { usize::from(header.locks) + 1 } else { 0 };
            self.clear_references(arrays.references.add(entries), header.entries as usize - entries + extra);
            let (least, most) = BARRIER_BATCHES.into_inner();
            let batch = if is_first { least } else { most.min(2 * header.batch) };
            arrays.header.write(Header { frame_bytes, entries: entries as u32, batch, ..Header::default() });
            if frame_bytes == 0 {
                set_frozen(continuation, false);
            }
            *((entry_sp - 8) as *mut usize) = if frame_bytes == 0 { exits.finished } else { exits.barrier };

            let call = call.or(is_made_to_fault(word(start)).then_some(RuntimeCall::Invalidated));
            let (image, pc) = call.map_or((start + 8, word(start)), |call| (start, table_entry(call.slot())));
            Resume { sp: entry_sp - 8 - (cut - image), pc, image, image_bytes: cut - image, registers }
        }
    }

    /// Lets go of what the frames may drop later.
    ///
    /// # Safety
    /// `slots` is `count` reference slots of one object.
    unsafe fn clear_references(&self, slots: *mut u32, count: usize) {
        static NULLS: [u32; 64] = [0; 64];
        for first in (0..count).step_by(NULLS.len()) {
            let length = NULLS.len().min(count - first);
            // SAFETY: by the caller's promise.
            unsafe { craton_heap::copy_references(&self.block.heap, slots.add(first), NULLS.as_ptr(), length) };
        }
    }
}
