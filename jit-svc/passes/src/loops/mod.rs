//! The passes that work on loops.

pub mod carry;
pub mod closed_form;
pub mod counted;
pub mod entry;
pub mod hoist;
pub mod polls;
pub mod predicate;
pub mod signs;
pub mod unroll;
pub mod unswitch;
pub mod widen;
