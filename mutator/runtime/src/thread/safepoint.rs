//! Stops all threads. A thread is *running*, and may touch the heap, or *safe*, and may not.
//!
//! Invariant: whoever stops the world holds `THREADS` throughout, so only a safe thread may wait for that lock.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use rustix::thread::futex;

use super::Thread;

pub(super) const SAFE: u32 = 1;
const STOP: u32 = 2;
/// The thread sleeps on its state word.
const SLEEPING: u32 = 4;

/// How long the stopper spins before it sleeps; running threads usually poll within a microsecond.
const SPINS: u32 = 500;

pub(super) static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());
/// How many threads have been asked to stop, and still run.
static STILL_RUNNING: AtomicU32 = AtomicU32::new(0);

impl Thread {
    /// Runs `work` in the safe state: native code, or a wait.
    #[inline]
    pub fn blocked<T>(&self, work: impl FnOnce() -> T) -> T {
        self.enter_safe();
        let result = work();
        self.leave_safe();
        result
    }

    /// Runs `work` in the running state, on a thread that is safe.
    #[inline]
    pub fn running<T>(&self, work: impl FnOnce() -> T) -> T {
        self.leave_safe();
        let result = work();
        self.enter_safe();
        result
    }

    pub(crate) fn is_running(&self) -> bool {
        self.state.load(Ordering::Relaxed) & SAFE == 0
    }

    /// Lets a waiting safepoint happen.
    #[inline]
    pub fn poll(&self) {
        if self.state.load(Ordering::Relaxed) & STOP != 0 {
            self.blocked(|| ());
        }
    }

    #[inline]
    pub fn enter_safe(&self) {
        // The bit is clear, and unlike `or`, `add` gives the old value in one instruction.
        if self.state.fetch_add(SAFE, Ordering::AcqRel) & STOP != 0 && STILL_RUNNING.fetch_sub(1, Ordering::AcqRel) == 1
        {
            let _ = futex::wake(&STILL_RUNNING, futex::Flags::PRIVATE, 1);
        }
    }

    #[inline]
    pub fn leave_safe(&self) {
        while let Err(state) = self.state.compare_exchange(SAFE, 0, Ordering::AcqRel, Ordering::Acquire) {
            self.sleep_while_stopped(state);
        }
    }

    #[cold]
    fn sleep_while_stopped(&self, state: u32) {
        assert!(state & SAFE != 0, "the thread is running already");
        if self.state.compare_exchange(state, state | SLEEPING, Ordering::AcqRel, Ordering::Acquire).is_ok() {
            let _ = futex::wait(&self.state, futex::Flags::PRIVATE, state | SLEEPING, None);
        }
    }

    /// Runs `work` while every other thread is safe. It gets all threads, this one included, and must not reach a
    /// safepoint itself.
    pub fn stop_the_world<T>(&self, work: impl FnOnce(&[&'static Thread]) -> T) -> T {
        self.stop_the_world_if(|| true, work).expect("the condition holds")
    }

    /// The same, if `is_needed` still holds once it is this thread's turn.
    pub(crate) fn stop_the_world_if<T>(
        &self,
        is_needed: impl FnOnce() -> bool,
        work: impl FnOnce(&[&'static Thread]) -> T,
    ) -> Option<T> {
        let threads = self.blocked(|| THREADS.lock());
        if !is_needed() {
            return None;
        }
        let others = || threads.iter().filter(|&&other| !std::ptr::eq(other, self));
        for other in others() {
            STILL_RUNNING.fetch_add(1, Ordering::AcqRel);
            if other.state.fetch_or(STOP, Ordering::SeqCst) & SAFE != 0 {
                STILL_RUNNING.fetch_sub(1, Ordering::AcqRel);
            }
            other.block.stack_limit.store(usize::MAX, Ordering::SeqCst);
        }
        let mut spins = 0;
        while let running @ 1.. = STILL_RUNNING.load(Ordering::Acquire) {
            spins += 1;
            if spins < SPINS {
                std::hint::spin_loop();
            } else {
                let _ = futex::wait(&STILL_RUNNING, futex::Flags::PRIVATE, running, None);
            }
        }
        let result = work(&threads);
        for other in others() {
            if !other.has_access_fault.load(Ordering::Relaxed) {
                other.block.stack_limit.store(other.block.stack_floor.get(), Ordering::Relaxed);
            }
            if other.state.swap(SAFE, Ordering::AcqRel) & SLEEPING != 0 {
                let _ = futex::wake(&other.state, futex::Flags::PRIVATE, 1);
            }
        }
        Some(result)
    }

    /// Moves the floor of this running thread without losing a request to stop.
    pub(crate) fn set_stack_floor(&self, floor: usize) {
        self.block.stack_floor.set(floor);
        self.block.stack_limit.store(floor, Ordering::SeqCst);
        if self.state.load(Ordering::SeqCst) & STOP != 0 {
            self.block.stack_limit.store(usize::MAX, Ordering::SeqCst);
        }
    }
}
