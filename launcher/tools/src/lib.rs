//! The commands that set Craton up and watch it: `doctor`, `java-home`, `ps` and `top`.
//!
//! Invariant: no command signals a VM or writes to its memory.

mod doctor;
mod java_home;
mod ps;
mod text;
mod top;
mod vms;

pub use doctor::doctor;
pub use java_home::java_home;
pub use ps::ps;
pub use top::top;
