//! Chooses the allocations that are worth making virtual, and finds how long each reference is in use.

use cranelift_entity::SecondaryMap;
use craton_ir::{Block, Function, Op, State, Type, Value};
use craton_layout::{Class, Ptr, Shape};
use rustc_hash::FxHashMap;

use crate::Graph;

const MAX_ELEMENTS: i64 = 32;
/// An object that escapes this often, relative to its allocation, gains nothing from being virtual for a while.
const MAX_ESCAPING_SHARE: f32 = 0.9;

/// The class and length of an allocation that can be virtual.
pub fn shape_of(function: &Function, value: Value) -> Option<(Ptr<Class>, u32)> {
    let inst = &function[value];
    match inst.op {
        Op::Box(class) => Some((class, 0)),
        Op::New => Some((function.as_class(inst.args[0]).filter(|class| class.shape == Shape::Instance)?, 0)),
        Op::NewArray(_) => {
            let length = function.as_integer(inst.args[1]).filter(|length| (0..=MAX_ELEMENTS).contains(length))?;
            Some((function.as_class(inst.args[0])?, length as u32))
        }
        _ => None,
    }
}

#[derive(Default)]
struct Usage {
    escapes: f32,
    /// The candidates that it is stored in, each with the frequency of the store.
    holders: Vec<(Value, f32)>,
    /// The number of safepoints and blocks before the allocation.
    epoch: u32,
    /// A reference is stored in it after a safepoint. Allocating it later saves the barriers.
    is_filled_late: bool,
}

pub fn find(function: &Function, graph: &Graph) -> Vec<Value> {
    let mut usages = FxHashMap::<Value, Usage>::default();
    let mut epoch = 0;
    for &block in &graph.loops.order {
        let frequency = function[block].frequency;
        epoch += 1;
        for &value in &function[block].insts {
            let inst = &function[value];
            epoch += u32::from(inst.op.is_safepoint());
            if shape_of(function, value).is_some() {
                usages.insert(value, Usage { epoch, ..Usage::default() });
            }
            let escaping = match inst.op {
                _ if usages.is_empty() => continue,
                Op::Store(_) if let Some(holder) = usages.get_mut(&function.origin(inst.args[0])) => {
                    let stored = inst.args[inst.args.len() - 1];
                    holder.is_filled_late |= holder.epoch != epoch && function[stored].ty == Type::Reference;
                    if let Some(usage) = usages.get_mut(&function.origin(stored)) {
                        usage.holders.push((function.origin(inst.args[0]), frequency));
                    }
                    &inst.args[..usize::from(inst.index().is_some_and(|index| function.as_constant(index).is_none()))]
                }
                // What a load gives may turn out to be a virtual object.
                Op::Store(_) if matches!(function[function.origin(inst.args[0])].op, Op::Load(_)) => continue,
                Op::Store(_)
                | Op::Call(_)
                | Op::Runtime(_)
                | Op::Leaf(_)
                | Op::Bulk(_)
                | Op::Atomic(..)
                | Op::Return => &inst.args[..],
                _ => continue,
            };
            for &operand in escaping {
                usages.entry(function.origin(operand)).and_modify(|usage| usage.escapes += frequency);
            }
        }
    }
    let escapes = |value: Value, extra: f32| {
        usages[&value].escapes + extra > MAX_ESCAPING_SHARE * function[function[value].block].frequency
    };
    let pays = |(&value, usage): (&Value, &Usage)| {
        let through_holders = usage.holders.iter().filter(|holder| escapes(holder.0, 0.0)).map(|holder| holder.1).sum();
        (usage.is_filled_late || !escapes(value, through_holders)).then_some(value)
    };
    usages.iter().filter_map(pays).collect()
}

/// For each value, a position in `Loops::order` after which it is dead.
pub fn last_uses(function: &Function, graph: &Graph) -> SecondaryMap<Value, u32> {
    let mut last = function.value_table(0);
    let mut states = SecondaryMap::<State, bool>::new();
    let mut positions = SecondaryMap::<Block, u32>::new();
    for (position, &block) in graph.loops.order.iter().enumerate().rev() {
        positions[block] = position as u32;
        let mut note = |value: Value| {
            if function[value].ty == Type::Reference && last[value] == 0 {
                let around = graph.loops.enclosing(block).take_while(|&this| graph.is_invariant(function, this, value));
                let end = around.last().and_then(|this| graph.loops.blocks(this).last());
                last[value] = positions[*end.unwrap_or(&block)];
            }
        };
        for inst in function[block].insts.iter().map(|&value| &function[value]) {
            inst.args.iter().copied().for_each(&mut note);
            let scopes = inst.state.into_iter().flat_map(|state| function.scopes(state));
            for scope in scopes.take_while(|&scope| !std::mem::replace(&mut states[scope], true)) {
                function[scope].own_values().for_each(&mut note);
            }
        }
    }
    // An object lives as long as any refinement of it.
    for value in graph.insts(function).filter(|&value| function[value].op == Op::Refine) {
        let origin = function.origin(value);
        last[origin] = last[origin].max(last[value]);
    }
    last
}
