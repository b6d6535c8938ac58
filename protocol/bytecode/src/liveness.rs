//! Which local variables may still be read.
//!
//! Invariant: what is live on entry to a handler is live before every instruction that the handler covers, whether or
//! not that instruction can throw. Both slots of a `long` or `double` are live together.

use crate::step::{NoConstants, Step, steps};
use crate::{Bci, BitSet, Block, BlockId, ControlFlow};

#[derive(Clone, Debug)]
pub struct Liveness {
    max_locals: usize,
    live_in: Vec<BitSet>,
}

impl Liveness {
    pub fn new(code: &[u8], max_locals: u16, flow: &ControlFlow) -> Liveness {
        Liveness::solve(&steps(code, 0..code.len() as Bci, &NoConstants), max_locals, flow)
    }

    pub(crate) fn solve(steps: &[Step], max_locals: u16, flow: &ControlFlow) -> Liveness {
        let max_locals = usize::from(max_locals);
        let empty = BitSet::new(max_locals);
        // For each block, the locals read before being written, and those written.
        let summaries: Vec<(BitSet, BitSet)> = (flow.reverse_postorder().iter())
            .map(|&id| {
                let (mut read, mut written) = (empty.clone(), empty.clone());
                for step in &steps[flow.block(id).steps.clone()] {
                    let (locals, reads) = step.locals();
                    for local in locals {
                        if !written.contains(local) {
                            if reads { &mut read } else { &mut written }.set(local, true);
                        }
                    }
                }
                (read, written)
            })
            .collect();
        let has_loops = flow.blocks().iter().any(|block| block.is_loop_header);
        let mut liveness = Liveness { max_locals, live_in: vec![empty; flow.blocks().len()] };
        loop {
            let mut changed = false;
            for (&id, (read, written)) in flow.reverse_postorder().iter().zip(&summaries).rev() {
                let mut live = liveness.live_out(flow, id);
                live.subtract(written);
                live.union_with(read);
                live.union_with(&liveness.live_in_handlers(flow, id));
                changed |= live != liveness.live_in[id.index()];
                liveness.live_in[id.index()] = live;
            }
            if !(changed && has_loops) {
                return liveness;
            }
        }
    }

    pub fn live_in(&self, block: BlockId) -> &BitSet {
        &self.live_in[block.index()]
    }

    /// What is live when the block ends normally.
    pub fn live_out(&self, flow: &ControlFlow, block: BlockId) -> BitSet {
        self.live_in_any(flow.block(block).successors.iter().copied())
    }

    fn live_in_handlers(&self, flow: &ControlFlow, block: BlockId) -> BitSet {
        self.live_in_any(flow.block(block).handlers.iter().map(|edge| edge.target))
    }

    fn live_in_any(&self, blocks: impl Iterator<Item = BlockId>) -> BitSet {
        let mut live = BitSet::new(self.max_locals);
        blocks.for_each(|block| live.union_with(self.live_in(block)));
        live
    }

    /// What is live before each instruction of a block, in the order of the code.
    pub fn in_block(&self, code: &[u8], flow: &ControlFlow, block: BlockId) -> Vec<(Bci, BitSet)> {
        let Block { start, end, .. } = *flow.block(block);
        let mut sets = Vec::new();
        self.walk_back(&steps(code, start..end, &NoConstants), flow, block, |bci, live| sets.push((bci, live.clone())));
        sets.reverse();
        sets
    }

    /// Visits the steps of a block from last to first, with what is live before each.
    #[inline]
    pub(crate) fn walk_back(
        &self,
        steps: &[Step],
        flow: &ControlFlow,
        block: BlockId,
        mut visit: impl FnMut(Bci, &BitSet),
    ) {
        let in_handlers = self.live_in_handlers(flow, block);
        let mut live = self.live_out(flow, block);
        live.union_with(&in_handlers);
        for step in steps.iter().rev() {
            let (locals, reads) = step.locals();
            locals.for_each(|local| live.set(local, reads || in_handlers.contains(local)));
            visit(step.bci, &live);
        }
    }

    /// What is live before the instruction at `bci` of `block`; `None` if none starts there.
    pub fn at(&self, code: &[u8], flow: &ControlFlow, block: BlockId, bci: Bci) -> Option<BitSet> {
        self.in_block(code, flow, block).into_iter().find(|(at, _)| *at == bci).map(|(_, live)| live)
    }
}
