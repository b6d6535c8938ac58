//! Runs one launch. Chunks take turns on several streams, so the copies of one overlap the kernel of another.

use craton_gpu_protocol::{Argument, LANES, Launch, Transfers};

use crate::driver::{Block, Error, Function, Staging, Stream};

pub struct Resources<'a> {
    pub function: Function,
    pub staging: &'a Staging,
    pub block: &'a Block,
    pub streams: &'a [Stream; LANES],
}

/// Whether every transfer lies inside the two memories, and no chunk is empty.
pub fn is_sound(launch: &Launch, staging_bytes: usize) -> bool {
    let fits = |start: usize, bytes, limit| start.checked_add(bytes).is_some_and(|end| end <= limit);
    launch.block_bytes > 0
        && launch.chunks.iter().all(|chunk| !chunk.iterations.is_empty())
        && launch.all_transfers().all(|transfer| {
            fits(transfer.staging, transfer.bytes, staging_bytes)
                && fits(transfer.block, transfer.bytes, launch.block_bytes)
        })
}

impl Resources<'_> {
    /// No work is under way when this returns, even with an error.
    pub fn run(&self, launch: &Launch) -> Result<(), Error> {
        assert!(is_sound(launch, self.staging.bytes()) && launch.block_bytes <= self.block.bytes);
        let used = &self.streams[..launch.chunks.len().clamp(1, LANES)];
        let enqueued = self.enqueue(launch, used);
        finish(used).and(enqueued)
    }

    fn enqueue(&self, launch: &Launch, streams: &[Stream]) -> Result<(), Error> {
        let resolve = |argument: &Argument| match *argument {
            Argument::Bits(bits) => bits,
            Argument::Address(offset) => self.block.address.wrapping_add_signed(offset),
        };
        self.upload(&launch.transfers, &streams[0])?;
        if streams.len() > 1 {
            streams[0].finish()?;
        }
        for (chunk, stream) in launch.chunks.iter().zip(streams.iter().cycle()) {
            let (first, end) = (chunk.iterations.start, chunk.iterations.end);
            let mut arguments = vec![self.block.address, i64::from(first) as u64, i64::from(end) as u64];
            arguments.extend(chunk.arguments.iter().map(resolve));
            self.upload(&chunk.transfers, stream)?;
            stream.launch(self.function, end.abs_diff(first), &mut arguments)?;
            self.download(&chunk.transfers, stream)?;
        }
        finish(&streams[1..])?;
        self.download(&launch.transfers, &streams[0])
    }

    fn upload(&self, transfers: &Transfers, stream: &Stream) -> Result<(), Error> {
        // SAFETY: `run` has checked the transfer, and waits for the stream.
        transfers.uploads.iter().try_for_each(|it| unsafe { stream.upload(it, self.staging, self.block) })
    }

    fn download(&self, transfers: &Transfers, stream: &Stream) -> Result<(), Error> {
        // SAFETY: as for `upload`.
        transfers.downloads.iter().try_for_each(|it| unsafe { stream.download(it, self.staging, self.block) })
    }
}

/// Waits for every stream, whatever the others report.
fn finish(streams: &[Stream]) -> Result<(), Error> {
    let results: Vec<_> = streams.iter().map(Stream::finish).collect();
    results.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use craton_gpu_protocol::{Chunk, KernelId, Transfer};

    use super::*;

    #[test]
    fn a_transfer_outside_either_memory_is_unsound() {
        let launch = |staging, block, bytes| {
            let transfers = Transfers { uploads: vec![], downloads: vec![Transfer { staging, block, bytes }] };
            Launch {
                kernel: KernelId(0),
                block_bytes: 64,
                transfers: Transfers::default(),
                chunks: vec![Chunk { iterations: 0..1, arguments: vec![], transfers }],
                patience_millis: 1,
            }
        };
        assert!(is_sound(&launch(64, 0, 64), 128));
        for (staging, block, bytes) in [(65, 0, 64), (0, 1, 64), (usize::MAX, 0, 2), (0, usize::MAX, 2)] {
            assert!(!is_sound(&launch(staging, block, bytes), 128));
        }
    }
}
