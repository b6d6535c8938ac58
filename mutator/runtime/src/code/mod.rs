//! Installed code: where it lies, what it assumes, and the objects that it names.

mod cache;
mod constants;
mod install;
mod lifetime;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use craton_abi::code::{OptimizedMaps, Tier};
use craton_layout::{Class, Method, Ptr};

pub(crate) use cache::{CodeCache, table_entry};
pub(crate) use constants::visit_constants;
pub use install::InstallError;
pub(crate) use install::{add_to_hierarchy, replace};
pub(crate) use lifetime::{DeadCode, unload_code, visit_live_constants};

/// A compiled method in the code cache. A reference to it lasts while it is current, or a frame is in it, or no
/// safepoint is reached.
pub struct Code {
    pub method: Ptr<Method>,
    pub start: u32,
    pub size: u32,
    pub tier: Tier,
    /// For the tiering policy.
    pub exits: AtomicU32,
    /// It has inlined a `@Scoped` method, so it may check once that an arena is open and then loop over its memory.
    pub(crate) is_scoped: bool,
    pub(crate) unloadable_classes: Box<[Ptr<Class>]>,
    /// The addresses of the roots that hold its object constants.
    constant_slots: Box<[u32]>,
    is_retired: AtomicBool,
    /// A fact has ceased to hold, so frames must not go on in this code.
    is_invalid: AtomicBool,
    /// A frame of it has left the stack, so a search of the stacks cannot tell that it is unused.
    is_pinned: AtomicBool,
}

impl Code {
    /// Whether new calls and loops may enter it.
    pub fn is_current(&self) -> bool {
        !self.is_retired.load(Ordering::Acquire)
    }

    /// Whether its frames deoptimize when control returns to them. That begins only at a safepoint.
    pub fn is_invalid(&self) -> bool {
        self.is_invalid.load(Ordering::Acquire)
    }

    /// Keeps the code for as long as its classes live.
    #[inline]
    pub(crate) fn pin(&self) {
        if !self.is_pinned.load(Ordering::Relaxed) {
            self.is_pinned.store(true, Ordering::Relaxed);
        }
    }

    pub fn optimized(&self) -> Option<&OptimizedMaps> {
        match &self.tier {
            Tier::Optimized(maps) => Some(maps),
            Tier::Baseline(_) => None,
        }
    }

    /// Where a standard frame continues in this baseline code.
    pub(crate) fn entry_at(&self, bci: u32) -> Option<usize> {
        let Tier::Baseline(maps) = &self.tier else { return None };
        let index = maps.entries.binary_search_by_key(&bci, |entry| entry.0.into()).ok()?;
        Some((self.start + maps.entries[index].1) as usize)
    }
}
