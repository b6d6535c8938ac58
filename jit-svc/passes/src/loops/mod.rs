//! The passes that work on loops.

pub mod counted;
pub mod entry;
pub mod hoist;
pub mod polls;
pub mod predicate;
pub mod signs;
pub mod unroll;
pub mod widen;
