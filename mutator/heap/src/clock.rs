//! Times work by the processor time of the calling thread, which a busy machine does not inflate.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy)]
pub struct WorkTimer(Duration);

impl WorkTimer {
    pub fn start() -> Self {
        Self(clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default())
    }

    /// Called on the thread that started it.
    pub fn elapsed(self) -> Duration {
        Self::start().0.saturating_sub(self.0)
    }
}
