//! Moves the frames that are on the stack into their continuation.
//!
//! Invariant: all that can fail or reach a safepoint happens while planning, and changes nothing that is frozen.

use craton_abi::calls::RuntimeCall;
use craton_abi::thread::Resume;

use super::frozen::{Arrays, Entry, Header, continuation_of, header_of, set_frozen};
use super::{Pinned, Unfinished};
use crate::exec::Frame;
use crate::{Handle, JavaResult, Thread, vm};

/// How many frames a continuation resumes with, unless it has shown which ones it keeps returning to.
const FIRST_BATCH: u32 = 2;
/// The most frames that count as such a working set.
const MAX_WORKING_SET: u32 = 12;

/// The references of the frames that are being frozen, innermost first. A thread keeps one for its capacity.
#[derive(Default)]
pub(crate) struct Gathered {
    entries: Vec<Entry>,
    /// Only those of mirrors are known before the last safepoint.
    references: Vec<u32>,
}

/// The frames to freeze, whose continuation has room for them.
pub(crate) struct Plan {
    entry: Frame,
    frames: u32,
    pub(super) is_virtual_thread: bool,
    /// Its entries count from the start of the frames, as the walk does not know their end.
    gathered: Gathered,
}

impl Thread {
    /// The first byte to freeze. The call of a native method preserves no register.
    fn start_of_frames(&self) -> usize {
        let anchor = self.current_anchor();
        if anchor.call == RuntimeCall::InvokeNative { anchor.calling_sp() - 8 } else { anchor.frame as usize }
    }

    pub(super) fn plan_freeze(&self) -> JavaResult<Result<Plan, Pinned>> {
        let (start, mut gathered, mut frames) = (self.start_of_frames(), self.gathered.take(), 0);
        let gather = |frame: &Frame| {
            let mut add = |entry, reference| {
                gathered.entries.push(entry);
                gathered.references.push(reference);
            };
            frame.for_each_reference(&mut |place| add(Entry::of_place(place, start), 0));
            frame.for_each_unloadable_mirror(|mirror| add(Entry::of_mirror(frame.sp, start), mirror));
            frame.pin_code();
            frames += 1;
        };
        let (entry, is_virtual_thread) = match self.walk_to_entry(gather) {
            Ok(found) => found,
            Err(pinned) => return Ok(Err(pinned)),
        };
        let continuation = continuation_of(&entry);
        let older = header_of(continuation);
        let frame_bytes = older.frame_bytes as usize + (entry.sp - 8 - start);
        // A recursion that yields as it goes never has many frames on the stack, so this is where it overflows.
        if older.frame_bytes != 0 && entry.sp.saturating_sub(frame_bytes) < self.usual_stack_limit() {
            return Err(self.stack_overflow());
        }
        let entries = older.entries as usize + gathered.entries.len();
        let bytes = size_of::<Header>() + 4 * entries + frame_bytes;
        self.reserve_arrays(continuation, bytes, entries + self.fast_locked().len() + 1)?;
        Ok(Ok(Plan { entry, frames, is_virtual_thread, gathered }))
    }

    /// Moves the planned frames and the lock stack into the continuation, and makes `enterSpecial` return.
    pub(crate) fn freeze(&self, plan: Plan, unfinished: Option<(Unfinished, Handle)>) {
        let Plan { entry, frames, gathered: Gathered { mut entries, mut references }, .. } = plan;
        let (start, end, continuation) = (self.start_of_frames(), entry.sp - 8, continuation_of(&entry));
        let (older, arrays, bytes) = (header_of(continuation), Arrays::of(continuation), (end - start) as u32);
        for (entry, reference) in entries.iter_mut().zip(&mut references) {
            let from_end = entry.farther(bytes);
            *reference = from_end.place(end).map_or(*reference, |place| place.get());
            *entry = from_end.farther(older.frame_bytes);
        }
        entries.reverse();
        references.reverse();
        references.extend(self.fast_locked());
        references.push(unfinished.map_or(0, |(_, object)| object.raw().compressed()));
        let header = Header {
            frame_bytes: older.frame_bytes + bytes,
            entries: older.entries + entries.len() as u32,
            batch: if older.frame_bytes != 0 && frames <= MAX_WORKING_SET { frames } else { FIRST_BATCH },
            locks: self.block.lock_top.replace(0) as u16,
            has_registers: start == self.current_anchor().frame as usize,
            unfinished: unfinished.map(|(operation, _)| operation),
        };
        // SAFETY: the plan has made the arrays large enough, and the lock stack has not grown since.
        unsafe {
            let free = arrays.references.add(older.entries as usize);
            craton_heap::copy_references(&self.block.heap, free, references.as_ptr(), references.len());
            arrays.header.write(header);
            arrays.entries.add(older.entries as usize).copy_from_nonoverlapping(entries.as_ptr(), entries.len());
            let frames = (arrays.end - header.frame_bytes as usize) as *mut u8;
            frames.copy_from_nonoverlapping(start as *const u8, bytes as usize);
        }
        set_frozen(continuation, true);
        entries.clear();
        references.clear();
        self.gathered.set(Gathered { entries, references });
        self.resume_with(Resume { sp: entry.sp, pc: vm().code.continuation_exits().finished, ..Resume::default() });
    }
}
