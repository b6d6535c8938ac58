//! The collector's decisions, as arithmetic on what it has measured. Nothing here touches the heap.

pub mod evacuation;
pub mod major;
pub mod nursery;
pub mod sites;
