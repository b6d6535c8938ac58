//! Finds, at each use and at the start of each block, how far it is to the next use that wants a register.
//!
//! Distances count instructions. An edge adds more the less likely it is, and leaving a loop adds more than any loop is
//! long. The same backward scan gathers the hints about which register suits a value.

use regalloc2::{OperandConstraint, OperandKind, VReg};

use super::registers::{Hint, clobbered, number};
use crate::machine::{Clobbers, Code};

pub const DEAD: u32 = u32::MAX;
/// Alive, but used only in frame states or after a call.
pub const FAR: u32 = 1 << 30;
const LOOP_EXIT: u32 = 1 << 16;
/// What an edge adds for each time that it is passed over before it is taken.
const UNLIKELY: f32 = 10.0;
const MAX_UNLIKELY: f32 = 4000.0;

pub struct Distances {
    /// By operand: the position of the value's next use after the instruction, or `FAR` or `DEAD`.
    pub after: Vec<u32>,
    /// By block: the live values other than its parameters, each with its distance.
    pub live: Vec<Vec<(VReg, u32)>>,
    /// By value: for a parameter, its distance from the start of its block.
    pub of_params: Vec<u32>,
    /// By block and register class: the most values that are alive at once.
    pub pressures: Vec<[u32; 2]>,
}

pub fn further(position: u32, distance: u32) -> u32 {
    if distance >= FAR { distance } else { (position + distance).min(FAR - 1) }
}

struct Scan<'a> {
    code: &'a Code,
    result: Distances,
    hints: Vec<Hint>,
    /// By value; `DEAD` for all between blocks.
    next: Vec<u32>,
    /// The values that have been alive in this block.
    seen: Vec<VReg>,
    alive: [u32; 2],
}

pub fn run(code: &Code) -> (Distances, Vec<Hint>) {
    let (values, blocks) = (code.contents.len(), code.blocks.len());
    let result = Distances {
        after: vec![DEAD; code.operands.len()],
        live: vec![Vec::new(); blocks],
        of_params: vec![DEAD; values],
        pressures: vec![[0; 2]; blocks],
    };
    let mut scan = Scan {
        code,
        result,
        hints: vec![Hint::default(); values],
        next: vec![DEAD; values],
        seen: Vec::new(),
        alive: [0; 2],
    };
    // Distances only shrink, so their sum tells whether any has changed.
    let mut sums = vec![(0, 0); blocks];
    let mut is_stale = vec![true; blocks];
    while is_stale.contains(&true) {
        for index in (0..blocks).rev() {
            if std::mem::take(&mut is_stale[index]) {
                let sum = scan.block(index);
                if std::mem::replace(&mut sums[index], sum) != sum {
                    code.blocks[index].predecessors.iter().for_each(|predecessor| is_stale[predecessor.index()] = true);
                }
            }
        }
    }
    (scan.result, scan.hints)
}

