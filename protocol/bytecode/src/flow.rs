//! The control-flow graph of a method.
//!
//! Invariant: blocks are sorted by their start, block 0 is the entry, every instruction in them decodes, and a
//! handler covers either all of a block or none of it.

use smallvec::SmallVec;

use crate::{Bci, CodeError, Decoded, Fault, Handler, Instruction, Instructions, Opcode, decode};

/// An index into [`ControlFlow::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A place in a frame. Stack slots count from the bottom of the operand stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Local(usize),
    Stack(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HandlerEdge {
    pub target: BlockId,
    /// As [`Handler::catch_type`].
    pub catch_type: u16,
}

/// The instructions in `start..end`; only the one at `last` jumps.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub start: Bci,
    pub last: Bci,
    pub end: Bci,
    /// Without repeats; the block that control falls into comes first.
    pub successors: SmallVec<[BlockId; 2]>,
    /// In the order of the exception table, up to the first that catches everything.
    pub handlers: SmallVec<[HandlerEdge; 2]>,
    /// Whether an edge, normal or exceptional, comes back here from later in the reverse postorder.
    pub is_loop_header: bool,
    /// What tells copies of a subroutine's block apart: the return addresses in the frame on entry.
    pub return_addresses: Vec<(Slot, Bci)>,
    /// Which of the method's instructions these are, by number.
    pub(crate) steps: std::ops::Range<usize>,
}

impl Block {
    /// `code` must be the code that the graph was built from.
    #[inline]
    pub fn instructions<'a>(&self, code: &'a [u8]) -> impl Iterator<Item = Decoded<'a>> + use<'a> {
        Instructions::new(code, self.start, self.end).map_while(Result::ok)
    }

    /// The targets of normal, then exceptional edges.
    pub fn edges(&self) -> impl Iterator<Item = BlockId> + '_ {
        self.successors.iter().copied().chain(self.handlers.iter().map(|edge| edge.target))
    }
}

#[derive(Clone, Debug)]
pub struct ControlFlow {
    blocks: Vec<Block>,
    reverse_postorder: Vec<BlockId>,
    has_subroutines: bool,
}

impl ControlFlow {
    /// The graph with one block for each piece of code, so that a `ret` leads to the point after every `jsr`.
    /// [`Analysis::flow`](crate::Analysis::flow) has exact edges.
    pub fn new(code: &[u8], handlers: &[Handler]) -> Result<ControlFlow, CodeError> {
        let Outline { mut blocks, return_points, has_subroutines } = Outline::new(code, handlers)?;
        let starts: Vec<Bci> = blocks.iter().map(|block| block.start).collect();
        let id = |bci: Bci| BlockId(starts.partition_point(|&start| start < bci) as u32);
        let mut falling_off = None;
        let mut last_predecessor = vec![usize::MAX; blocks.len()];
        for (index, block) in blocks.iter_mut().enumerate() {
            let last = decode(code, block.last)?.instruction;
            let mut link = |target: Bci| {
                let target = id(target);
                match last_predecessor.get_mut(target.index()) {
                    Some(seen) if *seen == index => {}
                    Some(seen) => {
                        *seen = index;
                        block.successors.push(target);
                    }
                    None => falling_off = Some((BlockId(index as u32), block.last)),
                }
            };
            if last.falls_through() {
                link(block.end);
            }
            last.for_each_target(&mut link);
            if let Instruction::Ret(_) = last {
                return_points.iter().copied().for_each(link);
            }
            for row in handlers.iter().filter(|row| row.covers(block.start)) {
                block.handlers.push(HandlerEdge { target: id(row.handler.into()), catch_type: row.catch_type });
                if row.catch_type == 0 {
                    break;
                }
            }
        }
        let flow = ControlFlow::from_blocks(blocks, has_subroutines);
        match falling_off {
            Some((block, bci)) if flow.reverse_postorder.contains(&block) => Err(Fault::FallsOff.at(bci)),
            _ => Ok(flow),
        }
    }

    /// Orders the blocks and finds the loops, by one depth-first search.
    pub(crate) fn from_blocks(mut blocks: Vec<Block>, has_subroutines: bool) -> ControlFlow {
        #[derive(Clone, Copy)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let mut visits = vec![Visit::New; blocks.len()];
        let mut order = Vec::with_capacity(blocks.len());
        let mut path = vec![(BlockId::ENTRY, 0)];
        visits[0] = Visit::Open;
        while let Some((id, taken)) = path.last_mut() {
            // Last edge first, which leaves the order close to that of the code.
            let Block { successors, handlers, .. } = &blocks[id.index()];
            *taken += 1;
            let Some(edge) = (successors.len() + handlers.len()).checked_sub(*taken) else {
                visits[id.index()] = Visit::Done;
                order.push(*id);
                path.pop();
                continue;
            };
            let target = successors.get(edge).copied().unwrap_or_else(|| handlers[edge - successors.len()].target);
            match visits[target.index()] {
                Visit::New => {
                    visits[target.index()] = Visit::Open;
                    path.push((target, 0));
                }
                Visit::Open => blocks[target.index()].is_loop_header = true,
                Visit::Done => {}
            }
        }
        order.reverse();
        ControlFlow { blocks, reverse_postorder: order, has_subroutines }
    }

