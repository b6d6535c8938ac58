//! When one condition implies another, and when intervals decide one.

use craton_ir::{Binary, Cond, Condition, Function, Type};

use crate::intervals::{self, Interval};

// The ways in which two integers can compare: as signed numbers, and then as unsigned ones.
const EQUAL: u8 = 1;
const LESS_BELOW: u8 = 2;
const LESS_ABOVE: u8 = 4;
const GREATER_BELOW: u8 = 8;
const GREATER_ABOVE: u8 = 16;
const ANY: u8 = EQUAL | LESS_BELOW | LESS_ABOVE | GREATER_BELOW | GREATER_ABOVE;

/// The ways in which a comparison of integers or references holds.
fn ways(cond: Cond) -> Option<u8> {
    Some(match cond {
        Cond::Eq => EQUAL,
        Cond::Lt => LESS_BELOW | LESS_ABOVE,
        Cond::Le => LESS_BELOW | LESS_ABOVE | EQUAL,
        Cond::Below => LESS_BELOW | GREATER_BELOW,
        Cond::BelowEq => LESS_BELOW | GREATER_BELOW | EQUAL,
        _ if cond.is_positive() => return None,
        _ => ANY & !ways(cond.negated())?,
    })
}

pub fn orientations(condition: Condition) -> impl Iterator<Item = Condition> {
    std::iter::once(condition).chain(condition.swapped())
}

/// By the two conditions alone, which have to be about the same values.
pub fn implies(function: &Function, known: Condition, wanted: Condition) -> bool {
    let operands = |condition: Condition| [condition.a, condition.b].map(|value| function.origin(value));
    orientations(known).filter(|&known| operands(known) == operands(wanted)).any(|Condition { cond, .. }| {
        match (ways(cond), ways(wanted.cond)) {
            (Some(known), Some(wanted)) => known & !wanted == 0,
            _ => [(cond, cond), (Cond::Instance, Cond::Castable), (Cond::NotCastable, Cond::NotInstance)]
                .contains(&(cond, wanted.cond)),
        }
    })
}

/// Whether the condition holds for all integers of a type from the two intervals.
pub fn always(cond: Cond, ty: Type, a: Interval, b: Interval) -> bool {
    let fits = |op| intervals::unwrapped(op, ty, a, b).is_some_and(|result| result.is_inside(Interval::of_type(ty)));
    match cond {
        Cond::Eq => a == b && a.low == a.high,
        Cond::Ne => a.meet(b).is_empty(),
        Cond::Lt => a.high < b.low,
        Cond::Le => a.high <= b.low,
        Cond::Below => a.as_unsigned(ty).high < b.as_unsigned(ty).low,
        Cond::BelowEq => a.as_unsigned(ty).high <= b.as_unsigned(ty).low,
        Cond::Gt | Cond::Ge | Cond::Above | Cond::AboveEq => cond.swapped().is_some_and(|cond| always(cond, ty, b, a)),
        Cond::AddFits => fits(Binary::Add),
        Cond::SubFits => fits(Binary::Sub),
        Cond::MulFits => fits(Binary::Mul),
        _ => false,
    }
}
