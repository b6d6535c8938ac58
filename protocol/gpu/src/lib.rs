//! What the compiler, the mutator and the GPU broker agree on.

mod connection;
mod kernel;
mod messages;

pub use connection::{BROKER_NAME, Connection, listen, socket_name};
pub use kernel::{
    ArrayUse, BLOCK_THREADS, Digest, ENTRY, FIRST_PARAMETER_SLOT, Index, Kernel, MAX_PARAMETERS, MAX_REST, Parameter,
    REST_SLOTS, ROW_ENTRY_SHIFT, TIMER_ARMED,
};
pub use messages::{Argument, Chunk, Host, KernelId, LANES, Launch, Reply, Request, Transfer, Transfers};
