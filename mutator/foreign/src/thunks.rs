//! Function pointers that differ only in the number that they pass on.
//!
//! Invariant: a page of thunks is complete before it becomes executable, and is never written again.

use std::io;

use memmap2::MmapMut;

const PAGE_BYTES: usize = 4096;
const THUNK_BYTES: usize = 32;
const PER_PAGE: usize = PAGE_BYTES / THUNK_BYTES;

/// Thunk `n` jumps to a common target with `n` in `r10`, which carries no argument in C.
pub struct Thunks {
    pages: Vec<usize>,
}

impl Thunks {
    pub const fn new() -> Thunks {
        Thunks { pages: Vec::new() }
    }

    /// Numbers are handed out from zero up, and `target` is always the same.
    pub fn address(&mut self, number: usize, target: usize) -> io::Result<usize> {
        if number / PER_PAGE == self.pages.len() {
            let mut page = MmapMut::map_anon(PAGE_BYTES)?;
            for (thunk, number) in page.chunks_mut(THUNK_BYTES).zip((self.pages.len() * PER_PAGE) as u32..) {
                // mov r10d, number; mov r11, target; jmp r11
                let code = [
                    &[0x41, 0xba][..],
                    &number.to_le_bytes(),
                    &[0x49, 0xbb],
                    &target.to_le_bytes(),
                    &[0x41, 0xff, 0xe3],
                ]
                .concat();
                thunk[..code.len()].copy_from_slice(&code);
            }
            self.pages.push(std::mem::ManuallyDrop::new(page.make_exec()?).as_ptr() as usize);
        }
        Ok(self.pages[number / PER_PAGE] + number % PER_PAGE * THUNK_BYTES)
    }

    pub fn number(&self, address: usize) -> Option<usize> {
        let page = self.pages.iter().position(|&page| page == address - address % PAGE_BYTES)?;
        Some(page * PER_PAGE + address % PAGE_BYTES / THUNK_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_thunk_passes_its_own_number() {
        #[unsafe(naked)]
        extern "C" fn echo() {
            std::arch::naked_asm!("mov rax, r10", "ret")
        }
        let mut thunks = Thunks::new();
        for number in 0..3 * PER_PAGE {
            let address = thunks.address(number, echo as *const () as usize).unwrap();
            // SAFETY: the thunk jumps to `echo`, which returns an integer.
            let thunk = unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(address) };
            assert_eq!((thunk(), thunks.number(address)), (number, Some(number)));
        }
    }
}
