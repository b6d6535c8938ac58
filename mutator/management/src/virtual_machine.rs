//! The natives of `sun.management.VMManagementImpl`: counters of the whole VM, and which features it has.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use craton_layout::root;
use craton_native::{NativeClass, natives};
use craton_options::LogTopics;
use craton_runtime::{Handle, JavaResult, THREAD_COUNTS, TIMES_STALLS, Thread, class, offset, vm};

use crate::threads::REPORTS_CPU_TIME;

const CLASS: &str = "sun/management/VMManagementImpl";

pub const MANAGEMENT: NativeClass = natives!("sun/management/VMManagementImpl" {
    "initOptionalSupportFields" => declare_support,
    "isThreadContentionMonitoringEnabled" => |_: &Thread, _: Handle| TIMES_STALLS.load(Relaxed),
    "isThreadCpuTimeEnabled" => |_: &Thread, _: Handle| REPORTS_CPU_TIME.load(Relaxed),
    "isThreadAllocatedMemoryEnabled" => |_: &Thread, _: Handle| false,
    "getVerboseClass" => |_: &Thread, _: Handle| vm().log(LogTopics::CLASS),
    "getVerboseGC" => |_: &Thread, _: Handle| vm().log(LogTopics::GC),
    "getTotalClassCount" => class_count,
    "getUnloadedClassCount" => |_: &Thread, _: Handle| vm().unloaded_classes() as i64,
    "getProcessId" => |_: &Thread, _: Handle| std::process::id() as i32,
    "getStartupTime" => |_: &Thread, _: Handle| *START_MILLIS,
    "getUptime0" => |_: &Thread, _: Handle| vm().started.elapsed().as_millis() as i64,
    "getTotalThreadCount" => |_: &Thread, _: Handle| THREAD_COUNTS.lock().started,
    "getLiveThreadCount" => |_: &Thread, _: Handle| THREAD_COUNTS.lock().live,
    "getDaemonThreadCount" => |_: &Thread, _: Handle| THREAD_COUNTS.lock().daemons,
    "getPeakThreadCount" => |_: &Thread, _: Handle| THREAD_COUNTS.lock().peak,
});

static START_MILLIS: LazyLock<i64> = LazyLock::new(|| {
    (SystemTime::now() - vm().started.elapsed()).duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
});

/// The other features stay `false`.
fn declare_support(thread: &'static Thread) -> JavaResult<()> {
    let statics = Handle::mirror(class!(thread, CLASS)?);
    for offset in [
        offset!(CLASS, "threadContentionMonitoringSupport"),
        offset!(CLASS, "currentThreadCpuTimeSupport"),
        offset!(CLASS, "otherThreadCpuTimeSupport"),
        offset!(CLASS, "objectMonitorUsageSupport"),
        offset!(CLASS, "synchronizerUsageSupport"),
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
