//! Turns the tail calls that a function makes to itself into a loop, if the function has no side effect.
//!
//! Such a function can start again from its arguments at any time, so every state becomes the one at its entry, and no
//! elided frame ever has to be rebuilt. It does start again, in the interpreter, when a guard fails or the recursion
//! gets deep; the next compilation then keeps the calls, so stack traces and `StackOverflowError` are as without this.

use craton_ir::{Binary, Block, Callee, Cond, Function, Inst, Op, Speculations, Type, Value};
use craton_layout::profile::Trap;

use crate::{Graph, tidy};

/// Passes through the function, each of which may hold several inlined calls.
const MAX_ROUNDS: i32 = 1024;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let Some(state) = function.entry_state.filter(|_| function.may_guess_at_entry) else { return false };
    let is_own_call = |value: Value| function[value].op == Op::Call(Callee::Direct(function.method));
    let calls: Vec<Value> = graph.insts(function).filter(|&value| is_own_call(value)).collect();
    let is_harmless = |value: Value| match function[value].op {
        Op::Deoptimize(trap) => trap.is_some(),
        op => !op.has_side_effect() && !op.is_allocation() && !matches!(op, Op::Box(_) | Op::LoopHead(_)),
    };
    let is_suitable = !calls.is_empty()
        && graph.insts(function).all(|value| is_harmless(value) || is_own_call(value) && is_tail_call(function, value));
    if !is_suitable {
        return false;
    }
    for value in graph.insts(function).collect::<Vec<_>>() {
        let inst = &mut function[value];
        inst.state = inst.state.map(|_| state);
        match &mut inst.op {
            Op::Guard(_, trap) | Op::Deoptimize(Some(trap)) => *trap = Trap::Speculation,
            _ => {}
        }
    }
    let header = function.split_block(Block::ENTRY, 0);
    let mut firsts = function[Block::ENTRY].params.clone();
    let fresh = |&first: &Value| (first, function.add_param(header, function[first].ty, function[first].stamp));
    let params: Vec<(Value, Value)> = firsts.iter().map(fresh).collect();
    let rounds = function.add_param(header, Type::Int, Default::default());
    let (zero, one, most) = (function.int(0), function.int(1), function.int(MAX_ROUNDS));
    for operand in function.values.values_mut().flat_map(|inst| &mut inst.args) {
        *operand = params.iter().find(|pair| pair.0 == *operand).map_or(*operand, |pair| pair.1);
    }
    firsts.push(zero);
    function.append_jump(Block::ENTRY, header, &firsts);
    let allowed = Speculations { predicates: false, limit: false, guesses: true };
    function.insert(header, 0, Inst::new(Op::LoopHead(allowed), Type::Void, &[]).with_state(state));
    for call in calls {
        let (block, mut arguments) = (function[call].block, function[call].args.clone());
        let position = function[block].insts.iter().position(|&value| value == call).expect("it is in its block");
        function[block].insts.truncate(position);
        function.append(
            block,
            Inst::new(Op::Guard(Cond::Lt, Trap::Speculation), Type::Token, &[rounds, most]).with_state(state),
        );
        arguments.push(function.append(block, Inst::new(Op::Binary(Binary::Add), Type::Int, &[rounds, one])));
        function.append_jump(block, header, &arguments);
    }
    *graph = tidy::run(function);
    true
}

/// The function returns the call's result, with nothing but jumps in between.
fn is_tail_call(function: &Function, call: Value) -> bool {
    let (mut block, mut result) = (function[call].block, call);
    let mut rest = function[block].insts.rsplit(|&value| value == call).next().unwrap_or_default();
    loop {
        let Some((&last, others)) = rest.split_last() else { return false };
        let position = function[last].args.iter().position(|&operand| operand == result);
        match (function[last].op, position) {
            _ if others.iter().any(|&value| function[value].op != Op::Checkpoint) => return false,
            (Op::Return, Some(_)) => return true,
            (Op::Jump, Some(position)) => {
                block = function[block].successors[0].target;
                (result, rest) = (function[block].params[position], &function[block].insts);
            }
            _ => return false,
        }
    }
}
