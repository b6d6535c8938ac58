//! The list of a class's saved code.
//!
//! A method may have several versions of its optimized code. An early one needs little and is soon installed; a later
//! one takes over when the program has got as far as it had in the run that compiled it.
//!
//! Invariant: the versions of one task are in the order in which they are installed, and none is installed twice.

use craton_cache::Key;
use craton_jit_protocol::Task;
use craton_layout::{Bci, Class, Ptr};
use serde::{Deserialize, Serialize};

use crate::saving::index_of;

const MAX_VERSIONS: usize = 4;

/// A task, within its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Baseline { method: u16 },
    Optimized { method: u16, osr_bci: Option<Bci> },
}

impl Purpose {
    pub fn of(task: Task) -> Option<Purpose> {
        let method = index_of(task.method())?;
        Some(match task {
            Task::Baseline(_) => Purpose::Baseline { method },
            Task::Optimize { osr_bci, .. } => Purpose::Optimized { method, osr_bci },
        })
    }

    pub fn task(self, class: Ptr<Class>) -> Option<Task> {
        let find = |index: u16| class.methods.get(usize::from(index)).map(Ptr::to);
        Some(match self {
            Purpose::Baseline { method } => Task::Baseline(find(method)?),
            Purpose::Optimized { method, osr_bci } => Task::Optimize { method: find(method)?, osr_bci },
        })
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Version {
    purpose: Purpose,
    /// That of its blocks.
    key: [u8; 16],
    /// This run has installed it.
    #[serde(skip)]
    is_used: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Shelf {
    versions: Vec<Version>,
}

impl Shelf {
    /// Those that no later one has superseded, the latest first.
    pub fn wanted_versions(&self) -> Vec<(Purpose, Key)> {
        let mut served = Vec::new();
        let wanted = self.versions.iter().rev().filter(|version| {
            served.extend(version.is_used.then_some(version.purpose));
            !served.contains(&version.purpose)
        });
        wanted.map(|version| (version.purpose, Key(u128::from_le_bytes(version.key)))).collect()
    }

    /// Whether the version is still listed, and no later one has been installed.
    pub fn is_wanted(&self, purpose: Purpose, key: Key) -> bool {
        let own = self.versions.iter().rev().filter(|version| version.purpose == purpose);
        own.take_while(|version| !version.is_used).any(|version| version.key == key.bytes())
    }

    pub fn note_used(&mut self, key: Key) {
        self.versions.iter_mut().filter(|version| version.key == key.bytes()).for_each(|it| it.is_used = true);
    }

    pub fn remove(&mut self, key: Key) {
        self.versions.retain(|version| version.key != key.bytes());
    }

    /// Lists code that has just been installed: after the versions that this run has used, and before the others.
    pub fn add(&mut self, purpose: Purpose, key: Key) {
        self.remove(key);
        let (mut own, others): (Vec<_>, _) = self.versions.iter().partition(|version| version.purpose == purpose);
        self.versions = others;
        if matches!(purpose, Purpose::Baseline { .. }) {
            own.clear();
        } else if own.len() >= MAX_VERSIONS {
            // The first version serves the start of a run, and the last its end.
            own.remove(own.iter().rposition(|version: &Version| !version.is_used).unwrap_or(1));
        }
        let place = own.iter().rposition(|version| version.is_used).map_or(0, |index| index + 1);
        own.insert(place, Version { purpose, key: key.bytes(), is_used: true });
        self.versions.extend(own);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WHOLE: Purpose = Purpose::Optimized { method: 0, osr_bci: None };

    fn next_run(shelf: &Shelf) -> Shelf {
        postcard::from_bytes(&postcard::to_stdvec(shelf).unwrap()).unwrap()
    }

    fn latest_first(shelf: &Shelf) -> Vec<u128> {
        next_run(shelf).wanted_versions().iter().map(|(_, key)| key.0).collect()
    }

    #[test]
    fn new_code_goes_between_the_versions_that_were_used_and_those_that_wait() {
        let mut shelf = Shelf::default();
        [1, 2, 3].into_iter().for_each(|key| shelf.add(WHOLE, Key(key)));
        let mut shelf = next_run(&shelf);
        shelf.note_used(Key(2));
        assert_eq!([1, 2, 3].map(|key| shelf.is_wanted(WHOLE, Key(key))), [false, false, true]);
        shelf.add(WHOLE, Key(4));
        assert_eq!(latest_first(&shelf), [3, 4, 2, 1]);
        shelf.add(WHOLE, Key(5));
        assert_eq!(latest_first(&shelf), [5, 4, 2, 1]);
        assert!(!shelf.is_wanted(WHOLE, Key(3)));
    }

    #[test]
    fn baseline_code_has_one_version() {
        let mut shelf = Shelf::default();
        shelf.add(WHOLE, Key(1));
        [2, 3].into_iter().for_each(|key| shelf.add(Purpose::Baseline { method: 0 }, Key(key)));
        assert_eq!(latest_first(&shelf), [3, 1]);
    }
}
