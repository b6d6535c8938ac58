//! Decides whose launch goes to the device next, so that a VM with many threads cannot crowd out another.

use parking_lot::{Condvar, Mutex};

/// Enough to keep the copy engines and the processors busy together.
const MAX_RUNNING: usize = 4;

#[derive(Default)]
pub struct Turns {
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// Each entry is a ticket and the pid of its VM.
#[derive(Default)]
struct Queue {
    tickets: u64,
    waiting: Vec<(u64, i32)>,
    running: Vec<(u64, i32)>,
}

impl Queue {
    /// The oldest launch of the VMs that have the fewest running, if there is room for one.
    fn next(&self) -> Option<(u64, i32)> {
        let load = |vm: i32| self.running.iter().filter(|entry| entry.1 == vm).count();
        let next = self.waiting.iter().copied().min_by_key(|&(ticket, vm)| (load(vm), ticket));
        next.filter(|_| self.running.len() < MAX_RUNNING)
    }
}

impl Turns {
    pub fn take<T>(&self, vm: i32, launch: impl FnOnce() -> T) -> T {
        let mut queue = self.queue.lock();
        queue.tickets += 1;
        let entry = (queue.tickets, vm);
        queue.waiting.push(entry);
        self.changed.wait_while(&mut queue, |queue| queue.next() != Some(entry));
        queue.waiting.retain(|other| *other != entry);
        queue.running.push(entry);
        drop(queue);
        self.changed.notify_all();

        let result = launch();
        self.queue.lock().running.retain(|other| *other != entry);
        self.changed.notify_all();
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vm_with_nothing_running_goes_before_older_launches_of_a_busy_one() {
        let mut queue = Queue { tickets: 7, running: vec![(1, 7); MAX_RUNNING], waiting: vec![(5, 7), (6, 8), (7, 9)] };
        assert_eq!(queue.next(), None);
        queue.running.pop();
        assert_eq!(queue.next(), Some((6, 8)));
    }
}
