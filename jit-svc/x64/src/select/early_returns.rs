//! Finds the paths from the entry to a return that need neither a frame nor a stack check.
//!
//! Invariant: nothing on those paths has an effect, so where one is left, the stack check can still overflow or poll in
//! the method's entry state.

use cranelift_entity::EntityRef;
use craton_ir::{Block, Function, Op};

/// The early returns must end this share of the calls, and each way out of them costs a copy of the stack check.
const LEAST_SHARE: f32 = 0.15;
const MAX_STACK_CHECKS: usize = 3;

/// The block that `block` jumps to, if that only returns.
pub fn returning_successor(f: &Function, block: Block) -> Option<Block> {
    let target = f.successors(block).next().filter(|_| f[f.terminator(block)].op == Op::Jump)?;
    (f[f[target].insts[0]].op == Op::Return).then_some(target)
}

fn is_quiet(f: &Function, block: Block) -> bool {
    let is_quiet = |op: Op| !(op.has_side_effect() || op.is_safepoint() || matches!(op, Op::Leaf(_) | Op::Vector(_)));
    f[block].insts.iter().all(|&value| is_quiet(f[value].op))
}

fn returns(f: &Function, block: Block) -> bool {
    f[f.terminator(block)].op == Op::Return || returning_successor(f, block).is_some()
}

/// Adds the blocks of the tree below `block`, if it has a return, and says whether it has.
fn gather(f: &Function, block: Block, depth: usize, region: &mut Vec<Block>) -> bool {
    if depth > 2 * MAX_STACK_CHECKS || !is_quiet(f, block) {
        return false;
    }
    let successors = f.successors(block).filter(|_| f[block].successors.len() > 1);
    let is_useful = successors.filter(|&next| gather(f, next, depth + 1, region)).count() > 0 || returns(f, block);
    region.extend(is_useful.then_some(block));
    is_useful
}

/// By block: whether it runs without a frame. The entry does, unless none does.
pub fn run(f: &Function) -> Vec<bool> {
    let (mut region, mut is_early) = (Vec::new(), vec![false; f.blocks.len()]);
    gather(f, Block::ENTRY, 0, &mut region);
    let share: f32 = region.iter().filter(|&&block| returns(f, block)).map(|&block| f[block].frequency).sum();
    let forks = region.iter().filter(|&&block| f[block].successors.len() > 1);
    let others = forks.flat_map(|&block| f.successors(block)).filter(|block| !region.contains(block));
    let (exits, checks): (Vec<_>, Vec<_>) =
        others.partition(|&block| f[block].successors.is_empty() && is_quiet(f, block));
    // A returning block that the early paths bypass must still be reached.
    let stays_reachable =
        |target| f.layout.iter().any(|block| !region.contains(block) && returning_successor(f, *block) == Some(target));
    if share >= LEAST_SHARE
        && checks.len() <= MAX_STACK_CHECKS
        && region.iter().filter_map(|&block| returning_successor(f, block)).all(stays_reachable)
    {
        region.iter().chain(&exits).for_each(|block| is_early[block.index()] = true);
    }
    is_early
}
