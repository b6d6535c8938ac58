//! The native of `jdk.internal.vm.ThreadSnapshot`, from which the JDK makes dumps that include virtual threads.

use craton_native::{NativeClass, element_array, natives};
use craton_runtime::{Handle, JavaResult, Thread, class, offset};

use crate::snapshot::{self, Wait};

const CLASS: &str = "jdk/internal/vm/ThreadSnapshot";
const LOCK: &str = "jdk/internal/vm/ThreadSnapshot$ThreadLock";
/// A JVMTI status for each `Thread.State` of a live thread, by its ordinal.
const STATUSES: [Option<i32>; 6] = [None, Some(0x5), Some(0x401), Some(0x91), Some(0xa1), None];

pub const SNAPSHOT: NativeClass = natives!("jdk/internal/vm/ThreadSnapshot" {
    "create" => create,
});

/// `null` if the thread is not alive.
fn create(thread: &'static Thread, subject: Handle) -> JavaResult<Option<Handle>> {
    let Some(activity) = snapshot::activity_of(thread, subject) else { return Ok(None) };
    let state = thread.call_virtual("threadState", "()Ljava/lang/Thread$State;", &[subject.into()])?;
    let Some(status) = STATUSES[thread.call_virtual("ordinal", "()I", &[state])?.int() as usize] else {
        return Ok(None);
    };
    let result = thread.new_instance(class!(thread, CLASS)?)?;
    thread.set_ref(result, offset!(CLASS, "name"), thread.get_ref(subject, offset!("java/lang/Thread", "name")));
    result.set(offset!(CLASS, "threadStatus"), status);
    if subject.is_instance_of_named("java/lang/VirtualThread") {
        let carrier = thread.get_ref(subject, offset!("java/lang/VirtualThread", "carrierThread"));
        thread.set_ref(result, offset!(CLASS, "carrierThread"), carrier);
    }
    // This decides whether each element names its loader and its module's version.
    let descriptor = "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;";
    let elements = element_array(thread, &activity.frames)?.into();
    let elements = thread.call_static("java/lang/StackTraceElement", "of", descriptor, &[elements])?;
    thread.set_ref(result, offset!(CLASS, "stackTrace"), elements.handle());
    let new_lock = |held: &snapshot::Held| {
        let lock = thread.new_instance(class!(thread, LOCK)?)?;
        lock.set(offset!(LOCK, "depth"), held.depth.map_or(-1, |depth| depth as i32));
        thread.set_ref(lock, offset!(LOCK, "obj"), Some(held.object));
        Ok(Some(lock))
    };
    let locks = activity.monitors.iter().map(new_lock).collect::<JavaResult<Vec<_>>>()?;
    thread.set_ref(result, offset!(CLASS, "locks"), Some(thread.new_object_array(class!(thread, LOCK)?, &locks)?));
    if let Some(obstacle) = activity.obstacle {
        let ordinal = match obstacle.kind {
            Wait::Parked => 0,
            Wait::Entering => 1,
            Wait::Notification => 2,
        };
        result.set::<i32>(offset!(CLASS, "blockerTypeOrdinal"), ordinal);
        thread.set_ref(result, offset!(CLASS, "blockerObject"), Some(obstacle.object));
    }
    Ok(Some(result))
}