impl Scan<'_> {
    fn used_at(&mut self, value: VReg, position: u32) {
        let next = &mut self.next[value.vreg()];
        if *next == DEAD {
            self.seen.push(value);
            self.alive[value.class() as usize] += 1;
        }
        *next = position.min(*next);
    }

    fn start_at_end(&mut self, index: usize) {
        let block = &self.code.blocks[index];
        for successor in block.successors.iter().map(|successor| successor.index()) {
            let target = &self.code.blocks[successor];
            let misses = (block.frequency / target.frequency - 1.0).max(0.0);
            let leaves_loop = block.innermost_loop.is_some_and(|(_, last)| successor > last);
            let start = block.insts.end as u32
                + (UNLIKELY * misses).min(MAX_UNLIKELY) as u32
                + LOOP_EXIT * u32::from(leaves_loop);
            let live = std::mem::take(&mut self.result.live[successor]);
            live.iter().for_each(|&(value, distance)| self.used_at(value, further(start, distance)));
            self.result.live[successor] = live;
            for (&argument, &param) in block.arguments.iter().zip(&target.params) {
                self.used_at(argument, further(start, self.result.of_params[param.vreg()].min(FAR)));
                if successor <= index || self.hints[argument.vreg()].partner.is_none() {
                    self.hints[argument.vreg()].partner = Some(param);
                }
            }
        }
    }

    /// Returns the number of values that are alive at the start, and the sum of their distances.
    fn block(&mut self, index: usize) -> (usize, u64) {
        let block = &self.code.blocks[index];
        self.alive = [0; 2];
        self.start_at_end(index);
        self.result.pressures[index] = self.alive;
        block.insts.clone().rev().for_each(|inst| self.step_back(inst, index));

        let start = block.insts.start as u32;
        let mut take = |value: VReg| match std::mem::replace(&mut self.next[value.vreg()], DEAD) {
            position @ FAR.. => position,
            position => position - start,
        };
        let mut sum = 0;
        for &param in &block.params {
            self.result.of_params[param.vreg()] = take(param);
            sum += u64::from(self.result.of_params[param.vreg()]);
        }
        let live = &mut self.result.live[index];
        live.clear();
        live.reserve(self.alive.iter().sum::<u32>() as usize);
        live.extend(self.seen.drain(..).map(|value| (value, take(value))).filter(|&(_, distance)| distance != DEAD));
        (live.len(), sum + live.iter().map(|&(_, distance)| u64::from(distance)).sum::<u64>())
    }

    fn step_back(&mut self, index: usize, block: usize) {
        let inst = &self.code.insts[index];
        let operands = self.code.operands(inst);
        let (own, in_states) = operands.split_at(inst.own_operands());
        for (after, operand) in self.result.after[inst.operands.clone()].iter_mut().zip(operands) {
            *after = self.next[operand.vreg().vreg()];
        }
        let (mut fixed, mut temporaries) = (clobbered(inst.clobbers), [0; 2]);
        for operand in own {
            if let OperandConstraint::FixedReg(register) = operand.constraint() {
                fixed |= 1 << number(register);
            }
            if operand.kind() == OperandKind::Def {
                let class = operand.class() as usize;
                self.alive[class] -= u32::from(std::mem::replace(&mut self.next[operand.vreg().vreg()], DEAD) != DEAD);
                temporaries[class] += u32::from(operand.pos() == regalloc2::OperandPos::Early);
            }
        }
        let is_cold = self.code.blocks[block].is_cold;
        if fixed != 0 {
            self.seen.retain(|value| self.next[value.vreg()] != DEAD);
            for value in &self.seen {
                let hint = &mut self.hints[value.vreg()];
                if inst.clobbers == Clobbers::Everything {
                    self.next[value.vreg()] = FAR;
                    hint.wish = hint.wish.filter(|_| is_cold);
                } else if !is_cold {
                    hint.avoid |= fixed;
                }
            }
        }
        for operand in own {
            match (operand.kind(), operand.constraint()) {
                (OperandKind::Use, constraint) => {
                    self.used_at(operand.vreg(), index as u32);
                    let hint = &mut self.hints[operand.vreg().vreg()];
                    match constraint {
                        OperandConstraint::FixedReg(register) if !is_cold => hint.wish = Some(number(register)),
                        _ if !is_cold => hint.avoid |= fixed,
                        _ => {}
                    }
                }
                (_, OperandConstraint::Reuse(input)) if self.result.after[inst.operands.start + input] == DEAD => {
                    self.hints[own[input].vreg().vreg()].partner = Some(operand.vreg());
                }
                _ => {}
            }
        }
        in_states.iter().for_each(|operand| self.used_at(operand.vreg(), FAR));
        for (class, pressure) in self.result.pressures[block].iter_mut().enumerate() {
            *pressure = (self.alive[class] + temporaries[class]).max(*pressure);
        }
    }
}
