//! What threads are doing at one moment, and the deadlocks among them.
//!
//! Invariant: the classes of a snapshot's frames are kept until the caller's scope ends.

use craton_layout::ObjRef;
use craton_native::{is_hidden, keep_classes};
use craton_runtime::{Activation, FrameView, Handle, LockState, Thread, offset, vm};

const THREAD: &str = "java/lang/Thread";
const VIRTUAL_THREAD: &str = "java/lang/VirtualThread";
const SYNCHRONIZER: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";
/// Bits of a thread's status.
const WAITING: i32 = 0x91;
const PARKED: i32 = 0x200;

/// Of a platform thread.
pub struct ThreadSnapshot {
    pub thread: &'static Thread,
    pub object: Handle,
    /// Its `Thread.FieldHolder`.
    pub holder: Handle,
    /// JVMTI's bits.
    pub status: i32,
    pub activity: Activity,
    /// The virtual thread that it carries.
    pub mounted: Option<(Handle, Activity)>,
    pub synchronizers: Vec<Handle>,
}

#[derive(Default)]
pub struct Activity {
    pub frames: Vec<Activation>,
    pub obstacle: Option<Obstacle>,
    /// With one that `Object.wait` has released.
    pub monitors: Vec<Held>,
}

pub struct Held {
    pub object: Handle,
    /// The index of the frame that has locked it, unless native code has.
    pub depth: Option<usize>,
}

/// The object that a thread is waiting for.
#[derive(Clone, Copy)]
pub struct Obstacle {
    pub object: Handle,
    pub kind: Wait,
    /// A `java.lang.Thread`.
    pub owner: Option<Handle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Entering,
    Notification,
    Parked,
}

#[derive(Clone, Copy)]
pub struct Query {
    /// The most frames of each thread.
    pub depth: usize,
    /// Finding them walks the whole heap.
    pub with_synchronizers: bool,
}

impl Obstacle {
    /// As in HotSpot, a carrier appears to wait for its virtual thread.
    pub fn is_mounted_thread(&self) -> bool {
        self.kind == Wait::Notification
            && self.object.is_instance_of_named(VIRTUAL_THREAD)
            && self.owner.is_some_and(|it| it.is(self.object))
    }
}

impl Activity {
    pub fn owned_monitors(&self) -> impl Iterator<Item = &Held> {
        let is_released =
            |held: &Held| self.obstacle.is_some_and(|it| it.kind != Wait::Parked && it.object.is(held.object));
        self.monitors.iter().filter(move |held| !is_released(held))
    }

    fn read(
        current: &Thread,
        views: impl Iterator<Item = FrameView>,
        depth: usize,
        obstacle: Option<Obstacle>,
    ) -> Activity {
        let mut activity = Activity { obstacle, ..Activity::default() };
        for view in views.filter(|view| !is_hidden(&view.activation.method)).take(depth) {
            let depth = Some(activity.frames.len());
            activity.monitors.extend(current.locks_of(&view).into_iter().map(|object| Held { object, depth }));
            activity.frames.push(view.activation);
        }
        keep_classes(current, &activity.frames);
        activity
    }
}

pub fn id_of(java_thread: Handle) -> i64 {
    java_thread.get(offset!(THREAD, "tid"))
}

/// Of the platform threads that are wanted.
pub fn take(current: &'static Thread, query: Query, is_wanted: impl Fn(Handle) -> bool) -> Vec<ThreadSnapshot> {
    current.stop_the_world(|threads| {
        let locks = current.lock_states(threads);
        let owned = if query.with_synchronizers { owned_synchronizers(current, threads) } else { Vec::new() };
        let snapshot = |&thread: &&'static Thread| {
            let object = current.java_thread_of(thread).filter(|&it| is_platform(current, it) && is_wanted(it))?;
            let is_own = |&lock: &Handle| owner_of(current, lock).is_some_and(|owner| owner.is(object));
            let synchronizers = owned.iter().copied().filter(is_own).collect();
            Some(ThreadSnapshot { synchronizers, ..of_platform(current, thread, object, &locks, query.depth)? })
        };
        threads.iter().filter_map(snapshot).collect()
    })
}

