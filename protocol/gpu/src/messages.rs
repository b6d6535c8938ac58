//! The messages between a VM and the broker. Each request has one reply.
//!
//! A connection owns one *staging* file, which both sides map, and may read the old space of its VM's *heap*. A launch
//! has one *block* of device memory. Messages name places in them by offset, so no address of a VM means anything to
//! the broker.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// One each for an upload, a kernel and a download.
pub const LANES: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// The reply is `Done` if there is a device.
    Hello,
    /// Comes with the descriptor of a new staging file, which is sealed against shrinking.
    Stage,
    /// The reply is `Loaded`.
    Load {
        ptx: String,
        source: String,
    },
    Launch(Launch),
    Status,
    /// Comes with a read-only descriptor of the old space, which is sealed against shrinking.
    ShareHeap,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Loaded(KernelId),
    Status(String),
    /// There is no driver or no device.
    Unavailable(String),
    /// Nothing has run, and the connection is still good.
    Refused(String),
    /// The kernel has brought an earlier broker down.
    Banned,
    /// The device has faulted, and the broker gives way to a new one.
    /// If other launches were under way, any of them may be the cause.
    Faulted {
        reason: String,
        was_alone: bool,
    },
}

/// Valid on the connection that loaded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelId(pub u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: KernelId,
    pub block_bytes: usize,
    /// Made before the first chunk, and after the last.
    pub transfers: Transfers,
    /// They may run at once, but each only after the one `LANES` before it, whose memory it may therefore reuse.
    pub chunks: Vec<Chunk>,
    /// Pages of the heap that were locked in another generation may have left it.
    pub heap_generation: u64,
    /// The VM waits no longer than this.
    pub patience_millis: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    Bits(u64),
    /// From the start of the block. Element 0 of an array may lie outside it.
    Address(i64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub iterations: Range<i32>,
    /// The size of the grid.
    pub blocks: u32,
    /// The entry's parameters after `end`. Its `abort` is the start of the block.
    pub arguments: Vec<Argument>,
    pub transfers: Transfers,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transfers {
    pub uploads: Vec<Transfer>,
    pub downloads: Vec<Transfer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Host {
    Staging,
    /// Only for uploads.
    Heap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub host: Host,
    /// In the memory that `host` names.
    pub offset: usize,
    pub block: usize,
    pub bytes: usize,
}

impl Launch {
    fn groups(&self) -> impl Iterator<Item = &Transfers> {
        self.chunks.iter().map(|chunk| &chunk.transfers).chain([&self.transfers])
    }

    pub fn downloads(&self) -> impl Iterator<Item = &Transfer> {
        self.groups().flat_map(|transfers| &transfers.downloads)
    }

    pub fn all_transfers(&self) -> impl Iterator<Item = &Transfer> {
        self.groups().flat_map(|transfers| &transfers.uploads).chain(self.downloads())
    }
}
