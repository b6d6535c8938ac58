//! Unswitching: a loop that branches on an invariant condition becomes two loops, one for each outcome. What was
//! invariant only on one side can then move out, and each copy may be simple enough for vectors.

use craton_ir::{Block, Builder, Function, Loop, Op};

use crate::Graph;
use crate::duplicate::Duplication;
use crate::size::loop_size;

/// In the measure of `size`: of one loop, and of all the copies that one run makes.
const MAX_SIZE: usize = 150;
const BUDGET: usize = 300;
/// Executions of the branch for each call of the function, for each entry of the loop, and for each iteration.
const MIN_FREQUENCY: f32 = 8.0;
const MIN_TRIPS: f32 = 6.0;
const MIN_SHARE: f32 = 0.3;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let mut budget = BUDGET;
    let mut plans: Vec<(Loop, Block)> =
        graph.loops.all.keys().filter_map(|this| Some((this, invariant_branch(function, graph, this)?))).collect();
    plans.sort_by(|a, b| function[b.1].frequency.total_cmp(&function[a.1].frequency));
    plans.retain(|&(this, _)| {
        let size = loop_size(function, graph, this);
        let fits = size <= MAX_SIZE.min(budget);
        budget -= if fits { size } else { 0 };
        fits
    });
    let mut duplication = Duplication::default();
    plans.into_iter().for_each(|(this, block)| unswitch(function, graph, &mut duplication, this, block));
    duplication.finish(function, graph)
}

/// The most frequent one that is worth a copy. Next to a call, a branch costs nothing.
fn invariant_branch(function: &Function, graph: &Graph, this: Loop) -> Option<Block> {
    graph.loops.all[this].is_innermost.then_some(())?;
    let frequency = |block: Block| function[block].frequency;
    let least = (MIN_SHARE * frequency(graph.header(this)))
        .max(MIN_TRIPS * frequency(graph.preheader(this)))
        .max(MIN_FREQUENCY);
    let is_invariant = |&block: &Block| {
        let last = &function[function.terminator(block)];
        matches!(last.op, Op::Branch(_))
            && frequency(block) >= least
            && last.args.iter().all(|&operand| graph.is_invariant(function, this, operand))
            && function.successors(block).all(|target| graph.loops.contains(this, target))
    };
    let always_calls = || {
        let mut insts = graph.loop_insts(function, this).map(|value| &function[value]);
        insts.any(|inst| matches!(inst.op, Op::Call(_)) && graph.is_on_every_path(this, inst.block))
    };
    let branches = graph.loops.blocks(this).iter().copied().filter(is_invariant);
    branches.max_by(|&a, &b| frequency(a).total_cmp(&frequency(b))).filter(|_| !always_calls())
}

fn unswitch(function: &mut Function, graph: &Graph, duplication: &mut Duplication, this: Loop, block: Block) {
    let (header, preheader) = (graph.header(this), graph.preheader(this));
    let condition = function[function.terminator(block)].condition().expect("a branch has a condition");
    let probability = function[block].successors[0].probability;
    function.remark(header, "unswitched");
    let copy = duplication.copy(function, graph.loops.blocks(this));
    function.keep_successor(block, 0);
    function.keep_successor(copy.block(block), 1);

    let jump = function[preheader].insts.pop().expect("a preheader ends with a jump");
    let arguments = function[jump].args.clone();
    function[preheader].successors.clear();
    let (taken, other) = function.append_branch(preheader, condition, probability);
    for (entry, header, holds) in [(taken, header, true), (other, copy.block(header), false)] {
        function.append_jump(entry, header, &arguments);
        // The refinements behind the old branch cannot move; this one takes their place.
        Builder::new(function).before_terminator(entry, |builder| builder.assume(condition.with_outcome(holds)));
    }
}
