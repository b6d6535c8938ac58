//! The list of the objects that were allocated old for their size, which is kept for the statistics.
//!
//! Invariant: it holds exactly those that no marking has found dead. Only a compaction moves them.

use craton_layout::ObjRef;
use craton_mark::tables::WHITE;

#[derive(Default)]
pub struct LargeObjects {
    /// The compressed reference and size of each.
    objects: Vec<(u32, usize)>,
    pub allocated_bytes: usize,
    pub reclaimed_bytes: usize,
}

impl LargeObjects {
    pub fn count(&self) -> usize {
        self.objects.len()
    }

    pub fn add(&mut self, address: usize, size: usize) {
        self.objects.extend(ObjRef::from_address(address).map(|object| (object.compressed(), size)));
        self.allocated_bytes += size;
    }

    /// A marking has just ended.
    pub fn forget_dead(&mut self) {
        let dead = self.objects.extract_if(.., |&mut (reference, _)| WHITE.get(reference as usize * 8));
        self.reclaimed_bytes += dead.map(|(_, size)| size).sum::<usize>();
    }

    pub fn references(&mut self) -> impl Iterator<Item = &mut u32> {
        self.objects.iter_mut().map(|(reference, _)| reference)
    }
}
