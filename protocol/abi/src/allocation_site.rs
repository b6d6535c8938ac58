//! The inline allocations of optimized code, which a pause can point at either of the thread's buffers.
//!
//! A site starts with `mov object, [top]`. Soon after come `cmp end, [end]` and `mov [top], end`, each with a
//! displacement of one byte from `r15`. Its slow path stores its address in `HeapLocal::site`.
//!
//! Invariant: a site has no safepoint between these instructions, so a stopped thread is never inside one.

use std::mem::offset_of;

use crate::registers::THREAD;
use crate::thread::{HeapLocal, ThreadBlock};

/// No site is longer than this.
pub const SITE_BYTES: usize = 40;
const INSTRUCTION_BYTES: usize = 4;
const LOAD: u8 = 0x8b;
const COMPARE: u8 = 0x3b;
const STORE: u8 = 0x89;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    Ordinary,
    Lasting,
}

impl Buffer {
    /// The buffer of the site that `code` starts with, if it is one.
    #[inline]
    pub fn of_site(code: &[u8]) -> Option<Buffer> {
        [Buffer::Ordinary, Buffer::Lasting].into_iter().find(|buffer| is_access(code, buffer.accesses()[0]))
    }

    /// The opcode and displacement of each of a site's three instructions.
    #[inline]
    fn accesses(self) -> [(u8, u8); 3] {
        let [top, end] = match self {
            Buffer::Ordinary => [offset_of!(HeapLocal, top), offset_of!(HeapLocal, end)],
            Buffer::Lasting => [offset_of!(HeapLocal, lasting_top), offset_of!(HeapLocal, lasting_end)],
        }
        .map(|offset| (offset_of!(ThreadBlock, heap) + offset) as u8);
        [(LOAD, top), (COMPARE, end), (STORE, top)]
    }
}

/// The offset and new value of each byte that makes the site at the start of `code` use `buffer`, if it is a site.
pub fn redirection(code: &[u8], buffer: Buffer) -> Option<[(usize, u8); 3]> {
    let present = Buffer::of_site(code)?.accesses();
    let mut changes = buffer.accesses().map(|(_, displacement)| (0, displacement));
    let mut next = 0;
    for (change, access) in changes.iter_mut().zip(present) {
        next = (next..code.len().min(SITE_BYTES)).find(|&at| is_access(&code[at..], access))? + INSTRUCTION_BYTES;
        change.0 = next - 1;
    }
    Some(changes)
}

/// Whether `code` starts with a 64-bit instruction between any register and `[r15 + displacement]`.
#[inline]
fn is_access(code: &[u8], (opcode, displacement): (u8, u8)) -> bool {
    const REX_WB: u8 = 0x49;
    const REX_R: u8 = 0x04;
    const BYTE_FROM_THREAD: u8 = 0x40 | THREAD & 7;
    const REGISTER: u8 = 0x38;
    code.first_chunk().is_some_and(|&[rex, first, operands, last]| {
        (rex & !REX_R, first, operands & !REGISTER, last) == (REX_WB, opcode, BYTE_FROM_THREAD, displacement)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_redirected_and_back_and_other_code_is_refused() {
        // mov r9, [r15 + 8]; lea rax, [r9 + 24]; cmp rax, [r15 + 16]; ja +32; mov [r15 + 8], rax
        let ordinary = *b"\x4d\x8b\x4f\x08\x49\x8d\x41\x18\x49\x3b\x47\x10\x77\x20\x49\x89\x47\x08";
        assert_eq!(redirection(&ordinary, Buffer::Lasting), Some([(3, 24), (11, 32), (17, 24)]));
        let mut lasting = ordinary;
        (lasting[3], lasting[11], lasting[17]) = (24, 32, 24);
        assert_eq!(Buffer::of_site(&lasting), Some(Buffer::Lasting));
        assert_eq!(redirection(&lasting, Buffer::Ordinary), Some([(3, 8), (11, 16), (17, 8)]));
        assert_eq!(redirection(&ordinary[1..], Buffer::Lasting), None);
        assert_eq!(redirection(&ordinary[..17], Buffer::Lasting), None);
    }
}
