//! The jump targets of a method, what is known on entry to each, and the order in which they are compiled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use craton_abi::{PoolKinds, method_code};
use craton_bytecode::{Analysis, CodeError, Instruction, instructions};
use craton_layout::{Bci, Handler, Method};

use crate::assembler::{Address, Assembler, Label};

/// Counted for a block that is also entered in ways that the compiler does not follow.
const UNKNOWN_EDGES: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Block {
    pub label: Label,
    pub depth: usize,
    pub non_null_locals: u64,
    /// A profile cell that counts the only edge into the block.
    pub counter: Option<Address>,
    start: Bci,
    edges: u32,
    arrived: u32,
    is_begun: bool,
    /// The runtime may resume a frame here.
    is_entry: bool,
}

pub struct Blocks {
    blocks: Vec<Block>,
    /// By bci: one more than the index of the block that starts there, or zero.
    indices: Vec<u16>,
    pending: BinaryHeap<Reverse<Bci>>,
    compiled: Vec<Range<Bci>>,
    /// What holds throughout the method.
    non_null_locals: u64,
    pub has_calls: bool,
    /// The reachable instructions after a `jsr`, with the depth of the operand stack there.
    pub return_points: Vec<(Bci, usize)>,
}

impl Blocks {
    pub fn new(method: &Method, a: &mut Assembler) -> Result<Blocks, CodeError> {
        let length = method.code.len();
        let mut all = Blocks {
            blocks: Vec::new(),
            indices: vec![0; length + 1],
            pending: BinaryHeap::new(),
            compiled: Vec::new(),
            non_null_locals: u64::from(!method.is_static()),
            has_calls: false,
            return_points: Vec::new(),
        };
        let mut falls_into = vec![false; length + 1];
        let mut after_subroutine_calls = Vec::new();
        all.add_edges(a, 0, 1, true);
        for at in instructions(&method.code) {
            let at = at?;
            falls_into[at.next as usize] = at.instruction.falls_through();
            at.instruction.for_each_target(|target| all.add_edges(a, target.min(length as Bci), 1, target <= at.bci));
            match at.instruction {
                Instruction::Store(_, 0) => all.non_null_locals = 0,
                Instruction::Invoke(..) => all.has_calls = true,
                Instruction::Jsr(_) => after_subroutine_calls.push(at.next),
                _ => {}
            }
        }
        method.handlers.iter().for_each(|row| all.add_edges(a, row.handler.into(), UNKNOWN_EDGES, true));
        if !after_subroutine_calls.is_empty() {
            let pool = PoolKinds(method.version.pool);
            let analysis = Analysis::new(&method_code(method), &pool)?;
            for bci in after_subroutine_calls {
                all.add_edges(a, bci, UNKNOWN_EDGES, false);
                all.return_points.extend(analysis.stack_depth(bci).map(|depth| (bci, depth)));
            }
        }
        all.blocks.iter_mut().for_each(|block| block.edges += u32::from(falls_into[block.start as usize]));
        Ok(all)
    }

    fn add_edges(&mut self, a: &mut Assembler, start: Bci, edges: u32, is_entry: bool) {
        if !self.starts_at(start) {
            self.blocks.push(Block {
                label: a.label(),
                depth: 0,
                non_null_locals: u64::MAX,
                counter: None,
                start,
                edges: 0,
                arrived: 0,
                is_begun: false,
                is_entry: false,
            });
            self.indices[start as usize] = self.blocks.len() as u16;
        }
        let block = self.at(start);
        block.edges = (block.edges + edges).min(UNKNOWN_EDGES);
        block.is_entry |= is_entry;
    }

    pub fn starts_at(&self, bci: Bci) -> bool {
        self.indices[bci as usize] != 0
    }

    fn at(&mut self, start: Bci) -> &mut Block {
        &mut self.blocks[usize::from(self.indices[start as usize]) - 1]
    }

    /// Records one edge into the block at `start`.
    pub fn reach(&mut self, start: Bci, depth: usize, non_null_locals: u64) -> Label {
        let block = self.at(start);
        block.depth = depth;
        block.non_null_locals &= non_null_locals;
        block.arrived += 1;
        let (label, is_new) = (block.label, block.arrived == 1);
        if is_new {
            self.pending.push(Reverse(start));
        }
        label
    }

    /// Makes the block count its own entries, if the one edge into it is all that it would count.
    pub fn count_entries(&mut self, start: Bci, counter: Address) -> bool {
        let block = self.at(start);
        let is_possible = block.edges == 1 && !block.is_entry;
        block.counter = is_possible.then_some(counter);
        is_possible
    }

    pub fn begin(&mut self, start: Bci) -> Block {
        let throughout = self.non_null_locals;
        let block = self.at(start);
        block.is_begun = true;
        let is_complete = block.arrived == block.edges;
        Block { non_null_locals: throughout | if is_complete { block.non_null_locals } else { 0 }, ..*block }
    }

    pub fn note_compiled(&mut self, range: Range<Bci>) {
        self.compiled.push(range);
    }

    /// The first block that is reached and not compiled. Handlers come after all else, as they seldom run.
    pub fn next_pending(&mut self, handlers: &[Handler]) -> Option<Bci> {
        loop {
            while let Some(Reverse(start)) = self.pending.pop() {
                if !self.at(start).is_begun {
                    return Some(start);
                }
            }
            let compiled = std::mem::take(&mut self.compiled);
            for row in handlers {
                if compiled.iter().any(|range| range.start < row.end.into() && range.end > row.start.into()) {
                    self.reach(row.handler.into(), 1, 0);
                }
            }
            if self.pending.is_empty() {
                return None;
            }
        }
    }

    /// As `BaselineMaps::entries`.
    pub fn entries(&self, a: &Assembler) -> Vec<(u16, u32)> {
        let wanted = self.blocks.iter().filter(|block| block.is_entry);
        let mut entries: Vec<_> =
            wanted.filter_map(|block| Some((block.start as u16, a.bound(block.label)?))).collect();
        entries.sort_unstable();
        entries
    }
}
