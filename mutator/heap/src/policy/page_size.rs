//! Chooses between one huge page and 512 small ones for new memory of the old space.
//!
//! A huge page is far cheaper, unless the kernel has to compact memory for it, or the host of a virtual machine has
//! taken free memory back. Such a host gets only large blocks, so small pages may still be at hand.

use std::time::Duration;

/// Several times what clearing a huge page takes.
const DEAR: Duration = Duration::from_millis(2);
/// How often the size that has lost is measured again.
const RETRY_PERIOD: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageSize {
    Huge,
    Small,
}

/// What 2 MiB of each size took when it was last committed.
pub struct Prices {
    huge: Duration,
    small: Duration,
    dear_commits: u32,
}

impl Prices {
    pub const fn new() -> Self {
        Self { huge: Duration::ZERO, small: Duration::ZERO, dear_commits: 0 }
    }

    pub fn choose(&mut self) -> PageSize {
        if self.huge < DEAR {
            return PageSize::Huge;
        }
        self.dear_commits = self.dear_commits.wrapping_add(1);
        // Small pages have to win by a margin, as they are slower to use and are made huge in the end.
        let small_wins = 2 * self.small < self.huge;
        let is_retry = self.dear_commits.is_multiple_of(RETRY_PERIOD);
        if small_wins == is_retry { PageSize::Huge } else { PageSize::Small }
    }

    pub fn record(&mut self, size: PageSize, taken: Duration) {
        match size {
            PageSize::Huge => self.huge = taken,
            PageSize::Small => self.small = taken,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 160 commits are small, at these prices in microseconds.
    fn small_commits(prices: &mut Prices, huge: u64, small: u64) -> usize {
        let mut commit = || {
            let size = prices.choose();
            prices.record(size, Duration::from_micros(if size == PageSize::Huge { huge } else { small }));
            size
        };
        (0..160).filter(|_| commit() == PageSize::Small).count()
    }

    #[test]
    fn small_pages_are_taken_only_while_they_are_much_cheaper() {
        let mut prices = Prices::new();
        assert_eq!(small_commits(&mut prices, 200, 50), 0);
        assert_eq!(small_commits(&mut prices, 7000, 1700), 150);
        assert_eq!(small_commits(&mut prices, 7000, 9000), 10);
        assert!(small_commits(&mut prices, 7000, 1700) > 130);
        assert!(small_commits(&mut prices, 200, 1700) < RETRY_PERIOD as usize);
    }
}
