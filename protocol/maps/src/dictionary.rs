//! Numbers values in the order in which they first appear.

use std::borrow::Borrow;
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

impl<T: Eq + Hash> Dictionary<T> {
    /// Only a new value is copied.
    pub fn number<Q: Eq + Hash + ToOwned<Owned = T> + ?Sized>(&mut self, value: &Q) -> u32
    where
        T: Borrow<Q>,
    {
        self.numbers.get(value).copied().unwrap_or_else(|| {
            let number = self.entries.len() as u32;
            self.entries.push(value.to_owned());
            self.numbers.insert(value.to_owned(), number);
            number
        })
    }
}
