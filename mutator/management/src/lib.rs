//! The natives of the platform's management beans, and thread dumps.
//!
//! Invariant: what the VM does not measure is reported as unsupported, where the API has a way to say so, and
//! otherwise throws.

mod flags;
mod jmm;
mod memory;
mod snapshot;
mod thread_dump;
mod threads;
mod virtual_machine;

use craton_native::NativeClass;

pub use thread_dump::thread_dump;

pub static NATIVES: &[NativeClass] = &[
    virtual_machine::MANAGEMENT,
    threads::THREADS,
    memory::MEMORY,
    memory::POOL,
    memory::MANAGER,
    memory::COLLECTOR,
    memory::COLLECTOR_EXTENSION,
    memory::COLLECTION_INFO,
    flags::FLAG,
];
