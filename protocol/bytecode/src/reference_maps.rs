//! Which slots of an interpreter or baseline frame the collector traces.
//!
//! Invariant: a slot is reported only if it holds a reference on every path, so locals need no zeroing. Once a slot
//! goes unreported, it stays so until it is written again, so a stale reference is never traced.

use crate::{Analysis, Bci, BlockId, CodeError, ConstantKinds, Frame, Kind, MethodCode, Slot, SlotKind, bits};

/// The maps of every reachable instruction of a method. It borrows nothing, so it can be cached.
#[derive(Clone, Debug)]
pub struct ReferenceMaps {
    /// Sorted by bci.
    rows: Vec<Row>,
    /// For each distinct run of rows, the bits of the locals and then of the stack.
    words: Vec<u64>,
    local_words: usize,
    /// The return addresses that identify each copy of a subroutine.
    contexts: Vec<Vec<(Slot, Bci)>>,
}

#[derive(Clone, Copy, Debug)]
struct Row {
    bci: u16,
    stack_depth: u16,
    words: u32,
    /// One more than an index into `contexts`, or 0 outside subroutines.
    context: u32,
}

/// The references in a frame before an instruction runs, so its operands are still on the stack.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceMap<'a> {
    locals: &'a [u64],
    stack: &'a [u64],
    stack_depth: usize,
}

impl ReferenceMaps {
    pub fn new(method: &MethodCode<'_>, pool: &dyn ConstantKinds) -> Result<ReferenceMaps, CodeError> {
        Analysis::new(method, pool).map(|analysis| ReferenceMaps::from_analysis(&analysis))
    }

    pub fn from_analysis(analysis: &Analysis<'_>) -> ReferenceMaps {
        let (flow, method) = (analysis.flow(), analysis.method());
        let local_words = usize::from(method.max_locals).div_ceil(64);
        let rows = Vec::with_capacity(flow.blocks().iter().map(|block| block.steps.len()).sum());
        let words = Vec::with_capacity(rows.capacity() * (local_words + 1));
        let mut maps = ReferenceMaps { rows, words, local_words, contexts: Vec::new() };
        let Some(mut frame) = analysis.entry_frame(BlockId::ENTRY).cloned() else { return maps };

        for block in (0..flow.blocks().len() as u32).map(BlockId) {
            if let Some(entry) = analysis.entry_frame(block) {
                frame.assign(entry);
                maps.add_block(analysis, block, &mut frame);
            }
        }
        // Only the copies of subroutines are out of order.
        if flow.has_subroutines() {
            maps.rows.sort_by_key(|row| row.bci);
        }
        maps.words.shrink_to_fit();
        maps
    }

    fn add_block(&mut self, analysis: &Analysis<'_>, block: BlockId, frame: &mut Frame) {
        let (flow, steps) = (analysis.flow(), analysis.steps(block));

        let in_subroutine = !flow.block(block).return_addresses.is_empty();
        for &step in steps {
            // Return addresses move within the block, usually from the stack to a local.
            let context = if in_subroutine { self.add_context(frame.return_addresses().collect()) } else { 0 };
            let start = self.words.len();
            frame.locals().chunks(64).for_each(|slots| self.words.push(reference_bits(slots)));
            frame.stack().chunks(64).for_each(|slots| self.words.push(reference_bits(slots)));
            let words = self.share_words(start) as u32;
            self.rows.push(Row { bci: step.bci as u16, stack_depth: frame.stack().len() as u16, words, context });
            // The same step succeeded in the analysis.
            _ = frame.apply(step, analysis.method().max_stack);
        }
    }

    fn add_context(&mut self, addresses: Vec<(Slot, Bci)>) -> u32 {
        if self.contexts.last() != Some(&addresses) {
            self.contexts.push(addresses);
        }
        self.contexts.len() as u32
    }

    /// Drops the words from `start` on if the previous row has the same, and gives where they then are.
    #[inline]
    fn share_words(&mut self, start: usize) -> usize {
        let previous = self.rows.last().map_or(start, |row| row.words as usize);
        let (old, new) = self.words[previous..].split_at(start - previous);
        if old.len() >= new.len() && old.iter().zip(new).all(|(old, new)| old == new) {
            self.words.truncate(start);
            return previous;
        }
        start
    }

    /// The map before the instruction at `bci`; `None` if no reachable instruction starts there.
    ///
    /// Inside a subroutine the map depends on the caller. Only then is `return_address` called: it reads a slot of
    /// the frame as a return address, and gives the bci of the instruction after the `jsr` that pushed it.
    pub fn at(&self, bci: Bci, mut return_address: impl FnMut(Slot) -> Bci) -> Option<ReferenceMap<'_>> {
        let rows = &self.rows[self.rows.partition_point(|row| Bci::from(row.bci) < bci)..];
        let row = match &rows[..rows.iter().take_while(|row| Bci::from(row.bci) == bci).count()] {
            [only] => only,
            // Several copies match only if they differ in addresses that no `ret` uses; their maps are then equal.
            copies => copies.iter().find(|row| {
                let addresses = self.contexts[..row.context as usize].last();
                addresses.into_iter().flatten().all(|&(slot, address)| return_address(slot) == address)
            })?,
        };
        let stack_depth = usize::from(row.stack_depth);
        let (locals, rest) = self.words[row.words as usize..].split_at(self.local_words);
        Some(ReferenceMap { locals, stack: &rest[..stack_depth.div_ceil(64)], stack_depth })
    }
}

#[inline]
fn reference_bits(slots: &[SlotKind]) -> u64 {
    slots.iter().rev().fold(0, |bits, slot| bits << 1 | u64::from(matches!(slot, SlotKind::Value(Kind::Reference))))
}

impl<'a> ReferenceMap<'a> {
    /// The locals that hold references. As in HotSpot's interpreter, that includes those which are never read again.
    pub fn locals(&self) -> impl Iterator<Item = usize> + use<'a> {
        bits::ones(self.locals)
    }

    /// The operand stack slots that hold references, counted from the bottom.
    pub fn stack(&self) -> impl Iterator<Item = usize> + use<'a> {
        bits::ones(self.stack)
    }

    pub fn contains(&self, slot: Slot) -> bool {
        match slot {
            Slot::Local(index) => bits::contains(self.locals, index),
            Slot::Stack(index) => bits::contains(self.stack, index),
        }
    }

    /// In slots.
    pub fn stack_depth(&self) -> usize {
        self.stack_depth
    }
}
