//! What happens when generated code calls the runtime: walking, unwinding and rebuilding its frames.

mod activations;
mod baseline_exit;
mod crash;
mod deoptimize;
mod entry;
mod faults;
mod frame_roots;
mod frames;
mod inspection;
mod native;
mod native_entries;
mod overflow;
mod unwind;

pub(crate) use baseline_exit::baseline_exits;
pub use crash::{fatal_error, run_shell_commands};
pub(crate) use entry::runtime_entry;
pub(crate) use faults::install_fault_handlers;
pub(crate) use frame_roots::{Place, forget_reference_maps};
pub use frames::Activation;
pub(crate) use frames::{Anchor, Frame, FrameKind};
pub(crate) use inspection::views_of;
pub use inspection::{FrameView, Variables};
pub use native::Arguments;
pub(crate) use native_entries::LocalFrame;
