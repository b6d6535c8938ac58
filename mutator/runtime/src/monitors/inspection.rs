//! Tells who owns and who waits for each monitor, for thread dumps.

use craton_layout::ObjRef;

use super::table::{Identity, Owner, Queue, Sleeper, for_each_monitor};
use crate::{Handle, Thread};

/// An object that is locked or waited for. Only platform threads count as its owner and waiters.
pub struct LockState {
    pub object: Handle,
    pub owner: Option<&'static Thread>,
    pub entering: Vec<&'static Thread>,
    /// In `Object.wait`, and not yet notified.
    pub waiting: Vec<&'static Thread>,
}

impl Thread {
    /// `threads` are all threads, and they are stopped.
    pub fn lock_states(&self, threads: &[&'static Thread]) -> Vec<LockState> {
        let root = |reference| self.handle(ObjRef::from_compressed(reference));
        let mut states = Vec::new();
        let carriers = |queue: &Queue| {
            let sleepers = queue.0.iter().map(|waiter| &waiter.sleeper);
            sleepers
                .filter_map(|sleeper| if let Sleeper::Carrier(thread) = sleeper { Some(*thread) } else { None })
                .collect()
        };
        for_each_monitor(|monitor| {
            let owner =
                threads.iter().copied().find(|thread| monitor.owner == Owner::Thread(Identity::platform(thread)));
            let (entering, waiting) = (carriers(&monitor.entering_carriers), carriers(&monitor.waiting));
            states.extend(root(monitor.object).map(|object| LockState { object, owner, entering, waiting }));
        });
        for &thread in threads.iter().filter(|thread| !thread.carries_virtual_thread()) {
            for object in thread.fast_locked().filter_map(root) {
                match states.iter_mut().find(|state| state.object.is(object)) {
                    Some(state) => state.owner = Some(thread),
                    None => states.push(LockState { object, owner: Some(thread), entering: vec![], waiting: vec![] }),
                }
            }
        }
        states
    }
}
