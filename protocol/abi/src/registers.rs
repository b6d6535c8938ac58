//! The one calling convention of all tiers. Registers are numbered as x86-64 encodes them.
//!
//! - A call is `mov ebx, method; call [rbx + METHOD_STATE_DELTA]`, with `rsp` 16-byte aligned before it.
//! - Arguments are numbered by JVM slot, so a `long` or `double` uses the first of its two and skips the second.
//!   Slot `i` below 8 travels in `ARGUMENTS[i]`, or in `xmm<i>` if it is a `float` or `double`. Later slots travel in
//!   `ThreadBlock::overflow_arguments[i]`, which the callee reads before its first call or poll.
//! - The result is in `rax` or `xmm0`. The callee narrows a `boolean`, `byte`, `char` or `short` to a proper `int`.
//! - A reference is compressed and zero-extended to 64 bits. The upper half of an `int` or `float` is unspecified.
//! - A call preserves only `rsp` and `r15`. There is no frame pointer and no red zone.
//! - The upper halves of vector registers are clean (`vzeroupper`) at every call and return.

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RBX: u8 = 3;
pub const RSP: u8 = 4;
pub const RBP: u8 = 5;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;

/// Holds the address of the current `ThreadBlock`.
pub const THREAD: u8 = 15;
/// Holds the address of the callee's `Method` at a call.
pub const CALLEE: u8 = RBX;
pub const ARGUMENTS: [u8; 8] = [RDI, RSI, RDX, RCX, 8, 9, 10, 11];

/// What a runtime call preserves. The collector updates references here.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SavedRegisters {
    /// The entries of `rsp` and `r15` are neither saved nor restored.
    pub general: [u64; 16],
    /// The low 64 bits of `xmm0` to `xmm15`; all other vector and mask state is lost.
    pub float: [u64; 16],
}
