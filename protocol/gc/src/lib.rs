//! The messages between the mutator and `craton-gc`.
//!
//! Invariant: messages only say when to look. The work and its result are in the mark tables, so a stale or repeated
//! message does no harm.

use craton_link::{Service, ServiceKind};
use serde::{Deserialize, Serialize};

pub struct Collector;

impl Service for Collector {
    const KIND: ServiceKind = ServiceKind::Gc;
    type Request = Request;
    type Reply = Reply;
}

/// The files that a link starts with. The service can write only the mark tables.
pub struct Files<T> {
    pub metadata: T,
    pub old_space: T,
    pub heap_tables: T,
    pub mark_tables: T,
}

impl<T> Files<T> {
    pub fn into_array(self) -> [T; 4] {
        [self.metadata, self.old_space, self.heap_tables, self.mark_tables]
    }

    pub fn from_vec(files: Vec<T>) -> Option<Self> {
        let [metadata, old_space, heap_tables, mark_tables] = files.try_into().ok()?;
        Some(Self { metadata, old_space, heap_tables, mark_tables })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Run slices until the pool is drained.
    Mark { threads: u32 },
}

/// A sign of life, sent every few milliseconds while a request lasts.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    /// Those run since the previous reply.
    pub slices: u32,
    /// Whether the request is done.
    pub drained: bool,
}
