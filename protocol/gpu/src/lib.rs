//! What the compiler, the mutator and the GPU broker agree on.

mod kernel;

pub use kernel::{ArrayUse, BLOCK_THREADS, ENTRY, FIRST_PARAMETER_SLOT, Index, Kernel, MAX_PARAMETERS, Parameter};
