//! Prepares the array accesses in loops for a back end: an invariant array is decompressed once, before the loop, and
//! a constant that is added to an index moves into the displacement.

use craton_ir::{Binary, Builder, Function, Inst, Loop, Op, Type, Unary, Value};

use crate::Graph;

/// Of the executions of the preheader.
const MIN_SHARE: f32 = 0.45;
const MAX_DISPLACEMENT: i64 = 1 << 20;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let calls = |this: Loop| {
        graph.loop_insts(function, this).any(|value| {
            matches!(function[value].op, Op::Call(_)) && graph.is_on_every_path(this, function[value].block)
        })
    };
    let loops: Vec<Loop> = graph.loops.all.keys().filter(|&this| !calls(this)).collect();
    let mut builder = Builder::rebuilding(function);
    for this in loops {
        let preheader = graph.preheader(this);
        for &block in graph.loops.blocks(this).iter().filter(|&&block| graph.loops.innermost(block) == Some(this)) {
            if builder[block].frequency < MIN_SHARE * builder[preheader].frequency {
                continue;
            }
            for value in std::mem::take(&mut builder[block].insts) {
                if let (Op::Load(access) | Op::Store(access) | Op::StoreIf(_, access), Some(index)) =
                    (builder[value].op, builder[value].index())
                {
                    let base = builder[value].args[0];
                    if access.scale > 0
                        && builder[base].ty == Type::Reference
                        && graph.is_invariant(&builder, this, base)
                    {
                        let widen = |builder: &mut Builder| builder.emit(Inst::new(Op::Widen, Type::Wide, &[base]));
                        builder[value].args[0] = builder.before_terminator(preheader, widen);
                    }
                    builder.switch_to(block);
                    fold_index(&mut builder, graph, this, value, index);
                } else if builder[value].op.access().is_some_and(|access| access.scale == 0)
                    && builder[value].index().is_none()
                {
                    split_address(&mut builder, graph, this, value);
                }
                builder[block].insts.push(value);
            }
        }
    }
    false
}

/// An address that is the sum of an invariant and an offset becomes a base and an index.
fn split_address(function: &mut Function, graph: &Graph, this: Loop, value: Value) {
    let address = function[value].args[0];
    if let Some((a, b)) = function.as_binary(address, Binary::Add).filter(|_| function[address].ty == Type::Long)
        && !graph.is_invariant(function, this, address)
        && let Some((base, index)) =
            [(a, b), (b, a)].into_iter().find(|pair| graph.is_invariant(function, this, pair.0))
        && function.as_constant(base).is_none()
    {
        function[value].args[0] = base;
        function[value].args.insert(1, index);
    }
}

fn fold_index(builder: &mut Builder, graph: &Graph, this: Loop, value: Value, index: Value) {
    let is_small = |constant: i64| constant != 0 && constant.abs() < MAX_DISPLACEMENT;
    if builder[index].ty != Type::Int {
        return;
    }
    let (variable, constant) = match (builder.split_constant(index), builder.as_binary(index, Binary::Add)) {
        ((Some(variable), constant), _) if is_small(constant) => (variable, constant),
        // `row + (i + 1)`, as unrolling leaves it, shares `row + i` with its neighbours.
        (_, Some((a, b))) => {
            let (row, moving) = if graph.is_invariant(builder, this, a) { (a, b) } else { (b, a) };
            let (Some(counter), constant) = builder.split_constant(moving) else { return };
            if !is_small(constant) {
                return;
            }
            (builder.binary(Binary::Add, row, counter), constant)
        }
        _ => return,
    };
    // The sum is not negative, so this is the extension under which it has not wrapped around.
    let extended = match constant {
        _ if builder.range(variable).min >= 0 => variable,
        ..0 => builder.unary(Unary::ZeroExtend, variable),
        _ => builder.convert(variable, Type::Long),
    };
    let inst = &mut builder[value];
    if let Op::Load(access) | Op::Store(access) | Op::StoreIf(_, access) = &mut inst.op
        && let Some(offset) = access.offset.checked_add((constant << access.scale) as i32)
    {
        (access.offset, inst.args[1]) = (offset, extended);
    }
}
