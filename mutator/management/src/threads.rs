//! The natives of `sun.management.ThreadImpl`.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use craton_layout::BasicType;
use craton_native::{NativeClass, element_array, natives};
use craton_runtime::{Handle, JavaResult, Stalls, THREAD_COUNTS, TIMES_STALLS, Thread, Value, class};

use crate::snapshot::{self, Query, ThreadSnapshot, id_of};

pub static REPORTS_CPU_TIME: AtomicBool = AtomicBool::new(true);
pub static REPORTS_ALLOCATION: AtomicBool = AtomicBool::new(true);

pub const THREADS: NativeClass = natives!("sun/management/ThreadImpl" {
    "getThreadInfo1" => fill_infos,
    "dumpThreads0" => dump,
    "findMonitorDeadlockedThreads0" => |thread: &'static Thread| find_deadlocked(thread, false),
    "findDeadlockedThreads0" => |thread: &'static Thread| find_deadlocked(thread, true),
    "getThreadTotalCpuTime0" => cpu_time::<TOTAL_CLOCK>,
    "getThreadTotalCpuTime1" => cpu_times::<TOTAL_CLOCK>,
    "getThreadUserCpuTime0" => cpu_time::<USER_CLOCK>,
    "getThreadUserCpuTime1" => cpu_times::<USER_CLOCK>,
    "getThreadAllocatedMemory0" => |thread: &'static Thread, id: i64| match id {
        0 => thread.block.heap.allocated_bytes() as i64,
        _ => allocated_bytes(thread, &[id])[0],
    },
    "getThreadAllocatedMemory1" => |thread: &'static Thread, ids: Handle, results: Handle| {
        results.write_elements(0, &allocated_bytes(thread, &ids.to_vec()))
    },
    "getTotalThreadAllocatedMemory" => |thread: &'static Thread| thread.stop_the_world(|threads| {
        let live: u64 = threads.iter().map(|each| each.block.heap.allocated_bytes()).sum();
        (live + THREAD_COUNTS.lock().ended_bytes) as i64
    }),
    "setThreadAllocatedMemoryEnabled0" => |_: &Thread, enable: bool| REPORTS_ALLOCATION.store(enable, Relaxed),
    "setThreadCpuTimeEnabled0" => |_: &Thread, enable: bool| REPORTS_CPU_TIME.store(enable, Relaxed),
    "setThreadContentionMonitoringEnabled0" => |_: &Thread, enable: bool| TIMES_STALLS.store(enable, Relaxed),
    "resetContentionTimes0" => reset_stall_times,
    "resetPeakThreadCount0" => |_: &Thread| {
        let mut counts = THREAD_COUNTS.lock();
        counts.peak = counts.live;
    },
});

/// The low bits of the Linux clock IDs of a thread, whose ID is complemented in the others.
const USER_CLOCK: i32 = 0b101;
const TOTAL_CLOCK: i32 = 0b110;

