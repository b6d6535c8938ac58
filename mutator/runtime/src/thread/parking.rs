//! Sleeping, parking and interruption.

use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::time::{Duration, Instant};

use rustix::thread::futex;

use super::{Stalls, Thread, ThreadStatistics};
use crate::{Handle, JavaResult, offset};

/// A permit that one thread waits for. Waits may end early.
#[derive(Default)]
pub(crate) struct Event(AtomicU32);

impl Event {
    const EMPTY: u32 = 0;
    const SIGNALLED: u32 = 1;
    const WAITING: u32 = 2;

    pub fn signal(&self) {
        if self.0.swap(Self::SIGNALLED, Ordering::SeqCst) == Self::WAITING {
            let _ = futex::wake(&self.0, futex::Flags::PRIVATE, 1);
        }
    }

    pub fn take(&self) -> bool {
        self.0.swap(Self::EMPTY, Ordering::SeqCst) == Self::SIGNALLED
    }

    pub fn wait(&self, timeout: Option<Duration>) {
        if self.0.compare_exchange(Self::EMPTY, Self::WAITING, Ordering::SeqCst, Ordering::SeqCst).is_ok() {
            let timeout = timeout.and_then(|timeout| futex::Timespec::try_from(timeout).ok());
            let _ = futex::wait(&self.0, futex::Flags::PRIVATE, Self::WAITING, timeout.as_ref());
        }
        self.take();
    }
}

/// The values of `Thread.FieldHolder.threadStatus`, which are JVMTI's.
#[derive(Clone, Copy)]
pub(crate) enum Status {
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    WaitingTimed = 0x1a1,
    Parked = 0x291,
    ParkedTimed = 0x2a1,
    Blocked = 0x401,
}

impl Thread {
    pub(super) fn set_status_of(&self, thread: Handle, status: Status) {
        if let Some(holder) = self.get_ref(thread, offset!("java/lang/Thread", "holder")) {
            holder.set(offset!("java/lang/Thread$FieldHolder", "threadStatus"), status as i32);
        }
    }

    /// Changes the status of `target`, which is this thread or one that waits on a monitor that this one owns.
    pub(crate) fn set_status(&self, target: &Thread, status: Status) {
        self.scope(|| self.java_thread_of(target).inspect(|&object| self.set_status_of(object, status)).is_some());
        let ThreadStatistics { blocked, waited, .. } = &target.statistics;
        match status {
            Status::Runnable | Status::Terminated => [blocked, waited].into_iter().for_each(Stalls::end),
            Status::Blocked => {
                waited.end();
                blocked.begin();
            }
            _ => waited.begin(),
        }
    }

    pub(crate) fn with_status<T>(&self, status: Status, work: impl FnOnce() -> T) -> T {
        self.set_status(self, status);
        let result = work();
        self.set_status(self, Status::Runnable);
        result
    }

    pub fn is_interrupted(&self) -> bool {
        fence(Ordering::SeqCst);
        let flag = |thread: Handle| thread.get::<u8>(offset!("java/lang/Thread", "interrupted")) != 0;
        self.scope(|| self.java_thread().is_some_and(flag))
    }

    /// Clears the interrupt, if there is one, and throws for it.
    pub(crate) fn check_interrupt(&self, message: Option<&str>) -> JavaResult<()> {
        const EXCEPTION: &str = "java/lang/InterruptedException";
        let Some(thread) = self.is_interrupted().then(|| self.java_thread()).flatten() else { return Ok(()) };
        thread.set(offset!("java/lang/Thread", "interrupted"), 0u8);
        Err(message.map_or_else(|| self.throw_plain(EXCEPTION), |message| self.throw(EXCEPTION, message)))
    }

    /// Wakes the thread, whose interrupt flag is set already.
    pub fn interrupt(&self) {
        self.wake.signal();
        self.permit.signal();
    }

    pub fn sleep(&self, nanos: i64) -> JavaResult<()> {
        let Ok(nanos) = u64::try_from(nanos) else {
            return Err(self.throw("java/lang/IllegalArgumentException", "nanosecond timeout value out of range"));
        };
        let start = Instant::now();
        if nanos == 0 {
            self.blocked(std::thread::yield_now);
        }
        self.with_status(Status::Sleeping, || {
            while !self.is_interrupted()
                && let Some(left) = Duration::from_nanos(nanos).checked_sub(start.elapsed())
            {
                self.blocked(|| self.wake.wait(Some(left)));
            }
        });
        self.check_interrupt(Some("sleep interrupted"))
    }

    pub fn park(&self, timeout: Option<Duration>) {
        if !self.permit.take() && !self.is_interrupted() {
            let status = if timeout.is_some() { Status::ParkedTimed } else { Status::Parked };
            self.with_status(status, || self.blocked(|| self.permit.wait(timeout)));
        }
    }

    pub fn unpark(&self) {
        self.permit.signal();
    }
}
