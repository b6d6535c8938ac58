//! Prefixes, opcodes and operands: what all instructions share.

use craton_encoding::Operand;

use crate::buffer::Fixup;
use crate::{Assembler, Mem, Reg, Rm};

/// In an EVEX prefix: the lanes that the mask leaves out become zero, instead of keeping their value.
pub(crate) const ZEROING: u8 = 0x80;

/// Numbered as in a VEX prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prefix {
    None,
    X66,
    Xf3,
    Xf2,
}

/// Numbered as in a VEX prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Map {
    Primary,
    X0f,
    X0f38,
    X0f3a,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub(crate) prefix: Prefix,
    pub(crate) map: Map,
    pub(crate) byte: u8,
    pub(crate) wide: bool,
}

impl Opcode {
    pub(crate) const fn new(prefix: Prefix, map: Map, byte: u8) -> Opcode {
        Opcode { prefix, map, byte, wide: false }
    }

    /// With the W bit: a 64-bit general operand, or `double` elements for FMA.
    pub const fn wide(self, wide: bool) -> Opcode {
        Opcode { wide, ..self }
    }
}

/// Drops an index register where a base serves, as that needs no SIB byte or no 4-byte displacement.
fn shortest(rm: Rm) -> Rm {
    match rm {
        Rm::Mem(memory @ Mem { base: None, index: Some(index), shift: 0 | 1, .. }) => {
            Rm::Mem(Mem { base: Some(index), index: (memory.shift == 1).then_some(index), shift: 0, ..memory })
        }
        _ => rm,
    }
}

fn operand(rm: Rm, allows_byte_displacement: bool) -> Operand {
    match rm {
        Rm::Reg(register) => Operand::Register(register),
        Rm::Mem(Mem { base, index, shift, displacement }) => Operand::Memory {
            base,
            index: index.map(|index| (index, shift)),
            displacement: displacement.as_byte().filter(|&byte| byte == 0 || allows_byte_displacement),
        },
        Rm::Data(_) => Operand::Relative,
    }
}

impl Assembler {
    /// An instruction without VEX, up to its immediate, which has `trailing` bytes.
    pub(crate) fn legacy(&mut self, opcode: Opcode, needs_rex: bool, reg: Reg, rm: Rm, trailing: u8) {
        let rm = shortest(rm);
        if opcode.prefix != Prefix::None {
            self.bytes.push([0, 0x66, 0xf3, 0xf2][opcode.prefix as usize]);
        }
        let rex = u8::from(opcode.wide) << 3 | operand(rm, true).extensions(reg);
        if rex != 0 || needs_rex {
            self.bytes.push(0x40 | rex);
        }
        match opcode.map {
            Map::Primary => {}
            Map::X0f => self.bytes.push(0x0f),
            Map::X0f38 => self.data(&[0x0f, 0x38]),
            Map::X0f3a => self.data(&[0x0f, 0x3a]),
        }
        self.bytes.push(opcode.byte);
        self.modrm(reg, rm, trailing, true);
    }

    pub(crate) fn vex(&mut self, opcode: Opcode, is_256: bool, reg: Reg, second: Reg, rm: Rm, trailing: u8) {
        let rm = shortest(rm);
        let inverted = !operand(rm, true).extensions(reg) & 7;
        let last = (!second & 15) << 3 | u8::from(is_256) << 2 | opcode.prefix as u8;
        if opcode.map == Map::X0f && !opcode.wide && inverted & 3 == 3 {
            self.data(&[0xc5, (inverted >> 2) << 7 | last, opcode.byte]);
        } else {
            self.data(&[0xc4, inverted << 5 | opcode.map as u8, u8::from(opcode.wide) << 7 | last, opcode.byte]);
        }
        self.modrm(reg, rm, trailing, true);
    }

    /// For all 32 vector registers. `length` is 0, 1 or 2 for 16, 32 or 64 bytes; `mask` may include `ZEROING`.
    pub(crate) fn evex(
        &mut self,
        opcode: Opcode,
        [length, mask]: [u8; 2],
        reg: Reg,
        second: Reg,
        rm: Rm,
        trailing: u8,
    ) {
        let rm = shortest(rm);
        // The fifth bit of a register in `rm` has the place of an index's fourth, where `extensions` leaves it.
        let registers = (!operand(rm, true).extensions(reg) & 7) << 5 | !reg & 16 | opcode.map as u8;
        let source = u8::from(opcode.wide) << 7 | (!second & 15) << 3 | 0x04 | opcode.prefix as u8;
        self.data(&[0x62, registers, source, length << 5 | (!second & 16) >> 1 | mask, opcode.byte]);
        // A 1-byte displacement would be scaled by a factor that depends on the instruction.
        self.modrm(reg, rm, trailing, false);
    }

    fn modrm(&mut self, reg: Reg, rm: Rm, trailing: u8, allows_byte_displacement: bool) {
        let needs_displacement = operand(rm, allows_byte_displacement).encode(reg, |byte| self.bytes.push(byte));
        match rm {
            Rm::Mem(memory) if needs_displacement => self.dword(memory.displacement),
            Rm::Data(label) => {
                self.fix_next(Fixup::Relative(label));
                self.dword((-4 - i32::from(trailing)).into());
            }
            _ => {}
        }
    }
}
