//! The passes that work on loops.

pub mod carry;
pub mod closed_form;
pub mod counted;
pub mod distinct;
pub mod entry;
pub mod hoist;
pub mod polls;
pub mod predicate;
pub mod reassociate;
pub mod reciprocals;
pub mod signs;
pub mod unroll;
pub mod unswitch;
pub mod widen;
