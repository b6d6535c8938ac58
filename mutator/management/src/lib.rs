//! The natives of the platform's management beans, thread dumps, and the diagnostic commands.
//!
//! Invariant: what the VM does not measure is reported as unsupported, where the API has a way to say so, and
//! otherwise throws.

mod commands;
mod diagnostic_bean;
mod flags;
mod jmm;
mod jmx_agent;
mod memory;
mod out_of_memory;
mod single_thread;
mod snapshot;
mod thread_dump;
mod threads;
mod virtual_machine;

use std::io::Write;
use std::time::Duration;

use craton_heap::Cause;
use craton_native::NativeClass;
use craton_runtime::{JavaResult, Monitoring, Thread, vm};

pub use commands::{run_command, run_command_line};
pub use flags::{describe_flag, set_flag};
pub use thread_dump::thread_dump;

pub static NATIVES: &[NativeClass] = &[
    virtual_machine::MANAGEMENT,
    virtual_machine::CLASS_LOADING,
    threads::THREADS,
    single_thread::SNAPSHOT,
    memory::MEMORY,
    memory::POOL,
    memory::MANAGER,
    memory::COLLECTOR,
    memory::COLLECTOR_EXTENSION,
    memory::COLLECTION_INFO,
    diagnostic_bean::FLAG,
    diagnostic_bean::DIAGNOSTIC,
    commands::COMMAND_BEAN,
];

/// What the runtime calls.
pub struct Management;

impl Monitoring for Management {
    fn observe_pause(&self, cause: Cause, collect: &mut dyn FnMut()) {
        memory::observe_pause(cause, collect);
    }

    fn out_of_memory(&self, thread: &'static Thread, what: &str) {
        out_of_memory::report(thread, what);
    }
}

/// What `SIGQUIT` prints.
pub fn print_dumps(thread: &'static Thread) {
    let is_on = |name| vm().options.diagnostics.switch(name) == Some(true);
    let mut text = thread_dump(thread, is_on("PrintConcurrentLocks"));
    if is_on("PrintClassHistogram") {
        text += &craton_heap_dump::class_histogram(thread);
    }
    let _ = thread.blocked(|| std::io::stdout().write_all(text.as_bytes()));
}

/// Does what the command line asks for once the class library is up. `compile_time` gives the time that the compilers
/// have worked so far.
pub fn start(thread: &'static Thread, compile_time: fn() -> Duration) -> JavaResult<()> {
    virtual_machine::COMPILE_TIME.get_or_init(|| compile_time);
    let diagnostics = &vm().options.diagnostics;
    let reports = [
        diagnostics.prints_given_flags.then(flags::changed_flags),
        diagnostics.prints_all_flags.then(flags::flag_table),
    ];
    reports.into_iter().flatten().for_each(|text| _ = std::io::stdout().write_all(text.as_bytes()));
    jmx_agent::start_if_asked(thread)
}
