//! Numbers values in the order in which they first appear.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Dictionary<T> {
    pub entries: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Dictionary<T> {
    fn default() -> Self {
        Dictionary { entries: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Dictionary<T> {
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.entries.push(value.clone());
            self.entries.len() as u32 - 1
        })
    }
}
