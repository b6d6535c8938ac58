//! The one interface through which the optimizer reads mutable metadata and heap constants.
//!
//! Invariant: a question is put to the world once and its answer is kept in the [`Transcript`]. A compilation thus sees
//! one unchanging world, and an oracle that starts from its transcript repeats it.

mod constants;
mod heap;
mod hierarchy;
mod profile;
mod resolution;
mod transcript;

use craton_abi::code::Fact;
use craton_jit_protocol::Observation;
use craton_layout::{Class, ClassState, Ptr};
use rustc_hash::FxHashSet;

pub use constants::{is_trusted_final, stable_dimensions};
pub use heap::{Heap, Mutator};
pub use profile::{MethodProfile, executed_sites};
pub use resolution::Resolution;
pub use transcript::Transcript;

/// Serves one compilation.
pub struct Oracle<'a> {
    heap: &'a mut Heap,
    transcript: Transcript,
    witness: Option<&'a dyn Fn(&Transcript)>,
    facts: Vec<Fact>,
    assumed: FxHashSet<Fact>,
    observations: Vec<Observation>,
    observed: FxHashSet<Observation>,
}

impl<'a> Oracle<'a> {
    /// `witness` gets each new entry of the transcript.
    pub fn new(heap: &'a mut Heap, witness: Option<&'a dyn Fn(&Transcript)>) -> Self {
        Oracle { witness, ..Self::replaying(heap, Transcript::default()) }
    }

    /// An oracle that answers from `transcript` wherever it can.
    pub fn replaying(heap: &'a mut Heap, transcript: Transcript) -> Self {
        let (facts, assumed, observations, observed) = Default::default();
        Oracle { heap, transcript, witness: None, facts, assumed, observations, observed }
    }

    /// Makes the code depend on `fact`.
    pub fn assume(&mut self, fact: Fact) {
        if self.assumed.insert(fact) {
            self.facts.push(fact);
        }
    }

    /// Notes an answer that the code is built on, and that another run has to check.
    fn observe(&mut self, observation: Observation) {
        if self.observed.insert(observation) {
            self.observations.push(observation);
        }
    }

    pub fn take_observations(&mut self) -> Vec<Observation> {
        std::mem::take(&mut self.observations)
    }

    /// What the code depends on.
    pub fn finish(self) -> Vec<Fact> {
        self.facts
    }

    /// Whether the class is initialized; the code then depends on that.
    pub fn is_initialized(&mut self, class: Ptr<Class>) -> bool {
        let initialized = self.recall(|it| &mut it.initialized, class, |_| class.is_initialized());
        if initialized {
            self.assume(Fact::Initialized(class));
        }
        initialized
    }

    /// Whether initialization of the class has begun, whatever has come of it.
    pub fn has_begun_initializing(&mut self, class: Ptr<Class>) -> bool {
        self.recall(|it| &mut it.initializing, class, |_| class.state() >= ClassState::Initializing)
    }
}
