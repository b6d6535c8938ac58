//! The one interface through which the optimizer reads mutable metadata and heap constants.
//!
//! Invariant: a question is put to the world once and its answer is kept in the [`Transcript`]. A compilation thus sees
//! one unchanging world, and an oracle that starts from its transcript repeats it.

mod constants;
mod heap;
mod hierarchy;
mod profile;
mod resolution;

use std::sync::Arc;

use craton_abi::code::Fact;
use craton_jit_protocol::{Answer, Observation, Read};
use craton_layout::{Class, ClassState, Method, Ptr};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub use constants::{is_trusted_final, stable_dimensions};
pub use heap::{Heap, Mutator};
pub use profile::{MethodProfile, executed_sites};
pub use resolution::Resolution;

/// Everything mutable that one compilation has read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transcript {
    resolutions: FxHashMap<(Ptr<Class>, u16), Resolution>,
    profiles: FxHashMap<Ptr<Method>, Arc<MethodProfile>>,
    initialized: FxHashMap<Ptr<Class>, bool>,
    initializing: FxHashMap<Ptr<Class>, bool>,
    overridden: FxHashMap<Ptr<Method>, bool>,
    newest: FxHashMap<Ptr<Method>, Ptr<Method>>,
    classes: FxHashMap<ClassQuestion, Option<Ptr<Class>>>,
    selections: FxHashMap<Selection, Option<Ptr<Method>>>,
    reads: FxHashMap<Read, Answer>,
}

/// The class of a receiver, and the method called.
type Selection = (Ptr<Class>, Ptr<Method>);

/// A question that a class, or none, answers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum ClassQuestion {
    ArrayOf(Ptr<Class>),
    FirstSubclass(Ptr<Class>),
    Implementor(Ptr<Class>),
    /// The name as the loader of the class knows it.
    Named(Ptr<Class>, Box<[u8]>),
}

/// Serves one compilation.
pub struct Oracle<'a> {
    heap: &'a mut Heap,
    transcript: Transcript,
    facts: Vec<Fact>,
    assumed: FxHashSet<Fact>,
    observations: Vec<Observation>,
    observed: FxHashSet<Observation>,
}

impl<'a> Oracle<'a> {
    pub fn new(heap: &'a mut Heap) -> Self {
        Self::replaying(heap, Transcript::default())
    }

    /// An oracle that answers from `transcript` wherever it can.
    pub fn replaying(heap: &'a mut Heap, transcript: Transcript) -> Self {
        let (facts, assumed, observations, observed) = Default::default();
        Oracle { heap, transcript, facts, assumed, observations, observed }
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

    /// What the code depends on, and what was read to make it.
    pub fn finish(self) -> (Vec<Fact>, Transcript) {
        (self.facts, self.transcript)
    }

    /// Whether the class is initialized; the code then depends on that.
    pub fn is_initialized(&mut self, class: Ptr<Class>) -> bool {
        let initialized = *self.transcript.initialized.entry(class).or_insert_with(|| class.is_initialized());
        if initialized {
            self.assume(Fact::Initialized(class));
        }
        initialized
    }

    /// Whether initialization of the class has begun, whatever has come of it.
    pub fn has_begun_initializing(&mut self, class: Ptr<Class>) -> bool {
        *self.transcript.initializing.entry(class).or_insert_with(|| class.state() >= ClassState::Initializing)
    }
}
