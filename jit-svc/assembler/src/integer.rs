//! Instructions on general registers.

use crate::buffer::Fixup;
use crate::encoding::{Map, Opcode, Prefix};
use crate::{Alu, Assembler, Cc, Imm, Label, Mem, Reg, Rm, Shift, Size, Symbol};

/// The last four work on `rdx:rax`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Not = 2,
    Negate = 3,
    UnsignedMultiply = 4,
    Multiply = 5,
    UnsignedDivide = 6,
    Divide = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitCount {
    Ones,
    LeadingZeros,
    TrailingZeros,
    /// `bsr`
    HighestOne,
    /// `bsf`
    LowestOne,
}

/// Without a REX prefix, these numbers name `ah` to `bh`.
fn byte_needs_rex(rm: Rm) -> bool {
    matches!(rm, Rm::Reg(4..8))
}

/// The opcode for `size`, given that of its 4-byte form.
fn sized(size: Size, map: Map, byte: u8) -> Opcode {
    let prefix = if size == Size::Word { Prefix::X66 } else { Prefix::None };
    Opcode::new(prefix, map, byte - u8::from(size == Size::Byte)).wide(size == Size::Qword)
}

impl Assembler {
    fn with_register(&mut self, size: Size, map: Map, byte: u8, reg: Reg, rm: Rm) {
        let needs_rex = size == Size::Byte && (byte_needs_rex(rm) || byte_needs_rex(reg.into()));
        self.legacy(sized(size, map, byte), needs_rex, reg, rm, 0);
    }

    fn with_extension(&mut self, size: Size, byte: u8, extension: u8, rm: Rm, trailing: u8) {
        self.legacy(sized(size, Map::Primary, byte), size == Size::Byte && byte_needs_rex(rm), extension, rm, trailing);
    }

    fn with_immediate(&mut self, size: Size, byte: u8, extension: u8, rm: Rm, immediate: Imm) {
        let bytes = size.min(Size::Dword).bits() / 8;
        self.with_extension(size, byte, extension, rm, bytes);
        match bytes {
            4 => self.dword(immediate),
            _ => self.data(&immediate.value.to_le_bytes()[..bytes.into()]),
        }
    }

    fn with_register_in_opcode(&mut self, wide: bool, opcode: &[u8], register: Reg) {
        if wide || register >= 8 {
            self.bytes.push(0x40 | u8::from(wide) << 3 | register >> 3);
        }
        self.data(opcode);
        *self.bytes.last_mut().expect("an opcode has a byte") += register & 7;
    }

    pub fn alu(&mut self, op: Alu, size: Size, to: Reg, from: impl Into<Rm>) {
        self.with_register(size, Map::Primary, (op as u8) << 3 | 3, to, from.into());
    }

    pub fn alu_into(&mut self, op: Alu, size: Size, to: impl Into<Rm>, from: Reg) {
        self.with_register(size, Map::Primary, (op as u8) << 3 | 1, from, to.into());
    }

    pub fn alu_imm(&mut self, op: Alu, size: Size, to: impl Into<Rm>, immediate: impl Into<Imm>) {
        let (to, immediate) = (to.into(), immediate.into());
        match immediate.as_byte() {
            Some(byte) if size != Size::Byte => {
                self.with_extension(size, 0x83, op as u8, to, 1);
                self.bytes.push(byte as u8);
            }
            _ if to == Rm::Reg(0) && size >= Size::Dword => {
                self.with_register_in_opcode(size == Size::Qword, &[(op as u8) << 3 | 5], 0);
                self.dword(immediate);
            }
            _ => self.with_immediate(size, 0x81, op as u8, to, immediate),
        }
    }

    pub fn test(&mut self, size: Size, left: impl Into<Rm>, right: Reg) {
        self.with_register(size, Map::Primary, 0x85, right, left.into());
    }

    pub fn test_imm(&mut self, size: Size, left: impl Into<Rm>, mask: i32) {
        self.with_immediate(size, 0xf7, 0, left.into(), mask.into());
    }

    pub fn mov(&mut self, size: Size, to: Reg, from: impl Into<Rm>) {
        self.with_register(size, Map::Primary, 0x8b, to, from.into());
    }

    pub fn store(&mut self, size: Size, to: impl Into<Rm>, from: Reg) {
        self.with_register(size, Map::Primary, 0x89, from, to.into());
    }

    pub fn store_imm(&mut self, size: Size, to: impl Into<Rm>, immediate: impl Into<Imm>) {
        self.with_immediate(size, 0xc7, 0, to.into(), immediate.into());
    }

