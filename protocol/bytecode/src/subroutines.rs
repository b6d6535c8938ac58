//! Gives each call of a subroutine (`jsr`, `ret`) its own copy of the subroutine's blocks.
//!
//! A local that a subroutine leaves alone may hold a reference for one caller and an `int` for another, so no single
//! frame describes it. A block is therefore copied for each arrangement of live return addresses that reaches it.
//!
//! Invariant: in the result, a `ret` has exactly one successor, and every block is reachable.

use std::collections::HashMap;

use crate::{
    Block, BlockId, CodeError, ConstantKinds, ControlFlow, Fault, Frame, HandlerEdge, Instruction, Liveness,
    MethodCode, SlotKind,
};

/// Bounds the growth, which is exponential in the nesting depth; counted in blocks, edges and frame slots.
const MAX_COST: usize = 1 << 24;

struct Copies<'a> {
    flow: &'a ControlFlow,
    liveness: Liveness,
    ids: HashMap<(BlockId, Frame), BlockId>,
    /// For each copy, its original and its frame on entry, in which only return addresses are known.
    origins: Vec<(BlockId, Frame)>,
    cost: usize,
}

impl Copies<'_> {
    fn copy_of(&mut self, original: BlockId, mut frame: Frame) -> BlockId {
        let (live, max_locals) = (self.liveness.live_in(original), frame.locals().len());
        for (index, slot) in frame.slots.iter_mut().enumerate() {
            if !matches!(slot, SlotKind::ReturnAddress(_)) || (index < max_locals && !live.contains(index)) {
                *slot = SlotKind::Unknown;
            }
        }
        self.cost += 32 + frame.slots.len();
        *self.ids.entry((original, frame)).or_insert_with_key(|origin| {
            self.origins.push(origin.clone());
            BlockId(self.origins.len() as u32 - 1)
        })
    }
}

pub(crate) fn expand(
    method: &MethodCode<'_>,
    pool: &dyn ConstantKinds,
    flow: &ControlFlow,
) -> Result<ControlFlow, CodeError> {
    let liveness = Liveness::new(method.code, method.max_locals, flow);
    let mut copies = Copies { flow, liveness, ids: HashMap::new(), origins: Vec::new(), cost: 0 };
    copies.copy_of(BlockId::ENTRY, Frame::entry(method)?);
    let mut blocks = Vec::new();
    while let Some((original, frame)) = copies.origins.get(blocks.len()).cloned() {
        if copies.cost > MAX_COST {
            return Err(Fault::TooComplex.at(flow.block(original).start));
        }
        blocks.push(copy_block(method, pool, &mut copies, original, frame)?);
    }
    Ok(ControlFlow::from_blocks(sorted_by_start(blocks), true))
}

fn copy_block(
    method: &MethodCode<'_>,
    pool: &dyn ConstantKinds,
    copies: &mut Copies<'_>,
    original: BlockId,
    mut frame: Frame,
) -> Result<Block, CodeError> {
    let flow = copies.flow;
    let Block { start, last, end, successors, handlers, steps, .. } = flow.block(original);
    let mut block = Block { start: *start, last: *last, end: *end, steps: steps.clone(), ..Block::default() };
    block.return_addresses.extend(frame.return_addresses());
    let mut throwing = frame.throwing();
    let mut returns_through = None;
    for at in block.instructions(method.code) {
        if !handlers.is_empty() {
            throwing.merge(&frame.throwing()).map_err(|fault| fault.at(at.bci))?;
        }
        frame.step(&at, method.max_stack, pool)?;
        if let Instruction::Ret(local) = at.instruction {
            returns_through = Some(frame.locals()[usize::from(local)]);
        }
    }
    match returns_through {
        None => block.successors.extend(successors.iter().map(|&next| copies.copy_of(next, frame.clone()))),
        Some(address @ SlotKind::ReturnAddress(bci)) => {
            // An address serves for one return only (JVMS 4.9.2).
            frame.slots.iter_mut().filter(|slot| **slot == address).for_each(|slot| *slot = SlotKind::Unknown);
            let next = flow.block_at(bci.into()).ok_or(Fault::FallsOff.at(*last))?;
            block.successors.push(copies.copy_of(next, frame));
        }
        Some(_) => return Err(Fault::ReturnAddress.at(*last)),
    }
    for edge in handlers {
        block.handlers.push(HandlerEdge { target: copies.copy_of(edge.target, throwing.clone()), ..*edge });
    }
    Ok(block)
}

/// The sort is stable, so the entry stays first.
fn sorted_by_start(blocks: Vec<Block>) -> Vec<Block> {
    let mut numbered: Vec<(usize, Block)> = blocks.into_iter().enumerate().collect();
    numbered.sort_by_key(|(_, block)| block.start);
    let mut new_ids = vec![BlockId::ENTRY; numbered.len()];
    for (new, (old, _)) in (0..).zip(&numbered) {
        new_ids[*old] = BlockId(new);
    }
    let renumber = |(_, mut block): (usize, Block)| {
        let handlers = block.handlers.iter_mut().map(|edge| &mut edge.target);
        block.successors.iter_mut().chain(handlers).for_each(|id| *id = new_ids[id.index()]);
        block
    };
    numbered.into_iter().map(renumber).collect()
}
