//! Decides what is in the registers at the start of a block.

use regalloc2::{OperandKind, RegClass, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Allocator;
use super::distances::{DEAD, FAR, further};
use super::registers::{Snapshot, members, of_class};
use crate::machine::Clobbers;

/// What a loop does, each part weighted by how often it runs.
#[derive(Default)]
struct LoopProfile {
    uses: FxHashMap<VReg, f32>,
    /// By register class: the calls that empty its registers, and the most values that are alive at once.
    calls: [f32; 2],
    pressure: [u32; 2],
}

impl Allocator<'_> {
    pub(super) fn enter(&mut self, index: usize) {
        let block = &self.code.blocks[index];
        let earlier = block.predecessors.iter().map(|block| block.index()).filter(|&other| other < index);
        let main = earlier.max_by(|&a, &b| self.code.blocks[a].frequency.total_cmp(&self.code.blocks[b].frequency));
        let before = main.map_or(Snapshot::EMPTY, |main| self.ends[main]);

        let registers = &mut self.registers;
        registers.release(!0);
        registers.frequency = block.frequency;
        members(before.occupied).for_each(|register| registers.next[before.holder(register).vreg()] = DEAD);
        let params = block.params.iter().map(|&param| (param, self.distances.of_params[param.vreg()]));
        for (value, distance) in self.distances.live[index].iter().copied().chain(params) {
            registers.next[value.vreg()] = further(block.insts.start as u32, distance);
        }
        let Some(main) = main else { return };
        if let Some((_, last)) = block.innermost_loop.filter(|&(header, _)| header == index) {
            self.enter_loop(index, last, main);
            self.registers.reserved = self.registers.now.occupied;
            return;
        }
        self.registers.reserved = block.innermost_loop.map_or(0, |(header, _)| self.starts[header].occupied);
        for register in members(before.occupied) {
            let value = before.holder(register);
            if self.registers.next_use(value) != DEAD && self.is_worth_keeping(index, value, before.is_saved(register))
            {
                self.registers.bind(value, register, before.is_saved(register));
            }
        }
        self.place_params(index, main);
    }

    /// Whether a value that the main predecessor has in a register should stay there, though others must then load it.
    fn is_worth_keeping(&self, index: usize, value: VReg, is_saved: bool) -> bool {
        let predecessors = &self.code.blocks[index].predecessors;
        if predecessors.len() == 1 {
            return true;
        }
        let (mut with, mut without) = (0.0, 0.0);
        for predecessor in predecessors.iter().map(|block| block.index()) {
            let share = if self.ends[predecessor].register_of(value).is_some() { &mut with } else { &mut without };
            *share += self.code.blocks[predecessor].frequency;
        }
        match (self.registers.next_use(value) < FAR, is_saved) {
            (true, _) => 2.0 * with >= without,
            (false, true) => without == 0.0,
            (false, false) => with >= 4.0 * without,
        }
    }

    fn place_params(&mut self, index: usize, main: usize) {
        let (block, before, registers) = (&self.code.blocks[index], self.ends[main], &mut self.registers);
        let mut others = SmallVec::<[VReg; 8]>::new();
        for (&param, &argument) in block.params.iter().zip(&self.code.blocks[main].arguments) {
            match (registers.next_use(param), before.register_of(argument)) {
                (DEAD, _) | (FAR, None) => {}
                (_, Some(register)) if registers.now.occupied & 1 << register == 0 => {
                    registers.bind(param, register, false)
                }
                _ => others.push(param),
            }
        }
        for param in others {
            let register = registers.choose(param, registers.free(param.class())).or_else(|| {
                let victim = registers.victim(of_class(param.class()), block.insts.start as u32)?;
                (registers.next_use(registers.now.holder(victim)) > registers.next_use(param)).then_some(victim)
            });
            if let Some(register) = register {
                registers.release(1 << register);
                registers.bind(param, register, false);
            }
        }
    }

    fn profile(&self, header: usize, last: usize) -> LoopProfile {
        let live = self.distances.live[header].iter().map(|live| live.0);
        let uses = live.chain(self.code.blocks[header].params.iter().copied()).map(|value| (value, 0.0)).collect();
        let mut profile = LoopProfile { uses, ..LoopProfile::default() };
        for (block, pressure) in self.code.blocks.iter().zip(&self.distances.pressures).take(last + 1).skip(header) {
            let inner = block.innermost_loop.is_some_and(|(other, _)| other != header);
            if !block.is_cold {
                profile.pressure = [0, 1].map(|class| profile.pressure[class].max(pressure[class]));
            }
            // An inner loop loads what it needs once.
            let frequency =
                if inner { block.frequency.min(self.code.blocks[header].frequency) } else { block.frequency };
            for inst in &self.code.insts[block.insts.clone()] {
                profile.calls[0] += if inst.clobbers == Clobbers::Everything { frequency } else { 0.0 };
                profile.calls[1] += if inst.clobbers != Clobbers::Nothing { frequency } else { 0.0 };
                for operand in &self.code.operands(inst)[..inst.own_operands()] {
                    if let Some(uses) =
                        profile.uses.get_mut(&operand.vreg()).filter(|_| operand.kind() == OperandKind::Use)
                    {
                        *uses += frequency;
                    }
                }
            }
        }
        profile
    }

    /// Parameters get registers, and so do the most used of the other values, as far as the loop's own leave room.
    fn enter_loop(&mut self, header: usize, last: usize, main: usize) {
        let (block, before, profile) = (&self.code.blocks[header], self.ends[main], self.profile(header, last));
        let entered = self.code.blocks[main].frequency;
        let registers = &mut self.registers;
        registers.reserved = 0;
        // Each value, with the one whose register it would rather have.
        let mut chosen = SmallVec::<[(VReg, VReg); 32]>::new();
        for class in [RegClass::Int, RegClass::Float] {
            let (calls, capacity) = (profile.calls[class as usize], of_class(class).count_ones() as usize);
            let params = block.params.iter().copied().zip(self.code.blocks[main].arguments.iter().copied());
            let mut params: SmallVec<[_; 16]> = params.filter(|(param, _)| param.class() == class).collect();
            params.retain(|&mut (param, _)| match registers.next_use(param) {
                DEAD => false,
                FAR => calls < 0.5 * block.frequency,
                _ => true,
            });
            params.sort_by(|a, b| profile.uses[&b.0].total_cmp(&profile.uses[&a.0]));
            params.truncate(capacity - 2);

            let mut others: SmallVec<[_; 16]> = self.distances.live[header].iter().map(|live| live.0).collect();
            others.retain(|value| value.class() == class);
            let own = (profile.pressure[class as usize] as usize).saturating_sub(others.len()).max(params.len());
            others.retain(|&mut value| match before.register_of(value) {
                _ if profile.uses[&value] > calls => registers.next_use(value) < FAR,
                register => register.is_some() && calls < entered,
            });
            others.sort_by(|a, b| profile.uses[b].total_cmp(&profile.uses[a]));
            // One that is used but left out needs a register now and then.
            let room = capacity.saturating_sub(own);
            let is_crowded = others.get(room).is_some_and(|value| profile.uses[value] > 0.0);
            others.truncate(room.saturating_sub(is_crowded.into()));
            chosen.extend(params.into_iter().chain(others.into_iter().map(|value| (value, value))));
        }
        let is_saved = |(value, source): (VReg, VReg)| {
            value == source && before.register_of(value).is_none_or(|it| before.is_saved(it))
        };
        chosen.retain(|&mut (value, source)| {
            let taken = registers.now.occupied | registers.hints[value.vreg()].avoid;
            let kept = before.register_of(source).filter(|register| taken & 1 << register == 0);
            kept.into_iter().for_each(|register| registers.bind(value, register, is_saved((value, source))));
            kept.is_none()
        });
        for (value, source) in chosen {
            registers.hints[value.vreg()].wish = None;
            let register =
                registers.choose(value, registers.free(value.class())).expect("no more were chosen than fit");
            registers.bind(value, register, is_saved((value, source)));
        }
        for register in members(registers.now.occupied) {
            registers.hints[registers.now.holder(register).vreg()].wish = Some(register);
        }
    }
}
