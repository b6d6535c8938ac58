//! Guesses that a rising counter starts at zero or above, where that makes a division of it cheaper. Code for on-stack
//! replacement knows nothing else about the first value.

use craton_ir::{Binary, Builder, Cond, Function, Inst, Loop, Op, Type, Unary, Value};
use craton_layout::profile::Trap;

use super::counted::{Counted, Counter};
use crate::Graph;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    graph.loops.all.keys().filter_map(|this| guess(function, graph, this)).count() > 0
}

fn guess(function: &mut Function, graph: &Graph, this: Loop) -> Option<()> {
    graph.loop_head(function, this).filter(|head| head.1.guesses)?;
    let divided = |value: Value| {
        let dividend = function[value]
            .args
            .first()
            .filter(|_| matches!(function[value].op, Op::Binary(Binary::Div | Binary::Rem)))?;
        let counter =
            Counter::of(function, graph, this, function.as_unary(*dividend, Unary::Convert).unwrap_or(*dividend))?;
        let first = function.range(counter.first);
        (function.range(counter.step).min > 0 && first.min < 0 && first.max >= 0).then_some(counter)
    };
    let counter = graph.loop_insts(function, this).find_map(divided)?;
    if Counted::of(function, graph, this).is_none_or(|counted| counted.counter.param != counter.param) {
        return guard_each_iteration(function, graph, this, counter.param);
    }
    let (state, preheader) = (graph.entry_state(function, this)?, graph.preheader(this));
    let natural = Builder::rebuilding(function).before_terminator(preheader, |builder| {
        let ty = builder[counter.first].ty;
        let zero = builder.zero(ty);
        builder.guard(Cond::Ge, counter.first, zero, Trap::Speculation, state);
        // The same value, with a stamp that does not depend on the guard.
        builder.binary(Binary::Max, counter.first, zero)
    });
    let index = function[graph.header(this)].params.iter().position(|&param| param == counter.param)?;
    let jump = function.terminator(preheader);
    function[jump].args[index] = natural;
    Some(())
}

/// For a counter that no limit keeps from wrapping around.
fn guard_each_iteration(function: &mut Function, graph: &Graph, this: Loop, counter: Value) -> Option<()> {
    let (head, header) = (graph.loop_head(function, this)?.0, graph.header(this));
    let operands = [counter, function.zero(function[counter].ty)];
    let guard =
        Inst::new(Op::Guard(Cond::Ge, Trap::Speculation), Type::Token, &operands).with_state(function[head].state?);
    let position = function[header].insts.iter().position(|&value| value == head)?;
    function.insert(header, position + 1, guard);
    Some(())
}
