//! Passes slots from busy copiers to idle ones, and detects the end of a parallel copy.
//!
//! Invariant: the copy is over once no copier is busy and no batch is waiting; a copier that comes later does nothing.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;

use crate::workers::Backoff;

#[derive(Default)]
struct State {
    batches: Vec<Vec<usize>>,
    busy: usize,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Sharing {
    /// Some copier is waiting for a batch.
    hungry: AtomicBool,
    over: AtomicBool,
    state: Mutex<State>,
}

impl Sharing {
    /// The thread that leads the copy is busy from the start.
    pub fn new() -> Self {
        Self { state: Mutex::new(State { batches: Vec::new(), busy: 1 }), ..Self::default() }
    }

    /// Makes a helper busy, unless the copy is over.
    pub fn join(&self) -> bool {
        let mut state = self.state.lock();
        let is_running = !self.over.load(Relaxed);
        state.busy += usize::from(is_running);
        is_running
    }

    #[inline(always)]
    pub fn is_hungry(&self) -> bool {
        self.hungry.load(Relaxed)
    }

    pub fn donate(&self, batch: Vec<usize>) {
        let mut state = self.state.lock();
        state.batches.push(batch);
        self.hungry.store(false, Relaxed);
    }

    /// Waits for a batch, or for the end of the copy. The caller has run out of work.
    pub fn next_batch(&self) -> Option<Vec<usize>> {
        let mut state = self.state.lock();
        state.busy -= 1;
        loop {
            if let Some(batch) = state.batches.pop() {
                state.busy += 1;
                return Some(batch);
            }
            if state.busy == 0 {
                self.over.store(true, Release);
                return None;
            }
            self.hungry.store(true, Relaxed);
            drop(state);
            let mut backoff = Backoff::default();
            while self.is_hungry() && !self.over.load(Acquire) {
                backoff.wait();
            }
            state = self.state.lock();
        }
    }
}
