//! Turns the small pages of the old space into huge ones, once it has stopped taking them: a program that runs on
//! repays that with faster accesses.

use std::time::{Duration, Instant};

use craton_layout::address_map::OLD_SPACE;

use super::commit::has_taken_small_pages;
use super::lock::SpaceLock;
use crate::memory::{self, HUGE_PAGE_BYTES};

const DELAY: Duration = Duration::from_secs(3);
/// The rest after a page, as a multiple of the time that it took. A thread that touches the page waits for its copy.
const REST: u32 = 10;

/// The next page to merge, and when.
#[derive(Default)]
pub struct Merging(Option<(usize, Instant)>);

impl Merging {
    pub fn due(&self) -> Option<Instant> {
        self.0.map(|(_, due)| due)
    }

    /// Merges a page if one is due. The caller is the thread that releases pages, so none gets its memory back here.
    pub fn step(&mut self, old: &SpaceLock) {
        let now = Instant::now();
        if has_taken_small_pages() && old.lock().waits_for_huge_pages() {
            self.0 = Some((OLD_SPACE.start, now + DELAY));
        }
        let Some((base, _)) = self.0.filter(|&(_, due)| due <= now) else { return };
        if old.lock().is_committed(base) {
            memory::collapse(base);
        }
        let next = base + HUGE_PAGE_BYTES;
        self.0 = (next < old.lock().extent().end).then(|| (next, Instant::now() + REST * now.elapsed()));
    }
}
