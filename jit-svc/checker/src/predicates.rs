//! Proves a check inside a loop from what holds before the loop. An index that is linear in the number of the iteration
//! is within its bounds throughout if it is so in the first and in the last.

use craton_ir::{Block, Cond, Condition, Op, Span, Type, Unary, Value};

use crate::conditions::orientations;
use crate::induction::{ExitTest, position, step_of};
use crate::intervals::Interval;
use crate::linear::{Linear, Reading};
use crate::polynomial::Polynomial;
use crate::prover::Prover;
use crate::ranges::Ranges;
use crate::subject::Subject;

/// Whether the condition holds whenever the loop of `span` gets to the block.
pub fn covers(subject: &Subject<'_>, span: Span, block: Block, condition: Condition) -> Option<()> {
    let (function, test) = (subject.function, ExitTest::of(subject, span.test)?);
    let header = subject.loops().all[test.this].header;
    (function[test.counter].block == header && subject.loops().contains(test.this, block)).then_some(())?;
    let entry = subject.ways_into(header)?.0;
    let mut prover = Prover::at(subject, subject.end_of(entry));
    let iterations = Iterations {
        subject,
        test: &test,
        entry,
        stride: function.as_integer(step_of(subject, test.this, test.counter)?).map(i128::from),
    };
    iterations.check_span(&mut prover, span, subject.cfg().dominates(test.body, block))?;

    let Condition { cond, a, b } = orientations(condition).find(|turned| subject.is_outside(test.this, turned.b))?;
    let (ty, last) = (function[a].ty, prover.ranges.expand(span.last));
    let index = Linear::of(subject, a, ty.bits(), &mut |value| iterations.read(&mut prover.ranges, value))?;
    if index.slope.as_constant().is_none() && test.offset == 0 {
        // The product of the counter and another `int` fits a `long` only because the counter stays an `int`.
        let counter = &prover.ranges.expand(span.start) + &(&last * iterations.stride.unwrap_or(1));
        if prover.proves_inside(&counter, Interval::of_type(Type::Int)) {
            prover = Prover::at(subject, subject.end_of(entry));
            prover.ranges.bounded = Some((counter, Interval::of_type(Type::Int)));
        }
    }
    let (bound, whole) = (prover.ranges.expand(b), Interval::of_type(ty));
    // Within the range of its type, the exact index is the one that the loop computes, however that wraps around.
    let (low, high): (Polynomial, Polynomial) = match cond {
        Cond::Below => (0.into(), bound + -1),
        Cond::Lt => (whole.low.into(), bound + -1),
        Cond::Le => (whole.low.into(), bound),
        Cond::Gt => (bound + 1, whole.high.into()),
        Cond::Ge => (bound, whole.high.into()),
        _ => return None,
    };
    let ends = [index.start.clone(), &index.start + &(&index.slope * &last)];
    let (lowest, highest) = match index.slope.as_constant() {
        Some(0..) => (&ends[..1], &ends[1..]),
        Some(_) => (&ends[1..], &ends[..1]),
        None => (&ends[..], &ends[..]),
    };
    (lowest.iter().all(|end| prover.proves(end - &low)) && highest.iter().all(|end| prover.proves(&high - end)))
        .then_some(())
}

/// Where the step is not a constant, an iteration's *number* is the distance that the counter has moved.
struct Iterations<'a> {
    subject: &'a Subject<'a>,
    test: &'a ExitTest,
    entry: Block,
    stride: Option<i128>,
}

impl Iterations<'_> {
    fn first(&self, param: Value) -> Option<Value> {
        Some(self.subject.function.incoming(self.entry, position(self.subject, param)?))
    }

    /// The tested value never wraps around, and no iteration after `span.last` passes the test; or starts at all.
    fn check_span(&self, prover: &mut Prover<'_>, span: Span, has_passed: bool) -> Option<()> {
        let Iterations { subject, test, stride, .. } = *self;
        let ty = subject.function[test.counter].ty;
        let plain = |value: Value| Linear::of(subject, value, ty.bits(), &mut |_| Reading::Plain);
        let offset = plain(span.start)?.excess_over(&plain(self.first(test.counter)?)?, ty.bits())?;
        let (unit, step) = (stride.unwrap_or(1), prover.ranges.expand(step_of(subject, test.this, test.counter)?));
        let direction = unit.signum();
        let furthest = prover.ranges.expand(test.limit) + test.margin(direction)?;
        let [start, last] = [span.start, span.last].map(|value| prover.ranges.expand(value));
        let whole = Interval::of_type(ty);
        let end = Polynomial::from(if direction > 0 { whole.high } else { whole.low });
        let ahead = |further: &Polynomial, nearer: &Polynomial| &(further - nearer) * direction;
        let first_failing = &start + &(&(last.clone() + i128::from(has_passed)) * unit);
        let mut goals =
            vec![&step * direction + -1, ahead(&end, &(&furthest + &step)), ahead(&first_failing, &furthest) + -1];
        if !has_passed {
            goals.push(last);
        }
        if test.cond == Cond::Ne {
            // It has to meet the limit exactly.
            goals.extend([ahead(&furthest, &start) + 1, &step * -direction + 1]);
        }
        let is_usable = offset == test.offset && (has_passed || stride.is_some());
        (is_usable && goals.into_iter().all(|goal| prover.proves(goal))).then_some(())
    }

    fn read(&self, ranges: &mut Ranges<'_>, value: Value) -> Reading {
        let Iterations { subject, test, stride, .. } = *self;
        let function = subject.function;
        if subject.is_outside(test.this, value) {
            return Reading::As(Linear::fixed(ranges.expand(value)));
        }
        // Of all counters, only the one that is tested is known not to wrap around.
        let is_extension = test.offset == 0 && function.as_unary(value, Unary::Convert) == Some(test.counter);
        let param = if is_extension { test.counter } else { value };
        let mut counter = || {
            (matches!(function[param].op, Op::Param) && function[param].block == function[test.counter].block)
                .then_some(())?;
            let slope = match stride {
                Some(_) => ranges.expand(step_of(subject, test.this, param)?),
                None => (param == test.counter).then_some(1)?.into(),
            };
            Some(Linear { start: ranges.expand(self.first(param)?), slope })
        };
        counter().map_or(Reading::Varying, Reading::As)
    }
}
