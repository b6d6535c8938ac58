//! The standard frame, which interpreted, baseline and native methods share. Offsets are from `rsp`, which does not
//! move while the method runs; the return address is at `Method::frame_size`.
//!
//! Invariant: at a runtime call, the locals and the whole operand stack are in the frame as they were *before* the
//! current instruction. At a Java call the same holds, except that the arguments count as popped. No register holds a
//! reference that is used after either call. Dead and unassigned slots may hold anything.
//!
//! Each slot is 8 bytes. A `long` or `double` is in the first of its two slots, a reference is zero-extended, and the
//! return address of `jsr` is the bci of the instruction after it.

/// 4 bytes: the `Method`.
pub const METHOD: u32 = 0;
/// 4 bytes, kept by the interpreter at calls: the address of the current instruction. In baseline code the return
/// address tells it.
pub const POSITION: u32 = 4;
/// 4 bytes: the offset of the first free operand slot. Whoever enters at `Stub::InterpreterResume` or
/// `Stub::InterpreterReturn` sets it; otherwise it is the interpreter's own.
pub const STACK_TOP: u32 = 8;
/// 4 bytes: the object whose lock a synchronized method holds. It is zero until the lock is taken and once it is
/// released. Methods that are not synchronized leave it unset, as do native ones, which unlock their argument.
pub const LOCK: u32 = 12;
pub const LOCALS: u32 = 16;
pub const SLOT_BYTES: u32 = 8;

pub const fn local(index: u32) -> u32 {
    LOCALS + index * SLOT_BYTES
}

/// The operand stack grows towards higher addresses.
pub const fn operand(max_locals: u16, index: u32) -> u32 {
    local(max_locals as u32 + index)
}

/// With a spare operand slot for an appendix, and such that `rsp` is 16-byte aligned inside the method.
pub const fn size(max_locals: u16, max_stack: u16) -> u32 {
    operand(max_locals, max_stack as u32 + 1) | 8
}
