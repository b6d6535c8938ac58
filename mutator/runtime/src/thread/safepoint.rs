//! Stops all threads. A thread is *running*, and may touch the heap, or *safe*, and may not.
//!
//! Invariant: whoever stops the world holds `THREADS` throughout, so only a safe thread may wait for that lock.
//!
//! A thread writes its `safety` and then reads its `stop_request`, with no fence between. The stopper writes and reads
//! them in the other order around a `process_fence`, so at least one of the two sees the other's write.

use std::sync::atomic::{Ordering, compiler_fence, fence};

use parking_lot::Mutex;
use rustix::thread::futex;

use super::Thread;
use super::process_fence::process_fence;

/// The values of `safety`, which generated code also writes.
const RUNNING: u32 = 0;
pub(super) const SAFE: u32 = 1;

/// The bits of `stop_request`.
const STOP: u32 = 1;
/// The thread sleeps on this word.
const SLEEPING: u32 = 2;
/// The stopper sleeps on the thread's `safety`.
const WATCHED: u32 = 4;

/// How long the stopper spins before it sleeps; running threads usually poll within a microsecond.
const SPINS: u32 = 500;
/// Generated code that calls C does not wake the stopper, which therefore sleeps only this long at a time.
const NAP: futex::Timespec = futex::Timespec { tv_sec: 0, tv_nsec: 100_000 };

pub(super) static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());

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
        self.safety.load(Ordering::Relaxed) == RUNNING
    }

    /// Lets a waiting safepoint happen.
    #[inline]
    pub fn poll(&self) {
        if self.stop_request.load(Ordering::Acquire) != 0 {
            self.stay_safe_while_stopped();
        }
    }

    #[inline]
    pub fn enter_safe(&self) {
        self.safety.store(SAFE, Ordering::Release);
        compiler_fence(Ordering::SeqCst);
        if self.stop_request.load(Ordering::Relaxed) != 0 {
            self.wake_stopper();
        }
    }

    #[inline]
    pub fn leave_safe(&self) {
        self.safety.store(RUNNING, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        self.poll();
    }

    #[cold]
    fn wake_stopper(&self) {
        fence(Ordering::SeqCst);
        if self.stop_request.load(Ordering::Relaxed) & WATCHED != 0 {
            let _ = futex::wake(&self.safety, futex::Flags::PRIVATE, 1);
        }
    }

    #[cold]
    fn stay_safe_while_stopped(&self) {
        while self.stop_request.load(Ordering::SeqCst) != 0 {
            self.enter_safe();
            let mark = |request| (request != 0).then_some(request | SLEEPING);
            while let Ok(request) = self.stop_request.fetch_update(Ordering::SeqCst, Ordering::SeqCst, mark) {
                let _ = futex::wait(&self.stop_request, futex::Flags::PRIVATE, request | SLEEPING, None);
            }
            self.safety.store(RUNNING, Ordering::SeqCst);
        }
    }

    /// Waits for another thread, which has been asked to stop.
    fn await_safety(&self) {
        let mut spins = 0;
        while self.safety.load(Ordering::Acquire) == RUNNING {
            spins += 1;
            if spins < SPINS {
                std::hint::spin_loop();
            } else {
                self.stop_request.fetch_or(WATCHED, Ordering::SeqCst);
                let _ = futex::wait(&self.safety, futex::Flags::PRIVATE, RUNNING, Some(&NAP));
            }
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
            other.stop_request.store(STOP, Ordering::SeqCst);
            other.block.stack_limit.store(usize::MAX, Ordering::Release);
        }
        process_fence();
        others().for_each(|other| other.await_safety());
        let result = work(&threads);
        for other in others() {
            if !other.has_access_fault.load(Ordering::Relaxed) {
                other.block.stack_limit.store(other.usual_stack_limit(), Ordering::Relaxed);
            }
            if other.stop_request.swap(0, Ordering::AcqRel) & SLEEPING != 0 {
                let _ = futex::wake(&other.stop_request, futex::Flags::PRIVATE, 1);
            }
        }
        Some(result)
    }

    /// Moves the floor of this running thread without losing a request to stop.
    pub(crate) fn set_stack_floor(&self, floor: usize) {
        self.block.stack_floor.set(floor);
        self.block.stack_limit.store(self.usual_stack_limit(), Ordering::SeqCst);
        if self.stop_request.load(Ordering::SeqCst) != 0 {
            self.block.stack_limit.store(usize::MAX, Ordering::SeqCst);
        }
    }
}
