//! Feeds the function through the builder again, which folds and numbers values, forwards loads, and drops the guards
//! and branches that earlier ones decide. Then it removes what has become unreachable or unused.

use craton_ir::{Block, Builder, Function, Inst, Op, Stamp, Type, Value};
use smallvec::SmallVec;

use crate::{Graph, dead_code, tidy};

/// Gives true if another run may find more.
pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    remove_trivial_params(function, graph);
    let loop_writes = graph.loop_writes(function);
    let mut builder = Builder::rebuilding(function);
    builder.reserve();
    let mut has_lost_edges = false;
    for &block in &graph.loops.order {
        if !builder.is_reached(block) {
            builder[block].successors.clear();
            continue;
        }
        improve_params(&mut builder, graph, block);
        let insts = std::mem::take(&mut builder[block].insts);
        builder[block].insts.reserve(insts.len());
        builder.switch_to(block);
        match graph.loops.of_header(block) {
            Some(this) => builder.assume_writes(loop_writes[this]),
            None => merge_refinements(&mut builder, graph, block),
        }
        let successors = builder[block].successors.len();
        rebuild(&mut builder, &insts);
        has_lost_edges |= builder[block].successors.len() != successors;
    }
    if has_lost_edges {
        *graph = tidy::run(function);
    }
    let has_lost_params = remove_trivial_params(function, graph);
    function.apply_replacements();
    dead_code::run(function, graph);
    has_lost_params
}

fn rebuild(builder: &mut Builder, insts: &[Value]) {
    let (&terminator, others) = insts.split_last().expect("a block has a terminator");
    for &value in others {
        builder.reinsert(value);
        if let Inst { op: Op::Guard(_, trap), state, block, .. } = builder[value]
            && builder.guard_fails()
        {
            builder[value] = Inst { state, block, ..Inst::new(Op::Deoptimize(Some(trap)), Type::Void, &[]) };
            builder[block].successors.clear();
            return;
        }
    }
    builder.reinsert_terminator(terminator);
}

/// What the predecessors that still lead to the block pass for a parameter, apart from the parameter itself.
fn inputs(function: &Function, graph: &Graph, block: Block, index: usize) -> SmallVec<[Value; 8]> {
    let predecessors = graph.cfg.predecessors(block).iter().filter(|&&from| !function[from].successors.is_empty());
    let param = function[block].params[index];
    predecessors.map(|&from| function.resolve(function.incoming(from, index))).filter(|&input| input != param).collect()
}

/// Replaces each parameter that is one value on all paths, perhaps in several refinements.
fn merge_refinements(builder: &mut Builder, graph: &Graph, block: Block) {
    for index in 0..builder[block].params.len() {
        let (param, inputs) = (builder[block].params[index], inputs(builder, graph, block, index));
        let Some(&first) = inputs.first().filter(|_| builder[param].op == Op::Param) else { continue };
        let origin = builder.origin(first);
        if inputs.iter().all(|&input| input == first) {
            builder.replace(param, first);
        } else if inputs.iter().all(|&input| builder.origin(input) == origin) {
            let same = match builder.common_stamp(inputs.into_iter()) {
                Stamp::Object(stamp) => builder.refine(origin, stamp, None),
                _ => origin,
            };
            builder.replace(param, same);
        }
    }
}

fn improve_params(function: &mut Function, graph: &Graph, block: Block) {
    for index in 0..function[block].params.len() {
        let param = function[block].params[index];
        let common = function.common_stamp(inputs(function, graph, block, index).into_iter());
        function[param].stamp = function[param].stamp.intersection(common);
    }
}

/// Replaces each parameter that only ever gets one other value. In a loop, that may come back refined.
fn remove_trivial_params(function: &mut Function, graph: &Graph) -> bool {
    let mut has_removed = false;
    loop {
        let mut has_progressed = false;
        for &block in &graph.cfg.order[1..] {
            for index in 0..function[block].params.len() {
                let param = function[block].params[index];
                if function[param].op != Op::Param {
                    continue;
                }
                let incoming =
                    graph.cfg.predecessors(block).iter().map(|&from| function.resolve(function.incoming(from, index)));
                let mut others = incoming.filter(|&input| function.origin(input) != param);
                let only = others.next().filter(|&first| others.all(|input| input == first));
                if let Some(only) = only {
                    function.replace(param, only);
                    has_progressed = true;
                }
            }
        }
        if !has_progressed {
            return has_removed;
        }
        has_removed = true;
    }
}
