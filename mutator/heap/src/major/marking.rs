//! The part of a marking that running threads share: their logs, and their assists.
//!
//! Invariant: every logged object is in a thread's log, in the backlog, or offered to the pool. The flags change only
//! in pauses, apart from `late`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use craton_abi::thread::HeapLocal;
use craton_layout::ObjRef;
use craton_mark::pool::pool;
use craton_mark::tables::WHITE;
use craton_mark::{Marker, Outcome};
use parking_lot::Mutex;

use super::log::drain_log;

/// A backlog of this length is rid of duplicates before it grows.
const LONG_BACKLOG: usize = 1 << 16;

/// The pool keeps duplicates, so it is not fed while it is this long.
const LONG_POOL: usize = 1 << 20;

#[derive(Default)]
pub struct Marking {
    pub active: AtomicBool,
    /// Allocation is ahead of marking, so allocating threads assist.
    pub late: AtomicBool,
    /// Logged objects that wait for the pool to be whitened, shorter or unlocked.
    backlog: Mutex<Vec<ObjRef>>,
    /// Used by one assisting thread at a time, and by pauses.
    pub marker: Mutex<Marker>,
    pub assists: AtomicU64,
    pub logged: AtomicU64,
}

impl Marking {
    /// Empties a thread's log.
    pub fn flush(&self, local: &HeapLocal) {
        let mut objects = Vec::new();
        drain_log(local, &mut objects);
        if objects.is_empty() {
            return;
        }
        self.logged.fetch_add(objects.len() as u64, Relaxed);
        let is_whitening = pool().is_whitening();
        objects.retain(|object| is_whitening || WHITE.get(object.address()));
        let mut backlog = self.backlog.lock();
        if backlog.len() >= LONG_BACKLOG && backlog.len() + objects.len() > backlog.capacity() {
            backlog.sort_unstable();
            backlog.dedup();
            let length = backlog.len();
            backlog.reserve(length);
        }
        backlog.append(&mut objects);
        drop(backlog);
        if !is_whitening && pool().length() < LONG_POOL {
            self.publish();
        }
    }

    /// Keeps `objects` alive, from the next `publish` on.
    pub fn add(&self, objects: impl IntoIterator<Item = ObjRef>) {
        self.backlog.lock().extend(objects);
    }

    /// Offers the backlog to the pool. Returns false if another marker holds the lock.
    pub fn publish(&self) -> bool {
        let mut backlog = self.backlog.lock();
        backlog.is_empty() || pool().try_lock().map(|pool| pool.offer(&std::mem::take(&mut *backlog))).is_some()
    }

    /// Drops what belongs to a marking that is given up.
    pub fn abandon(&self) {
        self.backlog.lock().clear();
        *self.marker.lock() = Marker::default();
    }

    /// Runs up to `slices` slices on a program thread. Returns whether the marking is ready to end.
    pub fn assist(&self, slices: usize) -> bool {
        let Some(mut marker) = self.marker.try_lock() else { return false };
        for _ in 0..slices {
            match marker.slice() {
                Outcome::Worked => _ = self.assists.fetch_add(1, Relaxed),
                Outcome::Busy => return false,
                Outcome::Drained => return true,
            }
        }
        false
    }
}
