//! Identity hashes.
//!
//! Invariant: a hash is never zero, and never changes once it is in the header.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use craton_layout::ObjRef;
use craton_layout::object::{HASH_SHIFT, STATUS_OFFSET};

/// # Safety
/// The reference is not stale.
pub unsafe extern "C" fn identity_hash(object: ObjRef) -> i32 {
    // SAFETY: every object has a status word.
    let status = unsafe { object.word(STATUS_OFFSET) };
    let assign = |old: u32| (old >> HASH_SHIFT == 0).then(|| old | next_hash() << HASH_SHIFT);
    let _ = status.fetch_update(Ordering::Relaxed, Ordering::Relaxed, assign);
    (status.load(Ordering::Relaxed) >> HASH_SHIFT) as i32
}

/// Each thread has a xorshift sequence of its own, which is the same in every run of a single-threaded program.
fn next_hash() -> u32 {
    static SEEDS: AtomicU32 = AtomicU32::new(1);
    thread_local!(static STATE: Cell<u32> = const { Cell::new(0) });
    let mut state = STATE.get();
    if state == 0 {
        state = SEEDS.fetch_add(2, Ordering::Relaxed).wrapping_mul(0x9e37_79b9);
    }
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    STATE.set(state);
    (state >> HASH_SHIFT).max(1)
}