/// The threads with this ID; zero stands for all.
fn threads_with_id(thread: &'static Thread, id: i64) -> impl Iterator<Item = &'static Thread> {
    thread.all_threads().into_iter().filter(move |&each| id == 0 || id_of(each) == id).filter_map(Thread::of_java)
}

fn cpu_time<const CLOCK: i32>(thread: &'static Thread, id: i64) -> i64 {
    let target = if id == 0 { Some(thread) } else { thread.scope(|| threads_with_id(thread, id).next()) };
    target.map_or(-1, |target| read_clock(target, CLOCK))
}

pub fn cpu_nanos(thread: &Thread) -> i64 {
    read_clock(thread, TOTAL_CLOCK)
}

fn read_clock(thread: &Thread, clock: i32) -> i64 {
    let os_id = thread.statistics.os_id.load(Relaxed);
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    let has_ended = os_id != 0 && unsafe { libc::clock_gettime(!os_id << 3 | clock, &mut time) } != 0;
    if has_ended { -1 } else { time.tv_sec * 1_000_000_000 + time.tv_nsec }
}

fn cpu_times<const CLOCK: i32>(thread: &'static Thread, ids: Handle, results: Handle) {
    let times: Vec<i64> = ids.to_vec().into_iter().map(|id| cpu_time::<CLOCK>(thread, id)).collect();
    results.write_elements(0, &times);
}

/// A thread's count is exact only while the thread is stopped.
fn allocated_bytes(thread: &'static Thread, ids: &[i64]) -> Vec<i64> {
    thread.stop_the_world(|threads| {
        let entry = |each: &&Thread| Some((id_of(thread.java_thread_of(each)?), each.block.heap.allocated_bytes()));
        let bytes: HashMap<_, _> = threads.iter().filter_map(entry).collect();
        ids.iter().map(|id| bytes.get(id).map_or(-1, |&bytes| bytes as i64)).collect()
    })
}

fn reset_stall_times(thread: &'static Thread, id: i64) {
    for each in threads_with_id(thread, id) {
        each.statistics.blocked.reset_time();
        each.statistics.waited.reset_time();
    }
}

/// A negative depth means no limit.
fn fill_infos(thread: &'static Thread, ids: Handle, depth: i32, results: Handle) -> JavaResult<()> {
    let infos = infos(thread, Some(ids), false, false, depth)?;
    (0..).zip(infos).for_each(|(index, info)| thread.set_element(results, index, info));
    Ok(())
}

fn dump(
    thread: &'static Thread,
    ids: Option<Handle>,
    monitors: bool,
    synchronizers: bool,
    depth: i32,
) -> JavaResult<Handle> {
    let infos = infos(thread, ids, monitors, synchronizers, depth)?;
    thread.new_object_array(class!(thread, "java/lang/management/ThreadInfo")?, &infos)
}

fn infos(
    thread: &'static Thread,
    ids: Option<Handle>,
    monitors: bool,
    synchronizers: bool,
    depth: i32,
) -> JavaResult<Vec<Option<Handle>>> {
    let query = Query { depth: usize::try_from(depth).unwrap_or(usize::MAX), with_synchronizers: synchronizers };
    let ids = ids.map(Handle::to_vec::<i64>);
    let snapshots = snapshot::take(thread, query, |each| ids.as_ref().is_none_or(|ids| ids.contains(&id_of(each))));
    let wanted: Vec<_> = match ids {
        Some(ids) => ids.into_iter().map(|id| snapshots.iter().find(|each| id_of(each.object) == id)).collect(),
        None => snapshots.iter().map(Some).collect(),
    };
    wanted.into_iter().map(|each| each.map(|each| new_info(thread, each, monitors)).transpose()).collect()
}

fn new_info(thread: &'static Thread, snapshot: &ThreadSnapshot, with_monitors: bool) -> JavaResult<Handle> {
    const IN_NATIVE: i32 = 0x0040_0000;
    const RUNNABLE: i32 = 0x4;
    let objects = |handles: &[Handle]| {
        let handles: Vec<_> = handles.iter().copied().map(Some).collect();
        thread.new_object_array(class!(thread, "java/lang/Object")?, &handles)
    };
    let millis = |stalls: &Stalls| if TIMES_STALLS.load(Relaxed) { stalls.nanos() / 1_000_000 } else { -1 };
    let activity = &snapshot.activity;
    let is_native = snapshot.status & RUNNABLE != 0
        && !std::ptr::eq(snapshot.thread, thread)
        && activity.frames.first().is_some_and(|frame| frame.method.is_native());
    let held = activity.owned_monitors().filter(|_| with_monitors);
    let (monitors, depths): (Vec<_>, Vec<_>) = held.map(|it| (it.object, it.depth.map_or(-1, |at| at as i32))).unzip();
    let statistics = &snapshot.thread.statistics;
    let arguments = [
        snapshot.object.into(),
        Value::Int(snapshot.status | if is_native { IN_NATIVE } else { 0 }),
        activity.obstacle.map(|obstacle| obstacle.object).into(),
        activity.obstacle.and_then(|obstacle| obstacle.owner).into(),
        statistics.blocked.count().into(),
        millis(&statistics.blocked).into(),
        statistics.waited.count().into(),
        millis(&statistics.waited).into(),
        element_array(thread, &activity.frames)?.into(),
        objects(&monitors)?.into(),
        thread.new_primitive_array(BasicType::Int, &depths)?.into(),
        objects(&snapshot.synchronizers)?.into(),
    ];
    let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
                      [Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    thread.construct("java/lang/management/ThreadInfo", descriptor, &arguments)
}

fn find_deadlocked(thread: &'static Thread, counts_synchronizers: bool) -> JavaResult<Handle> {
    let snapshots = snapshot::take(thread, Query { depth: 0, with_synchronizers: false }, |_| true);
    let threads: Vec<_> =
        snapshot::deadlocks(&snapshots, counts_synchronizers).iter().flatten().map(|each| Some(each.object)).collect();
    thread.new_object_array(class!(thread, "java/lang/Thread")?, &threads)
}
