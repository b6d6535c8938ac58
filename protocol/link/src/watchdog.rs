//! Tells a service that hangs from one that merely gets little of the processor.
//!
//! Invariant: wall time alone never convicts. It takes processor time spent without progress, or many separate looks
//! at a process that is asleep; a suspended machine gives only one such look.

use std::time::{Duration, Instant};

use crate::ServiceProcess;

const MAX_PROCESSOR_TIME: Duration = Duration::from_secs(3);
const MAX_IDLE_LOOKS: u32 = 12;

/// Watches one piece of work, from its start or its latest progress on.
#[derive(Debug)]
pub struct Watchdog {
    next_look: Instant,
    /// The service's processor time at the first look.
    first_time: Option<Duration>,
    idle_looks: u32,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self { next_look: Instant::now() + Self::INTERVAL, first_time: None, idle_looks: 0 }
    }
}

impl Watchdog {
    /// How often to call [`Watchdog::is_hung`] at least. More frequent calls cost nothing.
    pub const INTERVAL: Duration = Duration::from_millis(250);

    pub fn is_hung(&mut self, process: &ServiceProcess) -> bool {
        let now = Instant::now();
        if now < self.next_look {
            return false;
        }
        self.next_look = now + Self::INTERVAL;
        // A process that is gone has closed its link.
        process.processor_time().is_some_and(|time| self.look(time, process.is_asleep()))
    }

    fn look(&mut self, time: Duration, is_asleep: bool) -> bool {
        self.idle_looks += u32::from(is_asleep);
        time.saturating_sub(*self.first_time.get_or_insert(time)) >= MAX_PROCESSOR_TIME
            || self.idle_looks > MAX_IDLE_LOOKS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The look that convicts a service which runs for `millis` between looks.
    fn convicting_look((millis, is_asleep): (u64, bool)) -> Option<u64> {
        let mut watchdog = Watchdog::default();
        (0..1000).find(|look| watchdog.look(Duration::from_millis(7000 + look * millis), is_asleep))
    }

    #[test]
    fn a_spinning_or_sleeping_service_hangs_and_a_starved_one_does_not() {
        assert_eq!([(250, false), (1, true), (0, false)].map(convicting_look), [Some(12), Some(12), None]);
    }
}
