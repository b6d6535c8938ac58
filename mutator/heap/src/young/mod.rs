//! The young generation: an eden that threads allocate in, and the minor collection that empties it.

pub mod cards;
mod copier;
pub mod minor;
pub mod nursery;
mod sharing;
