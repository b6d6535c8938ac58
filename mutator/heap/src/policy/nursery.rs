//! The size of eden, the age of promotion, and the number of copiers.
//!
//! Invariant: eden stays small, and so in the cache, until minor collections cost a noticeable share of the time.

use std::time::{Duration, Instant};

use craton_mark::ALWAYS_YOUNG_BYTES;

use crate::memory::{KIB, MIB};
use crate::world::HeapConfig;
use crate::young::minor::{Plan, Report};
use crate::young::nursery::LARGEST_EDEN_BYTES;

const FIRST_EDEN_BYTES: usize = 8 * MIB;
const SMALLEST_EDEN_BYTES: usize = 2 * MIB;
const LARGEST_YOUNG_BYTES: usize = 512 * KIB;
const DEFAULT_PAUSE_GOAL: Duration = Duration::from_millis(20);
/// Eden grows while pauses take more than this share of the time.
const TOLERATED_OVERHEAD: f64 = 0.03;
const OLDEST_AGE: u32 = 3;
/// While survivors keep surviving, they are promoted at once for this many collections, and then given another chance.
const EAGER_COLLECTIONS: u32 = 12;
/// Each copier should have this much to do.
const COPIER_BYTES: usize = 256 * KIB;

pub struct NurseryPolicy {
    eden: usize,
    smallest: usize,
    largest: usize,
    goal: Duration,
    resumed: Instant,
    overhead: f64,
    eager_left: u32,
    /// What the last collection copied and scanned.
    work_bytes: usize,
}

impl NurseryPolicy {
    pub fn new(config: &HeapConfig) -> Self {
        let max = config.max_bytes as usize;
        let largest = (max / 3).min(LARGEST_EDEN_BYTES);
        let fixed = config.nursery_bytes.map(|bytes| (bytes as usize / 4 * 3).clamp(64 * KIB, largest) & !7);
        Self {
            eden: fixed.unwrap_or(FIRST_EDEN_BYTES.min(max / 8) & !7),
            smallest: fixed.unwrap_or(SMALLEST_EDEN_BYTES.min(max / 8)),
            largest: fixed.unwrap_or(largest),
            goal: config.pause_goal_millis.map_or(DEFAULT_PAUSE_GOAL, |millis| Duration::from_millis(millis.into())),
            resumed: Instant::now(),
            overhead: 0.0,
            eager_left: 0,
            work_bytes: 0,
        }
    }

    pub fn eden_bytes(&self) -> usize {
        self.eden
    }

    /// Eden's size in a heap with `room` bytes to spare, of which a promotion may need as much again as eden has,
    /// unless it fits the old space's `holes`.
    pub fn eden_within(&self, room: usize, holes: usize) -> usize {
        self.eden.min(room / 3 * 2).min((room + holes / 4 * 3) / 5 * 2) & !7
    }

    /// With both survivor spaces as full as they tend to be.
    pub fn footprint(eden: usize) -> usize {
        eden + eden / 2
    }

    pub fn largest_young(eden: usize) -> usize {
        (eden / 8).clamp(ALWAYS_YOUNG_BYTES, LARGEST_YOUNG_BYTES)
    }

    pub fn plan(&self, eden: usize) -> Plan {
        Plan {
            tenuring_age: if self.eager_left > 0 { 0 } else { OLDEST_AGE },
            survivor_capacity: eden / 2,
            helpers: (self.work_bytes / COPIER_BYTES).saturating_sub(1),
        }
    }

    /// Learns from a collection that began at `started`.
    pub fn observe(&mut self, report: &Report, started: Instant) {
        let now = Instant::now();
        let (pause, period) = (now - started, now - std::mem::replace(&mut self.resumed, now));
        self.work_bytes = report.survivors + report.promoted + 64 * report.dirty_cards;
        self.eager_left = self.eager_left.saturating_sub(1);
        if report.aged > self.eden / 16 && report.aged_surviving > report.aged / 4 * 3 {
            self.eager_left = EAGER_COLLECTIONS;
        }
        // A collection that was not caused by a full eden says nothing about its size.
        if report.eden < self.eden / 4 * 3 {
            return;
        }
        self.overhead = 0.5 * self.overhead + 0.5 * pause.as_secs_f64() / period.as_secs_f64();
        let eden = if pause > self.goal {
            self.eden / 4 * 3
        } else if self.overhead > TOLERATED_OVERHEAD && pause < self.goal / 3 * 2 {
            self.eden / 2 * 3
        } else {
            self.eden
        };
        self.eden = eden.min(self.largest).max(self.smallest) & !7;
    }
}
