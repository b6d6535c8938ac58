//! A small file in which the supervisor and the mutator record how often each service has started, and why it ended.
//!
//! Invariant: services never get the file, and it outlives each supervisor.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::ServiceKind;

/// Why an instance ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// By a signal from outside, or with its supervisor.
    Killed,
    /// By a signal from outside, upon which it was ended.
    Stopped,
    /// A fault, a panic, or the memory limit.
    Crashed,
    Hung,
    BadReply,
    /// The mutator had no more use for it.
    Replaced,
}

impl Cause {
    /// Every cause, at the index of its discriminant.
    pub const ALL: [Self; 6] = [Self::Killed, Self::Stopped, Self::Crashed, Self::Hung, Self::BadReply, Self::Replaced];

    pub const fn name(self) -> &'static str {
        ["killed", "stopped", "crashed", "hung", "bad_reply", "replaced"][self as usize]
    }

    /// Whether the work that the instance was given may be to blame.
    pub const fn is_own_fault(self) -> bool {
        matches!(self, Self::Crashed | Self::Hung | Self::BadReply)
    }
}

/// The 8-byte cells of one service. The count of each cause follows them.
#[derive(Clone, Copy)]
enum Cell {
    Starts,
    /// A pid and a cause, from the supervisor.
    LastEnd,
    /// The same, from the mutator, which is about to kill that instance.
    Verdict,
    FirstCount,
}

#[derive(Debug)]
pub struct Ledger(pub File);

impl Ledger {
    pub(crate) fn create() -> io::Result<Self> {
        Ok(Self(memfd_create("craton-ledger", MemfdFlags::CLOEXEC)?.into()))
    }

    pub fn note_start(&self, kind: ServiceKind) {
        self.increment(kind, Cell::Starts as usize);
    }

    /// The mutator's verdict on the instance overrules a plain `Killed`.
    pub fn note_end(&self, kind: ServiceKind, pid: u32, seen: Cause) {
        let cause = self.cause_in(kind, Cell::Verdict, pid).filter(|_| seen == Cause::Killed).unwrap_or(seen);
        self.increment(kind, Cell::FirstCount as usize + cause as usize);
        self.set_cause(kind, Cell::LastEnd, pid, cause);
    }

    /// Counts the instances that a dead supervisor has taken with it.
    pub(crate) fn note_orphans(&self) {
        for kind in ServiceKind::ALL {
            let ends = Cause::ALL.into_iter().map(|cause| self.ends(kind, cause)).sum();
            (ends..self.starts(kind)).for_each(|_| self.note_end(kind, 0, Cause::Killed));
        }
    }

    /// The first verdict on an instance stands.
    pub(crate) fn note_verdict(&self, kind: ServiceKind, pid: u32, cause: Cause) {
        if self.cause_in(kind, Cell::Verdict, pid).is_none() {
            self.set_cause(kind, Cell::Verdict, pid, cause);
        }
    }

    pub(crate) fn starts(&self, kind: ServiceKind) -> u64 {
        self.get(kind, Cell::Starts as usize)
    }

    pub(crate) fn ends(&self, kind: ServiceKind, cause: Cause) -> u64 {
        self.get(kind, Cell::FirstCount as usize + cause as usize)
    }

    /// Why `pid` ended, if it is the latest instance that has.
    pub(crate) fn last_end(&self, kind: ServiceKind, pid: u32) -> Option<Cause> {
        self.cause_in(kind, Cell::LastEnd, pid)
    }

    fn cause_in(&self, kind: ServiceKind, cell: Cell, pid: u32) -> Option<Cause> {
        let value = self.get(kind, cell as usize);
        Cause::ALL.get(value as u8 as usize).copied().filter(|_| value >> 8 == pid.into())
    }

    fn set_cause(&self, kind: ServiceKind, cell: Cell, pid: u32, cause: Cause) {
        self.set(kind, cell as usize, u64::from(pid) << 8 | cause as u64);
    }

    fn increment(&self, kind: ServiceKind, cell: usize) {
        self.set(kind, cell, self.get(kind, cell) + 1);
    }

    fn get(&self, kind: ServiceKind, cell: usize) -> u64 {
        let mut bytes = [0; 8];
        // The file ends before a cell that has never been written.
        self.0.read_exact_at(&mut bytes, position(kind, cell)).map_or(0, |()| u64::from_ne_bytes(bytes))
    }

    fn set(&self, kind: ServiceKind, cell: usize, value: u64) {
        // A lost count is no reason to do without the service.
        let _ = self.0.write_all_at(&value.to_ne_bytes(), position(kind, cell));
    }
}

fn position(kind: ServiceKind, cell: usize) -> u64 {
    8 * (cell * ServiceKind::ALL.len() + kind as usize) as u64
}
