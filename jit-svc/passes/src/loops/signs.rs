//! Guesses that a rising counter starts at zero or above, where that makes a division of it cheaper. Code for on-stack
//! replacement knows nothing else about the first value.

use craton_ir::{Binary, Builder, Cond, Function, Loop, Op, Unary, Value};
use craton_layout::profile::Trap;

use super::counted::Counter;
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
