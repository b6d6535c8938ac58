//! Decides which loops poll for safepoints.
//!
//! Invariant: a loop without a poll is innermost, and makes few iterations or walks once over an array.

use craton_ir::{Cond, Function, Loop, Op, Type};

use super::counted::Counted;
use crate::Graph;

const SHORT_TRIPS: i128 = 1 << 16;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    for this in graph.loops.all.keys() {
        if let Some((head, _)) = graph.loop_head(function, this) {
            function[head].op = if is_brief(function, graph, this) { Op::Checkpoint } else { Op::Poll };
        }
    }
    false
}

pub fn is_brief(function: &Function, graph: &Graph, this: Loop) -> bool {
    let calls = || {
        graph
            .loop_insts(function, this)
            .any(|value| matches!(function[value].op, Op::Call(_) | Op::Leaf(_) | Op::Bulk(_)))
    };
    if !graph.loops.all[this].is_innermost || calls() {
        return false;
    }
    let Some(Counted { counter, offset, cond, limit, .. }) = Counted::of(function, graph, this) else { return false };
    let (first, limit, step) = (function.range(counter.first), function.range(limit), function.range(counter.step));
    let span = i128::from(first.max.max(limit.max)) - i128::from(first.min.min(limit.min));
    let is_short = span < SHORT_TRIPS
        && offset.abs() <= 1
        && step.min == step.max
        && step.min.abs() == 1
        && matches!(cond, Cond::Lt | Cond::Gt);
    // An index that changes with each iteration and stays within bounds ends the loop as surely as its test does.
    let walks = || {
        graph.loop_insts(function, this).any(|value| {
            let inst = &function[value];
            let is_counter = |index| {
                let (variable, _) = function.split_constant(index);
                let parts = variable
                    .and_then(|sum| function.as_binary(sum, craton_ir::Binary::Add))
                    .map_or([variable; 2], |(a, b)| [Some(a), Some(b)]);
                parts.contains(&Some(counter.param))
                    && parts
                        .iter()
                        .flatten()
                        .all(|&part| part == counter.param || graph.is_invariant(function, this, part))
            };
            inst.index().is_some_and(is_counter) && graph.is_on_every_path(this, inst.block)
        })
    };
    is_short || function[counter.param].ty == Type::Int && !step.contains(0) && walks()
}
