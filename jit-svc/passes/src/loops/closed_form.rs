//! Removes counted loops that only count: what they leave behind follows from the number of iterations.
//!
//! Invariant: the loop is sure to end, as its tested value cannot wrap around before it reaches the limit.

use craton_ir::{Binary, Builder, Cond, Function, Loop, Op, Order, Range, State, Type, Unary, Value};
use craton_layout::profile::Trap;

use super::counted::{Counted, Counter};
use crate::{Graph, tidy};

/// Takes the innermost loops of a nest.
pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let has_changed = graph.loops.all.keys().filter_map(|this| remove(function, graph, this)).count() > 0;
    if has_changed {
        *graph = tidy::run(function);
    }
    has_changed
}

fn remove(function: &mut Function, graph: &Graph, this: Loop) -> Option<()> {
    let (header, preheader) = (graph.header(this), graph.preheader(this));
    (graph.loops.all[this].is_innermost && only_computes(function, graph, this)).then_some(())?;
    let counted = Counted::of(function, graph, this).filter(|counted| counted.test == header)?;
    let stride = counted.stride(function)?;
    let params = function[header].params.clone();
    let counters: Vec<_> = params.iter().map(|&param| Counter::of(function, graph, this, param)).collect();
    let others: Vec<Value> = params.iter().zip(&counters).filter(|it| it.1.is_none()).map(|it| *it.0).collect();
    (others.is_empty() || !is_any_needed(function, graph, this, &others)).then_some(())?;

    let (cond, bound) = safe_limit(function[counted.limit].ty, counted.cond, stride);
    let limits = function.range(counted.limit);
    let state: Option<State> = match limits.max <= bound && stride > 0 || limits.min >= bound && stride < 0 {
        true => None,
        false => graph
            .loop_head(function, this)
            .filter(|head| head.1.limit)
            .and(graph.entry_state(function, this))
            .map(Some)?,
    };
    let jump = function.terminator(preheader);
    Builder::rebuilding(function).before_terminator(preheader, |builder| {
        if let Some(state) = state {
            let ty = builder[counted.limit].ty;
            let bound = builder.integer(ty, bound);
            builder.guard(cond, counted.limit, bound, Trap::LoopLimit, state);
        }
        let trips = trips(builder, &counted, stride);
        for (index, counter) in counters.iter().enumerate().filter_map(|(index, it)| Some((index, (*it)?))) {
            let trips = builder.convert(trips, builder[counter.param].ty);
            let distance = builder.binary(Binary::Mul, trips, counter.step);
            builder[jump].args[index] = builder.binary(Binary::Add, counter.first, distance);
        }
    });
    function.remark(header, "removed, as it only counts");
    function.keep_successor(header, 1 - counted.side);
    Some(())
}

/// The loop has no effect, and only its header leaves it.
fn only_computes(function: &Function, graph: &Graph, this: Loop) -> bool {
    let is_idle = |value: Value| match function[value].op {
        Op::Load(access) => access.order == Order::Plain,
        op => op.is_pure() || matches!(op, Op::Anchor | Op::Checkpoint | Op::LoopHead(_) | Op::Jump | Op::Branch(_)),
    };
    let stays = |&block| function.successors(block).all(|target| graph.loops.contains(this, target));
    graph.loop_insts(function, this).all(is_idle) && graph.loops.blocks(this)[1..].iter().all(stays)
}

/// Whether the header or the code after the loop uses one of the parameters.
fn is_any_needed(function: &Function, graph: &Graph, this: Loop, params: &[Value]) -> bool {
    graph.insts(function).map(|value| &function[value]).any(|inst| {
        let is_outside = !graph.loops.contains(this, inst.block);
        let in_state = inst.state.filter(|_| is_outside).into_iter().flat_map(|state| function.state_values(state));
        (is_outside || inst.block == graph.header(this))
            && inst.args.iter().copied().chain(in_state).any(|used| params.contains(&used))
    })
}

/// The comparison of the limit under which the step past it does not wrap around.
fn safe_limit(ty: Type, cond: Cond, stride: i64) -> (Cond, i64) {
    let overshoot = if matches!(cond, Cond::Le | Cond::Ge) { stride } else { stride - stride.signum() };
    let full = Range::full(ty);
    if stride > 0 { (Cond::Le, full.max - overshoot) } else { (Cond::Ge, full.min - overshoot) }
}

/// How often the test passes, as an unsigned `Long`.
fn trips(builder: &mut Builder, counted: &Counted, stride: i64) -> Value {
    let start = builder.binary_with(Binary::Add, counted.counter.first, counted.offset);
    let (high, low) = if stride > 0 { (counted.limit, start) } else { (start, counted.limit) };
    let mut trips = builder.binary(Binary::Sub, high, low);
    let ty = builder[trips].ty;
    if counted.cond != Cond::Ne {
        let last = builder.binary_with(Binary::Sub, trips, matches!(counted.cond, Cond::Lt | Cond::Gt).into());
        let steps = builder.binary_with(Binary::UnsignedDiv, last, stride.abs());
        let (some, none) = (builder.binary_with(Binary::Add, steps, 1), builder.zero(ty));
        trips = builder.select(counted.cond, start, counted.limit, some, none);
    }
    if ty == Type::Int { builder.unary(Unary::ZeroExtend, trips) } else { trips }
}
