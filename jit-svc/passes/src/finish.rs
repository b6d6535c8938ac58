//! Takes out what only the passes need: tokens, refinements, checkpoints and loop heads.
//!
//! Invariant: after this, nothing moves up.

use craton_ir::{Function, Op};

use crate::{Graph, dead_code};

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    for &block in &graph.cfg.order {
        for index in 0..function[block].insts.len() {
            let value = function[block].insts[index];
            function[value].after = None;
            match function[value].op {
                Op::Refine => function.replace(value, function[value].args[0]),
                Op::Anchor | Op::Checkpoint => function.remove(value),
                Op::LoopHead(_) => function[value].op = Op::Poll,
                _ => {}
            }
        }
    }
    function.apply_replacements();
    dead_code::run(function, graph);
    false
}
