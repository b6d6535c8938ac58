//! Shows the frozen frames of a continuation to thread dumps.

use craton_layout::ObjRef;

use super::frozen::{Arrays, frames_before, header_of};
use super::{Unfinished, is_yield};
use crate::exec::{FrameView, views_of};
use crate::{Handle, Thread};

impl Thread {
    /// Gives `read` the frozen frames, innermost first. The world is stopped.
    pub fn with_frozen_views<T>(&self, continuation: Handle, read: impl FnOnce(Vec<FrameView>) -> T) -> T {
        let header = header_of(continuation);
        if header.frame_bytes == 0 {
            return read(Vec::new());
        }
        let (arrays, words) = (Arrays::of(continuation), header.frame_bytes as usize / 8);
        // SAFETY: the frames end the array, and each entry's place lies in them.
        let (_copy, end) = unsafe {
            // The collector keeps only the array of references up to date, so a copy of the frames gets them back.
            let mut copy = std::slice::from_raw_parts((arrays.end - 8 * words) as *const u64, words).to_vec();
            let end = copy.as_mut_ptr_range().end as usize;
            for index in 0..header.entries as usize {
                (*arrays.entries.add(index)).place(end).inspect(|place| place.set(*arrays.references.add(index)));
            }
            (copy, end)
        };
        read(views_of(frames_before(end, header)).skip_while(|view| is_yield(&view.activation)).collect())
    }

    /// The object that an unmounted thread wants to lock, and whether that is to end an `Object.wait`.
    pub fn awaited_monitor(&self, continuation: Handle) -> Option<(Handle, bool)> {
        let header = header_of(continuation);
        let is_waiting = matches!(header.unfinished?, Unfinished::Wait { .. });
        let index = header.entries as usize + usize::from(header.locks);
        // SAFETY: `freeze` has stored the monitor's object there.
        let object = unsafe { *Arrays::of(continuation).references.add(index) };
        Some((self.handle(ObjRef::from_compressed(object))?, is_waiting))
    }
}
