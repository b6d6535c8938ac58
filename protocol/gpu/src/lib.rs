//! What the compiler, the mutator and the GPU broker agree on.

mod connection;
mod kernel;
mod messages;

pub use connection::{BROKER_NAME, Connection, listen};
pub use kernel::{ArrayUse, BLOCK_THREADS, ENTRY, FIRST_PARAMETER_SLOT, Index, Kernel, MAX_PARAMETERS, Parameter};
pub use messages::{Argument, Chunk, KernelId, LANES, Launch, Reply, Request, Transfer, Transfers};
