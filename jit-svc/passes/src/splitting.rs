//! Copies a small merge into the predecessor that passes it a new object, if the merge reads the object's fields. Where a
//! method returns either a new object or a shared one, as those of `Optional` do, the new one can then stay virtual.

use cranelift_entity::EntitySet;
use craton_ir::{Block, Function, Op, Value};

use crate::Graph;
use crate::duplicate::Duplication;
use crate::size::size;

const MAX_SIZE: usize = 20;
/// Of the predecessor, for each call of the function.
const MIN_FREQUENCY: f32 = 0.2;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let mut duplication = Duplication::default();
    let mut changed = EntitySet::<Block>::new();
    for &merge in graph.cfg.order.iter().filter(|&&block| !graph.cfg.is_loop_header(block)) {
        let predecessors = graph.cfg.predecessors(merge);
        if predecessors.len() < 2 || predecessors.iter().any(|&from| changed.contains(from)) {
            continue;
        }
        let bringers: Vec<Block> = predecessors.iter().copied().filter(|&from| gains(function, merge, from)).collect();
        // Escape analysis merges objects of one class itself.
        for &from in bringers.iter().filter(|_| bringers.len() < predecessors.len()) {
            function[from].successors[0].target = duplication.copy(function, &[merge]).block(merge);
            changed.insert(merge);
        }
    }
    duplication.finish(function, graph)
}

fn gains(function: &Function, merge: Block, from: Block) -> bool {
    let is_read = |param: Value| {
        let mut insts = function[merge].insts.iter().map(|&value| &function[value]);
        insts.any(|inst| matches!(inst.op, Op::Load(_)) && function.origin(inst.args[0]) == param)
    };
    let mut passed = function[merge].params.iter().zip(&function[function.terminator(from)].args);
    function[from].frequency >= MIN_FREQUENCY
        && passed.any(|(&param, &argument)| function[function.origin(argument)].op == Op::New && is_read(param))
        && size(function, merge) <= MAX_SIZE
        && function[function.terminator(merge)].op.is_terminator()
}
