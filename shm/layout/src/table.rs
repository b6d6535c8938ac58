//! A growable hash table of pointers that lives in metadata.
//!
//! Invariant: readers take no lock and see each entry whole. Writers exclude each other by a lock of their own.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::{Arena, Block, Link, Ptr, Slice};

/// A hash in the upper half and an address in the lower, or zero.
type Slot = AtomicU64;

#[repr(C)]
struct Slots {
    slots: Slice<Slot>,
    /// The smaller ones that these replace, which readers may still be using.
    outgrown: Option<Ptr<Slots>>,
}

/// All zeros is the empty table.
#[repr(C)]
pub struct Table<T> {
    slots: Link<Slots>,
    length: AtomicU32,
    entry: PhantomData<fn() -> T>,
}

impl<T: 'static> Table<T> {
    #[inline]
    pub fn find(&self, hash: u32, matches: impl Fn(Ptr<T>) -> bool) -> Option<Ptr<T>> {
        let slots = self.slots.get()?.slots.as_slice();
        let mut index = hash as usize;
        loop {
            let slot = slots[index & (slots.len() - 1)].load(Ordering::Acquire);
            let entry = Self::entry(slot)?;
            if (slot >> 32) as u32 == hash && matches(entry) {
                return Some(entry);
            }
            index += 1;
        }
    }

    pub fn insert(&self, hash: u32, entry: Ptr<T>) {
        let length = self.length.load(Ordering::Relaxed) + 1;
        self.length.store(length, Ordering::Relaxed);
        place(self.reserve(length as usize), u64::from(hash) << 32 | u64::from(entry.address()));
    }

    /// Makes room for `length` entries in all.
    pub fn reserve(&self, length: usize) -> &[AtomicU64] {
        let old = self.current();
        if length * 3 < old.len() * 2 {
            return old;
        }
        // SAFETY: zero is a valid `AtomicU64`.
        let grown: Slice<Slot> = unsafe { Arena::Mutable.zeroed((length * 2).next_power_of_two().max(8)) };
        old.iter()
            .map(|slot| slot.load(Ordering::Relaxed))
            .filter(|&slot| slot != 0)
            .for_each(|slot| place(&grown, slot));
        self.slots.set(Arena::Mutable.allocate(Slots { slots: grown, outgrown: self.slots.get() }));
        grown.as_slice()
    }

    pub fn entries(&self) -> impl Iterator<Item = Ptr<T>> + use<T> {
        self.current().iter().filter_map(|slot| Self::entry(slot.load(Ordering::Acquire)))
    }

    /// The table's own memory, without that of its entries.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + use<T> {
        let all = std::iter::successors(self.slots.get(), |slots| slots.outgrown);
        all.flat_map(|slots| [Block::of(slots), Block::of_slice(slots.slots)])
    }

    fn current(&self) -> &'static [Slot] {
        self.slots.get().map_or(&[], |slots| slots.slots.as_slice())
    }

    fn entry(slot: u64) -> Option<Ptr<T>> {
        // SAFETY: the lower half of a slot is zero or the address of a `Ptr<T>`.
        unsafe { Ptr::from_address(slot as u32) }
    }
}

fn place(slots: &[AtomicU64], slot: u64) {
    let mut index = (slot >> 32) as usize;
    while slots[index & (slots.len() - 1)].load(Ordering::Relaxed) != 0 {
        index += 1;
    }
    slots[index & (slots.len() - 1)].store(slot, Ordering::Release);
}

impl<T: 'static> Default for Table<T> {
    fn default() -> Self {
        Self { slots: Link::default(), length: AtomicU32::new(0), entry: PhantomData }
    }
}
