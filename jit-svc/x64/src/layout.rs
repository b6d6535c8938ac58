//! Chooses the order of the blocks in the code.
//!
//! Edges are taken from the most frequent down, and each joins two chains of blocks if it can (Pettis and Hansen). An
//! unconditional jump counts for a little more than a branch, as falling through removes it altogether; that also moves
//! the test of a loop to its bottom. Blocks that only jump are left out, and cold chains come last.

use regalloc2::{Operand, OperandKind, OperandPos};

use crate::allocate::Assignment;
use crate::machine::{Clobbers, Code, Inst, Role};

/// How much more often a loop must run than it is entered, to be worth padding.
const ALIGNED_LOOP_TRIPS: f32 = 4.0;
/// The most instructions, and the least frequency, for which a copy replaces a jump.
const COPY_INSTRUCTIONS: usize = 4;
const COPY_FREQUENCY: f32 = 0.2;
const JUMP_BONUS: f32 = 1.02;
/// An edge into or out of a loop counts for less, as a profile that has seen few iterations is often out of date.
const LOOP_BORDER_SHARE: f32 = 0.3;

pub struct Layout {
    pub order: Vec<usize>,
    /// For each block, the one at which a jump to it arrives.
    pub destinations: Vec<usize>,
    /// For the block at the top of a hot innermost loop, the block at its bottom.
    pub loop_ends: Vec<Option<usize>>,
    /// For a block that ends in a jump: whether a copy of its destination takes the place of the jump.
    pub copies_successor: Vec<bool>,
}

pub fn run(code: &Code, assignment: &Assignment) -> Layout {
    let count = code.blocks.len();
    let mut destinations: Vec<usize> = (0..count).collect();
    for (index, block) in code.blocks.iter().enumerate().rev() {
        let first = block.insts.start;
        if code.insts[first].role == Role::Jump && assignment.moves_before(first).is_empty() {
            destinations[index] = destinations[block.successors[0].index()];
        }
    }
    // A back edge may have led to a block that was found to be empty later.
    for index in 0..count {
        destinations[index] = destinations[destinations[index]];
    }
    let mut is_present = vec![false; count];
    destinations.iter().for_each(|&destination| is_present[destination] = true);

    let mut edges = Vec::with_capacity(2 * count);
    for (from, block) in code.blocks.iter().enumerate().filter(|&(from, _)| is_present[from]) {
        for successor in &block.successors {
            let weight = match block.successors.len() {
                1 => block.frequency * JUMP_BONUS,
                _ => code.blocks[successor.index()].frequency,
            };
            let to = destinations[successor.index()];
            let share = if block.innermost_loop == code.blocks[to].innermost_loop { 1.0 } else { LOOP_BORDER_SHARE };
            edges.push((weight * share, from, to));
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut next = vec![None; count];
    let mut has_previous = vec![false; count];
    // For the first and the last block of a chain, the one at its other end.
    let mut other_end: Vec<usize> = (0..count).collect();
    for &(_, from, to) in &edges {
        let is_free = next[from].is_none() && !has_previous[to] && other_end[from] != to;
        if is_free && code.blocks[from].is_cold == code.blocks[to].is_cold {
            (next[from], has_previous[to]) = (Some(to), true);
            let (first, last) = (other_end[from], other_end[to]);
            (other_end[first], other_end[last]) = (last, first);
        }
    }
    let chain = |first: usize| std::iter::successors(Some(first), |&block| next[block]);
    let mut firsts: Vec<usize> = (0..count).filter(|&block| is_present[block] && !has_previous[block]).collect();
    firsts.sort_by_cached_key(|&first| (code.blocks[first].is_cold, chain(first).min()));
    let order: Vec<usize> = firsts.into_iter().flat_map(chain).collect();
    let loop_ends = find_hot_loops(code, &order, &edges);
    let mut copies_successor = vec![false; count];
    for (position, &index) in order.iter().enumerate() {
        let (block, next) = (&code.blocks[index], order.get(position + 1));
        if code.insts[block.insts.end - 1].role == Role::Jump && !block.is_cold && block.frequency >= COPY_FREQUENCY {
            let target = destinations[block.successors[0].index()];
            let onward = &code.blocks[target].successors;
            let saves_jump = onward.is_empty() || onward.iter().any(|block| Some(&destinations[block.index()]) == next);
            copies_successor[index] = next != Some(&target) && saves_jump && is_short(code, assignment, target);
        }
    }
    Layout { order, destinations, loop_ends, copies_successor }
}

/// An instruction that needs temporaries may stand for many.
fn is_short(code: &Code, assignment: &Assignment, block: usize) -> bool {
    let insts = code.blocks[block].insts.clone();
    let is_temporary = |operand: &Operand| operand.kind() == OperandKind::Def && operand.pos() == OperandPos::Early;
    let is_simple = |inst: &Inst| inst.clobbers == Clobbers::Nothing && !code.operands(inst).iter().any(is_temporary);
    insts.clone().map(|inst| 1 + assignment.moves_before(inst).len()).sum::<usize>() <= COPY_INSTRUCTIONS
        && code.insts[insts].iter().all(is_simple)
}

fn find_hot_loops(code: &Code, order: &[usize], edges: &[(f32, usize, usize)]) -> Vec<Option<usize>> {
    let mut positions = vec![0; code.blocks.len()];
    order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    let mut loop_ends = vec![None; code.blocks.len()];
    let mut is_claimed = vec![false; order.len()];
    for &(weight, bottom, top) in edges.iter().take_while(|edge| edge.0 >= ALIGNED_LOOP_TRIPS) {
        let span = positions[top]..positions[bottom] + 1;
        let is_main_path = weight * 3.0 >= code.blocks[top].frequency && !code.blocks[bottom].is_cold;
        if !span.is_empty() && is_main_path && !is_claimed[span.clone()].contains(&true) {
            is_claimed[span].fill(true);
            loop_ends[top] = Some(bottom);
        }
    }
    loop_ends
}
