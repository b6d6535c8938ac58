//! An x86-64 encoder with labels, short jumps, alignment and relocations.
//!
//! Invariant: an instruction gets its shortest encoding, except that a field with a `Symbol` always has 4 bytes.

mod buffer;
mod encoding;
mod integer;
mod listing;
mod operand;
pub mod packed;
pub mod vector;

pub use buffer::{Assembled, Assembler, Label};
pub use integer::{Alu, BitCount, Shift, Unary};
pub use listing::disassemble;
pub use operand::{Cc, Imm, Mem, Reg, Rm, Size, Symbol};
