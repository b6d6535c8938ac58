//! The record from which all other metadata is reached.
//!
//! Invariant: all zeros is the root of empty metadata.

use std::sync::atomic::AtomicU32;

use crate::address_map::MUTABLE;
use crate::{Arena, BasicType, Class, Link, Loader, Ptr, Symbol, Table};

#[repr(C)]
pub struct Root {
    pub(crate) arena_bytes: [AtomicU32; Arena::ALL.len()],
    pub symbols: Table<u32>,
    /// Counts the pauses that have unloaded classes. A service then forgets what it knows by address.
    pub unloadings: AtomicU32,
    pub boot_loader: Link<Loader>,
    /// The class defined last; `Class::previous` leads to the others.
    pub newest_class: Link<Class>,
    /// `int.class` and the like, by `BasicType as usize`; `Reference` holds `java.lang.Object`.
    pub basic_classes: [Link<Class>; BasicType::Void as usize + 1],
}

/// The caller has created or attached the metadata.
#[inline]
pub fn root() -> &'static Root {
    // SAFETY: the mapping is zeroed or holds a root, and all fields are atomic. Without it, the access faults.
    unsafe { &*(MUTABLE.start as *const Root) }
}

impl Root {
    /// A class that the boot loader has already loaded, by internal name such as `java/lang/String`.
    pub fn boot_class(&self, name: &str) -> Option<Ptr<Class>> {
        self.boot_loader.get()?.find_class(Symbol::find(name)?)
    }

    pub fn basic_class(&self, basic_type: BasicType) -> Ptr<Class> {
        self.basic_classes[basic_type as usize].get().expect("the basic classes exist from boot")
    }

    /// `int[]` and the like; `Object[]` for `Reference`.
    pub fn basic_array_class(&self, element: BasicType) -> Ptr<Class> {
        self.basic_class(element).array_class.get().expect("the basic array classes exist from boot")
    }

    /// Every class, newest first.
    pub fn classes(&self) -> impl Iterator<Item = Ptr<Class>> + use<> {
        std::iter::successors(self.newest_class.get(), |class| class.previous.get())
    }
}
