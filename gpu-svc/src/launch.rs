//! Runs one launch. Chunks take turns on several streams, so the copies of one overlap the kernel of another.

use std::ops::Range;
use std::time::Duration;

use craton_gpu_protocol::{Argument, Host, LANES, Launch, Transfer, Transfers};

use crate::driver::{Block, Error, Event, Function, HostMemory, Stream};
use crate::heap;

pub struct Resources<'a> {
    pub function: Function,
    pub staging: &'a HostMemory,
    pub heap: Option<&'a HostMemory>,
    pub block: &'a Block,
    pub streams: &'a [Stream; LANES],
    /// `events_needed` of them.
    pub events: &'a [Event],
}

/// Whether every transfer lies inside its two memories, none writes the heap, and no chunk is empty.
pub fn is_sound(launch: &Launch, staging_bytes: usize, heap_bytes: usize) -> bool {
    let fits = |start: usize, bytes, limit| bytes > 0 && start.checked_add(bytes).is_some_and(|end| end <= limit);
    launch.block_bytes > 0
        && launch.chunks.iter().all(|chunk| !chunk.iterations.is_empty())
        && launch.downloads().all(|transfer| transfer.host == Host::Staging)
        && launch.all_transfers().all(|&Transfer { host, offset, block, bytes }| {
            fits(offset, bytes, if host == Host::Heap { heap_bytes } else { staging_bytes })
                && fits(block, bytes, launch.block_bytes)
        })
}

/// One for the start and two around each kernel. A launch of one chunk may be so short as to feel them.
pub fn events_needed(launch: &Launch) -> usize {
    if launch.chunks.len() > 1 { 1 + 2 * launch.chunks.len() } else { 0 }
}

impl Resources<'_> {
    /// Gives the time for which a kernel was running, if that was measured. No work is under way when this returns,
    /// even with an error.
    pub fn run(&self, launch: &Launch) -> Result<Option<Duration>, Error> {
        let is_sound = is_sound(launch, self.staging.bytes(), self.heap.map_or(0, HostMemory::bytes));
        assert!(is_sound && launch.block_bytes <= self.block.bytes);
        let used = &self.streams[..launch.chunks.len().clamp(1, LANES)];
        let enqueued = self.enqueue(launch, used);
        finish(used).and(enqueued)?;
        let Some((start, pairs)) = self.events.split_first() else { return Ok(None) };
        let spans = pairs.chunks(2).map(|pair| Ok(pair[0].since(start)?..pair[1].since(start)?));
        Ok(Some(covered(spans.collect::<Result<_, Error>>()?)))
    }

    fn enqueue(&self, launch: &Launch, streams: &[Stream]) -> Result<(), Error> {
        let resolve = |argument: &Argument| match *argument {
            Argument::Bits(bits) => bits,
            Argument::Address(offset) => self.block.address.wrapping_add_signed(offset),
        };
        let mut events = self.events.iter();
        let mut mark = |stream: &Stream| events.next().map_or(Ok(()), |event| stream.record(event));
        mark(&streams[0])?;
        self.upload(&launch.transfers, &streams[0])?;
        if streams.len() > 1 {
            streams[0].finish()?;
        }
        for (chunk, stream) in launch.chunks.iter().zip(streams.iter().cycle()) {
            let (first, end) = (chunk.iterations.start, chunk.iterations.end);
            let mut arguments = vec![self.block.address, i64::from(first) as u64, i64::from(end) as u64];
            arguments.extend(chunk.arguments.iter().map(resolve));
            self.upload(&chunk.transfers, stream)?;
            mark(stream)?;
            stream.launch(self.function, chunk.blocks, &mut arguments)?;
            mark(stream)?;
            self.download(&chunk.transfers, stream)?;
        }
        finish(&streams[1..])?;
        self.download(&launch.transfers, &streams[0])
    }

    fn upload(&self, transfers: &Transfers, stream: &Stream) -> Result<(), Error> {
        transfers.uploads.iter().try_for_each(|&Transfer { host, offset, block, bytes }| {
            let copy = |memory, range: Range<usize>| {
                let to = self.block.address + (block + range.start - offset) as u64;
                // SAFETY: `run` has checked the transfer, and waits for the stream.
                unsafe { stream.upload(memory, range, to) }
            };
            match self.heap.filter(|_| host == Host::Heap) {
                Some(memory) => heap::pieces(offset..offset + bytes).try_for_each(|piece| copy(memory, piece)),
                None => copy(self.staging, offset..offset + bytes),
            }
        })
    }

    fn download(&self, transfers: &Transfers, stream: &Stream) -> Result<(), Error> {
        transfers.downloads.iter().try_for_each(|&Transfer { offset, block, bytes, .. }| {
            // SAFETY: as for `upload`, and staging is writable.
            unsafe { stream.download(self.staging, offset..offset + bytes, self.block.address + block as u64) }
        })
    }
}

/// Waits for every stream, whatever the others report.
fn finish(streams: &[Stream]) -> Result<(), Error> {
    let results: Vec<_> = streams.iter().map(Stream::finish).collect();
    results.into_iter().collect()
}

/// The length of the union of the spans.
fn covered(mut spans: Vec<Range<Duration>>) -> Duration {
    spans.sort_by_key(|span| span.start);
    let (mut total, mut reached) = (Duration::ZERO, Duration::ZERO);
    for span in spans {
        total += span.end.saturating_sub(span.start.max(reached));
        reached = reached.max(span.end);
    }
    total
}

#[cfg(test)]
mod tests {
    use craton_gpu_protocol::{Chunk, KernelId};

    use super::*;

    #[test]
    fn a_transfer_outside_its_memories_or_into_the_heap_is_unsound() {
        let is_sound = |is_upload: bool, host, offset, block, bytes| {
            let mut transfers = Transfers::default();
            let list = if is_upload { &mut transfers.uploads } else { &mut transfers.downloads };
            list.push(Transfer { host, offset, block, bytes });
            let launch = Launch {
                kernel: KernelId(0),
                block_bytes: 64,
                transfers: Transfers::default(),
                chunks: vec![Chunk { iterations: 0..1, blocks: 1, arguments: vec![], transfers }],
                heap_generation: 0,
                patience_millis: 1,
            };
            is_sound(&launch, 128, 256)
        };
        assert!(is_sound(false, Host::Staging, 64, 0, 64) && is_sound(true, Host::Heap, 192, 0, 64));
        assert!(!is_sound(false, Host::Heap, 0, 0, 64) && !is_sound(true, Host::Heap, 193, 0, 64));
        for (offset, block, bytes) in [(65, 0, 64), (0, 1, 64), (usize::MAX, 0, 2), (0, usize::MAX, 2)] {
            assert!(!is_sound(false, Host::Staging, offset, block, bytes));
        }
    }

    #[test]
    fn kernels_that_overlap_count_once() {
        let spans =
            [(5, 9), (1, 4), (2, 3), (8, 10)].map(|(from, to)| Duration::from_secs(from)..Duration::from_secs(to));
        assert_eq!(covered(spans.into()), Duration::from_secs(8));
    }
}
