//! Decides which loops poll for safepoints.
//!
//! Invariant: a loop without a poll makes few iterations or walks once over an array, and each loop inside it polls,
//! at least on entry.

use craton_ir::{Binary, Cond, Function, Inst, Loop, Op, Range, Type, Value};

use super::counted::{Counted, Counter};
use crate::Graph;
use crate::prover::Prover;

const SHORT_TRIPS: i128 = 1 << 16;
/// Inner loops that this share of iterations enter, or fewer, poll on entry in place of the loop around them.
const RARE_SHARE: f32 = 0.5;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let prover = Prover::new(function, graph);
    let (mut unpolled, mut polled_on_entry) = (Vec::<Loop>::new(), Vec::<Loop>::new());
    for this in graph.loops.all.keys().filter(|&this| is_brief(function, graph, Some(&prover), this)) {
        let inner: Vec<Loop> =
            unpolled.iter().copied().filter(|&inner| graph.loops.contains(this, graph.header(inner))).collect();
        let entries: f32 = inner.iter().map(|&inner| function[graph.preheader(inner)].frequency).sum();
        if entries <= RARE_SHARE * function[graph.header(this)].frequency {
            unpolled.retain(|other| !inner.contains(other));
            unpolled.push(this);
            polled_on_entry.extend(inner);
        }
    }
    for this in graph.loops.all.keys() {
        let Some((head, _)) = graph.loop_head(function, this) else { continue };
        let mut is_unpolled = unpolled.contains(&this);
        if polled_on_entry.contains(&this)
            && let Some(state) = graph.entry_state(function, this)
        {
            function.insert_before_terminator(
                graph.preheader(this),
                Inst::new(Op::Poll, Type::Void, &[]).with_state(state),
            );
            is_unpolled = true;
        }
        function[head].op = if is_unpolled { Op::Checkpoint } else { Op::Poll };
    }
    false
}

/// Whether it ends soon, not counting the time in inner loops.
pub fn is_brief(function: &Function, graph: &Graph, prover: Option<&Prover<'_>>, this: Loop) -> bool {
    let may_take_long = |value: Value| matches!(function[value].op, Op::Call(_) | Op::Leaf(_) | Op::Bulk(_));
    !graph.loop_insts(function, this).any(may_take_long)
        && (is_short(function, graph, this) || walks_array(function, graph, prover, this))
}

fn is_short(function: &Function, graph: &Graph, this: Loop) -> bool {
    let Some(counted @ Counted { counter, offset, cond, limit, .. }) = Counted::of(function, graph, this) else {
        return false;
    };
    let (first, limit) = (function.range(counter.first), function.range(limit));
    let span = i128::from(first.max.max(limit.max)) - i128::from(first.min.min(limit.min));
    let full = Range::full(function[counter.param].ty);
    let is_clear_of_the_ends = |stride: i64| match stride > 0 {
        true => limit.max <= full.max - stride,
        false => limit.min >= full.min - stride,
    };
    let ends = |stride: i64| {
        cond != Cond::Ne && is_clear_of_the_ends(stride) || stride.abs() == 1 && matches!(cond, Cond::Lt | Cond::Gt)
    };
    span < SHORT_TRIPS && offset.abs() <= 1 && counted.stride(function).is_some_and(ends)
}

/// An index that moves with each iteration and stays within bounds ends the loop as surely as a test does.
fn walks_array(function: &Function, graph: &Graph, prover: Option<&Prover<'_>>, this: Loop) -> bool {
    let moves = |value: Value| {
        let step = Counter::of(function, graph, this, value).map(|counter| counter.step);
        let range = |step| {
            prover.map_or(function.range(step), |prover| prover.range(step, prover.end_of(graph.preheader(this))))
        };
        function[value].ty == Type::Int && step.is_some_and(|step| !range(step).contains(0))
    };
    let walks = |index: Value| {
        let is_offset = |(a, b): (Value, Value)| graph.is_invariant(function, this, a) && moves(b);
        function.split_constant(index).0.is_some_and(|variable| {
            moves(variable)
                || function
                    .as_binary(variable, Binary::Add)
                    .is_some_and(|(a, b)| is_offset((a, b)) || is_offset((b, a)))
        })
    };
    let mut insts = graph.loop_insts(function, this).map(|value| &function[value]);
    insts.any(|inst| inst.index().is_some_and(walks) && graph.is_on_every_path(this, inst.block))
}
