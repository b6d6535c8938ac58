//! Turns two branches that test whether a value lies between two bounds, as `0 <= x && x < 8` does, into one unsigned
//! comparison.
//!
//! It runs late, as the prover learns more from the two.

use craton_ir::{Binary, Block, Builder, Cond, Condition, Function, Op, Value};

use crate::{Graph, tidy};

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let has_changed = graph.cfg.order.iter().filter_map(|&block| fuse(function, block)).count() > 0;
    if has_changed {
        *graph = tidy::run(function);
    }
    has_changed
}

/// If the block ends with a comparison of integers: each successor, with what it implies.
fn sides(function: &Function, block: Block) -> Option<[(Block, Condition); 2]> {
    let last = &function[function.terminator(block)];
    let condition = last.condition().filter(|it| it.cond.is_integer_comparison() && function[it.a].ty.is_integer())?;
    Some([0, 1].map(|side| (function[block].successors[side].target, condition.with_outcome(side == 0))))
}

fn is_empty(function: &Function, block: Block) -> bool {
    let insts = &function[block].insts;
    insts[..insts.len() - 1].iter().all(|&value| function[value].op == Op::Checkpoint)
}

fn lead_the_same_way(function: &Function, blocks: [Block; 2]) -> bool {
    let [first, second] = blocks.map(|block| &function[function.terminator(block)]);
    blocks.iter().all(|&block| is_empty(function, block))
        && (first.op, second.op) == (Op::Jump, Op::Jump)
        && first.args == second.args
        && function.successors(blocks[0]).eq(function.successors(blocks[1]))
}

fn fuse(function: &mut Function, block: Block) -> Option<()> {
    let firsts = sides(function, block)?;
    let (first, second, next, [low, high]) =
        [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(first, second)| {
            let next = Some(firsts[first].0).filter(|&next| is_empty(function, next))?;
            let seconds = sides(function, next)?;
            lead_the_same_way(function, [firsts[1 - first].0, seconds[1 - second].0]).then_some(())?;
            let conditions = [firsts[first].1, seconds[second].1];
            let bounds =
                [conditions, [conditions[1], conditions[0]]].into_iter().find(|&it| are_bounds(function, it))?;
            Some((first, second, next, bounds))
        })?;

    let lowest = function.as_integer(low.b)? + i64::from(low.cond == Cond::Gt);
    let cond = if high.cond == Cond::Lt { Cond::Below } else { Cond::BelowEq };
    let [distance, size] = Builder::rebuilding(function).before_terminator(next, |builder| {
        [low.a, high.b].map(|value: Value| builder.binary_with(Binary::Sub, value, lowest))
    });
    let inside = function[block].successors[first].probability * function[next].successors[second].probability;
    function.keep_successor(block, first);
    let branch = function.terminator(next);
    function[branch].set_condition(Condition::new(cond, distance, size).with_outcome(second == 0));
    function[next].successors[second].probability = inside;
    function[next].successors[1 - second].probability = 1.0 - inside;
    Some(())
}

/// The first bounds a value from below by a constant, and the second bounds it from above by something no lower.
fn are_bounds(function: &Function, [low, high]: [Condition; 2]) -> bool {
    let lowest = function.as_integer(low.b).and_then(|bound| bound.checked_add((low.cond == Cond::Gt).into()));
    low.a == high.a
        && matches!((low.cond, high.cond), (Cond::Ge | Cond::Gt, Cond::Lt | Cond::Le))
        && lowest.is_some_and(|lowest| {
            lowest <= function.range(high.b).min && (lowest == 0 || function.as_integer(high.b).is_some())
        })
}
