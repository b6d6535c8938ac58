//! Moves invariant instructions out of loops, inner loops first.
//!
//! A guard that is moved deoptimizes to the start of the loop, with a trap that keeps the next compilation from moving
//! it. What depends on a guard names it, as a token or through a `Refine`, so it moves exactly when the guard has.

use craton_ir::{AliasSet, Block, Function, Inst, Loop, Op, Order, Speculations, Type, Value, Writes};
use craton_layout::profile::Trap;

use crate::Graph;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let writes = graph.loop_writes(function);
    let mut has_changed = false;
    for this in graph.loops.all.keys() {
        let preheader = graph.preheader(this);
        let mut allowed = graph.loop_head(function, this).map(|head| head.1);
        let mut entry_state = None;
        let jump = function.terminator(preheader);
        let mut moved = Vec::new();
        for &block in graph.loops.blocks(this) {
            if function[block].frequency < function[preheader].frequency && !graph.is_on_every_path(this, block) {
                continue;
            }
            let before = moved.len();
            for index in 0..function[block].insts.len() {
                let value = function[block].insts[index];
                if !(is_movable(function, graph, this, &function[value], writes[this])
                    || reads_thread(function, graph, this, value))
                {
                    continue;
                }
                if let Op::Guard(cond, _) = function[value].op {
                    let Some(trap) = allowed.and_then(|allowed| trap_for(graph, this, block, allowed, true)) else {
                        continue;
                    };
                    entry_state = entry_state.or_else(|| graph.entry_state(function, this));
                    if entry_state.is_none() {
                        allowed = None;
                        continue;
                    }
                    (function[value].op, function[value].state) = (Op::Guard(cond, trap), entry_state);
                }
                function[value].block = preheader;
                moved.push(value);
            }
            if moved.len() != before {
                let mut insts = std::mem::take(&mut function[block].insts);
                insts.retain(|&value| function[value].block == block);
                function[block].insts = insts;
            }
        }
        has_changed |= !moved.is_empty();
        function[preheader].insts.pop();
        function[preheader].insts.extend(moved.into_iter().chain([jump]));
    }
    has_changed
}

/// The trap for a guard that stands for one in `block`, if that may be tried. It is a guess unless the loop is sure to
/// reach the original, as far as its other exits go.
pub fn trap_for(graph: &Graph, this: Loop, block: Block, allowed: Speculations, is_reached: bool) -> Option<Trap> {
    match is_reached && graph.is_on_every_path(this, block) {
        true => allowed.predicates.then_some(Trap::LoopPredicate),
        false => allowed.guesses.then_some(Trap::Speculation),
    }
}

/// The thread's block, or an object in it such as the current thread, in a loop that cannot change those.
fn reads_thread(function: &Function, graph: &Graph, this: Loop, value: Value) -> bool {
    let is_thread = |value: Value| function[value].op == Op::Thread;
    let inst = &function[value];
    let reads = match inst.op {
        Op::Load(access) => {
            access.order == Order::Plain
                && inst.ty == Type::Reference
                && is_thread(inst.args[0])
                && inst.inputs().all(|input| graph.is_invariant(function, this, input))
        }
        _ => is_thread(value),
    };
    let may_change = |value: Value| match function[value].op {
        Op::Store(_) if is_thread(function[value].args[0]) => true,
        op => op.writes() == Writes::Everything || op == Op::Unlock,
    };
    reads && !graph.loop_insts(function, this).any(may_change)
}

fn is_movable(function: &Function, graph: &Graph, this: Loop, inst: &Inst, writes: AliasSet) -> bool {
    let is_free = match inst.op {
        Op::Refine => inst.after.is_some(),
        Op::Guard(..) => true,
        Op::Load(access) => access.order == Order::Plain && !access.barriers.log && !writes.affects(access),
        op => op.is_pure(),
    };
    is_free && inst.inputs().all(|input: Value| graph.is_invariant(function, this, input))
}
