//! The values that the mutator has reported from its heap, kept from one compilation to the next.
//!
//! Invariant: the cache holds only values that cannot change. A zero or `null` counts as such only in a final field.

use craton_jit_protocol::{Answer, Read};
use rustc_hash::FxHashMap;

/// Bounds the cache; it starts again when full.
const MAX_CACHED: usize = 1 << 18;

/// The other end of `Reply::Reads`.
pub trait Mutator {
    /// One round trip. An answer may be missing, and others may be volunteered.
    fn ask(&mut self, reads: Vec<Read>) -> Vec<(Read, Answer)>;
}

/// For how long the value of a place holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifetime {
    Final,
    /// For ever, once it is not the default.
    Stable,
    Mutable,
}

pub struct Heap {
    mutator: Box<dyn Mutator>,
    cache: FxHashMap<Read, Answer>,
}

impl Heap {
    pub fn new(mutator: Box<dyn Mutator>) -> Heap {
        Heap { mutator, cache: FxHashMap::default() }
    }

    pub fn forget_all(&mut self) {
        self.cache.clear();
    }

    pub(crate) fn cached(&self, read: Read) -> Option<Answer> {
        self.cache.get(&read).copied()
    }

    /// Keeps a value that has turned out to be final.
    pub(crate) fn keep(&mut self, read: Read, answer: Answer) {
        self.cache.insert(read, answer);
    }

    pub(crate) fn forget(&mut self, read: Read) {
        self.cache.remove(&read);
    }

    /// Asks for all of `wanted` at once; the answers are in the same order.
    pub(crate) fn fetch(&mut self, wanted: &[(Read, Lifetime)]) -> Vec<Answer> {
        if self.cache.len() > MAX_CACHED {
            self.cache.clear();
        }
        let mut received = self.mutator.ask(wanted.iter().map(|&(read, _)| read).collect()).into_iter();
        let mut answers = Vec::with_capacity(wanted.len());
        for &(read, lifetime) in wanted {
            let answer = received.next().filter(|&(to, _)| to == read).map_or(Answer::Unknown, |(_, answer)| answer);
            self.learn(read, answer, lifetime);
            answers.push(answer);
        }
        received.for_each(|(read, answer)| self.learn(read, answer, Lifetime::Stable));
        answers
    }

    fn learn(&mut self, read: Read, answer: Answer, lifetime: Lifetime) {
        let lasts = match lifetime {
            Lifetime::Final => true,
            Lifetime::Stable => !is_default(answer),
            Lifetime::Mutable => false,
        };
        if lasts && answer != Answer::Unknown {
            self.keep(read, answer);
        }
    }
}

pub(crate) fn is_default(answer: Answer) -> bool {
    matches!(answer, Answer::Null | Answer::Bits(0))
}

#[cfg(test)]
mod tests {
    use craton_abi::code::ObjectId;
    use craton_jit_protocol::Object;
    use craton_layout::{BasicType, Ptr};

    use super::*;

    /// Answers each read with its offset, and volunteers offsets 0 and 100.
    struct Offsets;

    fn read(offset: u32) -> Read {
        // SAFETY: the pointer is only compared.
        let class = unsafe { Ptr::from_address(64) }.unwrap();
        Read { object: Object::Other { id: ObjectId(1), class, length: 0 }, offset, basic_type: BasicType::Int }
    }

    impl Mutator for Offsets {
        fn ask(&mut self, reads: Vec<Read>) -> Vec<(Read, Answer)> {
            let all = reads.into_iter().chain([read(0), read(100)]);
            all.map(|read| (read, Answer::Bits(read.offset.into()))).collect()
        }
    }

    #[test]
    fn keeps_only_what_cannot_change() {
        let mut heap = Heap::new(Box::new(Offsets));
        let wanted = [(read(0), Lifetime::Stable), (read(4), Lifetime::Stable), (read(8), Lifetime::Mutable)];
        assert_eq!(heap.fetch(&wanted), [0, 4, 8].map(Answer::Bits));
        let cached = [0, 4, 8, 100].map(|offset| heap.cached(read(offset)));
        assert_eq!(cached, [None, Some(Answer::Bits(4)), None, Some(Answer::Bits(100))]);
        heap.fetch(&[(read(0), Lifetime::Final)]);
        assert_eq!(heap.cached(read(0)), Some(Answer::Bits(0)));
    }
}
