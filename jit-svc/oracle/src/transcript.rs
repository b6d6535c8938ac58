//! The record of all that one compilation has read and that can change.
//!
//! Invariant: a witness hears of each answer before the compiler does, so it has them all however the compiler ends.

use std::hash::Hash;
use std::sync::Arc;

use craton_jit_protocol::{Answer, Read};
use craton_layout::{Class, Method, Ptr};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{MethodProfile, Oracle, Resolution};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transcript {
    pub(crate) resolutions: FxHashMap<(Ptr<Class>, u16), Resolution>,
    pub(crate) profiles: FxHashMap<Ptr<Method>, Arc<MethodProfile>>,
    pub(crate) initialized: FxHashMap<Ptr<Class>, bool>,
    pub(crate) initializing: FxHashMap<Ptr<Class>, bool>,
    pub(crate) overridden: FxHashMap<Ptr<Method>, bool>,
    pub(crate) newest: FxHashMap<Ptr<Method>, Ptr<Method>>,
    pub(crate) classes: FxHashMap<ClassQuestion, Option<Ptr<Class>>>,
    pub(crate) selections: FxHashMap<Selection, Option<Ptr<Method>>>,
    pub(crate) reads: FxHashMap<Read, Answer>,
}

/// The class of a receiver, and the method called.
type Selection = (Ptr<Class>, Ptr<Method>);

/// A question that a class, or none, answers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum ClassQuestion {
    ArrayOf(Ptr<Class>),
    FirstSubclass(Ptr<Class>),
    Implementor(Ptr<Class>),
    /// The name as the loader of the class knows it.
    Named(Ptr<Class>, Box<[u8]>),
}

impl Transcript {
    pub fn append(&mut self, other: Transcript) {
        let Transcript {
            resolutions,
            profiles,
            initialized,
            initializing,
            overridden,
            newest,
            classes,
            selections,
            reads,
        } = other;
        self.resolutions.extend(resolutions);
        self.profiles.extend(profiles);
        self.initialized.extend(initialized);
        self.initializing.extend(initializing);
        self.overridden.extend(overridden);
        self.newest.extend(newest);
        self.classes.extend(classes);
        self.selections.extend(selections);
        self.reads.extend(reads);
    }
}

impl Oracle<'_> {
    /// The answer that `table` has for `question`. If it has none yet, `ask` gives it.
    pub(crate) fn recall<K: Clone + Eq + Hash, V: Clone>(
        &mut self,
        table: impl Fn(&mut Transcript) -> &mut FxHashMap<K, V>,
        question: K,
        ask: impl FnOnce(&K) -> V,
    ) -> V {
        let learn = |question: &K| {
            let answer = ask(question);
            if let Some(witness) = self.witness {
                let mut entry = Transcript::default();
                table(&mut entry).insert(question.clone(), answer.clone());
                witness(&entry);
            }
            answer
        };
        table(&mut self.transcript).entry(question).or_insert_with_key(learn).clone()
    }
}
