//! The two clocks of `java.lang.System`.

use rustix::time::{ClockId, clock_gettime};

pub extern "C" fn nano_time() -> i64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

pub extern "C" fn current_time_millis() -> i64 {
    let now = clock_gettime(ClockId::Realtime);
    now.tv_sec * 1000 + now.tv_nsec / 1_000_000
}
