//! The dominator tree of the blocks built so far, and tables whose entries are visible in the blocks that they dominate.

use std::hash::Hash;
use std::ops::{Index, IndexMut};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::forwarding::Version;
use crate::{AliasSet, Block, Condition, Value};

#[derive(Clone)]
pub struct Scope {
    /// The forward edges so far.
    pub edges: u32,
    pub is_started: bool,
    pub can_restart: bool,
    pub anchor: Option<Value>,
    /// What the branch before it has shown.
    pub condition: Option<Condition>,
    /// Until the block is started: the last write that all edges share, and the writes that some have after it.
    pub memory: Version,
    pub merged_writes: AliasSet,
    dominator: Block,
    /// A further dominator, chosen as in a skew-binary list so that any is reached in logarithmic time.
    skip: Block,
    depth: u32,
}

pub struct Scopes(SecondaryMap<Block, Scope>);

impl Scopes {
    pub fn new() -> Scopes {
        let mut scopes = SecondaryMap::with_default(Scope {
            edges: 0,
            is_started: false,
            can_restart: false,
            anchor: None,
            condition: None,
            memory: 0,
            merged_writes: AliasSet::EMPTY,
            dominator: Block::ENTRY,
            skip: Block::ENTRY,
            depth: 0,
        });
        scopes[Block::ENTRY].is_started = true;
        Scopes(scopes)
    }

    pub fn add_forward_edge(&mut self, from: Block, to: Block) {
        let mut dominator = if self[to].edges == 0 { from } else { self[to].dominator };
        while !self.dominates(dominator, from) {
            dominator = self[dominator].dominator;
        }
        let (parent, further) = (&self[dominator], &self[self[dominator].skip]);
        let is_even = parent.depth - further.depth == further.depth - self[further.skip].depth;
        let (skip, depth) = (if is_even { further.skip } else { dominator }, parent.depth + 1);
        let scope = &mut self[to];
        (scope.dominator, scope.skip, scope.depth) = (dominator, skip, depth);
        scope.edges += 1;
    }

    pub fn dominates(&self, above: Block, mut below: Block) -> bool {
        let depth = self[above].depth;
        while self[below].depth > depth {
            let Scope { skip, dominator, .. } = self[below];
            below = if self[skip].depth >= depth { skip } else { dominator };
        }
        above == below
    }
}

impl Index<Block> for Scopes {
    type Output = Scope;

    fn index(&self, block: Block) -> &Scope {
        &self.0[block]
    }
}

impl IndexMut<Block> for Scopes {
    fn index_mut(&mut self, block: Block) -> &mut Scope {
        &mut self.0[block]
    }
}

/// A search looks at this many entries of a key at most.
const SEARCH_LIMIT: usize = 24;

pub struct ScopedMap<K, V> {
    latest: FxHashMap<K, u32>,
    /// Each with the index of the previous entry of its key.
    entries: Vec<(V, Block, Option<u32>)>,
}

impl<K, V> Default for ScopedMap<K, V> {
    fn default() -> Self {
        ScopedMap { latest: FxHashMap::default(), entries: Vec::new() }
    }
}

impl<K: Hash + Eq, V: Copy> ScopedMap<K, V> {
    pub fn reserve(&mut self, count: usize) {
        self.latest.reserve(count);
        self.entries.reserve(count);
    }

    pub fn insert(&mut self, key: K, value: V, block: Block) {
        let previous = self.latest.insert(key, self.entries.len() as u32);
        self.entries.push((value, block, previous));
    }

    /// The entries whose blocks dominate `block`, the latest first.
    pub fn visible<'a>(
        &'a self,
        key: &K,
        scopes: &'a Scopes,
        block: Block,
    ) -> impl Iterator<Item = (V, Block)> + use<'a, K, V> {
        let entry = |index: u32| &self.entries[index as usize];
        std::iter::successors(self.latest.get(key).copied().map(entry), move |latest| latest.2.map(entry))
            .take(SEARCH_LIMIT)
            .filter(move |entry| scopes.dominates(entry.1, block))
            .map(|entry| (entry.0, entry.1))
    }
}
