//! The clocks of `System` and `Instant`.

use rustix::time::{ClockId, clock_gettime};

pub extern "C" fn nano_time() -> i64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

pub extern "C" fn current_time_millis() -> i64 {
    let now = clock_gettime(ClockId::Realtime);
    now.tv_sec * 1000 + now.tv_nsec / 1_000_000
}

/// `VM.getNanoTimeAdjustment`: the time since a second of the epoch, or -1 if that is too far away.
pub extern "C" fn nanos_since(offset_seconds: i64) -> i64 {
    let now = clock_gettime(ClockId::Realtime);
    match now.tv_sec.checked_sub(offset_seconds) {
        Some(seconds) if seconds.unsigned_abs() < 1 << 32 => seconds * 1_000_000_000 + now.tv_nsec,
        _ => -1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_adjustment_counts_from_its_offset_unless_that_is_far() {
        let before = current_time_millis();
        let between = nanos_since(1_000_000_000) / 1_000_000 + 1_000_000_000_000;
        assert!((before..=current_time_millis()).contains(&between));
        assert_eq!([i64::MIN, -1 << 32, 1 << 34].map(|offset| nanos_since(offset)), [-1; 3]);
    }
}
