//! The life of the mutator: starts the VM and the class library, runs the program, and shuts down.

mod counters;
mod flame_graph;
mod library;
mod listing;
mod profile;
mod program;
mod stats;

use craton_cache::Session;
use craton_link::Services;
use craton_options::{LogTopics, VmOptions};
use craton_runtime::{Layers, Thread, Vm, to_stderr, to_stdout, vm};

use crate::listing::Listing;

pub fn run(options: VmOptions, services: Services) -> ! {
    if options.makes_boot_snapshot {
        if let Err(reason) = craton_snapshot::check_maker(&options) {
            fail(format_args!("cannot make the boot snapshot: {reason}; see JAVA_TOOL_OPTIONS and the like too"));
        }
        craton_cache::take_writer_name();
    }
    craton_runtime::prepare_process_fence();
    let listing = Listing::of(&options);
    // Like `java`, keep the program off the process's first thread: its stack cannot take the size of `-Xss`.
    let main = Thread::os_thread("main", options.thread_stack_size()).spawn(move || run_main(options, services));
    let main = main.unwrap_or_else(|it| fail(format_args!("cannot start the main thread: {it}; try a smaller -Xss")));
    if let Some(listing) = listing {
        listing.publish();
    }
    counters::serve();
    let _ = main.join();
    fail("the main thread has ended early")
}

fn fail(reason: impl std::fmt::Display) -> ! {
    to_stdout!("Error occurred during initialization of VM\n{reason}");
    craton_perfdata::withdraw();
    std::process::exit(1)
}

fn finish_cache() {
    craton_tiering::finish();
    match vm().cache.as_ref().map(Session::finish) {
        Some(Ok(Some(mut writer))) if must_await_writer() => {
            Thread::current().map(|thread| thread.stop_the_world(|_| writer.wait()));
        }
        Some(Err(error)) if vm().log(LogTopics::CACHE) => to_stderr!("[cache] cannot write: {error}"),
        _ => {}
    }
}

/// The end of a container's first process kills all others. Its default cache is about to be thrown away anyway.
fn must_await_writer() -> bool {
    std::process::id() == 1 && std::env::var_os("CRATON_CACHE_DIR").is_some_and(|folder| !folder.is_empty())
}

/// Without an image, the file is still written, so that later runs do not try again.
fn make_snapshot(thread: &'static Thread) -> ! {
    let Some(cache) = &vm().cache else { fail("the cache cannot be used") };
    let made = craton_snapshot::make(thread, cache);
    if let Err(reason) = &made {
        to_stderr!("craton: cannot make the boot snapshot: {reason}");
    }
    craton_tiering::finish();
    let written = cache.finish().inspect_err(|error| to_stderr!("craton: cannot write the boot snapshot: {error}"));
    // SAFETY: the call is sound at any time. What `Vm::halt` does first needs classes that are no longer initialized.
    unsafe { libc::_exit((made.is_err() || written.is_err()).into()) }
}

fn run_main(options: VmOptions, services: Services) {
    let layers = Layers {
        agents: &craton_instrument::JavaAgents,
        gpu: craton_gpu::create(&options.gpu),
        monitoring: &craton_management::Management,
        natives: craton_jdk::natives(),
        tiering: craton_tiering::create(&options),
        leaf: craton_leaves::address,
        at_exit: || {
            profile::write();
            stats::write();
            craton_attach::remove_socket();
            craton_perfdata::withdraw();
            finish_cache();
        },
    };
    let vm = Vm::start(options, services, layers).unwrap_or_else(|error| fail(error));
    counters::note_start();
    profile::start();
    let thread = Thread::attach();
    if let Err(thrown) = thread.scope(|| library::start(thread)) {
        library::report_failure(thread, thread.catch(thrown));
        vm.halt(1);
    }
    if vm.options.makes_boot_snapshot {
        make_snapshot(thread);
    }
    let status = thread.scope(|| program::run(thread)).unwrap_or_else(|thrown| {
        thread.report_uncaught(thread.catch(thrown));
        1
    });
    thread.end_java_thread();
    shut_down_after_other_threads(thread);
    vm.halt(status)
}

fn shut_down_after_other_threads(thread: &'static Thread) {
    let attach = || thread.attach_java(Some("DestroyJavaVM"), None, false).map_err(|it| thread.catch(it)).is_ok();
    let is_attached = attach();
    thread.wait_for_non_daemons(is_attached.into());
    // The threads that have ended may have kept the heap full.
    if is_attached || attach() {
        // As in HotSpot, an exception during shutdown changes nothing.
        let _ = thread.call_static("java/lang/Shutdown", "shutdown", "()V", &[]);
    }
}
