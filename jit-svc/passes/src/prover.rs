//! Proves inequalities between integers on demand, from their definitions and from the guards and branches that
//! dominate a place.
//!
//! Invariant: the inequalities are between mathematical integers, so a definition is used only where it cannot wrap
//! around. Searches have a fixed depth and a budget.

use std::cell::Cell;

use craton_ir::{Binary, Block, Cond, Condition, Function, Op, Range, Type, Unary, Value, ranges};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Graph;

const DEPTH: u32 = 4;
const STEPS_PER_QUESTION: u32 = 300;

/// Before the instruction with this index.
#[derive(Clone, Copy)]
pub struct Place {
    pub block: Block,
    pub index: usize,
}

/// A loop's parameter that never falls, or never rises, from its first value.
#[derive(Clone, Copy)]
pub struct Trend {
    pub first: Value,
    pub rises: bool,
}

/// A comparison, its right operand, and the place from which it holds.
type Fact = (Cond, Value, Place);

pub struct Prover<'a> {
    function: &'a Function,
    graph: &'a Graph,
    /// By left operand.
    facts: FxHashMap<Value, SmallVec<[Fact; 4]>>,
    pub trends: FxHashMap<Value, Trend>,
    /// Better ranges than the stamps, for parameters.
    pub ranges: FxHashMap<Value, Range>,
    steps: Cell<u32>,
}

