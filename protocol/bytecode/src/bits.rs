//! Small sets of slot numbers.
//!
//! Invariant: sets that are combined have the same capacity.

use smallvec::{SmallVec, smallvec};

/// A set of numbers below a fixed capacity; up to 128 need no allocation.
#[derive(Debug, PartialEq, Eq)]
pub struct BitSet(SmallVec<[u64; 2]>);

impl BitSet {
    pub fn new(capacity: usize) -> BitSet {
        BitSet(smallvec![0; capacity.div_ceil(64)])
    }

    #[inline]
    pub fn contains(&self, bit: usize) -> bool {
        contains(&self.0, bit)
    }

    /// Does nothing beyond the capacity.
    #[inline]
    pub fn set(&mut self, bit: usize, present: bool) {
        if let Some(word) = self.0.get_mut(bit / 64) {
            *word = *word & !(1 << (bit % 64)) | u64::from(present) << (bit % 64);
        }
    }

    #[inline]
    pub fn union_with(&mut self, other: &BitSet) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    #[inline]
    pub fn subtract(&mut self, other: &BitSet) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }

    /// Removes the members that `keep` rejects.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        for (index, word) in self.0.iter_mut().enumerate() {
            ones(&[*word]).filter(|bit| !keep(index * 64 + bit)).for_each(|bit| *word &= !(1 << bit));
        }
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        ones(&self.0)
    }
}

impl Clone for BitSet {
    // The derived version copies word by word, through an iterator.
    #[inline]
    fn clone(&self) -> BitSet {
        BitSet(SmallVec::from_slice(&self.0))
    }
}

#[inline]
pub(crate) fn contains(words: &[u64], bit: usize) -> bool {
    words.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)
}

#[inline]
pub(crate) fn ones(words: &[u64]) -> impl Iterator<Item = usize> + '_ {
    words.iter().enumerate().flat_map(|(index, &word)| {
        let nonzero = |word: u64| (word != 0).then_some(word);
        std::iter::successors(nonzero(word), move |word| nonzero(word & (word - 1)))
            .map(move |word| index * 64 + word.trailing_zeros() as usize)
    })
}
