//! Which slots of an interpreter or baseline frame the collector traces.
//!
//! Invariant: a slot is reported only if it holds a reference on every path, so locals need no zeroing. Once a slot
//! goes unreported, it stays so until it is written again, so a stale reference is never traced.

use crate::{Analysis, Bci, BitSet, CodeError, ConstantKinds, MethodCode, Slot, SlotKind, bits};

/// The maps of every reachable instruction of a method. It borrows nothing, so it can be cached.
#[derive(Clone, Debug)]
pub struct ReferenceMaps {
    /// Sorted by bci.
    rows: Vec<Row>,
    /// For each distinct run of rows, the bits of the locals and then of the stack.
    words: Vec<u64>,
    local_words: usize,
    /// The return addresses that identify each copy of a subroutine; the first entry is empty.
    contexts: Vec<Vec<(Slot, Bci)>>,
}

#[derive(Clone, Copy, Debug)]
struct Row {
    bci: u16,
    stack_depth: u16,
    words: u32,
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
        let mut maps = ReferenceMaps { rows: Vec::new(), words: Vec::new(), local_words, contexts: vec![Vec::new()] };
        maps.rows.reserve(method.code.len() / 2 + 1);
        for &block in flow.reverse_postorder() {
            let mut context = match &flow.block(block).return_addresses {
                none if none.is_empty() => 0,
                addresses => maps.add_context(addresses.clone()),
            };
            let mut live = analysis.liveness().in_block(method.code, flow, block).into_iter();
            analysis.walk(block, |at, frame| {
                let Some((_, mut locals)) = live.next() else { return };
                if context != 0 {
                    // Return addresses move within the block, usually from the stack to a local.
                    context = maps.add_context(frame.return_addresses().collect());
                }
                if analysis.keeps_receiver() {
                    locals.set(0, true);
                }
                locals.retain(|local| frame.locals().get(local) == Some(&SlotKind::REFERENCE));
                let mut stack = BitSet::new(frame.stack().len());
                for (index, &slot) in frame.stack().iter().enumerate() {
                    stack.set(index, slot == SlotKind::REFERENCE);
                }
                let words = maps.add_words(locals.words(), stack.words());
                maps.rows.push(Row { bci: at.bci as u16, stack_depth: frame.stack().len() as u16, words, context });
            });
        }
        maps.rows.sort_by_key(|row| row.bci);
        maps
    }

    fn add_context(&mut self, addresses: Vec<(Slot, Bci)>) -> u32 {
        if self.contexts.last() != Some(&addresses) {
            self.contexts.push(addresses);
        }
        self.contexts.len() as u32 - 1
    }

    fn add_words(&mut self, locals: &[u64], stack: &[u64]) -> u32 {
        let previous = self.rows.last().map_or(0, |row| row.words as usize);
        let words = locals.iter().chain(stack);
        if self.words[previous..].iter().eq(words.clone()) {
            return previous as u32;
        }
        let start = self.words.len();
        self.words.extend(words);
        start as u32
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
                self.contexts[row.context as usize].iter().all(|&(slot, address)| return_address(slot) == address)
            })?,
        };
        let stack_depth = usize::from(row.stack_depth);
        let (locals, rest) = self.words[row.words as usize..].split_at(self.local_words);
        Some(ReferenceMap { locals, stack: &rest[..stack_depth.div_ceil(64)], stack_depth })
    }
}

impl<'a> ReferenceMap<'a> {
    /// The live locals that hold references, and the receiver if it is never overwritten.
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
