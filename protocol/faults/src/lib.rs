//! Points at which a test build lets a service or the supervisor fail on purpose.
//!
//! Invariant: without the feature `inject`, every function here is empty.

#[cfg(feature = "inject")]
mod plan;

use std::fmt::Display;

#[cfg(feature = "inject")]
pub use plan::{open_plan, point_of};

/// A fault that only the sender of a message can carry out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mischief {
    /// The packet ends early.
    Truncate,
    /// The message ends early, but its frame is sound.
    Shorten,
    /// A byte of the message changes.
    Garble,
    /// The packet is noise from its first byte.
    Noise,
    /// The previous message goes out again before this one.
    Stale,
    Repeat,
}

/// Makes this process follow the plan that the environment names.
#[cfg(not(feature = "inject"))]
#[inline]
pub fn open_plan(_process: &'static str) {}

/// A named step that concerns `subject`.
#[cfg(not(feature = "inject"))]
#[inline]
pub fn point_of(_step: &str, _subject: &dyn Display) -> Option<Mischief> {
    None
}

pub const IS_ENABLED: bool = cfg!(feature = "inject");

/// A named step of the protocol.
#[inline]
pub fn point(step: &str) -> Option<Mischief> {
    point_of(step, &"" as &dyn Display)
}
