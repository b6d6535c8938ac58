//! Carries what one iteration stores to the load of the next, in a parameter: the sum in `total.value += x`, or the
//! neighbour in `row[i] = row[i - 1] + x`. The store stays, so memory is up to date wherever the loop is left.
//!
//! A field that the loop steps, such as the position of a buffer, thereby becomes a counter.
//!
//! Invariant: every iteration makes the store, and nothing can write the place from there to the next one's load.

use craton_ir::{Access, AliasSet, Binary, Builder, Cond, Function, Inst, Loop, Op, Order, Value};
use craton_layout::profile::Trap;

use super::counted::Counter;
use super::entry::{is_warm, repeats};
use crate::Graph;

/// Each takes a register throughout the loop.
const MAX_CARRIED: usize = 8;
/// Of the iterations: a rarer load is not worth that.
const MIN_SHARE: f32 = 0.1;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let mut has_changed = false;
    for this in graph.loops.all.keys() {
        let has_call = graph.loop_insts(function, this).any(|value| matches!(function[value].op, Op::Call(_)));
        if has_call || !is_warm(function, graph, this) || !repeats(function, graph, this) {
            continue;
        }
        let insts: Vec<Value> = graph.loop_insts(function, this).collect();
        let writes: Vec<(usize, AliasSet)> = insts
            .iter()
            .map(|&value| function[value].op.writes().into())
            .enumerate()
            .filter(|it| it.1 != AliasSet::EMPTY)
            .collect();
        let mut carried = 0;
        for (position, &load) in insts.iter().enumerate() {
            let Op::Load(access) = function[load].op else { continue };
            let mut writers = writes.iter().filter(|write| write.1.affects(access)).map(|write| write.0);
            if let Some(first) = writers.next().filter(|&first| first > position && carried < MAX_CARRIED) {
                let store = insts[writers.next_back().unwrap_or(first)];
                carried += usize::from(carry(function, graph, this, load, store).is_some());
            }
        }
        if carried > 0 {
            function.remark(graph.header(this), format_args!("{carried} stored values carried in registers"));
            function.apply_replacements();
            has_changed = true;
        }
    }
    has_changed
}

/// `load` comes before all that may write its place, and `store` last among those.
fn carry(function: &mut Function, graph: &Graph, this: Loop, load: Value, store: Value) -> Option<()> {
    let (inst, header) = (function[load].clone(), graph.header(this));
    let (Op::Load(access), Op::Store(written)) = (inst.op, function[store].op) else { return None };
    let base = inst.args[0];
    let is_direct = |value: Value| graph.loops.innermost(function[value].block) == Some(this);
    let is_suitable = access.order == Order::Plain
        && Access { barriers: Default::default(), ..written } == access
        && graph.is_invariant(function, this, base)
        && function.origin(base) == function.origin(function[store].args[0])
        && is_direct(load)
        && is_direct(store)
        && graph.is_on_every_path(this, function[store].block)
        && function[inst.block].frequency >= MIN_SHARE * function[header].frequency;
    is_suitable.then_some(())?;

    let stays_put =
        inst.index() == function[store].index() && inst.inputs().all(|input| graph.is_invariant(function, this, input));
    let first = if stays_put { inst.clone() } else { first_element(function, graph, this, &inst, store)? };
    let first = function.insert_before_terminator(graph.preheader(this), first);
    function.push_jump_argument(graph.preheader(this), first);
    let stored = *function[store].args.last()?;
    for &latch in graph.latches(this) {
        let next = Builder::rebuilding(function)
            .before_terminator(latch, |builder| builder.truncate(stored, access.basic_type));
        function.push_jump_argument(latch, next);
    }
    let param = function.add_param(header, inst.ty, inst.stamp);
    function.replace(load, param);
    Some(())
}

/// If the load reads the element that the iteration before has stored: the load of the first iteration. Its own check
/// may lie in the loop, so it gets another.
fn first_element(function: &mut Function, graph: &Graph, this: Loop, load: &Inst, store: Value) -> Option<Inst> {
    let (Op::Load(access), array) = (load.op, load.args[0]) else { return None };
    let [(variable, offset), (stored_variable, stored_offset)] =
        [load.index()?, function[store].index()?].map(|index| function.split_constant(index));
    let variable = variable.filter(|_| variable == stored_variable && access == Access::element(access.basic_type))?;
    let (moving, row) = match function.as_binary(variable, Binary::Add) {
        Some((a, b)) if graph.is_invariant(function, this, a) => (b, Some(a)),
        Some((a, b)) if graph.is_invariant(function, this, b) => (a, Some(b)),
        _ => (variable, None),
    };
    let counter = Counter::of(function, graph, this, moving)?;
    let follows = function.as_integer(counter.step) == stored_offset.checked_sub(offset);
    graph
        .loop_head(function, this)
        .filter(|head| head.1.guesses && follows && function.object_stamp(array).non_null)?;
    let state = graph.entry_state(function, this)?;
    Builder::rebuilding(function).before_terminator(graph.preheader(this), |builder| {
        let start = row.map_or(counter.first, |row| builder.binary(Binary::Add, row, counter.first));
        let (index, length) = (builder.binary_with(Binary::Add, start, offset), builder.array_length(array));
        let token = builder.guard(Cond::Below, index, length, Trap::Speculation, state);
        Some(Inst::new(load.op, load.ty, &[array, index]).with_stamp(load.stamp).with_token(token))
    })
}