    /// Zero-extends, and keeps the flags.
    pub fn mov_imm32(&mut self, to: Reg, immediate: impl Into<Imm>) {
        self.with_register_in_opcode(false, &[0xb8], to);
        self.dword(immediate.into());
    }

    /// Keeps the flags.
    pub fn mov_imm64(&mut self, to: Reg, value: i64) {
        if u32::try_from(value).is_ok() {
            self.mov_imm32(to, value as i32);
        } else if let Ok(value) = i32::try_from(value) {
            self.store_imm(Size::Qword, to, value);
        } else {
            self.with_register_in_opcode(true, &[0xb8], to);
            self.data(&value.to_le_bytes());
        }
    }

    /// Loads the 4-byte entry `index` of the table at `label`, where `code` stands for the address of offset 0.
    pub fn load_entry(&mut self, to: Reg, index: Reg, table: Label, code: Symbol) {
        self.mov(Size::Dword, to, Mem::scaled(index, 2, 0));
        self.bytes.truncate(self.bytes.len() - 4);
        self.address_of(table, code);
    }

    /// Extends a value of `from_size` with zeros to 64 bits.
    pub fn zero_extend(&mut self, from_size: Size, to: Reg, from: impl Into<Rm>) {
        let from = from.into();
        if from_size >= Size::Dword {
            return self.mov(from_size, to, from);
        }
        let opcode = Opcode::new(Prefix::None, Map::X0f, 0xb6 + from_size as u8);
        self.legacy(opcode, from_size == Size::Byte && byte_needs_rex(from), to, from, 0);
    }

    pub fn sign_extend(&mut self, to_size: Size, from_size: Size, to: Reg, from: impl Into<Rm>) {
        let from = from.into();
        let opcode = match from_size {
            Size::Byte | Size::Word => sized(to_size, Map::X0f, 0xbe + from_size as u8),
            _ => sized(to_size, Map::Primary, 0x63),
        };
        self.legacy(opcode, from_size == Size::Byte && byte_needs_rex(from), to, from, 0);
    }

    pub fn lea(&mut self, size: Size, to: Reg, address: impl Into<Rm>) {
        self.with_register(size, Map::Primary, 0x8d, to, address.into());
    }

    /// Loads the address of `label`, which lies below 4 GiB, without a relocation.
    pub fn lea_label(&mut self, to: Reg, label: Label) {
        if to >= 8 {
            self.bytes.push(0x44);
        }
        self.data(&[0x8d, (to & 7) << 3 | 5]);
        self.fix_next(Fixup::Relative(label));
        self.dword((-4).into());
    }

    pub fn multiply(&mut self, size: Size, to: Reg, by: impl Into<Rm>) {
        self.with_register(size, Map::X0f, 0xaf, to, by.into());
    }

    pub fn multiply_imm(&mut self, size: Size, to: Reg, from: impl Into<Rm>, factor: i32) {
        match i8::try_from(factor) {
            Ok(byte) => {
                self.with_extension(size, 0x6b, to, from.into(), 1);
                self.bytes.push(byte as u8);
            }
            Err(_) => self.with_immediate(size, 0x69, to, from.into(), factor.into()),
        }
    }

    pub fn unary(&mut self, op: Unary, size: Size, operand: impl Into<Rm>) {
        self.with_extension(size, 0xf7, op as u8, operand.into(), 0);
    }

    /// `cdq` or `cqo`.
    pub fn extend_dividend(&mut self, size: Size) {
        self.with_register_in_opcode(size == Size::Qword, &[0x99], 0);
    }

    pub fn shift_imm(&mut self, op: Shift, size: Size, operand: impl Into<Rm>, count: u8) {
        if count == 1 {
            return self.with_extension(size, 0xd1, op as u8, operand.into(), 0);
        }
        self.with_extension(size, 0xc1, op as u8, operand.into(), 1);
        self.bytes.push(count);
    }

    pub fn shift_by_cl(&mut self, op: Shift, size: Size, operand: impl Into<Rm>) {
        self.with_extension(size, 0xd3, op as u8, operand.into(), 0);
    }

    /// `shlx`, `shrx` or `sarx`, of BMI2.
    pub fn shift_by(&mut self, op: Shift, size: Size, to: Reg, from: impl Into<Rm>, count: Reg) {
        let prefix = match op {
            Shift::Left => Prefix::X66,
            Shift::Logical => Prefix::Xf2,
            Shift::Arithmetic => Prefix::Xf3,
            Shift::RotateLeft | Shift::RotateRight => unreachable!("BMI2 rotates only by constants"),
        };
        self.vex(Opcode::new(prefix, Map::X0f38, 0xf7).wide(size == Size::Qword), false, to, count, from.into(), 0);
    }

