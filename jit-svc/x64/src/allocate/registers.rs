//! What each register holds at the allocator's position, and the choice of a register for a value.

use craton_abi::registers::{RAX, RCX, RDI, RDX, RSI, RSP, THREAD};
use regalloc2::{Allocation, PReg, RegClass, SpillSlot, VReg};

use super::Move;
use super::distances::{DEAD, FAR};
use crate::machine::Clobbers;

/// The general registers, then the vector registers.
pub type Number = u8;
/// A bit for each `Number`.
pub type Set = u32;

const COUNT: usize = 32;
const GENERAL: Set = 0xffff & !(1 << RSP | 1 << THREAD);
const FLOAT: Set = 0xffff_0000;
/// How many values a hint is followed through.
const PARTNER_STEPS: usize = 4;

pub fn of_class(class: RegClass) -> Set {
    if class == RegClass::Int { GENERAL } else { FLOAT }
}

pub fn clobbered(clobbers: Clobbers) -> Set {
    match clobbers {
        Clobbers::Nothing => 0,
        Clobbers::C => FLOAT | 1 << RAX | 1 << RCX | 1 << RDX | 1 << RSI | 1 << RDI | 0x0f00,
        Clobbers::Everything => FLOAT | GENERAL,
    }
}

pub fn members(mut set: Set) -> impl Iterator<Item = Number> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as Number);
        set &= set.wrapping_sub(1);
        first
    })
}

pub fn number(register: PReg) -> Number {
    register.hw_enc() as Number + if register.class() == RegClass::Int { 0 } else { 16 }
}

pub fn physical(register: Number) -> PReg {
    PReg::new(usize::from(register % 16), if register < 16 { RegClass::Int } else { RegClass::Float })
}

pub fn place(register: Number) -> Allocation {
    Allocation::reg(physical(register))
}

pub fn slot(value: VReg) -> Allocation {
    Allocation::stack(SpillSlot::new(value.vreg()))
}

#[derive(Clone, Copy, Default)]
pub struct Hint {
    pub wish: Option<Number>,
    /// A value that this one becomes, and should share its register with.
    pub partner: Option<VReg>,
    /// The registers that instructions need while it is alive.
    pub avoid: Set,
}

#[derive(Clone, Copy)]
pub struct Snapshot {
    pub holders: [VReg; COUNT],
    pub occupied: Set,
    /// The registers whose values are in their slots too.
    pub saved: Set,
}

impl Snapshot {
    pub const EMPTY: Snapshot = Snapshot { holders: [VReg::invalid(); COUNT], occupied: 0, saved: 0 };

    pub fn holder(&self, register: Number) -> VReg {
        self.holders[usize::from(register)]
    }

    pub fn register_of(&self, value: VReg) -> Option<Number> {
        members(self.occupied).find(|&register| self.holder(register) == value)
    }

    pub fn is_saved(&self, register: Number) -> bool {
        self.saved & 1 << register != 0
    }
}

pub struct Registers {
    pub now: Snapshot,
    /// By value.
    pub hints: Vec<Hint>,
    homes: Vec<Option<Number>>,
    /// The position of its next use, `FAR` or `DEAD`.
    pub next: Vec<u32>,
    /// How often it would be stored, in all, if that were done at each eviction; `None` if it needs no slot.
    pub store_costs: Vec<Option<f32>>,
    /// What the header of the current loop holds values in.
    pub reserved: Set,
    pub frequency: f32,
    pub moves: Vec<Move>,
}

impl Registers {
    pub fn new(hints: Vec<Hint>) -> Registers {
        let count = hints.len();
        Registers {
            now: Snapshot::EMPTY,
            hints,
            homes: vec![None; count],
            next: vec![DEAD; count],
            store_costs: vec![None; count],
            reserved: 0,
            frequency: 1.0,
            moves: Vec::new(),
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.now
    }

    pub fn home(&self, value: VReg) -> Option<Number> {
        self.homes[value.vreg()]
    }

    pub fn location(&self, value: VReg) -> Allocation {
        self.home(value).map_or_else(|| slot(value), place)
    }

    pub fn next_use(&self, value: VReg) -> u32 {
        self.next[value.vreg()]
    }

    pub fn free(&self, class: RegClass) -> Set {
        of_class(class) & !self.now.occupied
    }

    pub fn bind(&mut self, value: VReg, register: Number, is_saved: bool) {
        self.now.holders[usize::from(register)] = value;
        self.now.occupied |= 1 << register;
        self.now.saved = self.now.saved & !(1 << register) | Set::from(is_saved) << register;
        self.homes[value.vreg()] = Some(register);
    }

    pub fn release(&mut self, set: Set) {
        members(set & self.now.occupied).for_each(|register| self.homes[self.now.holder(register).vreg()] = None);
        self.now.occupied &= !set;
    }

    pub fn count_store(&mut self, value: VReg, frequency: f32) {
        *self.store_costs[value.vreg()].get_or_insert(0.0) += frequency;
    }

    /// Leaves the register's value in its slot alone.
    pub fn evict(&mut self, register: Number) {
        let value = self.now.holder(register);
        if !self.now.is_saved(register) {
            self.count_store(value, self.frequency);
            self.moves.push(Move { value, from: place(register), to: slot(value) });
        }
        self.release(1 << register);
    }

    pub fn relocate(&mut self, from: Number, to: Number) {
        let (value, is_saved) = (self.now.holder(from), self.now.is_saved(from));
        self.moves.push(Move { value, from: place(from), to: place(to) });
        self.release(1 << from);
        self.bind(value, to, is_saved);
    }

    /// The best of `free` for the value, if there is any.
    pub fn choose(&mut self, value: VReg, free: Set) -> Option<Number> {
        self.choose_preferring(value, free, 0)
    }

    pub fn choose_preferring(&mut self, value: VReg, free: Set, preferred: Set) -> Option<Number> {
        let mut avoid = 0;
        let mut last = value;
        for partner in std::iter::successors(Some(value), |value| self.hints[value.vreg()].partner).take(PARTNER_STEPS)
        {
            let hint = self.hints[partner.vreg()];
            if let Some(wish) = hint.wish.filter(|wish| free & !avoid & 1 << wish != 0) {
                return Some(wish);
            }
            avoid |= hint.avoid;
            last = partner;
        }
        let best = free & !avoid & !self.reserved;
        let sets = [best & preferred, best, free & !avoid, free & !self.reserved, free];
        let register = sets.into_iter().find(|&set| set != 0)?.trailing_zeros() as Number;
        // The other values that become the same one then follow.
        self.hints[last.vreg()].wish.get_or_insert(register);
        Some(register)
    }

    /// Of `candidates`, the register whose value is missed least. One that needs no store counts as further away.
    pub fn victim(&self, candidates: Set, position: u32) -> Option<Number> {
        members(candidates & self.now.occupied).max_by_key(|&register| {
            let distance = self.next_use(self.now.holder(register)).min(FAR).saturating_sub(position);
            u64::from(distance) << (2 * u8::from(self.now.is_saved(register)))
        })
    }

    /// A register outside `blocked`, which it empties if none is free.
    pub fn obtain(&mut self, value: VReg, blocked: Set, position: u32) -> Number {
        self.choose(value, self.free(value.class()) & !blocked).unwrap_or_else(|| {
            let victim = self.victim(of_class(value.class()) & !blocked, position);
            let victim = victim.expect("no instruction needs all registers");
            self.evict(victim);
            victim
        })
    }

    pub fn reload(&mut self, value: VReg, register: Number) {
        self.moves.push(Move { value, from: slot(value), to: place(register) });
        self.bind(value, register, true);
    }
}
