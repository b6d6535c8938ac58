//! What the comparisons that dominate a place say about single integers there: their intervals, and the polynomials
//! that they equal because their arithmetic cannot wrap around.

use craton_ir::{Binary, Cond, Condition, Op, Unary, Value};
use rustc_hash::FxHashMap;

use crate::conditions::orientations;
use crate::intervals::{self, Interval, between};
use crate::polynomial::Polynomial;
use crate::subject::{Place, Subject};

/// How many definitions are followed, and how many comparisons.
const DEFINITION_DEPTH: u8 = 5;
const COMPARISON_DEPTH: u8 = 3;
const EXPANSION_DEPTH: u32 = 16;
const MAX_TERMS: usize = 24;

pub struct Ranges<'s> {
    pub subject: &'s Subject<'s>,
    pub comparisons: Vec<Condition>,
    /// The comparisons contradict each other, so the place is never reached.
    pub is_unreachable: bool,
    /// A polynomial that is known to lie in an interval which its terms do not show.
    pub bounded: Option<(Polynomial, Interval)>,
    intervals: FxHashMap<(Value, u8), Interval>,
    expansions: FxHashMap<Value, (Polynomial, Interval)>,
}

impl<'s> Ranges<'s> {
    pub fn at(subject: &'s Subject<'s>, place: Place) -> Ranges<'s> {
        let (comparisons, (intervals, expansions)) = (subject.comparisons_at(place), Default::default());
        Ranges { subject, comparisons, is_unreachable: false, bounded: None, intervals, expansions }
    }

    pub fn interval(&mut self, value: Value) -> Interval {
        self.interval_within(value, DEFINITION_DEPTH)
    }

    fn interval_within(&mut self, value: Value, depth: u8) -> Interval {
        let (function, anywhere) = (self.subject.function, self.subject.interval(value));
        if depth == 0 || anywhere.low == anywhere.high {
            return anywhere;
        }
        if let Some(&known) = self.intervals.get(&(value, depth)) {
            return known;
        }
        let mut interval = anywhere;
        if intervals::is_derived(function[value].op) {
            interval =
                interval.meet(intervals::derive(function, value, |operand| self.interval_within(operand, depth - 1)));
        }
        let mut excluded = Vec::new();
        for index in 0..self.comparisons.len() {
            let comparison = self.comparisons[index];
            if comparison.a != value && comparison.b != value {
                let known = self.by_biased_comparison(comparison, value, depth.min(COMPARISON_DEPTH) - 1);
                interval = known.map_or(interval, |known| interval.meet(known));
            } else if let Some(Condition { cond, b, .. }) = orientations(comparison).find(|turned| turned.a == value) {
                let other = self.interval_within(b, depth.min(COMPARISON_DEPTH) - 1);
                excluded.extend((cond == Cond::Ne && other.low == other.high).then_some(other.low));
                interval = restrict(interval, cond, other);
            }
        }
        while let Some(&end) =
            excluded.iter().find(|&&end| !interval.is_empty() && [interval.low, interval.high].contains(&end))
        {
            interval =
                if end == interval.low { between(end + 1, interval.high) } else { between(interval.low, end - 1) };
        }
        self.is_unreachable |= interval.is_empty();
        let interval = if interval.is_empty() { anywhere } else { interval };
        self.intervals.insert((value, depth), interval);
        interval
    }

    /// What a comparison of `value + bias` says. One that is unsigned checks both ends, and so rules out wrapping around.
    fn by_biased_comparison(&mut self, comparison: Condition, value: Value, depth: u8) -> Option<Interval> {
        let (function, whole) = (self.subject.function, Interval::of_type(self.subject.function[value].ty));
        let bias = |sum: Value| function.as_binary_with(sum, Binary::Add).filter(|sum| sum.0 == value).map(|sum| sum.1);
        let (turned, bias) = orientations(comparison).find_map(|turned| Some((turned, i128::from(bias(turned.a)?))))?;
        let interval = restrict(whole, turned.cond, self.interval_within(turned.b, depth)).shifted(-bias);
        let never_wraps = self.subject.interval(value).shifted(bias).is_inside(whole);
        (never_wraps || interval.is_inside(whole)).then_some(interval)
    }

    pub fn interval_of(&mut self, polynomial: &Polynomial) -> Option<Interval> {
        polynomial.interval(|factor| self.interval(factor))
    }

    /// A polynomial that equals the value. At worst it is the value itself.
    pub fn expand(&mut self, value: Value) -> Polynomial {
        self.expand_within(self.subject.function.resolve(value), EXPANSION_DEPTH).0
    }

    fn expand_within(&mut self, value: Value, depth: u32) -> (Polynomial, Interval) {
        if let Some(constant) = self.subject.function.as_integer(value) {
            return (i128::from(constant).into(), self.subject.interval(value));
        }
        if let Some(known) = self.expansions.get(&value) {
            return known.clone();
        }
        let (own, whole) = (self.interval(value), Interval::of_type(self.subject.function[value].ty));
        let expansion = match depth.checked_sub(1).and_then(|depth| self.unwrapped(value, depth)) {
            Some((polynomial, interval)) if interval.is_inside(whole) => (polynomial, interval.meet(own)),
            _ => (value.into(), own),
        };
        self.expansions.insert(value, expansion.clone());
        expansion
    }

    /// What the value would be if its own operation did not wrap around.
    pub fn before_wrapping(&mut self, value: Value) -> Option<Polynomial> {
        self.unwrapped(value, EXPANSION_DEPTH).map(|result| result.0)
    }

    fn unwrapped(&mut self, value: Value, depth: u32) -> Option<(Polynomial, Interval)> {
        let (subject, inst) = (self.subject, &self.subject.function[value]);
        is_polynomial(subject, value).then_some(())?;
        let (a, a_interval) = self.expand_within(subject.operand(value, 0), depth);
        let (polynomial, mut interval) = match inst.op {
            Op::Binary(op) => {
                let (b, b_interval) = self.expand_within(subject.operand(value, 1), depth);
                let polynomial = match op {
                    Binary::Add => &a + &b,
                    Binary::Sub => &a - &b,
                    Binary::Mul => &a * &b,
                    _ => &a * (1 << (b.as_constant()? & i128::from(inst.ty.bits() - 1))),
                };
                (polynomial, intervals::unwrapped(op, inst.ty, a_interval, b_interval)?)
            }
            Op::Unary(Unary::Neg) => (&a * -1, between(-a_interval.high, -a_interval.low)),
            _ => (a, a_interval),
        };
        interval = self.interval_of(&polynomial).map_or(interval, |by_terms| interval.meet(by_terms));
        if let Some((known, bounds)) = &self.bounded
            && let Some(excess) = (&polynomial - known).as_constant()
        {
            interval = interval.meet(bounds.shifted(excess));
        }
        (polynomial.terms.len() <= MAX_TERMS).then_some((polynomial, interval))
    }
}

