//! The natives of `java.lang.Thread`.

use std::ffi::CString;
use std::sync::atomic::AtomicI64;

use craton_layout::ObjRef;
use craton_native::{NativeClass, element_array, exports, is_hidden, keep_classes, natives};
use craton_runtime::{Activation, Handle, JavaResult, Thread, class, vm};

pub const THREAD: NativeClass = natives!("java/lang/Thread" {
    "registerNatives" => |_: &Thread| (),
    "currentThread" => |thread: &'static Thread| expand(thread, thread.block.current_thread.get()),
    "currentCarrierThread" => |thread: &'static Thread| expand(thread, thread.block.carrier_thread.get()),
    "setCurrentThread" => |thread: &'static Thread, _: Handle, current: Handle| thread.set_current_thread(current),
    "scopedValueCache" => |thread: &'static Thread| expand(thread, thread.block.scoped_value_cache.get()),
    "setScopedValueCache" => set_scoped_value_cache,
    // The call itself makes the object escape.
    "ensureMaterializedForStackWalk" => |_: &Thread, _: Option<Handle>| (),
    "start0" => |thread: &'static Thread, this: Handle| thread.start_thread(this),
    "yield0" => |thread: &'static Thread| thread.blocked(std::thread::yield_now),
    "sleepNanos0" => |thread: &'static Thread, nanos: i64| thread.sleep(nanos),
    "interrupt0" => interrupt,
    // Only Windows has such an event.
    "clearInterruptEvent" => |_: &Thread| (),
    "holdsLock" => |thread: &'static Thread, object: Handle| thread.holds_lock(object),
    // As in HotSpot on Linux, priorities do not reach the scheduler.
    "setPriority0" => |_: &Thread, _: Handle, _: i32| (),
    "setNativeName" => set_native_name,
    "getNextThreadIdOffset" => |_: &Thread| NEXT_THREAD_ID.as_ptr() as i64,
    "getThreads" => all_threads,
    "getStackTrace0" => stack_trace,
    "dumpThreads" => dump_threads,
});

/// Java counts it up; it starts after `Thread.PRIMORDIAL_TID`.
static NEXT_THREAD_ID: AtomicI64 = AtomicI64::new(4);

fn expand(thread: &'static Thread, compressed: u32) -> Option<Handle> {
    thread.handle(ObjRef::from_compressed(compressed))
}

fn set_scoped_value_cache(thread: &'static Thread, cache: Option<Handle>) {
    thread.block.scoped_value_cache.set(cache.map_or(0, |cache| cache.raw().compressed()));
}

fn interrupt(_: &Thread, this: Handle) {
    if let Some(target) = Thread::of_java(this) {
        target.interrupt();
    }
}

/// Only a thread can rename itself, and the first thread's name is that of the process.
fn set_native_name(thread: &'static Thread, this: Handle, name: Handle) {
    let Ok(name) = CString::new(name.string()) else { return };
    // SAFETY: `PR_SET_NAME` reads at most 16 bytes of a C string; the other calls have no preconditions.
    unsafe {
        if thread.java_thread().is_some_and(|current| current.is(this)) && libc::gettid() != libc::getpid() {
            libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        }
    }
}

fn all_threads(thread: &'static Thread) -> JavaResult<Handle> {
    let threads: Vec<_> = thread.all_threads().into_iter().map(Some).collect();
    thread.new_object_array(class!(thread, "java/lang/Thread")?, &threads)
}

/// The visible frames of each thread at one moment; `None` for one that is not alive.
fn stacks_of(thread: &'static Thread, java_threads: &[Handle]) -> Vec<Option<Vec<Activation>>> {
    let visible = |frames: &mut dyn Iterator<Item = Activation>| {
        frames.filter(|frame| !is_hidden(&frame.method)).take(vm().options.stack_trace_limit()).collect()
    };
    let stack_of = |each: Handle, threads: &[&'static Thread]| match Thread::of_java(each) {
        Some(platform) => Some(visible(&mut platform.carrier_activations())),
        None => {
            let carrier = threads.iter().find(|other| other.block.current_thread.get() == each.raw().compressed());
            carrier.map(|carrier| visible(&mut carrier.activations()))
        }
    };
    let stacks: Vec<Option<Vec<_>>> =
        thread.stop_the_world(|threads| java_threads.iter().map(|&each| stack_of(each, threads)).collect());
    stacks.iter().flatten().for_each(|frames| keep_classes(thread, frames));
    stacks
}

fn stack_trace(thread: &'static Thread, this: Handle) -> JavaResult<Option<Handle>> {
    stacks_of(thread, &[this]).pop().flatten().map(|frames| element_array(thread, &frames)).transpose()
}

fn dump_threads(thread: &'static Thread, threads: Handle) -> JavaResult<Handle> {
    let threads = (0..threads.length()).map(|index| thread.non_null(thread.element(threads, index)));
    let stacks = stacks_of(thread, &threads.collect::<JavaResult<Vec<_>>>()?);
    let traces = stacks.iter().map(|stack| stack.as_ref().map(|frames| element_array(thread, frames)).transpose());
    let trace_class = thread.array_class(class!(thread, "java/lang/StackTraceElement")?)?;
    thread.new_object_array(trace_class, &traces.collect::<JavaResult<Vec<_>>>()?)
}

exports!(
    fn JVM_GetAllThreads(thread: &'static Thread) -> JavaResult<Handle> {
        all_threads(thread)
    }
);
