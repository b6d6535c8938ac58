//! The natives of `System`, `Runtime`, `Shutdown` and `jdk.internal.misc.VM`.

use craton_heap::Cause;
use craton_native::{NativeClass, exports, natives, string_array};
use craton_runtime::{Handle, JavaResult, Thread, vm};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::array_copy::array_copy;

pub const SYSTEM: NativeClass = natives!("java/lang/System" {
    "registerNatives" => |_: &Thread| (),
    "arraycopy" => array_copy,
    "currentTimeMillis" => |_: &Thread| craton_leaves::current_time_millis(),
    "nanoTime" => |_: &Thread| craton_leaves::nano_time(),
    "identityHashCode" => |thread: &'static Thread, object: Option<Handle>| {
        object.map_or(0, |object| thread.identity_hash(object))
    },
});

pub const RUNTIME: NativeClass = natives!("java/lang/Runtime" {
    "freeMemory" => free_memory,
    "totalMemory" => |_: &Thread, _: Handle| vm().heap.usage().committed as i64,
    "maxMemory" => |_: &Thread, _: Handle| vm().heap.usage().max as i64,
    "gc" => |thread: &'static Thread, _: Handle| collect_on_request(thread),
});

pub const SHUTDOWN: NativeClass = natives!("java/lang/Shutdown" {
    "beforeHalt" => |_: &Thread| (),
    "halt0" => halt,
});

pub const VM: NativeClass = natives!("jdk/internal/misc/VM" {
    "initialize" => |_: &Thread| (),
    "latestUserDefinedLoader0" => latest_user_defined_loader,
    "getNanoTimeAdjustment" => |_: &Thread, offset_seconds: i64| craton_leaves::nanos_since(offset_seconds),
});

/// Servers rely on `java` doing this, as the soft limit is often 1024.
pub fn raise_descriptor_limit() {
    if vm().options.diagnostics.switch("MaxFDLimit") != Some(false) {
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

fn free_memory(_: &Thread, _: Handle) -> i64 {
    let usage = vm().heap.usage();
    usage.committed.saturating_sub(usage.used) as i64
}

pub fn collect_on_request(thread: &'static Thread) {
    if !vm().options.disable_explicit_gc {
        thread.collect(Cause::Explicit);
    }
}

fn halt(_: &Thread, status: i32) {
    vm().halt(status)
}

fn latest_user_defined_loader(thread: &'static Thread) -> Option<Handle> {
    let mut loaders = thread.activations().map(|frame| frame.method.class.loader);
    thread.loader_object(loaders.find(|loader| !loader.is_privileged())?)
}

exports!(
    fn JVM_GetVmArguments(thread: &'static Thread) -> JavaResult<Handle> {
        string_array(thread, &vm().options.input_arguments)
    }
);

#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    craton_leaves::nano_time()
}

/// The answer is kept for 20 ms, as in HotSpot, because finding it reads files.
#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> u32 {
    static LAST: parking_lot::Mutex<(i64, u32)> = parking_lot::Mutex::new((0, 0));
    let (mut last, now) = (LAST.lock(), craton_leaves::nano_time());
    if last.1 == 0 || now - last.0 > 20_000_000 {
        *last = (now, vm().options.available_processors());
    }
    last.1
}

/// At least the milliseconds since the whole heap was last examined, which is how RMI times its collections. A cycle
/// that has ended since the previous call counts as if it had ended then.
#[unsafe(no_mangle)]
extern "C" fn JVM_MaxObjectInspectionAge() -> i64 {
    /// The cycles, the uptime at the previous call, and the uptime that the latest cycle is known to follow.
    static LAST: parking_lot::Mutex<(u64, i64, i64)> = parking_lot::Mutex::new((0, 0, 0));
    let Some(stats) = Thread::current().map(|thread| thread.running(|| vm().heap.stats())) else { return i64::MAX };
    let (cycles, now) = (stats.major_cycles + stats.full_cycles, vm().started.elapsed().as_millis() as i64);
    let mut last = LAST.lock();
    *last = (cycles, now, if cycles == last.0 { last.2 } else { last.1 });
    now - last.2
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsUseContainerSupport() -> bool {
    !vm().options.ignore_container_limits
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsContainerized() -> bool {
    let unlimited = craton_options::VmOptions {
        ignore_container_limits: true,
        active_processors: vm().options.active_processors,
        ..Default::default()
    };
    let limits = |options: &craton_options::VmOptions| (options.available_memory(), options.available_processors());
    limits(&vm().options) != limits(&unlimited)
}
