//! What every platform thread is doing at one moment, and the deadlocks among them.

use craton_layout::ObjRef;
use craton_native::is_hidden;
use craton_runtime::{Activation, Handle, LockState, Thread, offset};

const THREAD: &str = "java/lang/Thread";
const SYNCHRONIZER: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";
/// Bits of a thread's status.
const WAITING: i32 = 0x91;
const PARKED: i32 = 0x200;

pub struct ThreadSnapshot {
    pub thread: &'static Thread,
    pub object: Handle,
    /// JVMTI's bits.
    pub status: i32,
    pub frames: Vec<Activation>,
    pub obstacle: Option<Obstacle>,
    pub monitors: Vec<Handle>,
    pub synchronizers: Vec<Handle>,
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

pub fn id_of(java_thread: Handle) -> i64 {
    java_thread.get(offset!(THREAD, "tid"))
}

/// With up to `depth` frames each. Finding the synchronizers walks the whole heap.
pub fn take(current: &'static Thread, depth: usize, finds_synchronizers: bool) -> Vec<ThreadSnapshot> {
    current.stop_the_world(|threads| {
        let locks = current.lock_states(threads);
        let mut owned = Vec::new();
        if finds_synchronizers {
            current.for_each_reachable(threads, |object| {
                let is_owned =
                    current.scope(|| current.handle(Some(object)).and_then(|lock| owner_of(current, lock)).is_some());
                owned.extend(current.handle(is_owned.then_some(object)));
            });
        }
        let snapshot = |&thread: &&'static Thread| {
            let object = current.java_thread_of(thread).filter(|&object| is_platform(current, object))?;
            let holder = current.get_ref(object, offset!(THREAD, "holder"))?;
            let status = holder.get(offset!("java/lang/Thread$FieldHolder", "threadStatus"));
            // As in HotSpot, a carrier appears to wait for its virtual thread.
            let mounted = current.handle(ObjRef::from_compressed(thread.block.current_thread.get()));
            let (status, obstacle) = match mounted.filter(|_| thread.carries_virtual_thread()) {
                Some(object) => (WAITING, Some(Obstacle { object, kind: Wait::Notification, owner: Some(object) })),
                None => (
                    status,
                    monitor_obstacle(current, thread, &locks).or_else(|| park_obstacle(current, object, status)),
                ),
            };
            let held = locks.iter().filter(|lock| lock.owner.is_some_and(|owner| std::ptr::eq(owner, thread)));
            let is_own = |&lock: &Handle| owner_of(current, lock).is_some_and(|owner| owner.is(object));
            Some(ThreadSnapshot {
                thread,
                object,
                status,
                frames: thread.carrier_activations().filter(|frame| !is_hidden(&frame.method)).take(depth).collect(),
                obstacle,
                monitors: held.map(|lock| lock.object).collect(),
                synchronizers: owned.iter().copied().filter(is_own).collect(),
            })
        };
        threads.iter().filter_map(snapshot).collect()
    })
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

fn park_obstacle(current: &'static Thread, java_thread: Handle, status: i32) -> Option<Obstacle> {
    let object = current.get_ref(java_thread, offset!(THREAD, "parkBlocker")).filter(|_| status & PARKED != 0)?;
    Some(Obstacle { object, kind: Wait::Parked, owner: owner_of(current, object) })
}

/// The threads that wait for each other in a cycle, through monitors and, if asked, through synchronizers.
pub fn deadlocked(snapshots: &[ThreadSnapshot], counts_synchronizers: bool) -> Vec<&ThreadSnapshot> {
    let counts =
        |obstacle: &Obstacle| obstacle.kind == Wait::Entering || counts_synchronizers && obstacle.kind == Wait::Parked;
    let awaited = |snapshot: &ThreadSnapshot| {
        let owner = snapshot.obstacle.filter(counts)?.owner?;
        snapshots.iter().position(|other| other.object.is(owner))
    };
    on_cycles(&snapshots.iter().map(awaited).collect::<Vec<_>>()).map(|index| &snapshots[index]).collect()
}

fn on_cycles(next: &[Option<usize>]) -> impl Iterator<Item = usize> {
    let path = |start: usize| std::iter::successors(next[start], |&node| next[node]).take(next.len());
    (0..next.len()).filter(move |&start| path(start).any(|node| node == start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_only_waits_for_a_cycle_is_not_on_it() {
        assert_eq!(on_cycles(&[Some(1), Some(2), Some(1), None, Some(3)]).collect::<Vec<_>>(), [1, 2]);
    }
}