/// Of any thread that has started.
pub fn activity_of(current: &'static Thread, subject: Handle) -> Option<Activity> {
    let depth = vm().options.stack_trace_limit();
    current.stop_the_world(|threads| {
        let mounts = |thread: &&&Thread| thread.block.current_thread.get() == subject.raw().compressed();
        match (Thread::of_java(subject), threads.iter().find(mounts)) {
            (Some(thread), _) => {
                Some(of_platform(current, thread, subject, &current.lock_states(threads), depth)?.activity)
            }
            (None, Some(carrier)) => Some(of_mounted(current, carrier, subject, &current.lock_states(threads), depth)),
            (None, None) => subject.is_instance_of_named(VIRTUAL_THREAD).then(|| of_unmounted(current, subject, depth)),
        }
    })
}

fn of_platform(
    current: &'static Thread,
    thread: &'static Thread,
    object: Handle,
    locks: &[LockState],
    depth: usize,
) -> Option<ThreadSnapshot> {
    let holder = current.get_ref(object, offset!(THREAD, "holder"))?;
    let status = holder.get::<i32>(offset!("java/lang/Thread$FieldHolder", "threadStatus"));
    let mounted = current.handle(ObjRef::from_compressed(thread.block.current_thread.get()));
    let mounted = mounted.filter(|_| thread.carries_virtual_thread());
    let (status, obstacle) = match mounted {
        Some(object) => (WAITING, Some(Obstacle { object, kind: Wait::Notification, owner: Some(object) })),
        None if status & PARKED != 0 => (status, park_obstacle(current, object)),
        None => (status, monitor_obstacle(current, thread, locks)),
    };
    let mut activity = Activity::read(current, thread.carrier_views(), depth, obstacle);
    for lock in locks.iter().filter(|lock| lock.owner.is_some_and(|owner| std::ptr::eq(owner, thread))) {
        if !activity.monitors.iter().any(|held| held.object.is(lock.object)) {
            activity.monitors.push(Held { object: lock.object, depth: None });
        }
    }
    let mounted = mounted.map(|mounted| (mounted, of_mounted(current, thread, mounted, locks, depth)));
    Some(ThreadSnapshot { thread, object, holder, status, activity, mounted, synchronizers: Vec::new() })
}

fn of_mounted(
    current: &'static Thread,
    carrier: &Thread,
    object: Handle,
    locks: &[LockState],
    depth: usize,
) -> Activity {
    let obstacle = monitor_obstacle(current, carrier, locks).or_else(|| park_obstacle(current, object));
    with_frozen(current, object, carrier.views().filter(|view| !view.is_frozen()), depth, obstacle)
}

fn of_unmounted(current: &'static Thread, object: Handle, depth: usize) -> Activity {
    let monitor = continuation_of(current, object).and_then(|continuation| current.awaited_monitor(continuation));
    let is_notified = || object.get::<u8>(offset!(VIRTUAL_THREAD, "notified")) != 0;
    let obstacle = monitor.map(|(monitor, is_waiting)| {
        let kind = if is_waiting && !is_notified() { Wait::Notification } else { Wait::Entering };
        Obstacle { object: monitor, kind, owner: None }
    });
    with_frozen(current, object, std::iter::empty(), depth, obstacle.or_else(|| park_obstacle(current, object)))
}

/// A virtual thread without a continuation has all its frames on the stack.
fn with_frozen(
    current: &'static Thread,
    object: Handle,
    on_stack: impl Iterator<Item = FrameView>,
    depth: usize,
    obstacle: Option<Obstacle>,
) -> Activity {
    let read = |frozen: Vec<FrameView>| Activity::read(current, on_stack.chain(frozen), depth, obstacle);
    match continuation_of(current, object) {
        Some(continuation) => current.with_frozen_views(continuation, read),
        None => read(Vec::new()),
    }
}

