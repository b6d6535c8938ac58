//! The tasks that the client has taken on, and which of them is to blame when the service fails.
//!
//! A failure makes suspects of all tasks in flight. Each suspect is then sent alone, and one that is there at a second
//! failure is the culprit. The service's word is not needed, so this works however it fails.
//!
//! Invariant: a task is in exactly one list until it is finished or convicted.

use std::collections::VecDeque;

use craton_jit_protocol::Task;

#[derive(Default)]
pub struct Docket {
    waiting: Vec<Task>,
    in_flight: Vec<Task>,
    suspects: VecDeque<Task>,
    /// The one task in flight is a suspect.
    is_on_trial: bool,
}

impl Docket {
    pub fn add(&mut self, tasks: Vec<Task>) {
        self.waiting.extend(tasks);
    }

    pub fn in_flight(&self) -> &[Task] {
        &self.in_flight
    }

    pub fn is_on_trial(&self) -> bool {
        self.is_on_trial
    }

    fn has_suspects(&self) -> bool {
        self.is_on_trial || !self.suspects.is_empty()
    }

    /// The tasks to send now, which are in flight from here on.
    pub fn next_batch(&mut self) -> Vec<Task> {
        let mut batch = Vec::new();
        if !self.has_suspects() {
            batch = std::mem::take(&mut self.waiting);
        } else if self.in_flight.is_empty() {
            // Baseline code is quick to make and urgent, so it goes between trials.
            batch.extend(self.waiting.extract_if(.., |task| matches!(task, Task::Baseline(_))));
            self.is_on_trial = batch.is_empty();
            batch.extend(self.suspects.pop_front_if(|_| self.is_on_trial));
        }
        self.in_flight.extend(&batch);
        batch
    }

    pub fn finish(&mut self, task: Task) {
        self.in_flight.retain(|&other| other != task);
        self.is_on_trial = false;
    }

    /// The instance that had the tasks in flight has ended. Gives the culprit, if this shows one.
    pub fn recover(&mut self, was_own_fault: bool) -> Option<Task> {
        let mut lost = std::mem::take(&mut self.in_flight);
        match (was_own_fault, std::mem::take(&mut self.is_on_trial)) {
            (true, true) => return lost.pop(),
            (false, false) => self.waiting.extend(lost),
            _ => self.suspects.extend(lost),
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use craton_layout::Ptr;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn task(number: usize) -> Task {
        // SAFETY: the pointer is only compared.
        let method = unsafe { Ptr::from_address(number as u32 + 1) }.unwrap();
        if number.is_multiple_of(2) { Task::Baseline(method) } else { Task::Optimize { method, osr_bci: None } }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        /// Each step adds a task, kills the service from outside, or lets it work on one task, which may be fatal.
        #[test]
        fn exactly_the_fatal_tasks_are_convicted(is_fatal in vec(any::<bool>(), 1..12), steps in vec(0..8usize, 0..60)) {
            let tasks: Vec<_> = (0..is_fatal.len()).map(task).collect();
            let (mut docket, mut new) = (Docket::default(), tasks.iter().copied());
            let mut outcomes = vec![Vec::new(); tasks.len()];
            let number_of = |task| tasks.iter().position(|&other| other == task).unwrap();
            for step in steps.into_iter().chain([0, 3].into_iter().cycle().take(400)) {
                docket.next_batch();
                match (step, docket.in_flight()) {
                    (0 | 1, _) => docket.add(new.next().into_iter().collect()),
                    (2, _) => prop_assert_eq!(docket.recover(false), None),
                    (_, []) => {}
                    (_, in_flight) => {
                        let task = in_flight[step % in_flight.len()];
                        if !is_fatal[number_of(task)] {
                            docket.finish(task);
                            outcomes[number_of(task)].push(false);
                        } else if let Some(culprit) = docket.recover(true) {
                            outcomes[number_of(culprit)].push(true);
                        }
                    }
                }
            }
            prop_assert_eq!(outcomes, is_fatal.iter().map(|&is_fatal| vec![is_fatal]).collect::<Vec<_>>());
        }
    }
}
