//! Proves that polynomials are not negative at a place, by cancelling their terms against known inequalities until
//! intervals settle the rest.
//!
//! Invariant: a `Rule` is true of mathematical integers at the place. Failure to find a proof means nothing.

use std::rc::Rc;

use craton_ir::{Binary, Cond, Condition, Op, Unary, Value};
use rustc_hash::FxHashMap;

use crate::conditions::{always, implies, orientations};
use crate::induction::first_if_monotonic;
use crate::intervals::Interval;
use crate::polynomial::{Polynomial, Term};
use crate::ranges::{Ranges, is_polynomial};
use crate::subject::{Place, Subject};

/// Short proofs are tried first, and each length has its own budget.
const MAX_RULES_IN_PROOF: u32 = 8;
const MAX_RULES_IN_CONTRADICTION: u32 = 3;
const STEPS_PER_LENGTH: u32 = 3000;

/// `holds` is not negative, if `provided` is not.
struct Rule {
    holds: Polynomial,
    provided: Option<Polynomial>,
}

fn rule(holds: Polynomial) -> Rule {
    Rule { holds, provided: None }
}

fn rule_if(provided: Polynomial, holds: Polynomial) -> Rule {
    Rule { holds, provided: Some(provided) }
}

pub struct Prover<'s> {
    pub ranges: Ranges<'s>,
    /// By a term that they have.
    rules: FxHashMap<Term, Rc<[Rule]>>,
    /// A set of the values of which each is a polynomial, with many values to a bit.
    factors: FxHashMap<Value, u64>,
    steps_left: u32,
}

