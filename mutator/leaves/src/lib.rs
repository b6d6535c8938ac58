//! The Rust functions that generated code calls without leaving Java.
//!
//! Invariant: a leaf never reaches a safepoint, throws or looks at the stack, so raw references stay valid in it.

mod clock;
mod copy;
mod hash;
mod math;

use craton_abi::calls::Leaf;
use craton_abi::thread::ThreadBlock;

pub use clock::{current_time_millis, nano_time};
pub use copy::{array_copy, copy_bytes};
pub use hash::identity_hash;

/// The function behind `leaf`; `None` for the one that the runtime supplies.
pub fn address(leaf: Leaf) -> Option<usize> {
    let function = match leaf {
        Leaf::RuntimeEntry => return None,
        Leaf::FlushLog => flush_log as *const (),
        Leaf::CopyBytes => copy_bytes as _,
        Leaf::CopyReferences => copy::copy_references as _,
        Leaf::ArrayCopy => array_copy as _,
        Leaf::IdentityHash => identity_hash as _,
        Leaf::FloatRemainder => math::float_remainder as _,
        Leaf::DoubleRemainder => math::double_remainder as _,
        Leaf::NanoTime => nano_time as _,
        Leaf::CurrentTimeMillis => current_time_millis as _,
        Leaf::Sin => math::sin as _,
        Leaf::Cos => math::cos as _,
        Leaf::Tan => math::tan as _,
        Leaf::Exp => math::exp as _,
        Leaf::Log => math::log as _,
        Leaf::Log10 => math::log10 as _,
        Leaf::Pow => math::pow as _,
    };
    Some(function as usize)
}

extern "C" fn flush_log(thread: &ThreadBlock) {
    craton_heap::flush_log(&thread.heap);
}
