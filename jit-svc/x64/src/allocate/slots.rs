//! Numbers the spill slots. Values share one if they are never alive together.
//!
//! A parameter and its arguments are offered the same slot first, as a value that lives in memory then needs no move.

use std::ops::Range;

use regalloc2::{Allocation, OperandKind, SpillSlot, VReg};
use smallvec::SmallVec;

use super::distances::{DEAD, Distances};
use crate::machine::Code;

/// Sorted and disjoint. Instruction `i` reads at `2 * i` and writes at `2 * i + 1`.
type Lifetime = SmallVec<[Range<u32>; 2]>;

pub struct Slots {
    /// By value.
    numbers: Vec<u32>,
    count: u32,
    has_spare: bool,
    spare_slots: u32,
}

fn overlap(a: &Lifetime, b: &Lifetime) -> bool {
    let (mut a, mut b) = (&a[..], &b[..]);
    while let ([x, later_a @ ..], [y, later_b @ ..]) = (a, b) {
        if x.end <= y.start {
            a = later_a;
        } else if y.end <= x.start {
            b = later_b;
        } else {
            return true;
        }
    }
    false
}

fn absorb(into: &mut Lifetime, other: Lifetime) {
    into.extend(other);
    into.sort_unstable_by_key(|range| range.start);
}

/// Of the spilled values, whose indices `ranks` gives.
fn lifetimes(code: &Code, distances: &Distances, ranks: &[u32], count: usize) -> Vec<Lifetime> {
    let mut lifetimes = vec![Lifetime::new(); count];
    for (block, live) in code.blocks.iter().zip(&distances.live) {
        let (start, end) = (2 * block.insts.start as u32, 2 * block.insts.end as u32);
        for value in live.iter().map(|live| live.0).chain(block.params.iter().copied()) {
            let Some(lifetime) = lifetimes.get_mut(ranks[value.vreg()] as usize) else { continue };
            match lifetime.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => lifetime.push(start..end),
            }
        }
        for inst in block.insts.clone() {
            for at in code.insts[inst].operands.clone() {
                let (operand, written) = (code.operands[at], 2 * inst as u32 + 1);
                let Some(lifetime) = lifetimes.get_mut(ranks[operand.vreg().vreg()] as usize) else { continue };
                if operand.kind() == OperandKind::Def {
                    lifetime.push(written..end);
                } else if let Some(last) = lifetime.last_mut().filter(|_| distances.after[at] == DEAD) {
                    last.end = written;
                }
            }
        }
    }
    lifetimes
}

impl Slots {
    /// For the values that have a cost.
    pub fn assign(code: &Code, distances: &Distances, store_costs: &[Option<f32>]) -> Slots {
        let mut spilled = 0;
        let rank = |cost: &Option<f32>| {
            spilled += u32::from(cost.is_some());
            cost.map_or(u32::MAX, |_| spilled - 1)
        };
        let ranks: Vec<u32> = store_costs.iter().map(rank).collect();
        let spare_slots = code.contents.iter().map(|content| content.slots()).max().unwrap_or(1);
        if spilled == 0 {
            return Slots { numbers: ranks, count: 0, has_spare: false, spare_slots };
        }
        let mut lifetimes = lifetimes(code, distances, &ranks, spilled as usize);

        let mut pairs = Vec::new();
        for block in code.blocks.iter().filter(|block| !block.arguments.is_empty()) {
            let passed = block.arguments.iter().zip(&code.blocks[block.successors[0].index()].params);
            let passed =
                passed.map(|(argument, param)| (block.frequency, [argument, param].map(|value| ranks[value.vreg()])));
            pairs.extend(passed.filter(|(_, pair)| !pair.contains(&u32::MAX)));
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut leaders: Vec<usize> = (0..spilled as usize).collect();
        let leader = |leaders: &[usize], mut rank: usize| {
            while leaders[rank] != rank {
                rank = leaders[rank];
            }
            rank
        };
        for (_, pair) in pairs {
            let [a, b] = pair.map(|rank| leader(&leaders, rank as usize));
            if a != b && !overlap(&lifetimes[a], &lifetimes[b]) {
                let joined = std::mem::take(&mut lifetimes[a]);
                absorb(&mut lifetimes[b], joined);
                leaders[a] = b;
            }
        }

        // A slot is free again once the last of a group's ranges has ended.
        let mut groups: Vec<usize> = (0..leaders.len()).filter(|&rank| leaders[rank] == rank).collect();
        groups.sort_unstable_by_key(|&group| lifetimes[group][0].start);
        let widths = code.contents.iter().zip(store_costs).filter(|(_, cost)| cost.is_some());
        let widths: Vec<u32> = widths.map(|(content, _)| content.slots()).collect();
        // The number, width and end of use of each slot.
        let (mut slots, mut count) = (Vec::<(u32, u32, u32)>::new(), 0);
        let mut of_groups = vec![0; leaders.len()];
        for group in groups {
            let (lifetime, width) = (&lifetimes[group], widths[group]);
            let free =
                slots.iter().position(|slot| slot.1 == width && slot.2 <= lifetime[0].start).unwrap_or_else(|| {
                    slots.push((count, width, 0));
                    count += width;
                    slots.len() - 1
                });
            (slots[free].2, of_groups[group]) = (lifetime[lifetime.len() - 1].end, slots[free].0);
        }
        let number = |&rank: &u32| if rank == u32::MAX { rank } else { of_groups[leader(&leaders, rank as usize)] };
        Slots { numbers: ranks.iter().map(number).collect(), count, has_spare: false, spare_slots }
    }

    pub fn of(&self, value: VReg) -> Allocation {
        Allocation::stack(SpillSlot::new(self.numbers[value.vreg()] as usize))
    }

    /// For breaking a cycle of moves.
    pub fn spare(&mut self) -> Allocation {
        self.has_spare = true;
        Allocation::stack(SpillSlot::new(self.count as usize))
    }

    /// Replaces the number of a value with that of its slot. A number past the last value stands for the spare slot.
    pub fn resolve(&mut self, place: Allocation) -> Allocation {
        match place.as_stack().map(|slot| self.numbers.get(slot.index())) {
            None => place,
            Some(Some(&number)) => Allocation::stack(SpillSlot::new(number as usize)),
            Some(None) => self.spare(),
        }
    }

    pub fn count(&self) -> usize {
        self.count as usize + if self.has_spare { self.spare_slots as usize } else { 0 }
    }
}
