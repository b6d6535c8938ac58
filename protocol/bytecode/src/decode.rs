//! Turns bytes into [`Instruction`]s.
//!
//! Invariant: a decoded instruction lies wholly inside the code.

use crate::{BasicType, Bci, CodeError, Fault, Instruction, Opcode, Switch};

/// An instruction and its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decoded<'a> {
    pub bci: Bci,
    /// Where the following instruction starts.
    pub next: Bci,
    pub opcode: Opcode,
    pub instruction: Instruction<'a>,
}

/// Decodes the instruction at `bci` of a method's whole code.
#[inline]
pub fn decode(code: &[u8], bci: Bci) -> Result<Decoded<'_>, CodeError> {
    decode_inline(code, bci)
}

/// Lets the compiler merge the choice by opcode with the caller's choice by instruction.
#[inline(always)]
pub(crate) fn decode_inline(code: &[u8], bci: Bci) -> Result<Decoded<'_>, CodeError> {
    let byte = *code.get(bci as usize).ok_or(Fault::Truncated.at(bci))?;
    let opcode = Opcode::from_byte(byte).ok_or(Fault::Opcode.at(bci))?;
    let (instruction, length) = opcode.decode(Operands::new(&code[bci as usize..], bci))?;
    Ok(Decoded { bci, next: bci + length, opcode, instruction })
}

/// Decodes a whole method.
pub fn instructions(code: &[u8]) -> Instructions<'_> {
    Instructions::new(code, 0, code.len() as Bci)
}

/// Consecutive instructions; it ends after an error.
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    code: &'a [u8],
    bci: Bci,
    end: Bci,
}

impl<'a> Instructions<'a> {
    /// The instructions that start in `start..end` of a method's whole code.
    pub fn new(code: &'a [u8], start: Bci, end: Bci) -> Self {
        Instructions { code, bci: start, end }
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Result<Decoded<'a>, CodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.bci >= self.end {
            return None;
        }
        let decoded = decode(self.code, self.bci);
        self.bci = decoded.as_ref().map_or(self.end, |decoded| decoded.next);
        Some(decoded)
    }
}

/// The code from an opcode on. Reads must follow a `require` that covers them.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    bytes: &'a [u8],
    bci: Bci,
}

type WithLength<'a> = Result<(Instruction<'a>, u32), CodeError>;

impl<'a> Operands<'a> {
    pub fn new(bytes: &'a [u8], bci: Bci) -> Self {
        Operands { bytes, bci }
    }

    #[inline]
    pub fn require(self, length: u64) -> Result<(), CodeError> {
        if length <= self.bytes.len() as u64 { Ok(()) } else { Err(Fault::Truncated.at(self.bci)) }
    }

    #[inline]
    pub fn u8(self, offset: usize) -> u8 {
        self.bytes[offset]
    }

    #[inline]
    pub fn i8(self, offset: usize) -> i8 {
        self.u8(offset) as i8
    }

    #[inline]
    pub fn u16(self, offset: usize) -> u16 {
        u16::from_be_bytes([self.u8(offset), self.u8(offset + 1)])
    }

    #[inline]
    pub fn i16(self, offset: usize) -> i16 {
        self.u16(offset) as i16
    }

    fn i32(self, offset: usize) -> i32 {
        i32::from(self.i16(offset)) << 16 | i32::from(self.u16(offset + 2))
    }

    #[inline]
    pub fn near_target(self) -> Bci {
        self.bci.wrapping_add_signed(self.i16(1).into())
    }

    pub fn far_target(self) -> Bci {
        self.bci.wrapping_add_signed(self.i32(1))
    }

    pub fn element_type(self) -> Result<BasicType, CodeError> {
        BasicType::from_array_code(self.u8(1)).ok_or(Fault::ElementType.at(self.bci))
    }

    pub fn wide(self) -> WithLength<'a> {
        self.require(4)?;
        let local = self.u16(2);
        // The short forms, such as `iload_0`, have the same shapes but no wide form.
        let widened = Opcode::from_byte(self.u8(1)).filter(|opcode| opcode.length() > Some(1));
        match widened.and_then(Opcode::shape) {
            Some(Instruction::Load(kind, _)) => Ok((Instruction::Load(kind, local), 4)),
            Some(Instruction::Store(kind, _)) => Ok((Instruction::Store(kind, local), 4)),
            Some(Instruction::Ret(_)) => Ok((Instruction::Ret(local), 4)),
            Some(Instruction::Increment(..)) => {
                self.require(6)?;
                Ok((Instruction::Increment(local, self.i16(4)), 6))
            }
            _ => Err(Fault::Wide.at(self.bci)),
        }
    }

    pub fn table_switch(self) -> WithLength<'a> {
        let header = self.switch_header();
        self.require(header as u64 + 12)?;
        let (low, high) = (self.i32(header + 4), self.i32(header + 8));
        let words = if low <= high { i64::from(high) - i64::from(low) + 1 } else { -1 };
        self.switch(Some(low), header + 12, words)
    }

    pub fn lookup_switch(self) -> WithLength<'a> {
        let header = self.switch_header();
        self.require(header as u64 + 8)?;
        self.switch(None, header + 8, 2 * i64::from(self.i32(header + 4)))
    }

    /// The offset of a switch's operands, which are aligned within the method.
    fn switch_header(self) -> usize {
        4 - self.bci as usize % 4
    }

    fn switch(self, low: Option<i32>, table: usize, words: i64) -> WithLength<'a> {
        let length = table as u64 + 4 * u64::try_from(words).map_err(|_| Fault::Switch.at(self.bci))?;
        self.require(length)?;
        let (words, _) = self.bytes[table..length as usize].as_chunks();
        let switch = Switch { bci: self.bci, default_offset: self.i32(self.switch_header()), low, words };
        Ok((Instruction::Switch(switch), length as u32))
    }
}
