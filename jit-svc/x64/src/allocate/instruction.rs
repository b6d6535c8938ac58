//! Places the operands of one instruction: the fixed registers first, then inputs, temporaries, states and results.

use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};
use smallvec::SmallVec;

use super::distances::{DEAD, FAR};
use super::registers::{Number, Set, clobbered, members, number, place};
use super::{Allocator, Move, parallel};
use crate::machine::Inst;

/// A value that could be used from its slot is loaded instead if it is used again within this many instructions.
const REUSE_DISTANCE: u32 = 40;

fn is_use(operand: Operand) -> bool {
    operand.kind() == OperandKind::Use
}

fn fixed_register(operand: Operand) -> Option<Number> {
    if let OperandConstraint::FixedReg(register) = operand.constraint() { Some(number(register)) } else { None }
}

impl Allocator<'_> {
    pub(super) fn instruction(&mut self, index: usize) {
        let inst = &self.code.insts[index];
        let (operands, first, position) = (self.code.operands(inst), inst.operands.start, index as u32);
        let own = &operands[..inst.own_operands()];
        for (operand, &after) in operands.iter().zip(&self.distances.after[first..]) {
            self.registers.next[operand.vreg().vreg()] = after;
        }
        let has_fixed = clobbered(inst.clobbers) != 0 || own.iter().any(|&operand| fixed_register(operand).is_some());
        let fixed = if has_fixed { self.fill_fixed_registers(inst) } else { 0 };

        // What is in use when the instruction starts, and what still is when its results are written.
        let (mut early, mut late) = (fixed, fixed);
        let is_input = |operand: Operand| is_use(operand) && fixed_register(operand).is_none();
        for &operand in own.iter().filter(|&&operand| is_input(operand)) {
            early |= self.registers.home(operand.vreg()).map_or(0, |register| 1 << register);
        }
        for (at, &operand) in (first..).zip(own).filter(|&(_, &operand)| is_input(operand)) {
            if let Some(register) = self.input(operand, early, position) {
                early |= 1 << register;
                late |= Set::from(operand.pos() == OperandPos::Late) << register;
            }
            self.places[at] = self.registers.location(operand.vreg());
        }

        let mut results = SmallVec::<[(VReg, Number); 4]>::new();
        for (at, &operand) in (first..).zip(own) {
            let register = match operand.constraint() {
                OperandConstraint::FixedReg(register) => number(register),
                OperandConstraint::Reuse(input) => {
                    let register = self.copy_to_overwrite(own[input].vreg(), operand.vreg(), early, late, position);
                    self.places[first + input] = place(register);
                    register
                }
                _ if !is_use(operand) && operand.pos() == OperandPos::Early => {
                    self.registers.obtain(operand.vreg(), early, position)
                }
                _ => continue,
            };
            self.places[at] = place(register);
            (early, late) = (early | 1 << register, late | 1 << register);
            results.extend((!is_use(operand)).then_some((operand.vreg(), register)));
        }

        let mut dying = 0;
        for (at, operand) in operands.iter().enumerate() {
            if at >= own.len() {
                self.places[first + at] = self.registers.location(operand.vreg());
            }
            if self.distances.after[first + at] == DEAD {
                dying |= self.registers.home(operand.vreg()).map_or(0, |register| 1 << register);
            }
        }
        self.registers.release(dying);
        for (at, &operand) in (first..).zip(own) {
            if !is_use(operand) && operand.pos() == OperandPos::Late && operand.constraint() == OperandConstraint::Reg {
                let register = self.result(operand.vreg(), dying, late, position);
                self.places[at] = place(register);
                late |= 1 << register;
                results.push((operand.vreg(), register));
            }
        }
        for (value, register) in results {
            if self.registers.next_use(value) != DEAD {
                self.registers.bind(value, register, false);
            }
        }
    }

    /// The register of an input, unless it is used from its slot.
    fn input(&mut self, operand: Operand, blocked: Set, position: u32) -> Option<Number> {
        let (value, registers) = (operand.vreg(), &mut self.registers);
        if let Some(register) = registers.home(value) {
            return Some(register);
        }
        let register = match operand.constraint() {
            OperandConstraint::Reg => registers.obtain(value, blocked, position),
            _ if registers.next_use(value) > position + REUSE_DISTANCE => return None,
            _ => registers.choose(value, registers.free(value.class()) & !blocked)?,
        };
        registers.reload(value, register);
        Some(register)
    }

    /// A register that holds `input`, and that the instruction may overwrite with `result`.
    fn copy_to_overwrite(&mut self, input: VReg, result: VReg, early: Set, late: Set, position: u32) -> Number {
        let registers = &mut self.registers;
        let from = registers.home(input).expect("the input has been loaded");
        if registers.next_use(input) == DEAD && late & 1 << from == 0 {
            return from;
        }
        // A frame state that names the input then finds it in its slot.
        if registers.next_use(input) == FAR && registers.now.is_saved(from) && late & 1 << from == 0 {
            registers.release(1 << from);
            return from;
        }
        let to = registers.obtain(result, early, position);
        registers.moves.push(Move { value: input, from: place(from), to: place(to) });
        to
    }

    /// Short of a hint, it takes the register of a dying input, which saves a move or a byte.
    fn result(&mut self, value: VReg, dying: Set, blocked: Set, position: u32) -> Number {
        let free = self.registers.free(value.class()) & !blocked;
        self.registers
            .choose_preferring(value, free, dying)
            .unwrap_or_else(|| self.registers.obtain(value, blocked, position))
    }

    /// Takes values out of the registers that the instruction names or clobbers, and puts its fixed inputs there.
    /// Returns all those registers.
    fn fill_fixed_registers(&mut self, inst: &Inst) -> Set {
        let operands = self.code.operands(inst);
        let own = &operands[..inst.own_operands()];
        let registers = &mut self.registers;
        let mut inputs = SmallVec::<[(VReg, Number); 8]>::new();
        let (mut written_before, mut written_by) = (0, clobbered(inst.clobbers));
        for (&operand, register) in own.iter().filter_map(|operand| Some((operand, fixed_register(*operand)?))) {
            inputs.extend(is_use(operand).then_some((operand.vreg(), register)));
            written_before |= Set::from(is_use(operand) || operand.pos() == OperandPos::Early) << register;
            written_by |= Set::from(!is_use(operand)) << register;
        }
        let taken = written_before | written_by;
        let load =
            |&(value, register): &(VReg, Number)| Move { value, from: registers.location(value), to: place(register) };
        let mut loads: parallel::Moves = inputs.iter().map(load).collect();

        let (mut used_late, mut used_early) = (0, 0);
        for &operand in operands.iter().filter(|&&operand| is_use(operand) && fixed_register(operand).is_none()) {
            let set = if operand.pos() == OperandPos::Late { &mut used_late } else { &mut used_early };
            *set |= registers.home(operand.vreg()).map_or(0, |register| 1 << register);
        }
        let mut renamed = SmallVec::<[(VReg, Number); 8]>::new();
        for register in members(taken & registers.now.occupied) {
            let (value, bit) = (registers.now.holder(register), 1 << register);
            let survives = registers.next_use(value) != DEAD || used_late & bit != 0;
            let is_overwritten_before = written_before & bit != 0 && !inputs.contains(&(value, register));
            if !(is_overwritten_before || survives && written_by & bit != 0) {
                continue;
            }
            let as_input = inputs.iter().find(|input| input.0 == value);
            if !survives && (as_input.is_some() || used_early & bit == 0) {
                renamed.extend(as_input.copied());
                registers.release(bit);
                continue;
            }
            let is_wanted = registers.next_use(value) < FAR || !registers.now.is_saved(register);
            match registers.choose(value, if is_wanted { registers.free(value.class()) & !taken } else { 0 }) {
                Some(other) => registers.relocate(register, other),
                None => registers.evict(register),
            }
        }
        renamed.into_iter().for_each(|(value, register)| registers.bind(value, register, false));
        let spare = super::registers::slot(VReg::new(self.code.contents.len(), regalloc2::RegClass::Int));
        parallel::sequence(&mut loads, registers.now.occupied, || spare, &mut registers.moves);
        taken
    }
}
