//! Instructions on vector registers, in their VEX form where the assembler has AVX and their SSE form otherwise.

pub use crate::encoding::Opcode;
use crate::encoding::{Map, Prefix};
use crate::{Assembler, Reg, Rm};

macro_rules! opcodes {
    ($($name:ident $prefix:ident $map:ident $byte:literal;)*) => {
        $(pub const $name: Opcode = Opcode::new(Prefix::$prefix, Map::$map, $byte);)*
    };
}

opcodes! {
    MOVUPS None X0f 0x10;
    MOVUPS_STORE None X0f 0x11;
    MOVAPS None X0f 0x28;
    MOVD X66 X0f 0x6e;
    MOVD_STORE X66 X0f 0x7e;
    ANDPS None X0f 0x54;
    ANDNPS None X0f 0x55;
    ORPS None X0f 0x56;
    XORPS None X0f 0x57;
    ROUNDSS X66 X0f3a 0x0a;
    ROUNDSD X66 X0f3a 0x0b;
    UCOMISS None X0f 0x2e;
    UCOMISD X66 X0f 0x2e;
    VFMADD231 X66 X0f38 0xb9;
    VFMADD213 X66 X0f38 0xa9;
    PCMPEQB X66 X0f 0x74;
    PCMPEQW X66 X0f 0x75;
    PUNPCKLQDQ X66 X0f 0x6c;
    PACKUSWB X66 X0f 0x67;
    PMOVZXBW X66 X0f38 0x30;
    PTEST X66 X0f38 0x17;
    PMOVMSKB X66 X0f 0xd7;
}

/// Operations that have a `float` and a `double` form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Load = 0x10,
    Store = 0x11,
    FromInteger = 0x2a,
    Truncate = 0x2c,
    SquareRoot = 0x51,
    Add = 0x58,
    Multiply = 0x59,
    /// To the other precision.
    Convert = 0x5a,
    Subtract = 0x5c,
    Minimum = 0x5d,
    Divide = 0x5e,
    Maximum = 0x5f,
    Compare = 0xc2,
}

impl Scalar {
    pub const fn of(self, is_double: bool) -> Opcode {
        Opcode::new(if is_double { Prefix::Xf2 } else { Prefix::Xf3 }, Map::X0f, self as u8)
    }
}

impl Assembler {
    /// An instruction with two operands. `reg` is the source of a store.
    pub fn vector2(&mut self, opcode: Opcode, reg: Reg, rm: impl Into<Rm>) {
        self.vector(opcode, reg, 0, rm.into(), 0);
    }

    /// `to = left op right`. Without AVX, `right` may be `to` only if `left` is too.
    pub fn vector3(&mut self, opcode: Opcode, to: Reg, left: Reg, right: impl Into<Rm>) {
        let right = right.into();
        self.copy_for_sse(to, left, right);
        self.vector(opcode, to, left, right, 0);
    }

    pub fn vector3_imm(&mut self, opcode: Opcode, to: Reg, left: Reg, right: impl Into<Rm>, immediate: u8) {
        let right = right.into();
        self.copy_for_sse(to, left, right);
        self.vector(opcode, to, left, right, 1);
        self.bytes.push(immediate);
    }

    fn copy_for_sse(&mut self, to: Reg, left: Reg, right: Rm) {
        if !self.avx && to != left {
            assert!(right != Rm::Reg(to), "the copy would overwrite an operand");
            self.vector2(MOVAPS, to, left);
        }
    }

    fn vector(&mut self, opcode: Opcode, reg: Reg, second: Reg, rm: Rm, trailing: u8) {
        if self.avx {
            self.vex(opcode, false, reg, second, rm, trailing);
        } else {
            self.legacy(opcode, false, reg, rm, trailing);
        }
    }
}
