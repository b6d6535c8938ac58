//! Finds the places that hold references at each safepoint.
//!
//! The analysis is on registers and slots, not values: a place is listed if what it holds reaches, through moves, a use
//! as a reference. So when the allocator keeps a value in two places, each copy that is read later is listed.

use std::ops::Range;

use craton_abi::code::Location;
use regalloc2::{Allocation, OperandKind, RegClass};

use crate::allocate::Assignment;
use crate::machine::{Code, Content};

const REGISTERS: usize = 16;

pub struct References {
    pub locations: Vec<Location>,
    /// For each instruction, its part of `locations`.
    pub ranges: Vec<Range<usize>>,
}

impl References {
    pub fn at(&self, inst: usize) -> &[Location] {
        &self.locations[self.ranges[inst].clone()]
    }
}

/// Numbers the general registers, then the slots.
fn number(place: Allocation) -> Option<usize> {
    match place.as_reg() {
        Some(register) => (register.class() == RegClass::Int).then(|| register.hw_enc()),
        None => Some(REGISTERS + place.index()),
    }
}

/// Two bits for each place: it is needed as a compressed reference, and as a wide one.
struct Needs(Vec<u64>);

impl Needs {
    fn add(&mut self, place: Allocation, bits: u64) {
        if let Some(number) = number(place) {
            self.0[number / 32] |= bits << (number % 32 * 2);
        }
    }

    fn take(&mut self, place: Allocation) -> u64 {
        let Some(number) = number(place) else { return 0 };
        let (word, shift) = (&mut self.0[number / 32], number % 32 * 2);
        let bits = *word >> shift & 3;
        *word &= !(3 << shift);
        bits
    }

    fn list(&self, locations: &mut Vec<Location>) {
        for (index, mut word) in self.0.iter().copied().enumerate() {
            while word != 0 {
                let bit = index * 64 + word.trailing_zeros() as usize;
                word &= word - 1;
                locations.push(match ((bit / 2).checked_sub(REGISTERS), bit % 2 == 1) {
                    (None, false) => Location::Register((bit / 2) as u8),
                    (None, true) => Location::WideRegister((bit / 2) as u8),
                    (Some(slot), false) => Location::Stack(slot as u16),
                    (Some(slot), true) => Location::WideStack(slot as u16),
                });
            }
        }
    }
}

pub fn run(code: &Code, assignment: &Assignment) -> References {
    let mut references = References { locations: Vec::new(), ranges: vec![0..0; code.insts.len()] };
    let words = (REGISTERS + assignment.slots).div_ceil(32);
    let mut at_starts = vec![0u64; words * code.blocks.len()];
    let mut is_stale = vec![true; code.blocks.len()];
    let mut needs = Needs(vec![0; words]);
    let mut next = code.blocks.len();
    while let Some(index) = is_stale[..next].iter().rposition(|&stale| stale) {
        (is_stale[index], next) = (false, index);
        let block = &code.blocks[index];
        needs.0.fill(0);
        for successor in &block.successors {
            let theirs = &at_starts[successor.index() * words..];
            needs.0.iter_mut().zip(theirs).for_each(|(own, theirs)| *own |= theirs);
        }
        for inst in block.insts.clone().rev() {
            step_back(code, assignment, inst, &mut needs, &mut references);
        }
        let at_start = &mut at_starts[index * words..][..words];
        if at_start != needs.0 {
            at_start.copy_from_slice(&needs.0);
            for predecessor in &block.predecessors {
                is_stale[predecessor.index()] = true;
                next = next.max(predecessor.index() + 1);
            }
        }
    }
    references
}

fn step_back(code: &Code, assignment: &Assignment, index: usize, needs: &mut Needs, references: &mut References) {
    let inst = &code.insts[index];
    let (operands, places) = (code.operands(inst), &assignment.places[inst.operands.clone()]);
    let add_uses = |range: Range<usize>, needs: &mut Needs| {
        for at in range.filter(|&at| operands[at].kind() == OperandKind::Use) {
            match code.content(operands[at]) {
                Content::Number | Content::Vector { .. } => {}
                Content::Reference => needs.add(places[at], 1),
                Content::Wide => needs.add(places[at], 2),
            }
        }
    };
    for (_, &place) in operands.iter().zip(places).filter(|(operand, _)| operand.kind() == OperandKind::Def) {
        needs.take(place);
    }
    if let Some(state) = inst.state.as_ref().filter(|_| inst.is_safepoint()) {
        add_uses(state.operands.clone(), needs);
        let start = references.locations.len();
        needs.list(&mut references.locations);
        references.ranges[index] = start..references.locations.len();
    }
    add_uses(0..operands.len(), needs);
    for step in assignment.moves_before(index).iter().rev() {
        let bits = needs.take(step.to);
        needs.add(step.from, bits);
    }
}