/// The value is a polynomial in its operands, except that it wraps around.
pub fn is_polynomial(subject: &Subject<'_>, value: Value) -> bool {
    let function = subject.function;
    let is_ring_operation = match function[value].op {
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) | Op::Unary(Unary::Neg) => true,
        Op::Binary(Binary::Shl) => function.as_integer(subject.operand(value, 1)).is_some(),
        Op::Unary(Unary::Convert) => function[subject.operand(value, 0)].ty.is_integer(),
        _ => false,
    };
    is_ring_operation && function[value].ty.is_integer()
}

/// The part of `own` that stands in the relation `cond` to some number in `other`.
fn restrict(own: Interval, cond: Cond, other: Interval) -> Interval {
    let gap = i128::from(matches!(cond, Cond::Lt | Cond::Gt | Cond::Below | Cond::Above));
    own.meet(match cond {
        Cond::Eq => other,
        Cond::Lt | Cond::Le => between(own.low, other.high - gap),
        Cond::Gt | Cond::Ge => between(other.low + gap, own.high),
        Cond::Below | Cond::BelowEq if other.low >= 0 => between(0, other.high - gap),
        Cond::Above | Cond::AboveEq if own.low >= 0 => between(other.low.max(0) + gap, own.high),
        _ => own,
    })
}
