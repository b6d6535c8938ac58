//! Checks a loop that runs several iterations of another in each round: an unrolled loop, or a vector loop.

use craton_ir::{Binary, Cond, Condition, Op, Rounds, Type, Unary, Value, VectorOp};

use crate::Verdict;
use crate::dependences::Round;
use crate::induction::{ExitTest, position, step_of};
use crate::intervals::Interval;
use crate::linear::{Linear, Reading};
use crate::prover::Prover;
use crate::subject::{Place, Subject};

pub fn check(subject: &Subject<'_>, rounds: &Rounds) -> Verdict {
    let fault = |what: &str| format!("a round of {} iterations at {} {what}", rounds.iterations, rounds.header);
    let tests = ExitTest::of(subject, rounds.header).zip(ExitTest::of(subject, rounds.original));
    let (round, original) = tests.ok_or_else(|| fault("has no test of its counter"))?;
    let pair = Pair { subject, rounds, round, original };
    pair.stays_within_limit().ok_or_else(|| fault("may pass the limit of its loop"))?;
    if rounds.is_vector {
        pair.keeps_bounds_checks()
            .map_err(|guard| fault(&format!("does not make the check {guard} for all of them")))?;
        let rises = pair.stride(pair.original.counter) > Some(0);
        Round { subject, record: rounds, this: pair.round.this, rises }.check().map_err(|what| fault(&what))?;
    }
    Ok(())
}

/// The two headers have their parameters in the same order.
struct Pair<'a> {
    subject: &'a Subject<'a>,
    rounds: &'a Rounds,
    round: ExitTest,
    original: ExitTest,
}

