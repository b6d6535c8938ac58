//! A thread that does the old space's chores between pauses: sweeping, and committing and returning memory.
//!
//! Invariant: every chore is optional, as allocation does for itself what it finds undone. The old space is locked for
//! only tens of microseconds at a time.

use std::thread;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::memory;
use crate::old::space::OldSpace;

#[derive(Clone, Copy)]
pub struct Chores {
    /// Free memory is returned while more than this is committed.
    pub keep_bytes: usize,
    /// How much the next pause is expected to promote.
    pub ready_bytes: usize,
}

#[derive(Default)]
pub struct Housekeeper {
    /// The chores that are waiting, and whether the thread exists.
    state: Mutex<(Option<Chores>, bool)>,
    requested: Condvar,
}

impl Housekeeper {
    pub fn request(&'static self, chores: Chores, old: &'static Mutex<OldSpace>) {
        let mut state = self.state.lock();
        let started = state.1 || thread::Builder::new().name("GC sweeper".into()).spawn(|| self.run(old)).is_ok();
        *state = (Some(chores), started);
        self.requested.notify_one();
    }

    fn run(&self, old: &Mutex<OldSpace>) -> ! {
        loop {
            let mut state = self.state.lock();
            self.requested.wait_while(&mut state, |state| state.0.is_none());
            let chores = state.0.take();
            drop(state);
            chores.inspect(|chores| chores.run(old));
        }
    }
}

impl Chores {
    pub fn run(&self, old: &Mutex<OldSpace>) {
        let mut space = old.lock();
        while space.sweep_some() {
            MutexGuard::bump(&mut space);
        }
        while space.release_page(self.keep_bytes) {
            MutexGuard::bump(&mut space);
        }
        while space.committed() + memory::HUGE_PAGE_BYTES <= self.keep_bytes {
            let Some(page) = space.page_to_commit(self.ready_bytes) else { return };
            MutexGuard::unlocked(&mut space, || memory::commit_huge_page(page));
        }
    }
}
