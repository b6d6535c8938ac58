//! The collector's side tables and the marking loop, which the mutator and `craton-gc` both run.
//!
//! Invariant: marking reads the heap and writes only the mark tables, so a marker can die at any instruction.

mod marker;
pub mod pool;
pub mod tables;
pub mod window;

pub use marker::{Marker, Outcome, SLICE_OBJECTS};

/// Until the next safepoint, stores into a new object of at most this many bytes need no barriers.
pub const ALWAYS_YOUNG_BYTES: usize = 16 << 10;

/// `Reference.next`, which is null in a `FinalReference` until its referent is found unreachable.
pub const REFERENCE_NEXT_OFFSET: usize = 16;

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}