    /// All blocks, unreachable ones included.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    /// The reachable blocks, each before its successors except along edges to loop headers.
    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.reverse_postorder
    }

    /// Whether the code holds `jsr` or `ret`.
    pub fn has_subroutines(&self) -> bool {
        self.has_subroutines
    }

    /// The block that holds `bci`; in a subroutine, one of its copies.
    pub fn block_at(&self, bci: Bci) -> Option<BlockId> {
        self.copies_at(bci).next()
    }

    /// Every block that holds `bci`: more than one only in a subroutine.
    pub fn copies_at(&self, bci: Bci) -> impl Iterator<Item = BlockId> + '_ {
        let first = self.blocks.partition_point(|block| block.end <= bci);
        let copies = self.blocks[first..].iter().take_while(move |block| block.start <= bci);
        (first as u32..).zip(copies).map(|(index, _)| BlockId(index))
    }

    /// The successor of `from` that starts at `target`; this picks the right copy of a subroutine's block.
    pub fn successor_at(&self, from: BlockId, target: Bci) -> Option<BlockId> {
        let successors = &self.block(from).successors;
        match self.has_subroutines {
            true => successors.iter().copied().find(|&id| self.block(id).start == target),
            false => self.block_at(target),
        }
    }
}

/// Blocks without edges.
struct Outline {
    blocks: Vec<Block>,
    return_points: Vec<Bci>,
    has_subroutines: bool,
}

impl Outline {
    fn new(code: &[u8], handlers: &[Handler]) -> Result<Outline, CodeError> {
        const INSTRUCTION: u8 = 1;
        const LEADER: u8 = 2;
        if code.is_empty() || code.len() > usize::from(u16::MAX) {
            return Err(Fault::CodeLength.at(0));
        }
        let length = code.len() as Bci;
        let mut outline = Outline { blocks: Vec::new(), return_points: Vec::new(), has_subroutines: false };
        let mut marks = vec![0; code.len() + 1];
        let mut following = 0;
        while let Some(&byte) = code.get(following as usize) {
            let bci = following;
            marks[bci as usize] |= INSTRUCTION;
            if let Some(size) =
                Opcode::from_byte(byte).and_then(Opcode::plain_length).filter(|size| bci + size <= length)
            {
                following += size;
                continue;
            }
            let Decoded { next, instruction, .. } = decode(code, bci)?;
            following = next;
            let (mut ends_block, mut escapes) = (!instruction.falls_through(), false);
            instruction.for_each_target(|target| {
                ends_block = true;
                escapes |= target >= length;
                marks[target.min(length) as usize] |= LEADER;
            });
            if escapes {
                return Err(Fault::Target.at(bci));
            }
            if ends_block {
                marks[next as usize] |= LEADER;
                outline.has_subroutines |= matches!(instruction, Instruction::Jsr(_) | Instruction::Ret(_));
                if matches!(instruction, Instruction::Jsr(_)) && next < length {
                    outline.return_points.push(next);
                }
            }
        }
        marks[code.len()] = INSTRUCTION | LEADER;
        for row in handlers {
            for bci in [row.start, row.end, row.handler] {
                match marks.get_mut(usize::from(bci)) {
                    Some(mark) if *mark & INSTRUCTION != 0 && Bci::from(row.handler) < length => *mark |= LEADER,
                    _ => return Err(Fault::Handler.at(bci.into())),
                }
            }
        }
        outline.blocks.reserve_exact(marks[1..].iter().filter(|&&mark| mark & LEADER != 0).count());
        let (mut start, mut last, mut steps) = (0, 0, 0..1);
        for (bci, &mark) in (1..).zip(&marks[1..]) {
            if mark == LEADER {
                return Err(Fault::Target.at(bci));
            }
            if mark & LEADER != 0 {
                outline.blocks.push(Block { start, last, end: bci, steps: steps.clone(), ..Block::default() });
                (start, steps.start) = (bci, steps.end);
            }
            last = if mark & INSTRUCTION != 0 { bci } else { last };
            steps.end += usize::from(mark & INSTRUCTION);
        }
        Ok(outline)
    }
}
