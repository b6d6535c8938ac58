//! Moves a load out of a loop that stores to other objects of the same kind, such as `weights[i]` out of a loop that
//! writes `best[c]`. A guard before the loop checks that the objects differ.
//!
//! Invariant: everything in the loop that may write the place is a plain store to an invariant object.

use craton_ir::{Alias, AliasSet, Cond, Function, Inst, Loop, Op, Order, Type, Value};
use craton_layout::profile::Trap;

use crate::Graph;

/// Each takes a register throughout the loop.
const MAX_MOVED: usize = 6;
const MAX_OBJECTS: usize = 3;
/// Executions of the load for each entry of the loop, and for each call of the function.
const MIN_TRIPS: f32 = 4.0;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let innermost = graph.loops.all.keys().filter(|&this| graph.loops.all[this].is_innermost);
    innermost.filter_map(|this| move_loads(function, graph, this)).count() > 0
}

fn move_loads(function: &mut Function, graph: &Graph, this: Loop) -> Option<()> {
    graph.loop_head(function, this).filter(|head| head.1.guesses)?;
    let preheader = graph.preheader(this);
    let least = MIN_TRIPS * function[preheader].frequency.max(1.0);
    let candidates = graph.loop_insts(function, this).filter(|&load| function[function[load].block].frequency >= least);
    let loads: Vec<_> =
        candidates.filter_map(|load| Some((load, rivals(function, graph, this, load)?))).take(MAX_MOVED).collect();
    loads.first()?;
    let state = graph.entry_state(function, this)?;
    function
        .remark(graph.header(this), format_args!("{} loads moved before it, past other objects' stores", loads.len()));
    for (load, rivals) in loads {
        let (object, block) = (function.origin(function[load].args[0]), function[load].block);
        for rival in rivals {
            let guard = Inst::new(Op::Guard(Cond::Ne, Trap::Speculation), Type::Token, &[object, rival]);
            function.insert_before_terminator(preheader, guard.with_state(state));
        }
        function[block].insts.retain(|&value| value != load);
        function[load].block = preheader;
        let end = function[preheader].insts.len() - 1;
        function[preheader].insts.insert(end, load);
    }
    Some(())
}

/// If the value is a load from an invariant place: the other objects whose stores keep it in the loop.
fn rivals(function: &Function, graph: &Graph, this: Loop, load: Value) -> Option<Vec<Value>> {
    let inst = &function[load];
    let Op::Load(access) = inst.op else { return None };
    let is_candidate = matches!(access.alias, Alias::Field(_) | Alias::Element(_))
        && access.order == Order::Plain
        && !access.barriers.log
        && function[inst.args[0]].ty == Type::Reference
        && inst.inputs().all(|input| graph.is_invariant(function, this, input));
    is_candidate.then_some(())?;
    let mut rivals = Vec::new();
    for writer in graph.loop_insts(function, this).map(|value| &function[value]) {
        if !AliasSet::from(writer.op.writes()).affects(access) {
            continue;
        }
        let Op::Store(written) = writer.op else { return None };
        let object = function.origin(writer.args[0]);
        let is_apart = written.order == Order::Plain
            && written.alias == access.alias
            && function[object].ty == Type::Reference
            && graph.is_invariant(function, this, object)
            && object != function.origin(inst.args[0]);
        is_apart.then_some(())?;
        rivals.extend((!rivals.contains(&object)).then_some(object));
    }
    (1..=MAX_OBJECTS).contains(&rivals.len()).then_some(rivals)
}
