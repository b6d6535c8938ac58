//! Copies the start of a loop in front of it.
//!
//! - The first exit test is copied, so that the preheader runs only if the body does. Guards that are moved there
//!   then do not fail for a loop that makes no iteration.
//! - A whole iteration is peeled if it makes checks that could not be moved out otherwise, or if the loop replaces an
//!   object with a new one each time round, which escape analysis can then keep in registers.
//! - All iterations are peeled if there are a few, by constants. Indices then become constants too.

use craton_ir::{Function, Loop, Op, Value, arithmetic};

use super::counted::{Counted, exit_test};
use crate::Graph;
use crate::duplicate::Duplication;
use crate::size::{loop_size, size};

const MAX_TEST_SIZE: usize = 16;
const MAX_CONSTANT_TRIPS: usize = 8;
const MAX_PEELED_SIZE: usize = 150;
/// For all the iterations of a loop that is entered this often for each call of the function.
const MAX_HOT_PEELED_SIZE: usize = 320;
const HOT_FREQUENCY: f32 = 8.0;
/// Relative to the function's entry.
const MIN_FREQUENCY: f32 = 0.05;

pub fn copy_tests(function: &mut Function, graph: &mut Graph) -> bool {
    let mut duplication = Duplication::default();
    for this in graph.loops.all.keys() {
        let (header, preheader) = (graph.header(this), graph.preheader(this));
        let Some((side, _)) = exit_test(function, graph, this, header) else { continue };
        let is_repeatable = function[header].insts.iter().all(|&value| is_repeatable(function[value].op));
        if !is_repeatable || size(function, header) > MAX_TEST_SIZE || !is_warm(function, graph, this) {
            continue;
        }
        let twin = duplication.copy(function, &[header]).block(header);
        let entry = function.add_block();
        let arguments = function[twin].params.clone();
        function.append_jump(entry, header, &arguments);
        function[twin].successors[side].target = entry;
        function[preheader].successors[0].target = twin;
    }
    duplication.finish(function, graph)
}

/// Running it twice is the same as running it once.
pub fn is_repeatable(op: Op) -> bool {
    match op {
        Op::Load(access) => access.order == craton_ir::Order::Plain,
        _ => {
            op.is_pure()
                || matches!(
                    op,
                    Op::Guard(..) | Op::Anchor | Op::Checkpoint | Op::LoopHead(_) | Op::Poll | Op::Branch(_)
                )
        }
    }
}

pub fn is_warm(function: &Function, graph: &Graph, this: Loop) -> bool {
    function[graph.header(this)].frequency >= MIN_FREQUENCY
}

pub fn peel_for_objects(function: &mut Function, graph: &mut Graph) -> bool {
    peel(function, graph, |function, graph, this, size| {
        let is_new = |value: Value| matches!(function[function.origin(value)].op, Op::New | Op::Box(_));
        let renews = |index: usize| {
            let is_renewed = graph.latches(this).iter().all(|&latch| is_new(function.incoming(latch, index)));
            is_renewed && !is_new(function.incoming(graph.preheader(this), index))
        };
        // Much of the size is that of allocations which will be gone.
        let is_affordable = size <= 8 * MAX_PEELED_SIZE && repeats(function, graph, this);
        usize::from(is_affordable && (0..function[graph.header(this)].params.len()).any(renews))
    })
}

pub fn peel_for_checks(function: &mut Function, graph: &mut Graph) -> bool {
    peel(function, graph, |function, graph, this, size| {
        let is_invariant_check = |value: Value| {
            let inst = &function[value];
            matches!(inst.op, Op::Guard(..))
                && inst.args.iter().all(|&operand| graph.is_invariant(function, this, operand))
                && graph.is_on_every_path(this, inst.block)
        };
        usize::from(
            size <= MAX_PEELED_SIZE
                && repeats(function, graph, this)
                && graph.loop_insts(function, this).any(is_invariant_check),
        )
    })
}

pub fn peel_fully(function: &mut Function, graph: &mut Graph) -> bool {
    peel(function, graph, |function, graph, this, size| {
        let is_hot = function[graph.preheader(this)].frequency >= HOT_FREQUENCY;
        let budget = if is_hot { MAX_HOT_PEELED_SIZE } else { MAX_PEELED_SIZE };
        constant_tests(function, graph, this).filter(|tests| (tests - 1) * size <= budget).unwrap_or(0)
    })
}

/// How often a loop makes its test at most, if that is a small constant.
fn constant_tests(function: &Function, graph: &Graph, this: Loop) -> Option<usize> {
    let Counted { counter, offset, cond, limit, .. } = Counted::of(function, graph, this)?;
    let [first, step, limit] = [counter.first, counter.step, limit].map(|value| function.as_integer(value));
    let (start, step, limit, ty) = (first?.wrapping_add(offset), step?, limit?, function[counter.param].ty);
    let tested = |done: usize| arithmetic::wrap(ty, start.wrapping_add(step.wrapping_mul(done as i64)));
    (0..=MAX_CONSTANT_TRIPS)
        .find(|&done| arithmetic::holds(cond, ty, tested(done), limit) == Some(false))
        .map(|trips| trips + 1)
}

pub fn repeats(function: &Function, graph: &Graph, this: Loop) -> bool {
    function[graph.header(this)].frequency >= 3.0 * function[graph.preheader(this)].frequency
}

/// `iterations` says how many to peel from an innermost loop of a given size.
fn peel(function: &mut Function, graph: &mut Graph, iterations: fn(&Function, &Graph, Loop, usize) -> usize) -> bool {
    let candidates =
        graph.loops.all.keys().filter(|&this| graph.loops.all[this].is_innermost && is_warm(function, graph, this));
    let plan = |this: Loop| (this, iterations(function, graph, this, loop_size(function, graph, this)));
    let plans: Vec<(Loop, usize)> = candidates.map(plan).collect();
    let mut duplication = Duplication::default();
    for (this, count) in plans {
        let header = graph.header(this);
        let mut next = header;
        for _ in 0..count {
            let copy = duplication.copy(function, graph.loops.blocks(this));
            graph.latches(this).iter().for_each(|&latch| function[copy.block(latch)].successors[0].target = next);
            next = copy.block(header);
        }
        function[graph.preheader(this)].successors[0].target = next;
    }
    duplication.finish(function, graph)
}
