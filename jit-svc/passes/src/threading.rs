//! Jump threading: where the way into a small merge decides the branch at its end, that way gets its own copy of the
//! merge. Inlined methods that return a `boolean` or `null` leave many such merges.

use cranelift_entity::EntitySet;
use craton_ir::{Block, Condition, Const, Function, Op, Value};

use crate::Graph;
use crate::duplicate::Duplication;
use crate::size::size;

/// Instructions that cost something, in a block that is copied.
const MAX_SIZE: usize = 6;
/// For each call of the function, of a way whose copy of the merge keeps its branch.
const MIN_FREQUENCY: f32 = 0.2;
const MAX_ROUNDS: usize = 4;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    (0..MAX_ROUNDS).take_while(|_| round(function, graph)).count() > 0
}

fn round(function: &mut Function, graph: &mut Graph) -> bool {
    let mut duplication = Duplication::default();
    let mut changed = EntitySet::<Block>::new();
    for &merge in &graph.cfg.order {
        let predecessors = graph.cfg.predecessors(merge);
        if predecessors.len() < 2 || graph.cfg.is_loop_header(merge) || size(function, merge) > MAX_SIZE {
            continue;
        }
        if predecessors.iter().any(|&from| changed.contains(from)) {
            continue;
        }
        for &from in predecessors {
            let successor = outcome(function, graph, merge, from);
            if successor.is_none() && !passes_comparison(function, merge, from) {
                continue;
            }
            let twin = duplication.copy(function, &[merge]).block(merge);
            function[from].successors[0].target = twin;
            successor.into_iter().for_each(|successor| function.keep_successor(twin, successor));
            changed.insert(merge);
        }
    }
    duplication.finish(function, graph)
}

/// The successor that `merge` goes on to when it is entered from `from`.
fn outcome(function: &mut Function, graph: &Graph, merge: Block, from: Block) -> Option<usize> {
    let last = function[function.terminator(merge)].clone();
    let incoming = |function: &Function, value: Value| {
        let index = function[merge].params.iter().position(|&param| param == function.origin(value));
        index.map_or(value, |index| function.incoming(from, index))
    };
    match last.op {
        // A merge that only passes values on is bypassed if that may expose a decision.
        Op::Jump => {
            let target = function[merge].successors[0].target;
            let is_informative = |&argument: &Value| {
                let value = incoming(function, argument);
                value != argument && (function.as_constant(value).is_some() || function.object_stamp(value).non_null)
            };
            let decides = !graph.cfg.is_loop_header(target)
                && size(function, target) <= MAX_SIZE
                && uses_params(function, target);
            (size(function, merge) == 0 && decides && last.args.iter().any(is_informative)).then_some(0)
        }
        Op::Switch(table) => {
            Some(function.switch_successor(table, function.as_integer(incoming(function, last.args[0]))?))
        }
        Op::Branch(cond) => {
            let (mut a, b) = (incoming(function, last.args[0]), incoming(function, last.args[1]));
            if function[a].op == Op::ClassOf
                && function[a].block == merge
                && let Some(class) = function.object_stamp(incoming(function, function[a].args[0])).exact_class()
            {
                a = function.constant(Const::Class(class));
            }
            let condition = Condition::new(cond, a, b);
            let holds = function
                .decide_by_stamps(condition)
                .or_else(|| decide_by_path(function, graph, condition, from, merge));
            holds.map(|holds| usize::from(!holds))
        }
        _ => None,
    }
}

/// Whether `merge` branches on a number that `from` has only just made of a comparison, as a comparator does. A copy
/// can branch on the comparison itself.
fn passes_comparison(function: &Function, merge: Block, from: Block) -> bool {
    let Some(Condition { a, b, .. }) = function[function.terminator(merge)].condition() else { return false };
    let index = function[merge].params.iter().position(|&param| param == a);
    function.as_integer(b).is_some()
        && function[from].frequency >= MIN_FREQUENCY
        && index.is_some_and(|index| matches!(function[function.incoming(from, index)].op, Op::Compare(_)))
}

/// Whether the block ends with a decision, or a jump, that takes one of its parameters.
fn uses_params(function: &Function, block: Block) -> bool {
    let last = &function[function.terminator(block)];
    let is_param = |&value: &Value| function[block].params.contains(&function.origin(value));
    matches!(last.op, Op::Branch(_) | Op::Switch(_) | Op::Jump) && last.args.iter().any(is_param)
}

/// By a branch on the same operands, between the merge's dominator and `from`.
fn decide_by_path(function: &Function, graph: &Graph, wanted: Condition, from: Block, merge: Block) -> Option<bool> {
    const MAX_STEPS: usize = 8;
    let top = graph.cfg.dominator(merge)?;
    let path = std::iter::successors(Some(from), |&block| graph.cfg.dominator(block)).take_while(|&block| block != top);
    path.take(MAX_STEPS).find_map(|block| {
        let known = graph.entry_condition(function, block)?;
        let is_same = |a, b| function.origin(a) == function.origin(b);
        let is_related = is_same(known.a, wanted.a) && is_same(known.b, wanted.b);
        [true, false].into_iter().find(|&holds| is_related && known.cond.implies(wanted.with_outcome(holds).cond))
    })
}
