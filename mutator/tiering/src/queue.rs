//! The tasks on their way from Java threads to the client's thread.
//!
//! Invariant: a Java thread makes a system call here only to wake a client that sleeps with no deadline.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use craton_jit_protocol::Task;
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;
use rustix::event::{EventfdFlags, eventfd};

use crate::stats;

pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    /// The events left until the client starts; negative once it has.
    until_start: AtomicI64,
    backlog: AtomicU32,
    bell: OnceLock<OwnedFd>,
}

#[derive(Default)]
struct State {
    new: Vec<Task>,
    /// Each with the value of `pushed` before it came.
    unfinished: FxHashMap<Task, u64>,
    pushed: u64,
    wants_bell: bool,
    is_without_service: bool,
}

impl State {
    fn publish_length(&self) {
        stats::update(|stats| stats.queued_compilations = self.unfinished.len() as u64);
    }
}

impl Queue {
    pub fn new(events_until_start: i64) -> Queue {
        Queue {
            state: Mutex::default(),
            changed: Condvar::new(),
            until_start: events_until_start.into(),
            backlog: 0.into(),
            bell: OnceLock::new(),
        }
    }

    /// Counts events. One call in all returns true.
    pub fn is_time_to_start(&self, events: i32) -> bool {
        let events = i64::from(events) + 1;
        self.until_start.load(Relaxed) >= 0 && (0..events).contains(&self.until_start.fetch_sub(events, Relaxed))
    }

    /// How many optimizing compilations have no outcome yet.
    pub fn backlog(&self) -> u32 {
        self.backlog.load(Relaxed)
    }

    pub fn push(&self, task: Task) {
        self.backlog.fetch_add(weight(task), Relaxed);
        let mut state = self.state.lock();
        state.new.push(task);
        let number = state.pushed;
        state.unfinished.insert(task, number);
        state.pushed += 1;
        state.publish_length();
        let rings = std::mem::take(&mut state.wants_bell);
        drop(state);
        if let Some(bell) = self.bell.get().filter(|_| rings) {
            // A counter that is full wakes the client as well.
            let _ = rustix::io::write(bell, &1u64.to_ne_bytes());
        }
    }

    /// Returns once the task has an outcome, or there is no service.
    pub fn wait_for(&self, task: Task) {
        let is_pending = |state: &mut State| state.unfinished.contains_key(&task) && !state.is_without_service;
        self.changed.wait_while(&mut self.state.lock(), is_pending);
    }

    /// Also drops the new tasks whose methods have been unloaded, as no service may come to take them.
    pub fn mark(&self) -> u64 {
        let is_dead = |task: &mut Task| task.method().class.is_unloaded();
        let dead: Vec<Task> = self.state.lock().new.extract_if(.., is_dead).collect();
        dead.into_iter().for_each(|task| self.finish(task));
        self.state.lock().pushed
    }

    /// Whether the tasks before the mark have finished, or are waiting for a service with methods that still live.
    pub fn has_passed(&self, mark: u64) -> bool {
        let state = self.state.lock();
        let is_stalled = state.is_without_service || self.until_start.load(Relaxed) >= 0;
        let is_harmless = |task: &Task| is_stalled && !task.method().class.is_unloaded();
        state.unfinished.iter().all(|(task, &number)| number >= mark || is_harmless(task))
    }

    /// An `eventfd` that becomes readable at the first `push` after [`Queue::ask_for_bell`].
    pub fn bell(&self) -> std::io::Result<BorrowedFd<'_>> {
        if let Some(bell) = self.bell.get() {
            return Ok(bell.as_fd());
        }
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(self.bell.get_or_init(|| bell).as_fd())
    }

    /// Returns false, and asks for nothing, if tasks are waiting.
    pub fn ask_for_bell(&self) -> bool {
        let mut state = self.state.lock();
        state.wants_bell = state.new.is_empty();
        state.wants_bell
    }

    pub fn take(&self) -> Vec<Task> {
        std::mem::take(&mut self.state.lock().new)
    }

    pub fn finish(&self, task: Task) {
        self.backlog.fetch_sub(weight(task), Relaxed);
        let mut state = self.state.lock();
        state.unfinished.remove(&task);
        state.publish_length();
        drop(state);
        self.changed.notify_all();
    }

    pub fn set_has_service(&self, has_service: bool) {
        self.state.lock().is_without_service = !has_service;
        self.changed.notify_all();
    }
}

fn weight(task: Task) -> u32 {
    matches!(task, Task::Optimize { .. }).into()
}
