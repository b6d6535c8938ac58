//! The old space: objects that stay in place, in lines that a sweep frees.

pub mod allocator;
pub mod commit;
pub mod compact;
pub mod evacuate;
pub mod holes;
mod large;
pub mod lock;
pub mod merging;
pub mod objects;
pub mod pages;
pub mod space;
mod sweep;
