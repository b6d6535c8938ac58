//! Which allocation sites make objects that last, and for how long they are trusted.
//!
//! The object that makes a site refill its buffer is a *sample*, so sites are sampled by the bytes that they allocate.
//! A site whose samples last is pointed at the lasting buffer. That buffer is old for a *lease* of some collections, and
//! then young for one, the *probe*, as a dead old object would keep a young sample alive.
//!
//! Invariant: a site is redirected only for a sample so recent that its code cannot have been freed.

use craton_abi::allocation_site::Buffer;
use craton_mark::tables::is_old;
use rustc_hash::{FxHashMap, FxHashSet};

/// A verdict on a site takes this many samples.
const EVIDENCE: u32 = 16;
/// Leases double up to this many collections.
const LONGEST_LEASE: u32 = 8;
/// The tallies are dropped when there are more, as most are then of code that no longer runs.
const MOST_TALLIES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Sample {
    pub site: u32,
    pub buffer: Buffer,
    /// Compressed, or zero once it has died.
    pub object: u32,
    /// How many markings had ended when it was taken. Running code is freed no sooner than two markings later.
    markings: u64,
    has_survived: bool,
}

impl Sample {
    pub fn new(site: u32, buffer: Buffer, object: u32, markings: u64) -> Self {
        Self { site, buffer, object, markings, has_survived: false }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    samples: u32,
    lasting: u32,
}

#[derive(Default)]
pub struct SitePolicy {
    tallies: FxHashMap<u32, Tally>,
    /// The sites whose tallies have grown since the last verdicts.
    judged: FxHashSet<u32>,
    /// The length of the last lease, and what is left of it.
    lease: u32,
    left: u32,
}

impl SitePolicy {
    /// Whether the lasting buffers are old until the next collection.
    pub fn is_leased(&self) -> bool {
        self.left > 0
    }

    /// Learns from samples that have just been through a collection, and keeps those that are still undecided. Survival
    /// counts only if the collection `is_telling`: it came after enough allocation for objects to die.
    pub fn observe(&mut self, samples: &mut Vec<Sample>, markings: u64, is_telling: bool) {
        samples.retain(|sample| markings < sample.markings + 2);
        if is_telling {
            self.renew(samples);
        }
        if self.tallies.len() > MOST_TALLIES {
            self.tallies.clear();
        }
        samples.retain_mut(|sample| {
            let is_lasting = is_telling && sample.object != 0 && (sample.has_survived || is_old(sample.object));
            sample.has_survived |= is_telling;
            if is_lasting || sample.object == 0 {
                let tally = self.tallies.entry(sample.site).or_default();
                *tally = Tally { samples: tally.samples + 1, lasting: tally.lasting + u32::from(is_lasting) };
                self.judged.insert(sample.site);
            }
            !is_lasting && sample.object != 0 && !is_old(sample.object)
        });
    }

    /// The sites that the last samples show to need another buffer than the `present` one.
    pub fn verdicts(&mut self, present: impl Fn(u32) -> Buffer) -> Vec<(u32, Buffer)> {
        let judged = std::mem::take(&mut self.judged);
        judged.into_iter().filter_map(|site| Some((site, self.verdict(site, present(site))?))).collect()
    }

    fn verdict(&mut self, site: u32, present: Buffer) -> Option<Buffer> {
        let Tally { samples, lasting } = *self.tallies.get(&site).filter(|tally| tally.samples >= EVIDENCE)?;
        self.tallies.remove(&site);
        match present {
            Buffer::Ordinary => (8 * lasting >= 7 * samples).then_some(Buffer::Lasting),
            Buffer::Lasting => (3 * lasting < 2 * samples).then_some(Buffer::Ordinary),
        }
    }

    fn renew(&mut self, samples: &[Sample]) {
        if self.left > 0 {
            return self.left -= 1;
        }
        let probes = || samples.iter().filter(|sample| sample.buffer == Buffer::Lasting && !sample.has_survived);
        self.lease = match (probes().count(), probes().filter(|sample| sample.object != 0).count()) {
            (0, _) => 1,
            (all, alive) if 4 * alive >= 3 * all => (2 * self.lease).clamp(1, LONGEST_LEASE),
            _ => 0,
        };
        self.left = self.lease;
    }
}
