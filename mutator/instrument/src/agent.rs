//! The agents that have started. The `long` that each native of `InstrumentationImpl` takes is an index into them.

use craton_layout::{Method, Ptr, Symbol};
use craton_runtime::{Global, Handle, Thread};
use parking_lot::Mutex;

pub static AGENTS: Mutex<Vec<Agent>> = Mutex::new(Vec::new());

#[derive(Default)]
pub struct Agent {
    pub jar: String,
    pub can_retransform: bool,
    /// Its `InstrumentationImpl`, from the first transformer on.
    pub instrumentation: Option<Global>,
    /// By `Round`.
    pub has_transformers: [bool; 2],
    native_prefixes: [Vec<Vec<u8>>; 2],
}

impl Agent {
    pub fn new(jar: String, can_retransform: bool) -> Agent {
        Agent { jar, can_retransform, ..Agent::default() }
    }
}

/// A class file passes through all agents twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    /// The transformers whose result is kept when a class is retransformed.
    Once,
    Repeatable,
}

pub fn set_has_transformers(this: Handle, number: i64, round: Round, has_transformers: bool) {
    let agent = &mut AGENTS.lock()[number as usize];
    agent.instrumentation.get_or_insert_with(|| Global::new(this));
    agent.has_transformers[round as usize] = has_transformers;
}

pub fn set_native_prefixes(thread: &'static Thread, _: Handle, number: i64, prefixes: Handle, is_repeatable: bool) {
    let prefixes = (0..prefixes.length()).filter_map(|index| thread.element(prefixes, index));
    let prefixes = prefixes.map(Handle::string_mutf8).collect();
    AGENTS.lock()[number as usize].native_prefixes[usize::from(is_repeatable)] = prefixes;
}

/// In the order in which the transformers add them.
fn native_prefixes() -> Vec<Vec<u8>> {
    let agents = AGENTS.lock();
    let of_round = |round: Round| agents.iter().flat_map(move |agent| agent.native_prefixes[round as usize].clone());
    of_round(Round::Once).chain(of_round(Round::Repeatable)).collect()
}

fn sibling(method: Ptr<Method>, name: &[u8]) -> Option<Ptr<Method>> {
    method.class.method(Symbol::find(name)?, method.descriptor)
}

/// The method under whose name a library implements a native method that transformers have renamed.
pub fn wrapper_of_native(method: Ptr<Method>) -> Option<Ptr<Method>> {
    let strip = |name: &'static [u8], prefix: &Vec<u8>| name.strip_prefix(&prefix[..]).unwrap_or(name);
    sibling(method, native_prefixes().iter().rev().fold(method.name.bytes(), strip)).filter(|found| !found.is_native())
}

/// The native method that transformers have put behind `wrapper`.
pub fn native_behind(wrapper: Ptr<Method>) -> Option<Ptr<Method>> {
    let wrapped = |outer: Ptr<Method>, prefix: &Vec<u8>| {
        sibling(outer, &[prefix, outer.name.bytes()].concat()).filter(|_| !outer.is_native()).unwrap_or(outer)
    };
    Some(native_prefixes().iter().fold(wrapper, wrapped)).filter(|found| found.is_native())
}