impl Pair<'_> {
    fn stride(&self, param: Value) -> Option<i128> {
        let function = self.subject.function;
        let is_original = matches!(function[param].op, Op::Param) && function[param].block == self.rounds.original;
        function.as_integer(step_of(self.subject, self.original.this, param).filter(|_| is_original)?).map(i128::from)
    }

    fn counterpart(&self, param: Value) -> Option<Value> {
        self.subject.function[self.rounds.header].params.get(position(self.subject, param)?).copied()
    }

    /// The original loop would start all the iterations of a round.
    fn stays_within_limit(&self) -> Option<()> {
        let Pair { subject, round, original, .. } = self;
        let stride = self.stride(original.counter)?;
        (self.counterpart(original.counter) == Some(round.counter) && round.offset == original.offset).then_some(())?;
        let mut prover = Prover::at(subject, Place { block: round.body, index: 0 });
        prover.ranges.comparisons.insert(0, Condition::new(round.cond, round.tested, self.passable_limit()));
        let furthest = prover.ranges.expand(original.limit) + original.margin(stride.signum())?;
        let last = prover.ranges.expand(round.tested) + stride * (i128::from(self.rounds.iterations) - 1);
        prover.proves(&(&furthest - &last) * stride.signum()).then_some(())
    }

    /// The limit of the rounds, without the choices between it and one that no value passes.
    fn passable_limit(&self) -> Value {
        let (function, mut limit) = (self.subject.function, self.round.limit);
        let whole = Interval::of_type(function[limit].ty);
        let is_never = |value: Value| {
            let choice = function.as_integer(value).map(|value| (self.round.cond, i128::from(value)));
            [Some((Cond::Lt, whole.low)), Some((Cond::Gt, whole.high))].contains(&choice)
        };
        while limit != self.original.limit
            && matches!(function[limit].op, Op::Select(_))
            && is_never(function[limit].args[3])
        {
            limit = function[limit].args[2];
        }
        limit
    }

    /// For each bounds check of consecutive elements that every iteration makes, a round checks its first and last.
    fn keeps_bounds_checks(&self) -> Result<(), Value> {
        let (subject, function, loops) = (self.subject, self.subject.function, self.subject.loops());
        let latches = |test: &ExitTest| subject.ways_into(loops.all[test.this].header).map_or(&[][..], |ways| ways.1);
        let blocks = loops.blocks(self.original.this).iter().filter(|&&block| {
            loops.innermost(block) == Some(self.original.this)
                && latches(&self.original).iter().all(|&latch| subject.cfg().dominates(block, latch))
        });
        for &guard in blocks.flat_map(|&block| &function[block].insts) {
            let Some((index, length)) = self.consecutive_check(guard) else { continue };
            // To an unsigned comparison, a negative length would be a large one.
            let is_length = |bound: Value| {
                bound == length && subject.interval(length).low >= 0
                    || function.as_binary_with(bound, Binary::Max) == Some((length, 0))
            };
            let is_checked = |known: &[Condition], iteration: i128| {
                let wanted = Linear::fixed(&index.start + &(&index.slope * iteration));
                let mut checked = known.iter().flat_map(|&known| self.checked_indices(known, is_length));
                checked.any(|checked| checked.excess_over(&wanted, 32) == Some(0))
            };
            for &latch in latches(&self.round) {
                let known = subject.comparisons_at(subject.end_of(latch));
                if !(is_checked(&known, 0) && is_checked(&known, i128::from(self.rounds.iterations) - 1)) {
                    return Err(guard);
                }
            }
        }
        Ok(())
    }

    /// The index that a comparison shows to be within a length; or the first and the last, if it is made in lanes.
    fn checked_indices(&self, known: Condition, is_length: impl Fn(Value) -> bool) -> Vec<Linear> {
        let (function, inst) = (self.subject.function, &self.subject.function[known.a]);
        let splat =
            |vector: Value| (function[vector].op == Op::Vector(VectorOp::Splat)).then(|| function[vector].args[0]);
        let is_in_lanes = (known.cond, function.as_integer(known.b)) == (Cond::Eq, Some(0))
            && inst.op == Op::Vector(VectorOp::LaneBits(Cond::AboveEq))
            && splat(inst.args[1]).is_some_and(&is_length);
        if is_in_lanes {
            let ends = [0, i128::from(self.rounds.iterations) - 1];
            return ends.into_iter().filter_map(|lane| self.in_lane(inst.args[0], lane)).collect();
        }
        let is_scalar = known.cond == Cond::Below && is_length(known.b);
        is_scalar.then(|| self.in_lane(known.a, 0)).flatten().into_iter().collect()
    }

    fn in_lane(&self, value: Value, lane: i128) -> Option<Linear> {
        let inst = &self.subject.function[value];
        let operand = |index: usize| self.in_lane(inst.args[index], lane);
        match inst.op {
            _ if inst.ty.is_integer() => Linear::of(self.subject, value, 32, &mut |_| Reading::Plain),
            Op::Vector(VectorOp::Splat) => operand(0),
            Op::Vector(VectorOp::LaneNumbers) => Some(Linear::fixed(lane)),
            Op::Binary(Binary::Add) => Some(operand(0)?.plus(&operand(1)?, 1)),
            Op::Binary(Binary::Sub) => Some(operand(0)?.plus(&operand(1)?, -1)),
            Op::Binary(Binary::Mul) => {
                Some(Linear::fixed(0).plus(&operand(0)?, operand(1)?.excess_over(&Linear::fixed(0), 32)?))
            }
            Op::Unary(Unary::Neg) => Some(Linear::fixed(0).plus(&operand(0)?, -1)),
            _ => None,
        }
    }

    /// The index of such a check, by the lane and in terms of the round's parameters, and its length.
    fn consecutive_check(&self, guard: Value) -> Option<(Linear, Value)> {
        let (subject, inst) = (self.subject, &self.subject.function[guard]);
        let (Op::Guard(Cond::Below, _), &[index, length]) = (inst.op, &inst.args[..]) else { return None };
        let is_outside = |value: Value| subject.is_outside(self.original.this, value);
        (subject.function[index].ty == Type::Int && is_outside(length)).then_some(())?;
        let index =
            Linear::of(subject, index, 32, &mut |value| match self.stride(value).zip(self.counterpart(value)) {
                _ if is_outside(value) => Reading::Plain,
                Some((stride, param)) => Reading::As(Linear { start: param.into(), slope: stride.into() }),
                None => Reading::Varying,
            })?;
        matches!(index.slope.as_constant(), Some(1 | -1)).then_some((index, length))
    }
}
