//! The reachable blocks of a function, with their order, predecessors and dominators.
//!
//! Invariant: the graph is reducible, so one sweep in reverse postorder finds the dominators.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Function};

const UNREACHABLE: u32 = u32::MAX;

#[derive(Clone)]
struct Node {
    position: u32,
    predecessors: SmallVec<[Block; 4]>,
    dominator: Block,
    /// The blocks that this one dominates have the numbers `first..first + size`.
    first: u32,
    size: u32,
}

/// Stale once an edge changes.
pub struct Cfg {
    /// Reverse postorder, with the likelier successor first.
    pub order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let node =
            Node { position: UNREACHABLE, predecessors: SmallVec::new(), dominator: Block::ENTRY, first: 0, size: 1 };
        let mut nodes = SecondaryMap::with_default(node);
        nodes.resize(function.blocks.len());
        let order = reverse_postorder(function);
        for (position, &block) in order.iter().enumerate() {
            nodes[block].position = position as u32;
            // Only the forward edges are listed so far.
            if let Some(dominator) = nodes[block].predecessors.iter().copied().reduce(|a, b| common(&nodes, a, b)) {
                nodes[block].dominator = dominator;
            }
            function.successors(block).for_each(|successor| nodes[successor].predecessors.push(block));
        }
        for &block in order[1..].iter().rev() {
            let Node { dominator, size, .. } = nodes[block];
            // For now, the distance from the dominator's number.
            nodes[block].first = nodes[dominator].size;
            nodes[dominator].size += size;
        }
        for &block in &order[1..] {
            nodes[block].first += nodes[nodes[block].dominator].first;
        }
        Cfg { order, nodes }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].position != UNREACHABLE
    }

    /// The index in `order`.
    pub fn position(&self, block: Block) -> usize {
        self.nodes[block].position as usize
    }

    /// In `order`, so back edges come last.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.nodes[block].predecessors
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position(to) <= self.position(from)
    }

    pub fn is_loop_header(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|&last| self.is_back_edge(last, block))
    }

    /// The nearest other block that dominates it.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.nodes[block].dominator)
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.nodes[below].first.wrapping_sub(self.nodes[above].first) < self.nodes[above].size
    }

    pub fn common_dominator(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = self.nodes[a].dominator;
        }
        a
    }
}

fn common(nodes: &SecondaryMap<Block, Node>, mut a: Block, mut b: Block) -> Block {
    while a != b {
        let later = if nodes[a].position > nodes[b].position { &mut a } else { &mut b };
        *later = nodes[*later].dominator;
    }
    a
}

fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut seen = SecondaryMap::<Block, bool>::new();
    seen.resize(function.blocks.len());
    let mut order = Vec::with_capacity(function.blocks.len());
    let mut stack = vec![(Block::ENTRY, 0)];
    while let Some((block, visited)) = stack.pop() {
        // The successor that is visited last comes first in the end.
        let next = match &function[block].successors[..] {
            [first, second] if first.probability >= second.probability => [second, first].get(visited).copied(),
            edges => edges.get(visited),
        };
        let Some(edge) = next else {
            order.push(block);
            continue;
        };
        stack.push((block, visited + 1));
        if !std::mem::replace(&mut seen[edge.target], true) {
            stack.push((edge.target, 0));
        }
    }
    order.reverse();
    order
}
