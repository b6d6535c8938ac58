//! The natives of `sun.management.VMManagementImpl`: counters of the whole VM, and which features it has.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use craton_layout::root;
use craton_native::{NativeClass, natives};
use craton_options::LogTopics;
use craton_runtime::{Handle, JavaResult, THREAD_COUNTS, TIMES_STALLS, Thread, class, offset, vm};

use crate::threads::{REPORTS_ALLOCATION, REPORTS_CPU_TIME};

const CLASS: &str = "sun/management/VMManagementImpl";

pub static COMPILE_TIME: OnceLock<fn() -> Duration> = OnceLock::new();

pub const MANAGEMENT: NativeClass = natives!("sun/management/VMManagementImpl" {
    "initOptionalSupportFields" => declare_support,
    "isThreadContentionMonitoringEnabled" => |_: &Thread, _: Handle| TIMES_STALLS.load(Relaxed),
    "isThreadCpuTimeEnabled" => |_: &Thread, _: Handle| REPORTS_CPU_TIME.load(Relaxed),
    "isThreadAllocatedMemoryEnabled" => |_: &Thread, _: Handle| REPORTS_ALLOCATION.load(Relaxed),
    "getVerboseClass" => |_: &Thread, _: Handle| vm().log(LogTopics::CLASS),
    "getVerboseGC" => |_: &Thread, _: Handle| vm().log(LogTopics::GC),
    "getTotalClassCount" => class_count,
    "getUnloadedClassCount" => |_: &Thread, _: Handle| vm().unloaded_classes() as i64,
    "getTotalCompileTime" => |_: &Thread, _: Handle| COMPILE_TIME.get().map_or(0, |time| time().as_millis() as i64),
    "getProcessId" => |_: &Thread, _: Handle| std::process::id() as i32,
    "getStartupTime" => |_: &Thread, _: Handle| start_millis(),
    "getUptime0" => |_: &Thread, _: Handle| vm().started.elapsed().as_millis() as i64,
    "getTotalThreadCount" => |_: &Thread, _: Handle| THREAD_COUNTS.lock().started,
    "getLiveThreadCount" => |_: &Thread, _: Handle| THREAD_COUNTS.lock().live,
    "getDaemonThreadCount" => |_: &Thread, _: Handle| THREAD_COUNTS.lock().daemons,
    "getPeakThreadCount" => |_: &Thread, _: Handle| THREAD_COUNTS.lock().peak,
});

pub const CLASS_LOADING: NativeClass = natives!("sun/management/ClassLoadingImpl" {
    "setVerboseClass" => |thread: &'static Thread, on: bool| keep_logging(thread, LogTopics::CLASS, on),
});

/// Since the epoch.
pub fn start_millis() -> i64 {
    static MILLIS: LazyLock<i64> = LazyLock::new(|| {
        (SystemTime::now() - vm().started.elapsed()).duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
    });
    *MILLIS
}

/// Refuses to change what is logged.
pub fn keep_logging(thread: &'static Thread, topic: LogTopics, on: bool) -> JavaResult<()> {
    let refusal = "Craton cannot change what it logs while it runs; use -verbose or --log";
    if vm().log(topic) == on { Ok(()) } else { Err(thread.throw("java/lang/UnsupportedOperationException", refusal)) }
}

fn declare_support(thread: &'static Thread) -> JavaResult<()> {
    let statics = Handle::mirror(class!(thread, CLASS)?);
    for offset in [
        offset!(CLASS, "compTimeMonitoringSupport"),
        offset!(CLASS, "threadContentionMonitoringSupport"),
        offset!(CLASS, "currentThreadCpuTimeSupport"),
        offset!(CLASS, "otherThreadCpuTimeSupport"),
        offset!(CLASS, "objectMonitorUsageSupport"),
        offset!(CLASS, "synchronizerUsageSupport"),
        offset!(CLASS, "threadAllocatedMemorySupport"),
        offset!(CLASS, "gcNotificationSupport"),
        offset!(CLASS, "remoteDiagnosticCommandsSupport"),
    ] {
        statics.set(offset, 1u8);
    }
    Ok(())
}

fn class_count(_: &Thread, _: Handle) -> i64 {
    root().classes().filter(|class| !class.is_array() && !class.is_primitive() && class.version_of.is_none()).count()
        as i64
        + vm().unloaded_classes() as i64
}