impl<'s> Prover<'s> {
    pub fn at(subject: &'s Subject<'s>, place: Place) -> Prover<'s> {
        let (rules, factors) = Default::default();
        Prover { ranges: Ranges::at(subject, place), rules, factors, steps_left: 0 }
    }

    /// For a condition on integers.
    pub fn holds(&mut self, condition: Condition) -> bool {
        let function = self.ranges.subject.function;
        let is_given =
            |prover: &Self, wanted| prover.ranges.comparisons.iter().any(|&known| implies(function, known, wanted));
        let Condition { cond, a, b } = condition;
        if is_given(self, condition) || always(cond, function[a].ty, self.ranges.interval(a), self.ranges.interval(b)) {
            return true;
        }
        let is_upward = |turned: &Condition| !matches!(turned.cond, Cond::Gt | Cond::Ge | Cond::Above | Cond::AboveEq);
        let Some(Condition { cond, a, b }) = orientations(condition).find(is_upward) else { return false };
        let (a, b) = (self.ranges.expand(a), self.ranges.expand(b));
        let (room, excess) = (&b - &a, &a - &b);
        match cond {
            Cond::Eq => self.proves(room) && self.proves(excess),
            Cond::Ne => self.proves_any(&[room + -1, excess + -1]),
            Cond::Lt => self.proves(room + -1),
            Cond::Le => self.proves(room),
            Cond::Below => self.proves(a) && self.proves(room + -1),
            Cond::BelowEq => self.proves(a) && self.proves(room),
            _ => self.ranges.is_unreachable,
        }
    }

    /// That it is not negative.
    pub fn proves(&mut self, goal: Polynomial) -> bool {
        self.proves_any(&[goal])
    }

    pub fn proves_inside(&mut self, polynomial: &Polynomial, bounds: Interval) -> bool {
        self.proves(polynomial.clone() + -bounds.low) && self.proves(polynomial * -1 + bounds.high)
    }

    fn proves_any(&mut self, goals: &[Polynomial]) -> bool {
        self.finds_proof(goals, MAX_RULES_IN_PROOF) || self.finds_contradiction()
    }

    /// Anything holds behind a guard that always fails.
    fn finds_contradiction(&mut self) -> bool {
        let mut rules = Vec::new();
        for comparison in self.ranges.comparisons.clone() {
            orientations(comparison).for_each(|turned| self.add_comparison(turned, &mut rules));
        }
        let is_found = rules.into_iter().any(|Rule { holds, provided }| {
            let mut goals = [&holds * -1 + -1].into_iter().chain(provided);
            goals.all(|goal| self.finds_proof(&[goal], MAX_RULES_IN_CONTRADICTION))
        });
        self.ranges.is_unreachable |= is_found;
        is_found
    }

    fn finds_proof(&mut self, goals: &[Polynomial], most_rules: u32) -> bool {
        (0..=most_rules).any(|length| {
            goals.iter().any(|goal| {
                self.steps_left = STEPS_PER_LENGTH;
                self.search(goal, length)
            })
        })
    }

    fn search(&mut self, goal: &Polynomial, length: u32) -> bool {
        if self.ranges.interval_of(goal).is_some_and(|interval| interval.low >= 0) || self.ranges.is_unreachable {
            return true;
        }
        if length == 0 || self.steps_left == 0 {
            return false;
        }
        self.steps_left -= 1;
        // Later values are nearer to the check, and have fewer rules.
        goal.terms.iter().rev().any(|(term, coefficient)| {
            self.cancels(goal, term, *coefficient, length - 1) || self.splits(goal, term, *coefficient, length - 1)
        })
    }

    fn cancels(&mut self, goal: &Polynomial, term: &Term, coefficient: i128, length: u32) -> bool {
        self.rules_with(term).iter().any(|rule| {
            let own = rule.holds.coefficient(term);
            // An integer is not negative if `n` times it is above `-n`.
            let rest = || (goal * own.abs() + (own.abs() - 1)).plus_multiple(&rule.holds, -coefficient.abs(), &[]);
            own.signum() == coefficient.signum()
                && self.search(&rest(), length)
                && rule.provided.as_ref().is_none_or(|provided| self.search(provided, length))
        })
    }

    /// Proves the goal for each of the two values that the term may be.
    fn splits(&mut self, goal: &Polynomial, term: &Term, coefficient: i128, length: u32) -> bool {
        let (subject, &[value]) = (self.ranges.subject, &term[..]) else { return false };
        let choices = match subject.function[value].op {
            Op::Binary(Binary::Min) if coefficient > 0 => [0, 1],
            Op::Binary(Binary::Max) if coefficient < 0 => [0, 1],
            Op::Select(_) => [2, 3],
            _ => return false,
        };
        choices.into_iter().all(|index| {
            let change = &self.ranges.expand(subject.operand(value, index)) - &value.into();
            self.search(&goal.clone().plus_multiple(&change, coefficient, &[]), length)
        })
    }

    fn rules_with(&mut self, term: &Term) -> Rc<[Rule]> {
        if let Some(rules) = self.rules.get(term) {
            return rules.clone();
        }
        let mut rules = Vec::new();
        for comparison in self.ranges.comparisons.clone() {
            if (self.factors_of(comparison.a) | self.factors_of(comparison.b)) & bit(term[0]) != 0 {
                orientations(comparison).for_each(|turned| self.add_comparison(turned, &mut rules));
            }
            [comparison.a, comparison.b].into_iter().for_each(|side| self.add_clamp(side, term, &mut rules));
        }
        if let [value] = term[..] {
            self.add_definition(value, &mut rules);
        }
        rules.retain(|rule| rule.holds.coefficient(term) != 0);
        self.rules.entry(term.clone()).or_insert(rules.into()).clone()
    }

    /// What is known of a `Min` or `Max` of the term may also say something about the term.
    fn add_clamp(&mut self, compared: Value, term: &Term, rules: &mut Vec<Rule>) {
        let subject = self.ranges.subject;
        let clamp = subject.function.as_unary(compared, Unary::Convert).unwrap_or(compared);
        if matches!(subject.function[clamp].op, Op::Binary(Binary::Min | Binary::Max))
            && subject.function[clamp].ty.is_integer()
            && (0..2).any(|index| self.factors_of(subject.operand(clamp, index)) & bit(term[0]) != 0)
        {
            self.add_definition(clamp, rules);
        }
    }

    fn factors_of(&mut self, value: Value) -> u64 {
        let subject = self.ranges.subject;
        if !is_polynomial(subject, value) {
            return bit(value);
        }
        if let Some(&known) = self.factors.get(&value) {
            return known;
        }
        let operands = 0..subject.function[value].args.len();
        let factors = operands.fold(bit(value), |all, index| all | self.factors_of(subject.operand(value, index)));
        self.factors.insert(value, factors);
        factors
    }

    /// What the comparison says about `b` being the greater.
    fn add_comparison(&mut self, Condition { cond, a, b }: Condition, rules: &mut Vec<Rule>) {
        let (a, b) = (self.ranges.expand(a), self.ranges.expand(b));
        let room = &b - &a + -i128::from(matches!(cond, Cond::Lt | Cond::Below));
        match cond {
            Cond::Eq | Cond::Lt | Cond::Le => rules.push(rule(room)),
            Cond::Ne => rules.push(rule_if(room.clone(), room + -1)),
            Cond::Below | Cond::BelowEq => rules.extend([rule_if(b.clone(), room), rule_if(b, a)]),
            _ => {}
        }
    }

    fn add_definition(&mut self, value: Value, rules: &mut Vec<Rule>) {
        let (subject, own) = (self.ranges.subject, Polynomial::from(value));
        let inst = &subject.function[value];
        if let Some(unwrapped) = self.ranges.before_wrapping(value) {
            // Wrapping around from above gives less, and from below gives more.
            let whole = Interval::of_type(inst.ty);
            rules.push(rule_if(unwrapped.clone() + -whole.low, &unwrapped - &own));
            rules.push(rule_if(&unwrapped * -1 + whole.high, &own - &unwrapped));
        } else if let Op::Binary(op) = inst.op {
            let operands = [0, 1].map(|index| self.ranges.expand(subject.operand(value, index)));
            add_binary(op, inst.ty.bits(), &own, &operands, rules);
        } else if let Op::Param = inst.op {
            for direction in [1, -1] {
                let first = first_if_monotonic(subject, value, direction);
                rules.extend(first.map(|first| rule(&(&own - &self.ranges.expand(first)) * direction)));
            }
        }
    }
}

