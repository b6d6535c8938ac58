//! What generated code and the runtime agree on: registers, frames, calls, and the format of compiled methods.
//!
//! Invariant: a Java frame holds no callee-saved register and no stack address, so it can be moved or rebuilt alone.

pub mod allocation_site;
pub mod calls;
pub mod code;
pub mod frame;
mod method_code;
pub mod registers;
pub mod thread;

pub use method_code::{PoolKinds, method_code};
