//! Runs a grid, a warp at a time. Blocks and lanes go from last to first, so that a dependence between iterations shows.

use crate::arithmetic::Type;
use crate::device::{Error, Memory};
use crate::parse::{Operation, Program, SPECIAL_REGISTERS};
use crate::require;

const WARP_THREADS: usize = 32;

struct Lane {
    slots: Vec<u64>,
    next: usize,
}

pub fn run_grid(
    program: &Program,
    blocks: u32,
    threads: u32,
    arguments: &[u64],
    memory: &mut Memory,
) -> Result<(), Error> {
    let mut slots = program.slots.clone();
    slots[SPECIAL_REGISTERS.len()..][..arguments.len()].copy_from_slice(arguments);
    let mut lanes: Vec<_> = (0..WARP_THREADS).map(|_| Lane { slots: slots.clone(), next: 0 }).collect();
    for block in (0..blocks).rev() {
        for first in (0..threads as usize).step_by(WARP_THREADS).rev() {
            let lanes = &mut lanes[..WARP_THREADS.min(threads as usize - first)];
            for (index, lane) in lanes.iter_mut().enumerate() {
                let special = [block.into(), threads.into(), (first + index) as u64, index as u64];
                lane.slots[..special.len()].copy_from_slice(&special);
                lane.next = 0;
            }
            run_warp(program, lanes, memory)?;
        }
    }
    Ok(())
}

fn run_warp(program: &Program, lanes: &mut [Lane], memory: &mut Memory) -> Result<(), Error> {
    loop {
        let mut waiting = 0;
        for lane in lanes.iter_mut().rev() {
            waiting += usize::from(lane.run_to_shuffle(program, memory)?);
        }
        if waiting == 0 {
            return Ok(());
        }
        // The value from a lane that takes no part is undefined.
        let next = lanes[0].next;
        require(waiting == WARP_THREADS && lanes.iter().all(|lane| lane.next == next), Error::IllegalInstruction)?;
        let [to, from, distance, ..] = program.instructions[next].operands;
        let values: [u64; WARP_THREADS] = std::array::from_fn(|index| lanes[index].slots[from]);
        for (index, lane) in lanes.iter_mut().enumerate() {
            lane.slots[to] = *values.get(index + lane.slots[distance] as usize).unwrap_or(&values[index]);
            lane.next += 1;
        }
    }
}

fn place(memory: &mut Memory, address: u64, ty: Type) -> Result<&mut [u8], Error> {
    require(address.is_multiple_of((ty.bits / 8).into()), Error::MisalignedAddress)?;
    memory.at(address, ty.bits as usize / 8)
}

fn load(place: &[u8]) -> u64 {
    place.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn store(place: &mut [u8], value: u64) {
    place.iter_mut().zip(value.to_le_bytes()).for_each(|(to, byte)| *to = byte);
}

impl Lane {
    /// False if the lane returns first.
    fn run_to_shuffle(&mut self, program: &Program, memory: &mut Memory) -> Result<bool, Error> {
        let slots = &mut self.slots[..];
        while let Some(instruction) = program.instructions.get(self.next) {
            let ([d, a, b, c, _], mask) = (instruction.operands, instruction.mask);
            match &instruction.operation {
                _ if instruction.guard.is_some_and(|(predicate, wanted)| slots[predicate] != wanted) => {}
                Operation::Compute(function) => slots[d] = function(slots[a], slots[b], slots[c]) & mask,
                Operation::Unpack => (slots[d], slots[a]) = (slots[b] & mask, slots[b] >> 32),
                Operation::Load(ty) => slots[d] = ty.integer(load(place(memory, slots[a], *ty)?)) as u64 & mask,
                Operation::Store(ty) => store(place(memory, slots[d], *ty)?, slots[a]),
                Operation::Reduce(ty, function) => {
                    let cell = place(memory, slots[d], *ty)?;
                    store(cell, function(load(cell), slots[a], 0));
                }
                Operation::Branch(target) => {
                    self.next = *target;
                    continue;
                }
                Operation::ShuffleDown => return Ok(true),
                Operation::Return => break,
            }
            self.next += 1;
        }
        Ok(false)
    }
}