fn continuation_of(current: &'static Thread, object: Handle) -> Option<Handle> {
    object.is_instance_of_named(VIRTUAL_THREAD).then(|| current.get_ref(object, offset!(VIRTUAL_THREAD, "cont")))?
}

fn owned_synchronizers(current: &'static Thread, threads: &[&'static Thread]) -> Vec<Handle> {
    let (mut owned, class) = (Vec::new(), craton_layout::root().boot_class(SYNCHRONIZER));
    current.for_each_reachable(threads, |object, _| {
        // SAFETY: nothing moves while the world is stopped.
        let actual = unsafe { object.class() };
        if class.is_some_and(|class| actual.is_subtype_of(class))
            && current.scope(|| current.handle(Some(object)).and_then(|lock| owner_of(current, lock)).is_some())
        {
            // It may be only weakly reachable.
            craton_heap::keep_alive(&current.block.heap, object);
            owned.extend(current.handle(Some(object)));
        }
    });
    owned
}

/// A thread that is attaching has no name yet.
fn is_platform(current: &'static Thread, object: Handle) -> bool {
    !object.is_instance_of_named("java/lang/BaseVirtualThread")
        && current.get_ref(object, offset!(THREAD, "name")).is_some()
}

fn owner_of(current: &'static Thread, object: Handle) -> Option<Handle> {
    object
        .is_instance_of_named(SYNCHRONIZER)
        .then(|| current.get_ref(object, offset!(SYNCHRONIZER, "exclusiveOwnerThread")))?
}

fn monitor_obstacle(current: &'static Thread, thread: &Thread, locks: &[LockState]) -> Option<Obstacle> {
    locks.iter().find_map(|lock| {
        let queues = [(&lock.entering, Wait::Entering), (&lock.waiting, Wait::Notification)];
        let (_, kind) =
            queues.into_iter().find(|(queue, _)| queue.iter().any(|&queued| std::ptr::eq(queued, thread)))?;
        Some(Obstacle { object: lock.object, kind, owner: lock.owner.and_then(|owner| current.java_thread_of(owner)) })
    })
}

fn park_obstacle(current: &'static Thread, java_thread: Handle) -> Option<Obstacle> {
    let object = current.get_ref(java_thread, offset!(THREAD, "parkBlocker"))?;
    Some(Obstacle { object, kind: Wait::Parked, owner: owner_of(current, object) })
}

/// The cycles of threads that wait for each other, through monitors and, if asked, through synchronizers.
pub fn deadlocks(snapshots: &[ThreadSnapshot], counts_synchronizers: bool) -> Vec<Vec<&ThreadSnapshot>> {
    let counts =
        |obstacle: &Obstacle| obstacle.kind == Wait::Entering || counts_synchronizers && obstacle.kind == Wait::Parked;
    let awaited = |snapshot: &ThreadSnapshot| {
        let owner = snapshot.activity.obstacle.filter(counts)?.owner?;
        snapshots.iter().position(|other| other.object.is(owner))
    };
    let cycles = cycles(&snapshots.iter().map(awaited).collect::<Vec<_>>());
    cycles.into_iter().map(|cycle| cycle.into_iter().map(|index| &snapshots[index]).collect()).collect()
}

fn cycles(next: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut is_seen = vec![false; next.len()];
    let from = |start: usize| {
        let nodes = std::iter::successors(Some(start), |&node| next[node]);
        let mut path: Vec<_> = nodes.take_while(|&node| !std::mem::replace(&mut is_seen[node], true)).collect();
        let closing = next[*path.last()?]?;
        Some(path.split_off(path.iter().position(|&node| node == closing)?))
    };
    (0..next.len()).filter_map(from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_only_waits_for_a_cycle_is_not_on_it() {
        assert_eq!(cycles(&[Some(1), Some(2), Some(1), None, Some(3), Some(2), Some(6)]), [vec![1, 2], vec![6]]);
    }
}
