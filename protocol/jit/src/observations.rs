//! What an optimizing compilation has found and built on, which lasts for the run but may differ in another.

use craton_abi::code::CompiledMethod;
use craton_layout::{Class, Ptr};
use serde::{Deserialize, Serialize};

use crate::{Answer, Read};

/// Each is listed once, in the order of its first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Observation {
    /// The pool entry was resolved, and had these bits of `Use`.
    Entry { class: Ptr<Class>, index: u16, ready: u8 },
    /// The name of `found` meant that class to the loader of `context`.
    Name { context: Ptr<Class>, found: Ptr<Class> },
    /// The value was taken as a constant. The object that holds it is a mirror, or an earlier value.
    Value(Read, Answer),
    /// The code depends on something that no other run shares.
    Unrepeatable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compilation {
    pub compiled: CompiledMethod,
    /// Empty for baseline code, which builds only on the entries that its instructions name.
    pub observations: Vec<Observation>,
}

impl From<CompiledMethod> for Compilation {
    fn from(compiled: CompiledMethod) -> Compilation {
        Compilation { compiled, observations: Vec::new() }
    }
}
