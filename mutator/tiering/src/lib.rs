//! Decides what is compiled and when, and gets it from the JIT service.
//!
//! Invariant: short of `-Xcomp`, a Java thread never waits for the service. It only adds tasks to a queue, which one
//! background thread serves.

mod answers;
mod checks;
mod client;
mod docket;
mod history;
mod quarantine;
mod queue;
mod results;
mod stats;
mod thresholds;

use std::sync::atomic::Ordering::Relaxed;

use craton_jit_protocol::Task;
use craton_layout::profile::Trap;
use craton_layout::{Bci, Class, Method, Ptr};
use craton_options::{TierMode, VmOptions};
use craton_runtime::{Code, Thread, Tiering};

use crate::history::{Histories, Sample};
use crate::queue::Queue;
pub use crate::stats::{Stats, stats};
use crate::thresholds::Thresholds;

/// The VM need not exist yet. Nothing starts until enough code has been interpreted.
pub fn create(options: &VmOptions) -> &'static dyn Tiering {
    let thresholds = Thresholds::of(options.tiers);
    let queue = Queue::new(thresholds.service_start);
    Box::leak(Box::new(Policy { mode: options.tiers, thresholds, histories: Histories::default(), queue }))
}

struct Policy {
    mode: TierMode,
    thresholds: &'static Thresholds,
    histories: Histories,
    queue: Queue,
}

impl Policy {
    fn submit(&self, thread: &Thread, task: Task) {
        self.queue.push(task);
        if self.mode == TierMode::Eager {
            self.start_client_after(0);
            thread.blocked(|| self.queue.wait_for(task));
        }
    }

    /// Notes calls and back edges that were interpreted.
    fn start_client_after(&self, events: i32) {
        if self.queue.is_time_to_start(events) {
            // SAFETY: `create` has leaked the only policy.
            let policy = unsafe { &*std::ptr::from_ref(self) };
            client::start(&policy.queue, &policy.histories);
        }
    }
}

impl Tiering for Policy {
    fn initial_countdown(&self) -> i32 {
        self.thresholds.baseline
    }

    fn hot(
        &self,
        thread: &'static Thread,
        method: Ptr<Method>,
        bci: Bci,
        is_interpreted: bool,
    ) -> Option<&'static Code> {
        let (state, thresholds) = (method.state(), self.thresholds);
        state.countdown.store(thresholds.period, Relaxed);
        if self.mode == TierMode::Interpreter {
            return None;
        }
        let entries = state.profile.get().map_or(0, |profile| profile.entries.load(Relaxed));
        let sample = Sample { method, bci, is_interpreted, entries, backlog: self.queue.backlog() };
        let history = self.histories.of(method);
        let task = history.lock().sample(sample, thresholds);
        if let Some(task) = task {
            self.submit(thread, task);
        }
        if is_interpreted {
            self.start_client_after(if task.is_some() { thresholds.baseline } else { thresholds.period });
        }
        history.lock().loop_code(bci)
    }

    fn should_retire(&self, code: &'static Code, trap: Option<Trap>, is_new: bool) -> bool {
        stats::update(|stats| stats.deoptimizations += 1);
        let exits = code.exits.fetch_add(1, Relaxed).saturating_add(1);
        self.histories.of(code.method).lock().should_retire(trap, is_new, exits)
    }

    fn retired(&self, code: &'static Code) {
        stats::update(|stats| stats.retired_methods += 1);
        self.histories.of(code.method).lock().retired(task_of(code));
    }

    fn mark(&self) -> u64 {
        self.queue.mark()
    }

    fn has_passed(&self, mark: u64) -> bool {
        self.queue.has_passed(mark)
    }

    fn unloaded(&self, _: &[Ptr<Class>]) {}

    fn forget(&self, method: Ptr<Method>) {
        self.histories.forget(method);
    }
}

/// The task that gives such code.
fn task_of(code: &Code) -> Task {
    let method = code.method;
    code.optimized().map_or(Task::Baseline(method), |maps| Task::Optimize { method, osr_bci: maps.osr_bci })
}
