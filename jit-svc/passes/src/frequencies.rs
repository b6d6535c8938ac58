//! Derives how often each block runs from the probabilities of the edges.
//!
//! The chance that an iteration goes round again gives a loop's trip count. Inner loops are solved first.

use cranelift_entity::SecondaryMap;
use craton_ir::{Block, Function};

use crate::Graph;

const MAX_TRIPS: f32 = 10_000.0;
const MAX_FREQUENCY: f32 = 1e20;

pub fn run(function: &mut Function, graph: &Graph) {
    let mut trips = SecondaryMap::with_default(1.0);
    for this in graph.loops.all.keys() {
        propagate(function, graph, graph.loops.blocks(this), &trips);
        let again: f32 = graph.latches(this).iter().map(|&latch| function[latch].frequency).sum();
        trips[graph.header(this)] = 1.0 / (1.0 - again).max(1.0 / MAX_TRIPS);
    }
    propagate(function, graph, &graph.loops.order, &trips);
}

/// Relative to one execution of the first block.
fn propagate(function: &mut Function, graph: &Graph, blocks: &[Block], trips: &SecondaryMap<Block, f32>) {
    blocks.iter().for_each(|&block| function[block].frequency = 0.0);
    function[blocks[0]].frequency = 1.0;
    for &block in blocks {
        let frequency = (function[block].frequency * trips[block]).min(MAX_FREQUENCY);
        function[block].frequency = frequency;
        for index in 0..function[block].successors.len() {
            let edge = function[block].successors[index];
            if !graph.cfg.is_back_edge(block, edge.target) {
                function[edge.target].frequency += frequency * edge.probability;
            }
        }
    }
}
