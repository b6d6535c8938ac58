//! The pool of idle device memory, and the thread that frees memory. Freeing and unpinning may wait for the whole
//! device, which no launch should.
//!
//! Invariant: a connection gets no block that holds another's data.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::driver::{Block, Device, Error, HostMemory, Stream};
use crate::registry::ClientId;

/// Memory is kept for the next launch, but no longer than this.
pub const KEEPING: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_secs(1);
/// Blocks are multiples of this, so that launches of about one size share one.
const GRANULE: usize = 256 << 10;

#[derive(Default)]
pub struct Reaper {
    pool: Mutex<Vec<Idle>>,
    discarded: Mutex<Vec<HostMemory>>,
    has_work: Condvar,
}

struct Idle {
    block: Block,
    user: ClientId,
    since: Instant,
}

impl Reaper {
    /// The life of the reaper thread.
    pub fn run(&self, device: &Device) -> Result<(), Error> {
        device.enter()?;
        loop {
            let mut discarded = self.discarded.lock();
            self.has_work.wait_while_for(&mut discarded, |all| all.is_empty(), TICK);
            let memories = std::mem::take(&mut *discarded);
            drop(discarded);
            let blocks: Vec<Idle> = self.pool.lock().extract_if(.., |idle| idle.since.elapsed() > KEEPING).collect();
            drop((memories, blocks));
        }
    }

    pub fn discard(&self, memory: Option<HostMemory>) {
        if let Some(memory) = memory {
            self.discarded.lock().push(memory);
            self.has_work.notify_one();
        }
    }

    /// An idle block that fits, or a new one. What others keep idle never makes the device too full for it.
    pub fn take_block(&self, bytes: usize, user: ClientId, stream: &Stream) -> Result<Block, Error> {
        let bytes = bytes.checked_next_multiple_of(GRANULE).unwrap_or(bytes);
        let mut pool = self.pool.lock();
        let fitting =
            pool.iter().enumerate().filter(|(_, idle)| (idle.block.bytes / 4..=idle.block.bytes).contains(&bytes));
        let best = fitting.min_by_key(|(_, idle)| (idle.user != user, idle.block.bytes)).map(|(index, _)| index);
        let found = best.map(|index| pool.swap_remove(index));
        drop(pool);
        let block = match found {
            Some(idle) if idle.user == user => return Ok(idle.block),
            Some(idle) => idle.block,
            None => Block::new(bytes).or_else(|error| {
                if !error.is_out_of_memory() {
                    return Err(error);
                }
                let all = std::mem::take(&mut *self.pool.lock());
                drop(all);
                Block::new(bytes)
            })?,
        };
        block.clear(stream).map(|()| block)
    }

    pub fn give_back(&self, block: Block, user: ClientId) {
        self.pool.lock().push(Idle { block, user, since: Instant::now() });
    }

    pub fn idle_bytes(&self) -> usize {
        self.pool.lock().iter().map(|idle| idle.block.bytes).sum()
    }
}