    /// `pdep` or `pext`, of BMI2.
    pub fn move_bits(&mut self, expands: bool, size: Size, to: Reg, bits: Reg, mask: impl Into<Rm>) {
        let opcode = Opcode::new(if expands { Prefix::Xf2 } else { Prefix::Xf3 }, Map::X0f38, 0xf5);
        self.vex(opcode.wide(size == Size::Qword), false, to, bits, mask.into(), 0);
    }

    /// `rorx`, of BMI2.
    pub fn rotate_right(&mut self, size: Size, to: Reg, from: impl Into<Rm>, count: u8) {
        self.vex(Opcode::new(Prefix::Xf2, Map::X0f3a, 0xf0).wide(size == Size::Qword), false, to, 0, from.into(), 1);
        self.bytes.push(count);
    }

    /// `andn`, of BMI1.
    pub fn and_not(&mut self, size: Size, to: Reg, inverted: Reg, other: impl Into<Rm>) {
        let opcode = Opcode::new(Prefix::None, Map::X0f38, 0xf2).wide(size == Size::Qword);
        self.vex(opcode, false, to, inverted, other.into(), 0);
    }

    pub fn count_bits(&mut self, op: BitCount, size: Size, to: Reg, from: impl Into<Rm>) {
        let (prefix, byte) = match op {
            BitCount::Ones => (Prefix::Xf3, 0xb8),
            BitCount::LeadingZeros => (Prefix::Xf3, 0xbd),
            BitCount::TrailingZeros => (Prefix::Xf3, 0xbc),
            BitCount::HighestOne => (Prefix::None, 0xbd),
            BitCount::LowestOne => (Prefix::None, 0xbc),
        };
        self.legacy(Opcode::new(prefix, Map::X0f, byte).wide(size == Size::Qword), false, to, from.into(), 0);
    }

    pub fn swap_bytes(&mut self, size: Size, register: Reg) {
        self.with_register_in_opcode(size == Size::Qword, &[0x0f, 0xc8], register);
    }

    pub fn mov_if(&mut self, condition: Cc, size: Size, to: Reg, from: impl Into<Rm>) {
        self.with_register(size, Map::X0f, 0x40 + condition as u8, to, from.into());
    }

    pub fn set_if(&mut self, condition: Cc, to: Reg) {
        let opcode = Opcode::new(Prefix::None, Map::X0f, 0x90 + condition as u8);
        self.legacy(opcode, byte_needs_rex(to.into()), 0, to.into(), 0);
    }

    pub fn lock(&mut self) {
        self.bytes.push(0xf0);
    }

    pub fn exchange(&mut self, size: Size, place: impl Into<Rm>, register: Reg) {
        self.with_register(size, Map::Primary, 0x87, register, place.into());
    }

    pub fn exchange_add(&mut self, size: Size, place: Mem, register: Reg) {
        self.with_register(size, Map::X0f, 0xc1, register, place.into());
    }

    pub fn compare_exchange(&mut self, size: Size, place: Mem, register: Reg) {
        self.with_register(size, Map::X0f, 0xb1, register, place.into());
    }

    pub fn push(&mut self, from: impl Into<Rm>) {
        match from.into() {
            Rm::Reg(register) => self.with_register_in_opcode(false, &[0x50], register),
            memory => self.with_extension(Size::Dword, 0xff, 6, memory, 0),
        }
    }

    pub fn pop(&mut self, to: impl Into<Rm>) {
        match to.into() {
            Rm::Reg(register) => self.with_register_in_opcode(false, &[0x58], register),
            memory => self.with_extension(Size::Dword, 0x8f, 0, memory, 0),
        }
    }

    pub fn call(&mut self, target: impl Into<Rm>) {
        self.with_extension(Size::Dword, 0xff, 2, target.into(), 0);
    }

    pub fn call_label(&mut self, target: Label) {
        self.bytes.push(0xe8);
        self.fix_next(Fixup::Relative(target));
        self.dword((-4).into());
    }

    pub fn jump_to(&mut self, target: impl Into<Rm>) {
        self.with_extension(Size::Dword, 0xff, 4, target.into(), 0);
    }

    pub fn prefetch(&mut self, address: Mem) {
        self.legacy(Opcode::new(Prefix::None, Map::X0f, 0x18), false, 1, address.into(), 0);
    }

    pub fn ret(&mut self) {
        self.bytes.push(0xc3);
    }

    pub fn pause(&mut self) {
        self.data(&[0xf3, 0x90]);
    }

    /// `ud2`
    pub fn trap(&mut self) {
        self.data(&[0x0f, 0x0b]);
    }
}
