//! What baseline code records about a method, and which speculations have failed in it.
//!
//! Invariant: cells are updated without locks, so counts are approximate; a class in a cell is always a real one.

use std::sync::atomic::{AtomicU16, AtomicU32, Ordering};

use serde::{Deserialize, Serialize};

use crate::{Arena, Bci, Class, Method, Ptr, Slice};

/// The receiver classes that a site tells apart.
pub const TYPE_ROWS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum SiteKind {
    /// A conditional jump. Cells: taken, not taken.
    Branch,
    /// Cells: the default, then each case in the order of the code.
    Switch,
    /// `invokestatic`, `invokespecial` and `invokedynamic`. One cell: executions.
    Call,
    /// The receiver of other calls, and the operand of `checkcast`, `instanceof` and `aastore`. Cells: class and
    /// count for each of `TYPE_ROWS`, the count of other classes, and the count of `null`s.
    Types,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Site {
    pub bci: u16,
    pub kind: SiteKind,
    pub first_cell: u32,
}

#[repr(C)]
pub struct Profile {
    /// Calls of the baseline code.
    pub entries: AtomicU32,
    /// Sorted by bci.
    pub sites: Slice<Site>,
    pub cells: Slice<AtomicU32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypeCounts {
    /// The most frequent first.
    pub classes: Vec<(Ptr<Class>, u32)>,
    pub others: u32,
    pub nulls: u32,
}

impl Profile {
    /// The cells of the site at `bci`.
    pub fn cells_at(&self, bci: Bci) -> Option<(SiteKind, &'static [AtomicU32])> {
        let index = self.sites.binary_search_by_key(&bci, |site| site.bci.into()).ok()?;
        let end = self.sites.get(index + 1).map_or(self.cells.len(), |next| next.first_cell as usize);
        let site = self.sites[index];
        Some((site.kind, &self.cells.as_slice()[site.first_cell as usize..end]))
    }

    /// Empties the rows that count classes which have been unloaded.
    pub fn forget_unloaded_classes(&self) {
        for site in self.sites.iter().filter(|site| site.kind == SiteKind::Types) {
            for [class, count] in self.cells[site.first_cell as usize..][..2 * TYPE_ROWS].as_chunks().0 {
                // SAFETY: the first cell of a row is zero or the address of a class.
                if unsafe { Ptr::<Class>::from_address(class.load(Ordering::Relaxed)) }
                    .is_some_and(|it| it.is_unloaded())
                {
                    count.store(0, Ordering::Relaxed);
                    class.store(0, Ordering::Relaxed);
                }
            }
        }
    }

    pub fn types_at(&self, bci: Bci) -> Option<TypeCounts> {
        let (_, cells) = self.cells_at(bci).filter(|(kind, _)| *kind == SiteKind::Types)?;
        // SAFETY: the site counts types.
        Some(unsafe { TypeCounts::from_cells(|index| cells[index].load(Ordering::Relaxed)) })
    }
}

impl TypeCounts {
    /// # Safety
    /// `cell` gives the cells of a `SiteKind::Types` site.
    pub unsafe fn from_cells(cell: impl Fn(usize) -> u32) -> TypeCounts {
        // SAFETY: the first cell of a row is zero or the address of a class.
        let row = |row: usize| Some((unsafe { Ptr::from_address(cell(2 * row)) }?, cell(2 * row + 1)));
        let mut classes: Vec<(Ptr<Class>, u32)> = (0..TYPE_ROWS).filter_map(row).collect();
        classes.retain(|(class, _)| !class.is_unloaded());
        classes.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        TypeCounts { classes, others: cell(2 * TYPE_ROWS), nulls: cell(2 * TYPE_ROWS + 1) }
    }
}

/// Why optimized code was left. The runtime records it at the innermost method and bci of the exit; the next
/// compilation must not make the same speculation there, or it would loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Trap {
    /// The profile had never seen this path.
    Unreached,
    /// A constant-pool entry was unresolved, or a class uninitialized.
    Unresolved,
    Null,
    Bounds,
    DivideByZero,
    /// A cast or array store failed.
    TypeCheck,
    /// An object was not of a profiled class.
    TypeProfile,
    /// A check that was moved out of a loop failed; recorded at the loop's header.
    LoopPredicate,
    /// A loop's counter might overflow; recorded at the loop's header.
    LoopLimit,
    /// An intrinsic met a case that it leaves to the method itself.
    Intrinsic,
    /// An exception was caught here, and the code had no landing pad.
    Exception,
    /// Any other guess.
    Speculation,
}

impl Ptr<Method> {
    pub fn has_trapped(self, bci: Bci, trap: Trap) -> bool {
        let bits = self.state().traps.get().and_then(|traps| traps.as_slice().get(bci as usize));
        bits.is_some_and(|bits| bits.load(Ordering::Relaxed) & 1 << trap as u8 != 0)
    }

    pub fn record_trap(self, bci: Bci, trap: Trap) {
        self.record_traps(bci, 1 << trap as u8);
    }

    /// `bits` has a bit for each `Trap`.
    pub fn record_traps(self, bci: Bci, bits: u16) {
        let traps = &self.state().traps;
        let traps = traps.get().unwrap_or_else(|| {
            // SAFETY: zero is a valid `AtomicU16`.
            traps.get_or_set(Arena::Mutable.allocate(unsafe { Arena::Mutable.zeroed::<AtomicU16>(self.code.len()) }))
        });
        traps[bci as usize].fetch_or(bits, Ordering::Relaxed);
    }
}
