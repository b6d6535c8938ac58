//! The moves that turn the registers at the end of a block into those at the start of the merge that it jumps to.

use regalloc2::{Allocation, VReg};
use smallvec::SmallVec;

use super::distances::DEAD;
use super::registers::{Set, members, place, slot};
use super::slots::Slots;
use super::{Allocator, Move, parallel};

#[derive(Clone, Copy)]
struct Transfer {
    value: VReg,
    from: Allocation,
    to: Allocation,
    /// Its own slot has it.
    is_saved: bool,
}

#[derive(Default)]
pub struct Edge {
    transfers: SmallVec<[Transfer; 4]>,
    /// At the start of the merge.
    occupied: Set,
}

impl Allocator<'_> {
    /// By the block that jumps.
    pub(super) fn plan_edges(&mut self) -> Vec<Edge> {
        let code = self.code;
        let mut edges: Vec<Edge> = code.blocks.iter().map(|_| Edge::default()).collect();
        // By value: the last merge at which it is alive and no parameter.
        let mut alive_at = vec![usize::MAX; code.contents.len()];
        for (index, block) in code.blocks.iter().enumerate() {
            if block.predecessors.len() < 2 && block.params.is_empty() {
                continue;
            }
            self.distances.live[index].iter().for_each(|live| alive_at[live.0.vreg()] = index);
            let after = &self.starts[index];
            for from in block.predecessors.iter().map(|block| block.index()) {
                let (before, edge) = (&self.ends[from], &mut edges[from]);
                edge.occupied = after.occupied;
                let mut transfer = |value: VReg, to: Allocation| {
                    let register = before.register_of(value);
                    let is_saved = register.is_none_or(|register| before.is_saved(register));
                    edge.transfers.push(Transfer { value, from: register.map_or(slot(value), place), to, is_saved });
                };
                for register in members(after.occupied) {
                    let value = after.holder(register);
                    let is_there = before.occupied & 1 << register != 0 && before.holder(register) == value;
                    if alive_at[value.vreg()] == index && !is_there {
                        transfer(value, place(register));
                    }
                }
                for value in members(before.occupied & !before.saved).map(|register| before.holder(register)) {
                    if alive_at[value.vreg()] == index && after.register_of(value).is_none_or(|it| after.is_saved(it)) {
                        self.registers.count_store(value, code.blocks[from].frequency);
                        transfer(value, slot(value));
                    }
                }
                for (&param, &argument) in block.params.iter().zip(&code.blocks[from].arguments) {
                    match after.register_of(param) {
                        Some(register) => transfer(argument, place(register)),
                        None if self.distances.of_params[param.vreg()] == DEAD => {}
                        None => {
                            self.registers.count_store(param, 0.0);
                            transfer(argument, slot(param));
                        }
                    }
                }
            }
        }
        edges
    }
}

impl Edge {
    pub fn sequence(&self, is_stored_early: &[bool], slots: &mut Slots, sequence: &mut Vec<Move>) {
        let mut moves = parallel::Moves::new();
        for transfer in &self.transfers {
            let (from, to) = (slots.resolve(transfer.from), slots.resolve(transfer.to));
            let is_saved = transfer.is_saved || is_stored_early[transfer.value.vreg()];
            if !(to.is_stack() && is_saved && slots.of(transfer.value) == to) {
                moves.push(Move { value: transfer.value, from, to });
            }
        }
        parallel::sequence(&mut moves, self.occupied, || slots.spare(), sequence);
    }
}
