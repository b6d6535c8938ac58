//! Checks a vector loop that skips the iterations of a search which find nothing.

use craton_ir::{Block, Cond, Op, Value, Writes};

use crate::Verdict;
use crate::linear::{Linear, Reading};
use crate::subject::Subject;

/// It has no effect, and each vector that it loads lies within its array.
pub fn check(subject: &Subject<'_>, header: Block) -> Verdict {
    let (function, loops) = (subject.function, subject.loops());
    let this = loops.of_header(header).ok_or(format!("the search at {header} is no loop"))?;
    for &value in loops.blocks(this).iter().flat_map(|&block| &function[block].insts) {
        let inst = &function[value];
        if inst.state.is_some() || inst.op.writes() != Writes::Nothing {
            return Err(format!("the search at {header} holds {value}, which may leave it or have an effect"));
        }
        if let Some(lanes) = inst.ty.lanes().filter(|_| inst.op.access().is_some())
            && ![0, i128::from(lanes.count) - 1].into_iter().all(|lane| is_checked(subject, value, lane) == Some(true))
        {
            return Err(format!("the search at {header} may read past an array with {value}"));
        }
    }
    Ok(())
}

fn is_checked(subject: &Subject<'_>, load: Value, lane: i128) -> Option<bool> {
    let function = subject.function;
    let linear = |value: Value| Linear::of(subject, value, 32, &mut |_| Reading::Plain);
    let (array, index) = (function.origin(function[load].args[0]), linear(function[load].index()?)?);
    let is_length =
        |bound: Value| function[bound].op == Op::ArrayLength && function.origin(function[bound].args[0]) == array;
    let known = subject.comparisons_at(subject.place_of(load)?);
    let mut checked = known.iter().filter(|it| it.cond == Cond::Below && is_length(it.b)).filter_map(|it| linear(it.a));
    Some(checked.any(|checked| checked.excess_over(&index, 32) == Some(lane)))
}