impl<'a> Prover<'a> {
    pub fn new(function: &'a Function, graph: &'a Graph) -> Prover<'a> {
        let mut facts = FxHashMap::<_, SmallVec<_>>::default();
        for &block in &graph.cfg.order {
            let guards =
                (1..).zip(&function[block].insts).filter(|(_, value)| matches!(function[**value].op, Op::Guard(..)));
            let guards = guards.filter_map(|(index, &guard)| Some((index, function[guard].condition()?)));
            for (index, condition) in
                graph.entry_condition(function, block).map(|condition| (0, condition)).into_iter().chain(guards)
            {
                if !condition.cond.is_integer_comparison() || !function[condition.a].ty.is_integer() {
                    continue;
                }
                for Condition { cond, a, b } in [Some(condition), condition.swapped()].into_iter().flatten() {
                    if function.as_constant(a).is_none() {
                        facts.entry(a).or_default().push((cond, b, Place { block, index }));
                    }
                }
            }
        }
        Prover {
            function,
            graph,
            facts,
            trends: FxHashMap::default(),
            ranges: FxHashMap::default(),
            steps: Cell::new(0),
        }
    }

    pub fn end_of(&self, block: Block) -> Place {
        Place { block, index: self.function[block].insts.len() }
    }

    pub fn range(&self, value: Value, place: Place) -> Range {
        self.steps.set(STEPS_PER_QUESTION);
        self.range_within(value, place, DEPTH)
    }

    /// Whether `a <= b + slack`.
    pub fn at_most(&self, a: Value, b: Value, slack: i64, place: Place) -> bool {
        self.steps.set(STEPS_PER_QUESTION);
        self.at_most_within(a, b, slack.into(), place, DEPTH)
    }

    pub fn holds(&self, condition: Condition, place: Place) -> bool {
        let Condition { cond, a, b } = condition;
        let ty = self.function[a].ty;
        if !ty.is_integer() {
            return false;
        }
        let first = self.range(a, place);
        ranges::decide(cond, ty, first, self.range(b, place)).unwrap_or_else(|| match cond {
            Cond::Lt | Cond::Le => self.at_most(a, b, -i64::from(cond == Cond::Lt), place),
            Cond::Below | Cond::BelowEq => first.min >= 0 && self.at_most(a, b, -i64::from(cond == Cond::Below), place),
            Cond::Gt | Cond::Ge | Cond::Above | Cond::AboveEq => {
                condition.swapped().is_some_and(|swapped| self.holds(swapped, place))
            }
            Cond::Ne => self.at_most(a, b, -1, place) || self.at_most(b, a, -1, place),
            _ => false,
        })
    }

    fn facts(&self, value: Value, place: Place) -> impl Iterator<Item = (Cond, Value)> {
        let reaches = move |from: Place| match from.block == place.block {
            true => from.index <= place.index,
            false => self.graph.cfg.dominates(from.block, place.block),
        };
        let all = self.facts.get(&value).into_iter().flatten().rev();
        all.filter(move |fact| reaches(fact.2)).map(|fact| (fact.0, fact.1))
    }

    /// A fact as a signed one: whether it bounds the value from above and from below, and by how much it is strict.
    fn as_signed(&self, cond: Cond, other: Value) -> (bool, bool, i64) {
        match cond {
            Cond::Eq => (true, true, 0),
            Cond::Lt | Cond::Le => (true, false, (cond == Cond::Lt).into()),
            Cond::Gt | Cond::Ge => (false, true, (cond == Cond::Gt).into()),
            Cond::Below | Cond::BelowEq if self.function.range(other).min >= 0 => {
                (true, false, (cond == Cond::Below).into())
            }
            _ => (false, false, 0),
        }
    }

    /// The same, where the value itself is known not to be negative.
    fn as_signed_for(&self, value: Value, cond: Cond, other: Value) -> (bool, bool, i64) {
        match cond {
            Cond::Above | Cond::AboveEq if self.function.range(value).min >= 0 => {
                (false, true, (cond == Cond::Above).into())
            }
            _ => self.as_signed(cond, other),
        }
    }

    fn take_step(&self, depth: u32) -> bool {
        let steps = self.steps.get();
        self.steps.set(steps.saturating_sub(1));
        depth > 0 && steps > 0
    }

    fn range_within(&self, value: Value, place: Place, depth: u32) -> Range {
        let (function, inst) = (self.function, &self.function[value]);
        let mut range = match inst.op {
            Op::Const(_) => return function.range(value),
            Op::Param => self.ranges.get(&value).copied().unwrap_or(function.range(value)),
            _ => function.range(value),
        };
        if !self.take_step(depth) {
            return range;
        }
        if matches!(inst.op, Op::Binary(_) | Op::Unary(_) | Op::Select(_)) {
            let operand = |value: Value| (function[value].ty, self.range_within(value, place, depth - 1));
            range = range.intersection(ranges::of_inst(inst, operand));
        }
        let mut excluded = None;
        for (cond, other) in self.facts(value, place) {
            let (is_upper, is_lower, gap) = self.as_signed_for(value, cond, other);
            if cond == Cond::Ne {
                excluded = excluded.or(function.as_integer(other));
            } else if is_upper || is_lower {
                let bound = self.range_within(other, place, depth.min(2) - 1);
                let floor = if matches!(cond, Cond::Below | Cond::BelowEq) { 0 } else { i64::MIN };
                let min = if is_lower { bound.min.saturating_add(gap) } else { floor };
                range = range
                    .intersection(Range::new(min, if is_upper { bound.max.saturating_sub(gap) } else { i64::MAX }));
            }
        }
        if range.min < range.max {
            range = Range::new(
                range.min + i64::from(excluded == Some(range.min)),
                range.max - i64::from(excluded == Some(range.max)),
            );
        }
        range
    }

    fn at_most_within(&self, a: Value, b: Value, slack: i128, place: Place, depth: u32) -> bool {
        if a == b {
            return slack >= 0;
        }
        let range = |value: Value| self.range_within(value, place, 2);
        if i128::from(range(a).max) <= i128::from(range(b).min) + slack {
            return true;
        }
        if !self.take_step(depth) {
            return false;
        }
        let follows = |a: Value, b: Value, gain: i128| self.at_most_within(a, b, slack + gain, place, depth - 1);
        let by_facts = self.facts(a, place).any(|(cond, other)| {
            let (is_upper, _, gap) = self.as_signed_for(a, cond, other);
            is_upper && self.function.as_constant(other).is_none() && follows(other, b, gap.into())
        });
        by_facts
            || self.upper_bounds(a, place).into_iter().any(|(bound, offset)| follows(bound, b, -offset))
            || self.lower_bounds(b, place).into_iter().any(|(bound, offset)| follows(a, bound, offset))
            || self.facts(b, place).any(|(cond, other)| {
                let (_, is_lower, gap) = self.as_signed_for(b, cond, other);
                is_lower && self.function.as_constant(other).is_none() && follows(a, other, gap.into())
            })
            || matches!(self.function.as_binary(a, Binary::Max), Some((x, y)) if follows(x, b, 0) && follows(y, b, 0))
            || matches!(self.function.as_binary(b, Binary::Min), Some((x, y)) if follows(a, x, 0) && follows(a, y, 0))
    }

    /// Pairs for which `value <= bound + offset`, by its definition.
    fn upper_bounds(&self, value: Value, place: Place) -> SmallVec<[(Value, i128); 2]> {
        let Op::Binary(op) = self.function[value].op else { return self.plain_bounds(value, false) };
        let [x, y] = [0, 1].map(|index| self.function[value].args[index]);
        let [first, second] = [x, y].map(|operand| self.range_within(operand, place, 2));
        let lowest = i128::from(Range::full(self.function[value].ty).min);
        // A result that wraps around from above is lower still.
        let candidates = match op {
            Binary::Add if i128::from(first.min) + i128::from(second.min) >= lowest => {
                [Some((x, second.max.into())), (second.min != second.max).then_some((y, first.max.into()))]
            }
            Binary::Sub if i128::from(first.min) - i128::from(second.max) >= lowest => {
                [Some((x, -i128::from(second.min))), None]
            }
            Binary::Min => [Some((x, 0)), Some((y, 0))],
            Binary::And => [(first.min >= 0).then_some((x, 0)), (second.min >= 0).then_some((y, 0))],
            Binary::Rem | Binary::UnsignedRem if second.min >= 0 => [Some((y, -1)), None],
            Binary::Shr | Binary::UnsignedShr if first.min >= 0 => [Some((x, 0)), None],
            Binary::Div if first.min >= 0 && second.min >= 0 => [Some((x, 0)), None],
            _ => [None, None],
        };
        candidates.into_iter().flatten().collect()
    }

    /// Pairs for which `value >= bound + offset`.
    fn lower_bounds(&self, value: Value, place: Place) -> SmallVec<[(Value, i128); 2]> {
        let Op::Binary(op) = self.function[value].op else { return self.plain_bounds(value, true) };
        let [x, y] = [0, 1].map(|index| self.function[value].args[index]);
        let [first, second] = [x, y].map(|operand| self.range_within(operand, place, 2));
        let highest = i128::from(Range::full(self.function[value].ty).max);
        let candidates = match op {
            Binary::Add if i128::from(first.max) + i128::from(second.max) <= highest => {
                [Some((x, second.min.into())), None]
            }
            Binary::Max => [Some((x, 0)), Some((y, 0))],
            _ => [None, None],
        };
        candidates.into_iter().flatten().collect()
    }

    fn plain_bounds(&self, value: Value, is_lower: bool) -> SmallVec<[(Value, i128); 2]> {
        let narrow =
            self.function.as_unary(value, Unary::Convert).filter(|&narrow| self.function[narrow].ty == Type::Int);
        let first = self.trends.get(&value).filter(|trend| trend.rises == is_lower).map(|trend| trend.first);
        narrow.or(first).map(|bound| (bound, 0)).into_iter().collect()
    }
}
