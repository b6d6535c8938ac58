//! Which local variables may still be read.
//!
//! Invariant: what is live on entry to a handler is live before every instruction that the handler covers, whether or
//! not that instruction can throw. Both slots of a `long` or `double` are live together.

use crate::{Bci, BitSet, BlockId, ControlFlow, Instruction};

#[derive(Clone, Debug)]
pub struct Liveness {
    max_locals: usize,
    live_in: Vec<BitSet>,
}

/// An instruction's use of local variables.
#[derive(Clone, Copy)]
struct Access {
    first: usize,
    slots: usize,
    reads: bool,
}

impl Access {
    #[inline]
    fn of(instruction: &Instruction<'_>) -> Access {
        let (first, slots, reads) = match *instruction {
            Instruction::Load(kind, local) => (local, kind.slots(), true),
            Instruction::Increment(local, _) | Instruction::Ret(local) => (local, 1, true),
            Instruction::Store(kind, local) => (local, kind.slots(), false),
            _ => (0, 0, false),
        };
        Access { first: first.into(), slots, reads }
    }

    fn locals(self) -> std::ops::Range<usize> {
        self.first..self.first + self.slots
    }
}

impl Liveness {
    pub fn new(code: &[u8], max_locals: u16, flow: &ControlFlow) -> Liveness {
        let max_locals = usize::from(max_locals);
        let empty = BitSet::new(max_locals);
        // For each block, the locals read before being written, and those written.
        let summaries: Vec<(BitSet, BitSet)> = (flow.reverse_postorder().iter())
            .map(|&id| {
                let (mut read, mut written) = (empty.clone(), empty.clone());
                for decoded in flow.block(id).instructions(code) {
                    let access = Access::of(&decoded.instruction);
                    for local in access.locals() {
                        if !written.contains(local) {
                            if access.reads { &mut read } else { &mut written }.set(local, true);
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
        let accesses: smallvec::SmallVec<[(Bci, Access); 32]> =
            flow.block(block).instructions(code).map(|at| (at.bci, Access::of(&at.instruction))).collect();
        let in_handlers = self.live_in_handlers(flow, block);
        let mut live = self.live_out(flow, block);
        let mut sets: Vec<(Bci, BitSet)> = (accesses.iter().rev())
            .map(|&(bci, access)| {
                access.locals().for_each(|local| live.set(local, access.reads));
                live.union_with(&in_handlers);
                (bci, live.clone())
            })
            .collect();
        sets.reverse();
        sets
    }

    /// What is live before the instruction at `bci` of `block`; `None` if none starts there.
    pub fn at(&self, code: &[u8], flow: &ControlFlow, block: BlockId, bci: Bci) -> Option<BitSet> {
        self.in_block(code, flow, block).into_iter().find(|(at, _)| *at == bci).map(|(_, live)| live)
    }
}
