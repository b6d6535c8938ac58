//! Partial escape analysis. An allocation stays *virtual*, with its fields in values and its locks elided, until a
//! path needs the object; only that path allocates it. Frame states describe the objects that are still virtual.
//!
//! One walk in reverse postorder analyses and rewrites a copy of the function. It assumes that an object which is
//! virtual before a loop still is at the back edges. Where that or another hope fails, it notes a *veto*, and the walk
//! starts again on a fresh copy. Vetoes only accumulate, so this ends.

mod candidates;
mod merges;
mod objects;
mod walk;

use craton_ir::{Block, Function, Value};
use rustc_hash::FxHashSet;

use crate::Graph;
use walk::Walk;

const MAX_ATTEMPTS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Veto {
    /// The allocation stays where it is, or the parameter stays a reference.
    Always(Value),
    /// The object is allocated before the loop with this header.
    InLoop(Value, Block),
}

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let candidates = candidates::find(function, graph);
    if candidates.is_empty() {
        return false;
    }
    let last_uses = candidates::last_uses(function, graph);
    let mut vetoes = FxHashSet::default();
    for _ in 0..MAX_ATTEMPTS {
        let hopefuls: FxHashSet<Value> =
            candidates.iter().copied().filter(|&value| !vetoes.contains(&Veto::Always(value))).collect();
        if hopefuls.is_empty() {
            break;
        }
        let mut attempt = function.clone();
        let new_vetoes = Walk::new(&mut attempt, graph, &hopefuls, &last_uses, &vetoes).run();
        if new_vetoes.is_empty() {
            *function = attempt;
            return true;
        }
        vetoes.extend(new_vetoes);
    }
    false
}
