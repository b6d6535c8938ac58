//! Which huge pages of the old space have memory behind them, how full they are, and which of their bytes are still zero.
//!
//! Invariant: every byte of a page from its `dirty` offset on is zero, or is about to be: the page being zeroed is
//! not handed out until that is done.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use craton_layout::address_map::OLD_SPACE;

use crate::memory::{self, HUGE_PAGE_BYTES};
use crate::old::commit::commit;
use crate::workers::{Backoff, Workers};

/// An object with more pages to zero is out of the caches by the time that it is used.
const CACHED_PAGES: usize = 16;
/// Zeroing fewer pages than this does not repay waking a helper. Committing one does.
const ZEROED_PAGES_PER_HELPER: usize = 6;

/// The address of the page that is being zeroed outside the lock, or zero.
static ZEROING: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Default)]
struct Page {
    committed: bool,
    dirty: u32,
    /// About how many bytes the last marking found here, and have been handed out since it began.
    occupied: usize,
}

pub struct Pages {
    pages: Vec<Page>,
    committed: usize,
    /// Whether a thread that is ahead of the housekeeper waits for a huge page, or faults in small ones as it goes.
    pub waits_for_huge_pages: bool,
}

/// What remains to do, outside the lock, before memory that was just taken is used.
#[derive(Default)]
pub struct Preparation {
    uncommitted: Vec<usize>,
    /// The parts that may not be zero, each within a page.
    dirty: Vec<Range<usize>>,
}

impl Pages {
    pub fn new(waits_for_huge_pages: bool) -> Self {
        Self { pages: Vec::new(), committed: 0, waits_for_huge_pages }
    }

    pub fn committed_bytes(&self) -> usize {
        self.committed * HUGE_PAGE_BYTES
    }

    /// No page from this address on has ever been committed.
    pub fn end(&self) -> usize {
        OLD_SPACE.start + self.pages.len() * HUGE_PAGE_BYTES
    }

    /// Notes that `range` is written, in small pages where it has no memory.
    pub fn touch(&mut self, range: Range<usize>) {
        for base in bases(&range) {
            await_zeroing(|page| page == base);
            self.commit(base);
            let page = self.page(base);
            page.dirty = page.dirty.max((range.end - base).min(HUGE_PAGE_BYTES) as u32);
            page.occupied += range.end.min(base + HUGE_PAGE_BYTES) - range.start.max(base);
        }
    }

    pub fn occupied(&mut self, base: usize) -> &mut usize {
        &mut self.page(base).occupied
    }

    pub fn is_committed(&self, base: usize) -> bool {
        self.pages.get((base - OLD_SPACE.start) / HUGE_PAGE_BYTES).is_some_and(|page| page.committed)
    }

    /// Notes that `range` is about to be written.
    pub fn take(&mut self, range: Range<usize>) -> Preparation {
        let mut preparation = Preparation::default();
        for base in bases(&range) {
            // A short program touches too little of the first page to repay a huge one.
            if self.commit(base)
                && base != OLD_SPACE.start
                && (self.waits_for_huge_pages || range.len() >= HUGE_PAGE_BYTES)
            {
                preparation.uncommitted.push(base);
            }
            let dirty = range.start.max(base)..range.end.min(base + self.page(base).dirty as usize);
            preparation.dirty.extend(Some(dirty).filter(|dirty| !dirty.is_empty()));
        }
        self.touch(range);
        preparation
    }

    /// Counts the page at `base` as committed. If it was not, the caller commits it.
    pub fn commit(&mut self, base: usize) -> bool {
        let is_new = !std::mem::replace(&mut self.page(base).committed, true);
        self.committed += usize::from(is_new);
        is_new
    }

    /// Counts the page at `base` as zero, if it was not. One thread calls this, and finishes each page before the next.
    ///
    /// # Safety
    /// All of the page is free.
    pub unsafe fn start_zeroing(&mut self, base: usize) -> Option<Zeroing> {
        let dirty = std::mem::take(&mut self.page(base).dirty) as usize;
        (dirty > 0).then(|| {
            ZEROING.store(base, Relaxed);
            Zeroing(base..base + dirty)
        })
    }

    /// Returns the page at `base` to the system, and tells whether it had memory.
    ///
    /// # Safety
    /// All of the page is free.
    pub unsafe fn release(&mut self, base: usize) -> bool {
        // SAFETY: by the caller's promise.
        let released = self.page(base).committed && unsafe { memory::release(base..base + HUGE_PAGE_BYTES) };
        if released {
            *self.page(base) = Page::default();
            self.committed -= 1;
        }
        released
    }

    fn page(&mut self, base: usize) -> &mut Page {
        let index = (base - OLD_SPACE.start) / HUGE_PAGE_BYTES;
        if index >= self.pages.len() {
            self.pages.resize(index + 1, Page::default());
        }
        &mut self.pages[index]
    }
}

/// A page that counts as zero, and has yet to become so.
#[must_use]
pub struct Zeroing(Range<usize>);

impl Zeroing {
    pub fn finish(self) {
        // SAFETY: the page was free, and whoever has taken it since waits for the store below.
        unsafe { memory::stream_zeros(self.0) };
        ZEROING.store(0, Release);
    }
}

/// Waits while a page for which `matters` holds is being zeroed.
pub fn await_zeroing(matters: impl Fn(usize) -> bool) {
    let mut backoff = Backoff::default();
    while matters(ZEROING.load(Acquire)) {
        backoff.wait();
    }
}

pub fn bases(range: &Range<usize>) -> impl Iterator<Item = usize> + use<> {
    (range.start & !(HUGE_PAGE_BYTES - 1)..range.end).step_by(HUGE_PAGE_BYTES)
}

impl Preparation {
    pub fn commit(&self) {
        self.uncommitted.iter().copied().for_each(commit);
    }

    /// Commits the memory and zeroes it, outside a pause.
    ///
    /// # Safety
    /// The memory holds no object yet.
    pub unsafe fn zero(&self, workers: &Workers) {
        workers.for_each(&self.uncommitted, self.uncommitted.len() / 2, |&page| commit(page));
        let is_streamed = self.dirty.len() > CACHED_PAGES;
        workers.for_each(&self.dirty, self.dirty.len() / ZEROED_PAGES_PER_HELPER, |part| {
            // SAFETY: by the caller's promise, and memory is handed out in whole lines.
            unsafe { if is_streamed { memory::stream_zeros(part.clone()) } else { memory::fill(part.clone(), 0) } }
        });
    }
}
