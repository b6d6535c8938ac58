//! Estimates the size of code, for the passes that copy it.

use craton_ir::{Block, Function, Loop, Op, Value};

use crate::Graph;

/// Roughly, in machine instructions.
pub fn size(function: &Function, block: Block) -> usize {
    let cost = |&value: &Value| match function[value].op {
        Op::Refine | Op::Anchor | Op::Checkpoint | Op::LoopHead(_) | Op::Jump => 0,
        Op::Store(access) if access.barriers.card => 6,
        Op::StoreIf(..) => 4,
        Op::Bulk(_) | Op::Leaf(_) | Op::Switch(_) => 5,
        op if op.is_safepoint() => 8,
        _ => 1,
    };
    function[block].insts.iter().map(cost).sum()
}

pub fn loop_size(function: &Function, graph: &Graph, this: Loop) -> usize {
    graph.loops.blocks(this).iter().map(|&block| size(function, block)).sum()
}
