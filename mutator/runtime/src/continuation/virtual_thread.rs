//! The VM's half of the state machine of `java.lang.VirtualThread`, for threads that unmount on a monitor.

use std::sync::atomic::{AtomicU32, Ordering, fence};

use craton_layout::ObjRef;
use parking_lot::{Condvar, Mutex};

use crate::monitors::Identity;
use crate::{Global, Handle, Thread, offset};

const CLASS: &str = "java/lang/VirtualThread";

const RUNNING: u32 = 2;
const BLOCKING: u32 = 12;
const BLOCKED: u32 = 13;
const WAITING: u32 = 15;
const WAIT: u32 = 16;
const TIMED_WAITING: u32 = 17;
const TIMED_WAIT: u32 = 18;

/// The threads that the class library's unblocker has yet to take; each has `onWaitingList` set.
static UNBLOCKED: Mutex<Vec<Global>> = Mutex::new(Vec::new());
static UNBLOCKED_ADDED: Condvar = Condvar::new();

fn state(thread: Handle) -> &'static AtomicU32 {
    // SAFETY: the reference is fresh, and callers are done with the field before the next safepoint.
    unsafe { thread.raw().word(offset!(CLASS, "state")) }
}

pub(crate) fn set_blocking(thread: Handle) {
    state(thread).store(BLOCKING, Ordering::SeqCst);
}

pub(crate) fn set_waiting(thread: Handle, millis: u64) {
    thread.set(offset!(CLASS, "timeout"), millis);
    state(thread).store(if millis == 0 { WAITING } else { TIMED_WAITING }, Ordering::SeqCst);
}

/// A thread that is still unmounting sees the flag, and makes the transition itself.
pub(crate) fn set_notified(thread: Handle) {
    thread.set(offset!(CLASS, "notified"), 1u8);
    fence(Ordering::SeqCst);
    let block = |state| matches!(state, WAIT | TIMED_WAIT).then_some(BLOCKED);
    let _ = state(thread).fetch_update(Ordering::SeqCst, Ordering::SeqCst, block);
}

/// The monitor's lock is held, as it is for `set_notified`.
pub(crate) fn take_notified(thread: Handle) -> bool {
    let was_notified = thread.get::<u8>(offset!(CLASS, "notified")) != 0;
    thread.set(offset!(CLASS, "notified"), 0u8);
    was_notified
}

/// Has the thread scheduled again.
pub(crate) fn unblock(thread: Handle) {
    let mut unblocked = UNBLOCKED.lock();
    fence(Ordering::SeqCst);
    if thread.get::<u8>(offset!(CLASS, "onWaitingList")) == 0 {
        thread.set(offset!(CLASS, "onWaitingList"), 1u8);
        unblocked.push(Global::new(thread));
        UNBLOCKED_ADDED.notify_one();
    }
}

impl Thread {
    /// Waits for virtual threads to unblock, and gives them as a list through `next`.
    pub fn take_unblocked_virtual_threads(&self) -> Option<Handle> {
        let unblocked = self.blocked(|| {
            let mut unblocked = UNBLOCKED.lock();
            UNBLOCKED_ADDED.wait_while(&mut unblocked, |unblocked| unblocked.is_empty());
            std::mem::take(&mut *unblocked)
        });
        unblocked.into_iter().rev().fold(None, |next, root| {
            let thread = self.local(root.handle());
            root.release();
            self.set_ref(thread, offset!(CLASS, "next"), next);
            Some(thread)
        })
    }

    /// Mounts a virtual thread, or with the carrier itself unmounts it.
    pub fn set_current_thread(&self, thread: Handle) {
        self.inflate_fast_locks();
        self.block.current_thread.set(thread.raw().compressed());
    }

    /// Who owns the locks that this thread takes.
    pub(crate) fn identity(&self) -> Identity {
        let id = || self.scope(|| Some(self.mounted_thread()?.get(offset!("java/lang/Thread", "tid"))));
        self.carries_virtual_thread().then(id).flatten().map_or(Identity::platform(self), Identity::virtual_thread)
    }

    /// The virtual thread that this thread carries.
    pub(crate) fn mounted_thread(&self) -> Option<Handle> {
        self.handle(ObjRef::from_compressed(self.block.current_thread.get()).filter(|_| self.carries_virtual_thread()))
    }

    pub fn carries_virtual_thread(&self) -> bool {
        self.block.current_thread.get() != self.block.carrier_thread.get()
    }

    /// The mounted thread, with a plan for freezing it, if it can unmount in this runtime call.
    pub(crate) fn plan_unmount(&self) -> Option<(Handle, super::Plan)> {
        let thread = self.mounted_thread().filter(|&thread| state(thread).load(Ordering::Relaxed) == RUNNING)?;
        match self.plan_freeze() {
            Ok(plan) => Some((thread, plan.ok().filter(|plan| plan.is_virtual_thread)?)),
            // With no memory for its frames, the thread keeps its carrier.
            Err(thrown) => {
                self.catch(thrown);
                None
            }
        }
    }
}