fn bit(value: Value) -> u64 {
    1 << (value.as_u32() % u64::BITS)
}

fn add_binary(op: Binary, bits: u32, own: &Polynomial, [x, y]: &[Polynomial; 2], rules: &mut Vec<Rule>) {
    match op {
        Binary::Min | Binary::Max => {
            let beyond = |operand: &Polynomial| if op == Binary::Max { own - operand } else { operand - own };
            // Where it is strictly beyond one operand, it is the other.
            rules.extend([(x, y), (y, x)].map(|(one, other)| rule_if(beyond(one) + -1, &beyond(other) * -1)));
            rules.extend([x, y].map(|operand| rule(beyond(operand))));
        }
        Binary::And => rules.extend([x, y].map(|operand| rule_if(operand.clone(), operand - own))),
        // No divisor is zero.
        Binary::Rem | Binary::UnsignedRem => rules.push(rule_if(y.clone(), y - own + -1)),
        Binary::Div | Binary::UnsignedDiv | Binary::Shr | Binary::UnsignedShr => {
            rules.push(rule_if(x.clone(), x - own));
            let divisor = y.as_constant().map(|y| if op.is_shift() { 1 << (y & i128::from(bits - 1)) } else { y });
            if let Some(divisor) = divisor.filter(|&divisor| divisor > 0) {
                let remainder = x - &(own * divisor);
                rules.extend([&remainder * -1 + (divisor - 1), remainder].map(|holds| rule_if(x.clone(), holds)));
            }
        }
        _ => {}
    }
}
