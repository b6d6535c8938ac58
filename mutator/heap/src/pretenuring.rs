//! Allocation buffers in the old space, for phases in which nearly everything that is allocated lives long.
//!
//! Generated code cannot tell these buffers from young ones, and leaves out the barriers on new objects. So when a buffer
//! is retired, while it is still in the cache, its objects are recorded and its cards are set from their contents. The
//! marker needs no log of them, as their lines are fresh.
//!
//! Invariant: every such buffer is retired at the start of a pause, and only where its thread may be at a safepoint.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use craton_abi::thread::HeapLocal;
use craton_layout::{ObjRef, Shape};

use crate::allocation::OLD_BUFFER_START;
use crate::heap::Heap;
use crate::memory::MIB;
use crate::old::holes::Hole;
use crate::old::objects;
use crate::young::cards;

/// The housekeeper is asked for more memory each time this much has been used.
const PREPARED_BYTES: usize = 8 * MIB;

impl Heap {
    pub(crate) fn is_pretenuring(&self) -> bool {
        self.pretenure_bytes.load(Relaxed) > 0
    }

    pub(crate) fn take_old_buffer(&self, local: &HeapLocal, least: usize, most: usize) -> Option<Range<usize>> {
        let range = self.take_old(least, most, false)?;
        local.private[OLD_BUFFER_START].set((range.start / 8) as u32);
        self.pretenured_bytes.fetch_add(range.len() as u64, Relaxed);
        let left = self.pretenure_bytes.update(Relaxed, Relaxed, |left| left.saturating_sub(range.len()));
        if left % PREPARED_BYTES < range.len() {
            let heap = Heap::instance();
            heap.housekeeper.request(&heap.old, &heap.service, |chores| chores.ready_bytes = 2 * PREPARED_BYTES);
        }
        Some(range)
    }

    /// Does nothing if the thread's buffer is young.
    pub(crate) fn retire_old_buffer(&self, local: &HeapLocal) {
        let start = local.private[OLD_BUFFER_START].take() as usize * 8;
        if start == 0 {
            return;
        }
        let (top, end) = (local.top.take(), local.end.take());
        record_objects(start..top);
        cards::refresh(start..top);
        if let Some(unused) = Hole::within(top..end) {
            self.old.lock().put_back(unused);
        }
    }
}

fn record_objects(filled: Range<usize>) {
    // Knowing the size of a class that repeats lets the processor run ahead of the loads.
    let (mut known, mut size) = (None, 0);
    let mut address = filled.start;
    while let Some(object) = ObjRef::from_address(address).filter(|_| address < filled.end) {
        // SAFETY: initialized objects fill the range without a gap.
        unsafe {
            let class = object.class();
            if known != Some(class) {
                (known, size) = ((class.shape == Shape::Instance).then_some(class), object.size(&class));
            }
        }
        objects::record(address, size);
        address += size;
    }
}
