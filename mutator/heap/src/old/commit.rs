//! Gives memory to pages of the old space, in the size that is cheaper at the time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::clock::WorkTimer;
use crate::memory::{self, HUGE_PAGE_BYTES};
use crate::policy::page_size::{PageSize, Prices};

static PRICES: Mutex<Prices> = Mutex::new(Prices::new());
static HAS_TAKEN_SMALL: AtomicBool = AtomicBool::new(false);

/// Commits the 2 MiB at `base`. No content changes.
pub fn commit(base: usize) {
    let (size, timer) = (PRICES.lock().choose(), WorkTimer::start());
    match size {
        PageSize::Huge => memory::collapse(base),
        PageSize::Small => {
            memory::populate(base..base + HUGE_PAGE_BYTES);
            HAS_TAKEN_SMALL.store(true, Relaxed);
        }
    }
    let taken = timer.elapsed();
    PRICES.lock().record(size, taken);
}

/// Whether small pages have been taken since the last call.
pub fn has_taken_small_pages() -> bool {
    HAS_TAKEN_SMALL.swap(false, Relaxed)
}
