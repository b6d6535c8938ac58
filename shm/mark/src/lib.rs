//! The collector's side tables and the marking loop.

/// Until the next safepoint, stores into a new object of at most this many bytes need no barriers.
pub const ALWAYS_YOUNG_BYTES: usize = 16 << 10;
