//! Brings conditions to a canonical form, and folds `Test` and `Select`.
//!
//! Invariant: in canonical form a constant comes second if it can, and no operand is the result of another comparison.

use super::Builder;
use crate::{Binary, Cond, Condition, Const, Inst, Op, Range, Type, Unary, Value, arithmetic};

impl Builder<'_> {
    pub(super) fn canonical(&mut self, mut condition: Condition) -> Condition {
        while let Some(simpler) = self.simpler(condition) {
            condition = simpler;
        }
        condition
    }

    fn simpler(&mut self, condition: Condition) -> Option<Condition> {
        let Condition { cond, a, b } = condition;
        if self.as_constant(a).is_some() {
            return condition.swapped().filter(|_| self.as_constant(b).is_none());
        }
        if !cond.is_integer_comparison() {
            return None;
        }
        if self[a].ty == Type::Reference {
            return Some(Condition::new(cond, self.class_behind_mirror(a)?, self.class_behind_mirror(b)?));
        }
        if let Some(narrow) = self.as_widened_int(a)
            && let Some(other) = self.as_widened_int(b)
        {
            return Some(Condition::new(cond, narrow, other));
        }
        let (constant, ty) = (self.as_integer(b)?, self[a].ty);
        let holds_for = |value: i64| arithmetic::holds(cond, ty, value, constant) == Some(true);
        let is_zero_test = matches!(cond, Cond::Eq | Cond::Ne) && constant == 0;
        let (x, y) = (*self[a].args.first()?, *self[a].args.get(1)?);
        match self[a].op {
            Op::Test(inner) if holds_for(0) != holds_for(1) => {
                Some(Condition::new(inner, x, y).with_outcome(holds_for(1)))
            }
            Op::Select(inner) => {
                let [first, second] = [2, 3].map(|index| self.as_integer(self[a].args[index]).map(holds_for));
                (first? != second?).then_some(Condition::new(inner, x, y).with_outcome(first?))
            }
            Op::Compare(unordered) => {
                let outcomes = [-1, 0, 1].map(holds_for);
                match self[x].ty.is_float() {
                    true => float_condition(outcomes, holds_for(unordered.into()), x, y),
                    false => Some(Condition::new(integer_condition(outcomes)?, x, y)),
                }
            }
            Op::Binary(Binary::Sub | Binary::Xor) if is_zero_test => Some(Condition::new(cond, x, y)),
            Op::Binary(Binary::Xor) if matches!(cond, Cond::Eq | Cond::Ne) => {
                let flipped = self.as_integer(y)? ^ constant;
                Some(Condition::new(cond, x, self.integer(ty, flipped)))
            }
            Op::Binary(Binary::Rem) if is_zero_test => {
                let divisor = self.as_integer(y).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1)?;
                Some(Condition::new(cond, self.binary_with(Binary::And, x, divisor - 1), b))
            }
            _ => None,
        }
    }

    /// The `Int` of which a `Long` is the sign extension.
    fn as_widened_int(&mut self, value: Value) -> Option<Value> {
        match self[value].op {
            Op::Const(Const::Long(constant)) => Some(self.int(constant.try_into().ok()?)),
            Op::Unary(Unary::Convert) if self[value].ty == Type::Long => {
                Some(self[value].args[0]).filter(|&narrow| self[narrow].ty == Type::Int)
            }
            _ => None,
        }
    }

    pub(super) fn fold_choice(&mut self, inst: &mut Inst) -> Option<Value> {
        let given = inst.condition()?;
        let condition = self.canonical(given);
        let [x, y] = match inst.op {
            Op::Select(_) => [inst.args[2], inst.args[3]],
            _ => [self.int(1), self.int(0)],
        };
        // What only the path here shows is not used: the result would lose its tie to that path.
        if let Some(holds) = self.decide_by_stamps(condition).or((x == y).then_some(true)) {
            return Some(if holds { x } else { y });
        }
        if matches!(inst.op, Op::Test(_)) {
            inst.set_condition(condition);
            let is_bit = self.range(condition.a).is_within(Range::new(0, 1)) && self[condition.a].ty == Type::Int;
            return (condition.cond == Cond::Ne && condition.b == y && is_bit).then_some(condition.a);
        }
        if let [Some(Const::Int(first @ 0..=1)), Some(Const::Int(0..=1))] = [x, y].map(|value| self.as_constant(value))
        {
            return Some(self.test(condition.with_outcome(first == 1).cond, condition.a, condition.b));
        }
        inst.set_condition(if condition.cond.is_comparison() { condition } else { given });
        if inst.ty == Type::Reference {
            inst.stamp = inst.stamp.intersection(self.common_stamp([x, y].into_iter()));
        }
        let picks_first = [x, y] == [condition.a, condition.b];
        let op = match condition.cond {
            _ if !picks_first && [y, x] != [condition.a, condition.b] => return None,
            Cond::Lt | Cond::Le => [Binary::Max, Binary::Min],
            Cond::Gt | Cond::Ge => [Binary::Min, Binary::Max],
            _ => return None,
        };
        Some(self.binary(op[usize::from(picks_first)], x, y))
    }
}

/// The condition that has these outcomes for less, equal and greater.
fn integer_condition(outcomes: [bool; 3]) -> Option<Cond> {
    let matches = |&cond: &Cond| [-1, 0, 1].map(|a| arithmetic::holds(cond, Type::Int, a, 0) == Some(true)) == outcomes;
    [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Ge, Cond::Le, Cond::Gt].into_iter().find(matches)
}

fn float_condition(outcomes: [bool; 3], if_unordered: bool, a: Value, b: Value) -> Option<Condition> {
    let ordered = match integer_condition(outcomes.map(|holds| holds != if_unordered))? {
        Cond::Eq => Condition::new(Cond::FloatEq, a, b),
        Cond::Lt => Condition::new(Cond::FloatLt, a, b),
        Cond::Le => Condition::new(Cond::FloatLe, a, b),
        Cond::Gt => Condition::new(Cond::FloatLt, b, a),
        Cond::Ge => Condition::new(Cond::FloatLe, b, a),
        _ => return None,
    };
    Some(ordered.with_outcome(!if_unordered))
}
