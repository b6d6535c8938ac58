//! Range-check elimination by predication: a guard on an index that is linear in the loop's counters becomes guards,
//! before the loop, on its values in the first and the last iteration.
//!
//! Invariant: those two values are computed exactly, in 64 bits. If both are within bounds, so are all between them,
//! and 32-bit arithmetic gives the same values however it wraps on the way. Each invariant `long` in an index or a
//! limit is guarded to fit in 32 bits.

use craton_ir::{
    Binary, Builder, Cond, Condition, Function, Inst, Justification, Loop, Op, Range, Span, Speculations, State, Type,
    Unary, Value,
};
use craton_layout::profile::Trap;

use super::counted::{Counted, Counter, exit_test};
use super::entry::is_warm;
use super::hoist::trap_for;
use crate::Graph;
use crate::prover::Prover;

const MAX_DEPTH: u32 = 6;
/// In bits: the magnitude of an `Int`, and of a counter, which moves by less than 2^32 steps.
const INT_BITS: u32 = 31;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let loops: Vec<_> =
        graph.loops.all.keys().filter_map(|this| Some((this, Counted::of(function, graph, this)?))).collect();
    if loops.is_empty() {
        return false;
    }
    let prover = Prover::new(function, graph);
    let shape = |(this, counted): (Loop, Counted)| {
        let params = function[graph.header(this)].params.iter();
        let counters = params.filter_map(|&param| Counter::of(function, graph, this, param)).collect();
        let first_test = Condition::new(counted.cond, counted.counter.first, counted.limit);
        let is_entered = counted.offset == 0 && prover.holds(first_test, prover.end_of(graph.preheader(this)));
        Shape { graph, this, counted, counters, is_entered }
    };
    let shapes: Vec<Shape<'_>> = loops.into_iter().map(shape).collect();
    let mut builder = Builder::rebuilding(function);
    shapes.iter().filter_map(|shape| predicate(&mut builder, shape)).count() > 0
}

struct Candidate {
    guard: Value,
    /// With the index first.
    condition: Condition,
    trap: Trap,
    is_after_test: bool,
}

fn predicate(builder: &mut Builder, shape: &Shape<'_>) -> Option<()> {
    let Shape { graph, this, counted, .. } = *shape;
    let allowed = graph.loop_head(builder, this).filter(|_| is_warm(builder, graph, this))?.1;
    if !allowed.limit {
        builder.remark(graph.header(this), "range checks stay, as a guess about its limit has failed");
        return None;
    }

    let candidates: Vec<_> =
        graph.loop_insts(builder, this).filter_map(|guard| shape.candidate(builder, guard, allowed)).collect();
    candidates.first()?;
    let state = graph.entry_state(builder, this)?;
    builder.remark(graph.header(this), format_args!("{} range checks moved before it", candidates.len()));
    builder.before_terminator(graph.preheader(this), |builder| {
        let extent = shape.bound_iterations(builder, state);
        'candidates: for Candidate { guard, condition, trap, is_after_test } in candidates {
            let bound = if condition.cond == Cond::Below {
                builder.binary_with(Binary::Max, condition.b, 0)
            } else {
                condition.b
            };
            let last = if is_after_test { extent.passing } else { extent.any };
            for progress in [builder.long(0), last] {
                let (index, bound) =
                    (shape.evaluate(builder, condition.a, progress, state), builder.convert(bound, Type::Long));
                // A check that only some iterations reach may be sure to fail in the first or the last.
                if builder.decide(condition.cond, index, bound) == Some(false) {
                    continue 'candidates;
                }
                // An index that rises from zero or above is within bounds if its last value is.
                let rises = builder.split_constant(condition.a).0 == Some(counted.counter.param)
                    && shape.stride(builder) > Some(0);
                if progress != last && rises && condition.cond == Cond::Below && builder.range(index).min >= 0 {
                    continue;
                }
                builder.guard(condition.cond, index, bound, trap, state);
                if condition.cond != Cond::Below {
                    // The side that the comparison leaves open must not wrap around.
                    let is_upper = matches!(condition.cond, Cond::Lt | Cond::Le);
                    let (cond, end) = if is_upper { (Cond::Ge, i32::MIN) } else { (Cond::Le, i32::MAX) };
                    let end = builder.long(end.into());
                    builder.guard(cond, index, end, trap, state);
                }
            }
            let span = Span { test: counted.test, start: extent.start, last };
            builder.record_removal(guard, condition, Justification::Predicate(span));
            builder[guard] = Inst { block: builder[guard].block, ..Inst::new(Op::Anchor, Type::Token, &[]) };
        }
    });
    Some(())
}

