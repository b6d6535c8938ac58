//! Saved code on its way to being installed: it waits until its class is linked, and then until its premises hold.

use craton_cache::Key;
use craton_jit_protocol::Task;
use craton_layout::ClassState;
use craton_runtime::Thread;

use crate::loading::Checker;
use crate::miss::Miss;
use crate::record::Record;
use crate::shelf::Purpose;
use crate::{Archive, Installer, State};

pub struct Candidate {
    pub task: Task,
    purpose: Purpose,
    key: Key,
    record: Box<Record>,
    /// The condition that failed last, and how.
    obstacle: usize,
    pub miss: Miss,
}

impl Archive {
    /// Tries each candidate once. Returns whether anything has changed. The thread is running, and polls.
    pub fn install_what_is_ready(&self, thread: &Thread, installer: &dyn Installer) -> bool {
        let mut has_changed = self.catch_up(&mut self.state.lock());
        let mut repeat = |count: fn(&State) -> usize, step: &dyn Fn(&mut State) -> bool| {
            let count = count(&self.state.lock());
            for _ in 0..count {
                has_changed |= step(&mut self.state.lock());
                thread.poll();
            }
        };
        repeat(|state| state.unlinked.len(), &|state| self.admit_next(state, installer));
        repeat(|state| state.candidates.len(), &|state| self.try_next(state, thread, installer));
        has_changed
    }

    /// Makes candidates of the code of the next class, if that is linked.
    fn admit_next(&self, state: &mut State, installer: &dyn Installer) -> bool {
        let Some(class) = state.unlinked.pop_front() else { return false };
        if class.state() == ClassState::Loaded {
            state.unlinked.push_back(class);
            return false;
        }
        let dossier = state.dossiers.get_mut(&class).expect("a class waits because it has a shelf");
        for (purpose, key) in dossier.shelf.versions().collect::<Vec<_>>() {
            // This run may have added it.
            if !dossier.shelf.is_wanted(purpose, key) {
                continue;
            }
            let Some((task, record)) = purpose.task(class).zip(self.store.record(key).map(Box::new)) else {
                dossier.shelf.remove(key);
                *state.stats.cache_misses.entry(Miss::Damaged).or_default() += 1;
                continue;
            };
            installer.expect(task);
            state.candidates.push_back(Candidate { task, purpose, key, record, obstacle: 0, miss: Miss::Unresolved });
        }
        true
    }

    fn try_next(&self, state: &mut State, thread: &Thread, installer: &dyn Installer) -> bool {
        let Some(mut candidate) = state.candidates.pop_front() else { return false };
        let Candidate { task, purpose, key, .. } = candidate;
        // The handles keep the constants alive until the code does.
        thread.scope(|| {
            let checker = Checker { thread, roster: &state.roster, record: &candidate.record };
            let changed = |field: &_, bits| self.varying.note_change(self.store.session, field, bits);
            let bindings = match checker.check(&mut candidate.obstacle, &changed) {
                Err(miss) if miss.may_pass() => {
                    state.candidates.push_back(Candidate { miss, ..candidate });
                    return false;
                }
                bindings => bindings,
            };
            let shelf = &mut state.dossiers.get_mut(&task.method().class).expect("a candidate has a shelf").shelf;
            let outcome = bindings.and_then(|bindings| {
                shelf.is_wanted(purpose, key).then_some(()).ok_or(Miss::Superseded)?;
                let maps = self.store.maps(task, key).ok_or(Miss::Damaged)?;
                installer.install(thread, task, bindings.apply(candidate.record.compiled, &maps)?)
            });
            match outcome {
                Ok(()) => shelf.note_used(key),
                Err(Miss::Damaged) => shelf.remove(key),
                Err(_) => {}
            }
            *outcome.map_or_else(
                |miss| state.stats.cache_misses.entry(miss).or_default(),
                |()| &mut state.stats.cached_methods,
            ) += 1;
            installer.conclude(task, outcome);
            true
        })
    }
}
