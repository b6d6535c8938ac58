//! Copies the start of a loop in front of it.
//!
//! - The first exit test is copied, so that the preheader runs only if the body does. Guards that are moved there
//!   then do not fail for a loop that makes no iteration.
//! - A whole iteration is peeled if it makes checks that could not be moved out otherwise, or if the loop replaces an
//!   object with a new one each time round, which escape analysis can then keep in registers.

use craton_ir::{Function, Loop, Op, Value};

use super::counted::exit_test;
use crate::Graph;
use crate::duplicate::Duplication;
use crate::threading::size;

const MAX_TEST_SIZE: usize = 16;
const MAX_PEELED_SIZE: usize = 150;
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
    peel(function, graph, |function, graph, this| {
        let is_new = |value: Value| matches!(function[function.origin(value)].op, Op::New | Op::Box(_));
        (0..function[graph.header(this)].params.len()).any(|index| {
            let is_renewed = graph.latches(this).iter().all(|&latch| is_new(function.incoming(latch, index)));
            is_renewed && !is_new(function.incoming(graph.preheader(this), index))
        })
    })
}

pub fn peel_for_checks(function: &mut Function, graph: &mut Graph) -> bool {
    peel(function, graph, |function, graph, this| {
        graph.loop_insts(function, this).any(|value| {
            let inst = &function[value];
            matches!(inst.op, Op::Guard(..))
                && inst.args.iter().all(|&operand| graph.is_invariant(function, this, operand))
                && graph.is_on_every_path(this, inst.block)
        })
    })
}

fn peel(function: &mut Function, graph: &mut Graph, pays: fn(&Function, &Graph, Loop) -> bool) -> bool {
    let is_chosen = |&this: &Loop| {
        let total: usize = graph.loops.blocks(this).iter().map(|&block| size(function, block)).sum();
        let repeats = function[graph.header(this)].frequency >= 3.0 * function[graph.preheader(this)].frequency;
        graph.loops.all[this].is_innermost
            && total <= MAX_PEELED_SIZE
            && repeats
            && is_warm(function, graph, this)
            && pays(function, graph, this)
    };
    let chosen: Vec<Loop> = graph.loops.all.keys().filter(is_chosen).collect();
    let mut duplication = Duplication::default();
    for this in chosen {
        let header = graph.header(this);
        let copy = duplication.copy(function, graph.loops.blocks(this));
        graph.latches(this).iter().for_each(|&latch| function[copy.block(latch)].successors[0].target = header);
        function[graph.preheader(this)].successors[0].target = copy.block(header);
    }
    duplication.finish(function, graph)
}
