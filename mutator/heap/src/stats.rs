//! What the heap reports about itself. `docs/collector.md` describes each field.

use std::time::Duration;

use serde::Serialize;

/// In bytes, as `MemoryUsage` has them: `used <= committed <= max`.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub used: u64,
    pub committed: u64,
    pub max: u64,
}

/// The `gc` object of `--stats`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    pub minor_cycles: u64,
    pub major_cycles: u64,
    pub full_cycles: u64,
    pub compactions: u64,
    pub evacuations: u64,
    pub abandoned_cycles: u64,
    pub major_slices: u64,
    pub background_slices: u64,
    pub assist_slices: u64,
    pub max_pause_ms: f64,
    pub minor_pauses: PauseStats,
    pub remark_pauses: PauseStats,
    pub full_pauses: PauseStats,
    pub young_allocated_bytes: u64,
    pub old_allocated_bytes: u64,
    pub large_allocated_bytes: u64,
    pub promoted_bytes: u64,
    pub pretenured_bytes: u64,
    pub pretenured_sites: u64,
    pub evacuated_bytes: u64,
    pub young_reclaimed_bytes: u64,
    pub old_reclaimed_bytes: u64,
    pub large_reclaimed_bytes: u64,
    pub barrier_slow_paths: u64,
    pub logged_references: u64,
    pub mark_barrier_traces: u64,
    pub dirty_cards: u64,
    pub remembered_duplicates: u64,
    pub remembered_length: u64,
    pub work_requests: u64,
    pub threshold_requests: u64,
    pub continuation_requests: u64,
    pub work_pending: bool,
    pub budget: u64,
    pub peak_budget: u64,
    pub safepoint_rearms: u64,
    pub tuning_adjustments: u64,
    pub used_bytes: u64,
    pub young_used_bytes: u64,
    pub eden_bytes: u64,
    pub old_used_bytes: u64,
    pub old_committed_bytes: u64,
    pub old_reusable_bytes: u64,
    pub old_hole_bytes: u64,
    pub old_free_runs: u64,
    pub old_largest_run_bytes: u64,
    pub large_objects: u64,
    pub large_used_bytes: u64,
    pub pool_blocks: u64,
    pub pool_bytes: u64,
    pub threshold_bytes: u64,
    pub roots: u64,
    pub mark_stack_length: u64,
    pub slice_objects: u64,
}

/// Each bucket of the histogram is this much longer than the one before.
const BUCKET_RATIO: f64 = 1.05;

#[derive(Clone, Debug, Default, Serialize)]
pub struct PauseStats {
    pub count: u64,
    pub total_ms: f64,
    /// Rounded up by at most 5%.
    pub p99_ms: f64,
    pub max_ms: f64,
    /// Bucket `i` counts the pauses of up to `BUCKET_RATIO.powi(i)` microseconds.
    #[serde(skip)]
    histogram: Vec<u64>,
}

impl PauseStats {
    pub(crate) fn record(&mut self, pause: Duration) {
        let millis = pause.as_secs_f64() * 1e3;
        self.count += 1;
        self.total_ms += millis;
        self.max_ms = self.max_ms.max(millis);
        let bucket = (millis * 1e3).max(1.0).log(BUCKET_RATIO).ceil() as usize;
        self.histogram.resize(self.histogram.len().max(bucket + 1), 0);
        self.histogram[bucket] += 1;
        let mut longer = 0;
        let p99 = self.histogram.iter().rposition(|count| {
            longer += count;
            longer > self.count / 100
        });
        self.p99_ms = (BUCKET_RATIO.powi(p99.unwrap_or(0) as i32) / 1e3).min(self.max_ms);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_99th_percentile_leaves_out_one_pause_in_a_hundred() {
        let mut pauses = PauseStats::default();
        (1..=200).for_each(|millis| pauses.record(Duration::from_millis(if millis > 198 { 900 } else { millis })));
        assert_eq!((pauses.count, pauses.max_ms), (200, 900.0));
        assert!((198.0..=198.0 * BUCKET_RATIO).contains(&pauses.p99_ms), "{}", pauses.p99_ms);
    }
}
