//! The free parts of an address range, for memory that is given back in pieces.
//!
//! Invariant: no two free ranges touch or overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct FreeRanges {
    /// The end for each start.
    by_start: BTreeMap<usize, usize>,
    /// Length and start.
    by_length: BTreeSet<(usize, usize)>,
    bytes: usize,
}

impl FreeRanges {
    pub const fn new() -> FreeRanges {
        FreeRanges { by_start: BTreeMap::new(), by_length: BTreeSet::new(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The start of `size` bytes, from about the smallest range that has them.
    pub fn take(&mut self, size: usize, alignment: usize) -> Option<usize> {
        let smallest = |length: usize| self.by_length.range((length, 0)..).next().copied();
        let fits = |&(length, start): &(usize, usize)| start.next_multiple_of(alignment) + size <= start + length;
        let (length, start) = smallest(size).filter(fits).or_else(|| smallest(size + alignment - 1))?;
        let taken = start.next_multiple_of(alignment);
        self.remove(start..start + length);
        self.insert(start..taken);
        self.insert(taken + size..start + length);
        Some(taken)
    }

    /// Frees a range that is in use, and returns it together with its free neighbours.
    pub fn give(&mut self, range: Range<usize>) -> Range<usize> {
        let below = self.by_start.range(..range.end).next_back().map(|(&start, &end)| start..end);
        assert!(below.as_ref().is_none_or(|below| below.end <= range.start), "{range:x?} is free already");
        let below = below.filter(|below| below.end == range.start);
        let above = self.by_start.get(&range.end).map(|&end| range.end..end);
        let start = below.as_ref().map_or(range.start, |below| below.start);
        let end = above.as_ref().map_or(range.end, |above| above.end);
        below.into_iter().chain(above).for_each(|neighbour| self.remove(neighbour));
        self.insert(start..end);
        start..end
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.by_start.insert(range.start, range.end);
            self.by_length.insert((range.len(), range.start));
            self.bytes += range.len();
        }
    }

    fn remove(&mut self, range: Range<usize>) {
        self.by_start.remove(&range.start);
        self.by_length.remove(&(range.len(), range.start));
        self.bytes -= range.len();
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const WHOLE: Range<usize> = 3..2000;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pieces_are_aligned_and_apart_and_coalesce(steps in vec((1..200usize, 0..7u32, any::<bool>()), 0..100)) {
            let (mut free, mut taken) = (FreeRanges::new(), Vec::<Range<usize>>::new());
            free.give(WHOLE);
            for (size, shift, gives) in steps {
                if gives && !taken.is_empty() {
                    free.give(taken.swap_remove(size % taken.len()));
                } else if let Some(start) = free.take(size, 1 << shift) {
                    prop_assert!(start.is_multiple_of(1 << shift) && WHOLE.start <= start && start + size <= WHOLE.end);
                    prop_assert!(taken.iter().all(|other| other.end <= start || start + size <= other.start));
                    taken.push(start..start + size);
                }
                prop_assert_eq!(free.bytes() + taken.iter().map(Range::len).sum::<usize>(), WHOLE.len());
            }
            taken.into_iter().for_each(|range| _ = free.give(range));
            prop_assert_eq!(free.take(WHOLE.len(), 1), Some(WHOLE.start));
        }
    }
}
