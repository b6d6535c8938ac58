//! Regroups integer sums, minima and the like in a loop, so that the result of the iteration before is needed last:
//! `min(min(left, up), diagonal)` becomes `min(left, min(up, diagonal))`. The rest can then be computed ahead.

use cranelift_entity::{EntitySet, SecondaryMap};
use craton_ir::{Binary, Function, Inst, Loop, Op, Value};

use super::counted::Counter;
use crate::Graph;

/// Iterations for each call of the function.
const MIN_FREQUENCY: f32 = 8.0;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let is_hot =
        |&this: &Loop| graph.loops.all[this].is_innermost && function[graph.header(this)].frequency >= MIN_FREQUENCY;
    let loops: Vec<Loop> = graph.loops.all.keys().filter(is_hot).collect();
    if !loops.is_empty() {
        let uses = graph.count_uses(function);
        loops.into_iter().for_each(|this| regroup(function, graph, this, &uses));
    }
    false
}

fn regroup(function: &mut Function, graph: &Graph, this: Loop, uses: &SecondaryMap<Value, u32>) {
    use Binary::{Add, And, Max, Min, Mul, Or, Xor};
    // The values that wait for the iteration before. A counter is ready early.
    let mut late = EntitySet::<Value>::new();
    let params = function[graph.header(this)].params.iter().copied();
    late.extend(params.filter(|&param| Counter::of(function, graph, this, param).is_none()));
    let late_first = |late: &EntitySet<Value>, (a, b): (Value, Value)| {
        [(a, b), (b, a)].into_iter().find(|&(first, second)| late.contains(first) && !late.contains(second))
    };
    for &block in graph.loops.blocks(this) {
        for value in std::mem::take(&mut function[block].insts) {
            let Inst { op, ty, .. } = function[value];
            if let Op::Binary(op @ (Add | Mul | And | Or | Xor | Min | Max)) = op
                && ty.is_integer()
                && let Some((inner, last)) = function.as_binary(value, op).and_then(|pair| late_first(&late, pair))
                && let Some((carried, first)) = function.as_binary(inner, op).and_then(|pair| late_first(&late, pair))
                && (uses[inner], function[inner].block) == (1, block)
            {
                let operands = if function.as_constant(first).is_some() { [last, first] } else { [first, last] };
                let early = function.append(block, Inst::new(Op::Binary(op), ty, &operands));
                function[value].args.copy_from_slice(&[carried, early]);
            }
            if function[value].args.iter().any(|&operand| late.contains(operand)) {
                late.insert(value);
            }
            function[block].insts.push(value);
        }
    }
}
