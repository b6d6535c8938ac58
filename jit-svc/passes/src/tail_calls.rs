//! Turns the tail calls that a function makes to itself into a loop, if the function has no side effect. A call
//! whose result is only added to others, or multiplied and so on, counts too: the loop then accumulates those.
//!
//! Such a function can start again from its arguments at any time, so every state becomes the one at its entry, and no
//! elided frame ever has to be rebuilt. It does start again, in the interpreter, when a guard fails or the recursion
//! gets deep; the next compilation then keeps the calls, so stack traces and `StackOverflowError` are as without this.

use craton_ir::{
    Binary, Block, Callee, Cond, Function, Inst, Op, Order, Range, Speculations, Stamp, Type, Value, Writes,
};
use craton_layout::profile::Trap;
use rustc_hash::FxHashMap;

use crate::{Graph, tidy};

/// Passes through the function, each of which may hold several inlined calls.
const MAX_ROUNDS: i32 = 1024;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let Some(state) = function.entry_state.filter(|_| function.may_guess_at_entry) else { return false };
    let is_own_call = |value: Value| function[value].op == Op::Call(Callee::Direct(function.method));
    let calls: Vec<Value> = graph.insts(function).filter(|&value| is_own_call(value)).collect();
    let is_harmless = |value: Value| match function[value].op {
        Op::Deoptimize(trap) => trap.is_some(),
        // An acquiring load counts as a write, which keeps the loads after a call from moving ahead of it.
        op => {
            op.writes() == Writes::Nothing
                && !op.has_side_effect()
                && !op.is_allocation()
                && !matches!(op, Op::Box(_) | Op::LoopHead(_))
        }
    };
    if calls.is_empty() || !graph.insts(function).all(|value| is_harmless(value) || is_own_call(value)) {
        return false;
    }
    let mut fold = None;
    let Some(tails) = calls.iter().map(|&call| tail_of(function, call, &mut fold)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let is_return = |value: &Value| function[*value].op == Op::Return;
    let returns: Vec<Value> = graph.insts(function).filter(is_return).collect();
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
    let ty = function[calls[0]].ty;
    let total = fold.map(|op| {
        firsts.push(function.integer(ty, identity(op, ty)));
        let total = function.add_param(header, ty, Stamp::Any);
        for last in returns {
            let whole = Inst::new(Op::Binary(op), ty, &[function[last].args[0], total]);
            function[last].args[0] = function.insert_before_terminator(function[last].block, whole);
        }
        total
    });
    function.append_jump(Block::ENTRY, header, &firsts);
    let allowed = Speculations { predicates: false, limit: false, guesses: true };
    function.insert(header, 0, Inst::new(Op::LoopHead(allowed), Type::Void, &[]).with_state(state));
    for (call, tail) in calls.into_iter().zip(tails) {
        let (block, mut arguments) = (function[call].block, function[call].args.clone());
        let position = function[block].insts.iter().position(|&value| value == call).expect("it is in its block");
        function[block].insts.truncate(position);
        function.append(
            block,
            Inst::new(Op::Guard(Cond::Lt, Trap::Speculation), Type::Token, &[rounds, most]).with_state(state),
        );
        arguments.push(function.append(block, Inst::new(Op::Binary(Binary::Add), Type::Int, &[rounds, one])));
        arguments.extend(total.map(|total| tail.apply(function, call, total, &params)));
        function.append_jump(block, header, &arguments);
    }
    *graph = tidy::run(function);
    true
}

fn identity(op: Binary, ty: Type) -> i64 {
    match op {
        Binary::Mul => 1,
        Binary::And => -1,
        Binary::Min => Range::full(ty).max,
        Binary::Max => Range::full(ty).min,
        _ => 0,
    }
}

/// What the function does from a call to its return.
struct Tail {
    /// Each instruction or parameter, with the argument that a parameter gets.
    steps: Vec<(Value, Option<Value>)>,
    result: Value,
}

/// If the function returns the call's result, perhaps after folding other values into it. `fold` is the one operation
/// with which all calls do that.
fn tail_of(function: &Function, call: Value, fold: &mut Option<Binary>) -> Option<Tail> {
    use Binary::{Add, And, Max, Min, Mul, Or, Xor};
    let (mut block, mut tail) = (function[call].block, Tail { steps: Vec::new(), result: call });
    let mut rest = function[block].insts.rsplit(|&value| value == call).next()?;
    let mut partial = vec![call];
    loop {
        let (&last, others) = rest.split_last()?;
        for &value in others.iter().filter(|&&value| function[value].op != Op::Checkpoint) {
            let inst = &function[value];
            let uses: Vec<Value> = inst.args.iter().copied().filter(|operand| partial.contains(operand)).collect();
            match inst.op {
                Op::Binary(op @ (Add | Mul | And | Or | Xor | Min | Max)) if uses == [tail.result] => {
                    (inst.ty.is_integer() && *fold.get_or_insert(op) == op).then_some(())?;
                    tail.result = value;
                    partial.push(value);
                }
                Op::Binary(_) | Op::Unary(_) if uses.is_empty() => {}
                Op::Load(access) if uses.is_empty() && access.order == Order::Plain => {}
                _ => return None,
            }
            tail.steps.push((value, None));
        }
        let passed = &function[last].args;
        let [position] = (0..passed.len()).filter(|&at| partial.contains(&passed[at])).collect::<Vec<_>>()[..] else {
            return None;
        };
        match function[last].op {
            Op::Return if passed[position] == tail.result => return Some(tail),
            Op::Jump if passed[position] == tail.result => {
                block = function[block].successors[0].target;
                tail.steps.extend(function[block].params.iter().zip(passed).map(|(&param, &it)| (param, Some(it))));
                (tail.result, rest) = (function[block].params[position], &function[block].insts);
                partial.push(tail.result);
            }
            _ => return None,
        }
    }
}

impl Tail {
    /// Appends the steps to the block of the call, with `total` in place of its result. The order of the terms does not
    /// matter, so this gives the next total.
    fn apply(&self, function: &mut Function, call: Value, total: Value, entry_params: &[(Value, Value)]) -> Value {
        let mut copies: FxHashMap<Value, Value> = entry_params.iter().copied().chain([(call, total)]).collect();
        for &(value, argument) in &self.steps {
            let copy_of = |value: Value| copies.get(&value).copied().unwrap_or(value);
            let copy = argument.map(copy_of).unwrap_or_else(|| {
                let inst = &function[value];
                let copy =
                    Inst { args: inst.args.iter().copied().map(copy_of).collect(), stamp: Stamp::Any, ..inst.clone() };
                function.append(function[call].block, copy)
            });
            copies.insert(value, copy);
        }
        copies[&self.result]
    }
}
