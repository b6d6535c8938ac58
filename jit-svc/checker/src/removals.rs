//! Proves again each check that a pass has removed.

use craton_ir::{Condition, Evidence, Function, Justification, Op, RemovedCheck, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::census::Changes;
use crate::conditions::{always, implies};
use crate::intervals::between;
use crate::prover::Prover;
use crate::subject::Subject;
use crate::{Verdict, objects, predicates};

/// The anchors that stand for checks. For a guard that was there before, its own condition counts, not the record's.
pub fn anchored_conditions(function: &Function, changes: &Changes, evidence: &Evidence) -> FxHashMap<Value, Condition> {
    let recorded = evidence.removed_checks.iter().filter_map(|check| Some((check.value?, check.condition)));
    let all = recorded.chain(changes.lost_guards.iter().copied());
    all.filter(|&(value, _)| matches!(function[value].op, Op::Anchor)).collect()
}

pub fn check(subject: &Subject<'_>, lost_guards: &[(Value, Condition)], records: &[RemovedCheck]) -> Verdict {
    let function = subject.function;
    let refusal = |what: &str, Condition { cond, a, b }| Err(format!("{what} {cond:?} {a} {b}"));
    for record in records {
        let condition = record.value.and_then(|anchor| subject.anchored(anchor)).unwrap_or(record.condition);
        if !is_justified(subject, record, subject.current(condition)) {
            return refusal(&format!("{:?} does not prove", record.justification), condition);
        }
    }
    let recorded: FxHashSet<Value> = records.iter().filter_map(|record| record.value).collect();
    for &(guard, condition) in lost_guards.iter().filter(|(guard, _)| !recorded.contains(guard)) {
        let is_proven = match function[guard].op {
            Op::Anchor => holds_at(subject, guard, subject.current(condition)),
            _ => holds_anywhere(subject, subject.current(condition)),
        };
        if !is_proven {
            return refusal(&format!("{guard} is gone, but nothing proves"), condition);
        }
    }
    Ok(())
}

fn is_justified(subject: &Subject<'_>, record: &RemovedCheck, condition: Condition) -> bool {
    let function = subject.function;
    let follows = |known: Option<Condition>, from| {
        let is_above = !subject.cfg().is_reachable(record.block) || subject.cfg().dominates(from, record.block);
        is_above && known.is_some_and(|known| implies(function, known, condition))
    };
    let anchor = record.value.filter(|&anchor| matches!(function[anchor].op, Op::Anchor));
    match record.justification {
        Justification::Stamps => holds_anywhere(subject, condition),
        // Later proofs rest on an anchor, so it needs a proof in its own place.
        Justification::Guard(_) | Justification::Branch(_) if anchor.is_some() => false,
        Justification::Guard(guard) => {
            let known = function[guard].condition().filter(|_| matches!(function[guard].op, Op::Guard(..)));
            // The same pass may have removed that guard too, with a proof of its own.
            follows(known.or_else(|| subject.anchored(guard).map(|it| subject.current(it))), function[guard].block)
        }
        Justification::Branch(block) => {
            !subject.cfg().is_reachable(record.block) || follows(subject.entry_condition(block), block)
        }
        Justification::Inequalities => anchor.is_some_and(|anchor| holds_at(subject, anchor, condition)),
        Justification::Predicate(span) => {
            anchor.is_some_and(|anchor| predicates::covers(subject, span, function[anchor].block, condition).is_some())
        }
    }
}

fn holds_anywhere(subject: &Subject<'_>, condition: Condition) -> bool {
    let Condition { cond, a, b } = condition;
    let ty = subject.function[a].ty;
    let is_by_numbers = || {
        let point = between(0, 0);
        match a == b && cond.is_integer_comparison() {
            true => always(cond, ty, point, point),
            false => always(cond, ty, subject.interval(a), subject.interval(b)),
        }
    };
    ty.is_integer() && is_by_numbers() || objects::always(subject.function, condition)
}

fn holds_at(subject: &Subject<'_>, anchor: Value, condition: Condition) -> bool {
    if holds_anywhere(subject, condition) || !subject.cfg().is_reachable(subject.function[anchor].block) {
        return true;
    }
    let is_about_integers = subject.function[condition.a].ty.is_integer();
    is_about_integers && subject.place_of(anchor).is_some_and(|place| Prover::at(subject, place).holds(condition))
}