/// An integer as a `Long` that fits in an `Int`.
fn widen(builder: &mut Builder, value: Value, state: State) -> Value {
    let wide = builder.convert(value, Type::Long);
    if !builder.range(wide).is_within(Range::full(Type::Int)) {
        let (biased, size) = (builder.binary_with(Binary::Add, wide, 1 << INT_BITS), builder.long(2 << INT_BITS));
        builder.guard(Cond::Below, biased, size, Trap::LoopLimit, state);
    }
    wide
}

/// The `Long` number of the last iteration that passes the test, and of the last that starts. Where the step is not a
/// constant, the first is instead a bound on the distance that the counter moves, and the second is not used.
struct Extent {
    /// The first value that is tested.
    start: Value,
    passing: Value,
    any: Value,
}

struct Shape<'a> {
    graph: &'a Graph,
    this: Loop,
    counted: Counted,
    counters: Vec<Counter>,
    /// The first iteration is known to pass the test.
    is_entered: bool,
}

impl Shape<'_> {
    fn stride(&self, function: &Function) -> Option<i64> {
        function.as_integer(self.counted.counter.step)
    }

    fn counter(&self, param: Value) -> Option<Counter> {
        self.counters.iter().copied().find(|counter| counter.param == param)
    }

    fn candidate(&self, function: &Function, guard: Value, allowed: Speculations) -> Option<Candidate> {
        let Shape { graph, this, counted, .. } = *self;
        let Inst { op: Op::Guard(..), block, .. } = function[guard] else { return None };
        let given = function[guard].condition()?;
        let condition = if graph.is_invariant(function, this, given.a) { given.swapped()? } else { given };
        let is_ordering = matches!(condition.cond, Cond::Below | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge);
        let is_after_test = graph.cfg.dominates(counted.body(function), block);
        let is_usable = is_ordering
            && (function[condition.a].ty == Type::Int || condition.cond == Cond::Below)
            && graph.is_invariant(function, this, condition.b)
            && !graph.is_invariant(function, this, condition.a)
            && (is_after_test || self.stride(function).is_some())
            && function[block].frequency >= function[graph.preheader(this)].frequency
            && self.magnitude(function, condition.a, MAX_DEPTH)? < 1 << 63;
        let has_other_exit = || {
            graph
                .loops
                .blocks(this)
                .iter()
                .any(|&other| other != counted.test && exit_test(function, graph, this, other).is_some())
        };
        let is_reached = is_usable && condition.cond == Cond::Below && !has_other_exit();
        let trap = trap_for(graph, this, block, allowed, is_reached).filter(|_| is_usable)?;
        Some(Candidate { guard, condition, trap, is_after_test })
    }

    /// A bound on the exact value of an expression, if it is linear in the counters.
    fn magnitude(&self, function: &Function, value: Value, depth: u32) -> Option<u128> {
        let largest = |value: Value| {
            let Range { min, max } = function.range(value);
            u128::from(min.unsigned_abs().max(max.unsigned_abs())).min(1 << INT_BITS)
        };
        let is_invariant = |value: Value| self.graph.is_invariant(function, self.this, value);
        if is_invariant(value) {
            return Some(largest(value));
        }
        let inst = &function[value];
        let operand = |index: usize| self.magnitude(function, inst.args[index], depth.checked_sub(1)?);
        let magnitude = match inst.op {
            // The tested value stays within `Int`, by the guards on the limit.
            Op::Param if value == self.counted.counter.param => {
                (1 << INT_BITS) + if self.counted.offset == 0 { 0 } else { 2 << INT_BITS }
            }
            Op::Param => {
                let counter = self.stride(function).and(self.counter(value))?;
                (1 << INT_BITS) + (largest(counter.step) << (INT_BITS + 1))
            }
            Op::Binary(Binary::Add | Binary::Sub) => operand(0)? + operand(1)?,
            Op::Binary(Binary::Mul) if inst.args.iter().any(|&factor| is_invariant(factor)) => {
                operand(0)? * operand(1)?
            }
            Op::Binary(Binary::Shl) => {
                operand(0)? << function.as_integer(inst.args[1]).filter(|count| (0..32).contains(count))?
            }
            // An extension is linear only of a value that does not wrap around.
            Op::Unary(Unary::Convert) if inst.ty == Type::Long => {
                operand(0).filter(|_| inst.args[0] == self.counted.counter.param && self.counted.offset == 0)?
            }
            Op::Unary(Unary::Convert) if function[inst.args[0]].ty == Type::Long => operand(0)?,
            Op::Unary(Unary::Neg) => operand(0)?,
            _ => return None,
        };
        (magnitude < 1 << 63).then_some(magnitude)
    }

    /// The exact value of an expression that has a `magnitude`, at a point of an `Extent`.
    fn evaluate(&self, builder: &mut Builder, value: Value, progress: Value, state: State) -> Value {
        if self.graph.is_invariant(builder, self.this, value) {
            return widen(builder, value, state);
        }
        let Inst { op, args, .. } = builder[value].clone();
        let Some(&operand) = args.first() else {
            let counter = self.counter(value).expect("a linear parameter is a counter");
            let [first, step] = [counter.first, counter.step].map(|value| widen(builder, value, state));
            let distance =
                if self.stride(builder).is_some() { builder.binary(Binary::Mul, progress, step) } else { progress };
            return builder.binary(Binary::Add, first, distance);
        };
        let a = self.evaluate(builder, operand, progress, state);
        match op {
            Op::Binary(Binary::Shl) => builder.binary(Binary::Shl, a, args[1]),
            Op::Binary(op) => {
                let b = self.evaluate(builder, args[1], progress, state);
                builder.binary(op, a, b)
            }
            Op::Unary(Unary::Neg) => builder.unary(Unary::Neg, a),
            _ => a,
        }
    }

    /// Guards that the tested value reaches the limit without wrapping around.
    fn bound_iterations(&self, builder: &mut Builder, state: State) -> Extent {
        let Counted { counter, offset, cond, limit, .. } = self.counted;
        let stride = self.stride(builder);
        let rises = stride.is_none_or(|stride| stride > 0);
        let start = builder.binary_with(Binary::Add, counter.first, offset);
        let (forward, end, direction) = if rises { (Cond::Le, i32::MAX, 1) } else { (Cond::Ge, i32::MIN, -1) };
        if cond == Cond::Ne {
            builder.guard(forward, start, limit, Trap::LoopLimit, state);
        }
        let ty = builder[counter.step].ty;
        let zero = builder.zero(ty);
        if stride.is_none() {
            builder.guard(Cond::Gt, counter.step, zero, Trap::LoopLimit, state);
        }
        let [start, limit, step] = [start, limit, counter.step].map(|value| widen(builder, value, state));
        let furthest =
            builder.binary_with(Binary::Sub, limit, if matches!(cond, Cond::Le | Cond::Ge) { 0 } else { direction });
        let (beyond, end) = (builder.binary(Binary::Add, furthest, step), builder.long(end.into()));
        builder.guard(forward, beyond, end, Trap::LoopLimit, state);
        let distance = if rises {
            builder.binary(Binary::Sub, furthest, start)
        } else {
            builder.binary(Binary::Sub, start, furthest)
        };
        let size = stride.map_or(1, i64::abs);
        let mut whole_steps = |extra: i64| {
            let total = builder.binary_with(Binary::Add, distance, extra);
            let total = if self.is_entered && size == 1 { total } else { builder.binary_with(Binary::Max, total, 0) };
            builder.binary_with(Binary::Div, total, size)
        };
        Extent { start, passing: whole_steps(0), any: whole_steps(size) }
    }
}
