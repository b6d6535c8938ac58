//! A thread that does chores between pauses: sweeping, and committing, merging, zeroing and returning memory.
//!
//! Invariant: every chore is optional, as allocation does for itself what it finds undone. The old space is locked for
//! only tens of microseconds at a time.

use std::iter::from_fn;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use craton_layout::address_map::OLD_SPACE;
use parking_lot::{Condvar, Mutex};

use crate::major::service::Service;
use crate::memory::{self, HUGE_PAGE_BYTES};
use crate::old::commit::commit;
use crate::old::lock::SpaceLock;
use crate::old::merging::Merging;
use crate::old::pages::Zeroing;

/// Memory is returned once it has not been wanted for this long, as getting it back costs more than filling it.
pub const RELEASE_DELAY: Duration = Duration::from_secs(3);

/// A program that needs no pause for this long is idle.
pub const IDLE_TIME: Duration = Duration::from_secs(10);

/// How many blocks are swept while an allocating thread may be waiting: a few microseconds.
const SWEEP_BLOCKS: usize = 16;

#[derive(Clone, Default)]
pub struct Chores {
    /// The old space is expected to need this much. Memory beyond it is returned after `RELEASE_DELAY`.
    pub wanted_bytes: usize,
    /// Memory beyond this is returned at once, and none is committed ahead of need.
    pub limit_bytes: usize,
    /// How much the old space is about to hand out.
    pub ready_bytes: usize,
    /// How much of it to zero, for large objects.
    pub zeroed_bytes: usize,
    /// Whether to ask for a pause if none comes for a while, so that a large nursery is returned.
    pub watches_idleness: bool,
    /// What eden has grown by.
    pub new_eden: Range<usize>,
}

#[derive(Default)]
struct State {
    chores: Chores,
    is_due: bool,
    has_thread: bool,
}

#[derive(Default)]
pub struct Housekeeper {
    state: Mutex<State>,
    requested: Condvar,
}

impl Housekeeper {
    /// Changes the chores, and has them done soon.
    pub fn request(
        &'static self,
        old: &'static SpaceLock,
        service: &'static Service,
        change: impl FnOnce(&mut Chores),
    ) {
        let mut state = self.state.lock();
        change(&mut state.chores);
        state.is_due = true;
        if !state.has_thread {
            state.has_thread =
                thread::Builder::new().name("GC sweeper".into()).spawn(|| self.run(old, service)).is_ok();
        }
        self.requested.notify_one();
    }

    fn run(&self, old: &SpaceLock, service: &Service) -> ! {
        yield_to_the_program();
        // When to return the memory beyond what is wanted, and the most that was wanted while waiting for that.
        let mut surplus: Option<(Instant, usize)> = None;
        // How far the old space reached when its tables last got their huge pages.
        let mut tabled = OLD_SPACE.start;
        let mut merging = Merging::default();
        loop {
            let chores = self.await_chores(surplus.map(|(due, _)| due).into_iter().chain(merging.due()).min(), service);
            old.repeat(|space| space.sweep(SWEEP_BLOCKS));
            let wanted = chores.wanted_bytes.max(old.lock().footprint());
            let (due, peak) =
                surplus.map_or((Instant::now() + RELEASE_DELAY, wanted), |(due, peak)| (due, peak.max(wanted)));
            let is_due = due <= Instant::now();
            let keep = if is_due { peak.min(chores.limit_bytes) } else { chores.limit_bytes };
            old.repeat(|space| space.release_page(keep));
            surplus = match is_due {
                _ if old.lock().committed() <= wanted + HUGE_PAGE_BYTES => None,
                true => (peak > wanted).then(|| (Instant::now() + RELEASE_DELAY, wanted)),
                false => Some((due, peak)),
            };
            // If marking has the other processors, this would hold the program up for several pages in a row.
            while service.spare_processors() > 0 || !service.is_working() {
                let end = old.lock().extent().end;
                (std::mem::replace(&mut tabled, end)..end).step_by(HUGE_PAGE_BYTES).for_each(memory::collapse_tables);
                let Some(page) = old.lock().page_to_commit(chores.ready_bytes, chores.limit_bytes) else { break };
                commit(page);
            }
            from_fn(|| old.lock().page_to_zero()).take(chores.zeroed_bytes / HUGE_PAGE_BYTES).for_each(Zeroing::finish);
            chores.new_eden.step_by(HUGE_PAGE_BYTES).for_each(|page| memory::populate(page..page + HUGE_PAGE_BYTES));
            merging.step(old);
        }
    }

    fn await_chores(&self, deadline: Option<Instant>, service: &Service) -> Chores {
        let mut state = self.state.lock();
        let idle = state.chores.watches_idleness.then(|| Instant::now() + IDLE_TIME);
        match deadline.or(idle) {
            Some(deadline) => _ = self.requested.wait_while_until(&mut state, |state| !state.is_due, deadline),
            None => self.requested.wait_while(&mut state, |state| !state.is_due),
        }
        if !state.is_due && deadline.is_none() {
            state.chores.watches_idleness = false;
            service.request_pause();
        }
        state.is_due = false;
        let standing = Chores { ready_bytes: 0, zeroed_bytes: 0, new_eden: 0..0, ..state.chores };
        std::mem::replace(&mut state.chores, standing)
    }
}

/// Keeps the calling thread, when it wakes, from displacing a thread that is running. Its share of time is unchanged.
fn yield_to_the_program() {
    // SAFETY: the call reads only its argument. Failure only costs latency.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &libc::sched_param { sched_priority: 0 }) };
}
