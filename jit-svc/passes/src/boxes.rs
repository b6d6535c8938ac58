//! Expands each `Box` that escape analysis has left into a look-up in the cache, or an allocation.

use craton_ir::{Access, Binary, Block, Cond, Condition, Const, Function, Inst, ObjectStamp, Op, Range, Type, Value};
use craton_layout::{BasicType, Class, Field, Ptr};

use crate::{Graph, tidy};

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let boxes: Vec<Value> = graph.insts(function).filter(|&value| matches!(function[value].op, Op::Box(_))).collect();
    if boxes.is_empty() {
        return false;
    }
    // From the end, so that a split moves each instruction once.
    boxes.into_iter().rev().for_each(|value| expand(function, value));
    function.apply_replacements();
    *graph = tidy::run(function);
    false
}

pub fn value_field(class: Ptr<Class>) -> Ptr<Field> {
    class.field("value").expect("a box has a value")
}

fn expand(function: &mut Function, value: Value) {
    let Inst { op: Op::Box(class), block, state, ref args, .. } = function[value] else { return };
    let args = args.clone();
    let position = function[block].insts.iter().position(|&inst| inst == value).expect("it is in its block");
    let rest = function.split_block(block, position);
    let stamp = ObjectStamp::exactly(class);
    let result = function.add_param(rest, Type::Reference, stamp.into());
    function.replace(value, result);
    let miss = match args[..] {
        [boxed, cache, low] => look_up(function, block, [boxed, cache, low], rest),
        _ => Some(block),
    };
    if let Some(miss) = miss {
        let class_value = function.constant(Const::Class(class));
        let object = function
            .append(miss, Inst { state, ..Inst::new(Op::New, Type::Reference, &[class_value]).with_stamp(stamp) });
        function.append(miss, Inst::new(Op::Store(Access::field(value_field(class))), Type::Void, &[object, args[0]]));
        function.append_jump(miss, rest, &[object]);
    }
}

/// Passes a cached box to `rest`, and gives the block for values that have none.
fn look_up(function: &mut Function, block: Block, [boxed, cache, low]: [Value; 3], rest: Block) -> Option<Block> {
    let ty = function[boxed].ty;
    let (Some(Const::Object { length, .. }), Some(low)) = (function.as_constant(cache), function.as_integer(low))
    else {
        unreachable!("the cache of a box and its first value are constants");
    };
    let (bias, size) = (function.integer(ty, -low), function.integer(ty, length.into()));
    let index = function.append(block, Inst::new(Op::Binary(Binary::Add), ty, &[boxed, bias]));
    let cached = Range::new(low, low + i64::from(length) - 1);
    let (hit, miss) = if function.range(boxed).is_within(cached) {
        (block, None)
    } else {
        let (hit, miss) = function.append_branch(block, Condition::new(Cond::Below, index, size), 0.4);
        (hit, Some(miss))
    };
    let anchor = function.append(hit, Inst::new(Op::Anchor, Type::Token, &[]));
    let load = Inst::new(Op::Load(Access::element(BasicType::Reference)), Type::Reference, &[cache, index]);
    let object = function.append(hit, load.with_token(Some(anchor)));
    function.append_jump(hit, rest, &[object]);
    miss
}
