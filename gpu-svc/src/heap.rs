//! The old space of a VM, from which the device fetches large inputs without a copy on the host.
//!
//! Invariant: memory is pinned in whole pages of the heap, and no copy crosses from one into another. A page that the
//! VM has given back stays pinned under its old content, so pins last for one generation.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::ops::Range;

use craton_gpu_protocol::{Host, Launch};
use memmap2::MmapOptions;

use crate::driver::HostMemory;

/// The unit in which the heap takes memory and gives it back.
const PAGE_BYTES: usize = 2 << 20;

pub struct HeapView {
    pub memory: HostMemory,
    pub generation: u64,
    pinned_pages: HashSet<usize>,
    can_pin: bool,
}

impl HeapView {
    pub fn new(file: &File, generation: u64) -> io::Result<Self> {
        let memory = HostMemory::new(MmapOptions::new().map_raw_read_only(file)?);
        Ok(Self { memory, generation, pinned_pages: HashSet::new(), can_pin: true })
    }

    /// After the driver's first refusal it is left to stage the other pages itself.
    pub fn pin_inputs(&mut self, launch: &Launch) {
        let inputs = launch.all_transfers().filter(|transfer| transfer.host == Host::Heap);
        for piece in inputs.flat_map(|input| pieces(input.offset..input.offset + input.bytes)) {
            let start = piece.start - piece.start % PAGE_BYTES;
            if self.can_pin && self.pinned_pages.insert(start) {
                let end = self.memory.bytes().min(start + PAGE_BYTES);
                self.can_pin = self.memory.pin(start..end, true).is_ok();
            }
        }
    }
}

/// The parts of the range that lie in one page each.
pub fn pieces(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let pages = range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES);
    pages.map(move |page| range.start.max(page * PAGE_BYTES)..range.end.min((page + 1) * PAGE_BYTES))
}
