//! Restores the shape that passes expect: no unreachable block, no needless jump, and one way into each loop.

use craton_ir::{Block, Cfg, Function, Loops, Op};

use crate::{Graph, frequencies};

pub fn run(function: &mut Function) -> Graph {
    let mut cfg = Cfg::new(function);
    for block in function.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
        function[block] = Default::default();
    }
    if add_preheaders(function, &cfg) {
        cfg = Cfg::new(function);
    }
    if join_blocks(function, &cfg) {
        cfg = Cfg::new(function);
    }
    let graph = Graph { loops: Loops::new(&cfg), cfg };
    frequencies::run(function, &graph);
    graph
}

fn add_preheaders(function: &mut Function, cfg: &Cfg) -> bool {
    let before = function.blocks.len();
    for &header in cfg.order.iter().filter(|&&block| cfg.is_loop_header(block)) {
        let entries = cfg.predecessors(header).iter().filter(|&&from| !cfg.is_back_edge(from, header));
        if entries.clone().count() > 1 {
            let preheader = function.add_block();
            let params = function[header].params.clone();
            let copy =
                |param: craton_ir::Value| function.add_param(preheader, function[param].ty, function[param].stamp);
            let params: Vec<_> = params.into_iter().map(copy).collect();
            function.append_jump(preheader, header, &params);
            entries.for_each(|&entry| function[entry].successors[0].target = preheader);
        }
    }
    function.blocks.len() != before
}

fn join_blocks(function: &mut Function, cfg: &Cfg) -> bool {
    let (mut has_joined, mut has_replaced) = (false, false);
    for &block in &cfg.order {
        while let Some(next) = sole_successor(function, cfg, block) {
            let jump = function[block].insts.pop().expect("it ends with a jump");
            let absorbed = std::mem::take(&mut function[next]);
            for (index, &param) in absorbed.params.iter().enumerate() {
                function.replace(param, function[jump].args[index]);
                has_replaced = true;
            }
            for &value in &absorbed.insts {
                function[value].block = block;
                if matches!(function[value].op, Op::LoopHead(_)) {
                    function[value].op = Op::Checkpoint;
                }
            }
            function.evidence.join_blocks(next, block);
            function[block].insts.extend(absorbed.insts);
            function[block].successors = absorbed.successors;
            has_joined = true;
        }
    }
    if has_replaced {
        function.apply_replacements();
    }
    has_joined
}

/// The target of the block's jump, if nothing else leads there.
fn sole_successor(function: &Function, cfg: &Cfg, block: Block) -> Option<Block> {
    let jumps = function[*function[block].insts.last()?].op == Op::Jump;
    function.successors(block).next().filter(|&next| jumps && cfg.predecessors(next).len() == 1)
}
