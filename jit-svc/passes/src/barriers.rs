//! Drops the barriers that the collector does not need: all of them for a small object that has been allocated since
//! the last safepoint, which is young, and the card for a store of `null`.

use cranelift_entity::SecondaryMap;
use craton_ir::{Barriers, Block, Function, Op, Value};
use craton_layout::object::array_size;
use craton_mark::ALWAYS_YOUNG_BYTES;

use crate::Graph;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    // Each allocation is a safepoint, so there is at most one such object. Back edges bring none.
    let mut young_at_end = SecondaryMap::<Block, Option<Value>>::new();
    for &block in &graph.cfg.order {
        let incoming = graph.cfg.predecessors(block).iter().map(|&from| young_at_end[from]);
        let mut young = incoming.reduce(|a, b| a.filter(|_| a == b)).flatten();
        for index in 0..function[block].insts.len() {
            let value = function[block].insts[index];
            match function[value].op {
                Op::Store(mut access) if access.barriers != Barriers::default() => {
                    let args = &function[value].args;
                    let is_old = young != Some(args[0]);
                    access.barriers.log &= is_old;
                    access.barriers.card &= is_old && !function.is_null(args[args.len() - 1]);
                    function[value].op = Op::Store(access);
                }
                op if op.is_safepoint() => young = Some(value).filter(|_| is_small_allocation(function, value)),
                _ => {}
            }
        }
        young_at_end[block] = young;
    }
    false
}

fn is_small_allocation(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let bytes = match inst.op {
        Op::New => function.as_class(inst.args[0]).map(|class| class.instance_size as usize),
        Op::NewArray(element) => Some(array_size(element.size_shift(), function.range(inst.args[1]).max as u32)),
        _ => None,
    };
    bytes.is_some_and(|bytes| bytes <= ALWAYS_YOUNG_BYTES)
}
