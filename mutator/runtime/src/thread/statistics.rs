//! What the management beans report about threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64};

use craton_leaves::nano_time;
use parking_lot::Mutex;

/// Whether `Stalls` are timed as well as counted.
pub static TIMES_STALLS: AtomicBool = AtomicBool::new(false);
pub static THREAD_COUNTS: Mutex<ThreadCounts> =
    Mutex::new(ThreadCounts { started: 0, live: 0, daemons: 0, peak: 0, ended_bytes: 0 });

/// Of the threads that have a `java.lang.Thread`.
#[derive(Clone, Copy)]
pub struct ThreadCounts {
    pub started: i64,
    pub live: i32,
    pub daemons: i32,
    pub peak: i32,
    /// What the threads that have ended had allocated.
    pub ended_bytes: u64,
}

impl ThreadCounts {
    pub(super) fn add(&mut self, change: i32, is_daemon: bool) {
        self.started += i64::from(change.max(0));
        self.live += change;
        self.daemons += change * i32::from(is_daemon);
        self.peak = self.peak.max(self.live);
    }
}

#[derive(Default)]
pub struct ThreadStatistics {
    /// The kernel's thread ID; zero until the thread runs.
    pub os_id: AtomicI32,
    /// On entering a monitor.
    pub blocked: Stalls,
    pub waited: Stalls,
}

#[derive(Default)]
pub struct Stalls {
    count: AtomicI64,
    nanos: AtomicI64,
    /// When the stall in progress began; negative if it is not timed, and zero if there is none.
    since: AtomicI64,
}

impl Stalls {
    /// Nothing happens if one is in progress.
    pub(crate) fn begin(&self) {
        const UNTIMED: i64 = -1;
        let now = if TIMES_STALLS.load(Relaxed) { nano_time() } else { UNTIMED };
        if self.since.compare_exchange(0, now, Relaxed, Relaxed).is_ok() {
            self.count.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn end(&self) {
        if let since @ 1.. = self.since.swap(0, Relaxed) {
            self.nanos.fetch_add(nano_time() - since, Relaxed);
        }
    }

    pub fn count(&self) -> i64 {
        self.count.load(Relaxed)
    }

    pub fn nanos(&self) -> i64 {
        let since = self.since.load(Relaxed);
        self.nanos.load(Relaxed) + if since > 0 { nano_time() - since } else { 0 }
    }

    pub fn reset_time(&self) {
        self.nanos.store(0, Relaxed);
    }
}

impl ThreadStatistics {
    pub(super) fn reset(&self) {
        self.os_id.store(0, Relaxed);
        for stalls in [&self.blocked, &self.waited] {
            stalls.reset_time();
            stalls.count.store(0, Relaxed);
        }
    }
}
