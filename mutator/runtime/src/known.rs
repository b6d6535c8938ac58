//! Cached lookups of the boot classes and fields that Rust code names.

use std::sync::atomic::{AtomicU32, Ordering};

use craton_layout::{Class, Ptr, root};

use crate::{JavaResult, Thread};

/// The offset of a field, static or not, that a loaded class of the boot loader declares.
#[macro_export]
macro_rules! offset {
    ($class:expr, $field:expr) => {{
        static CACHE: $crate::known::Cache = $crate::known::Cache::new();
        CACHE.offset($class, $field)
    }};
}

/// A class of the boot loader, loaded but perhaps not initialized.
#[macro_export]
macro_rules! class {
    ($thread:expr, $name:expr) => {{
        static CACHE: $crate::known::Cache = $crate::known::Cache::new();
        CACHE.class($thread, $name)
    }};
}

/// The result of one use of [`offset!`] or [`class!`].
#[derive(Default)]
pub struct Cache(AtomicU32);

impl Cache {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline]
    pub fn offset(&self, class: &str, field: &str) -> u32 {
        match self.0.load(Ordering::Relaxed) {
            0 => self.find_offset(class, field),
            offset => offset,
        }
    }

    #[cold]
    fn find_offset(&self, class: &str, field: &str) -> u32 {
        let found = root().boot_class(class).and_then(|class| class.field(field));
        let offset = found.unwrap_or_else(|| panic!("{class}.{field} is not loaded, or this JDK lacks it")).offset;
        self.0.store(offset, Ordering::Relaxed);
        offset
    }

    #[inline]
    pub fn class(&self, thread: &Thread, name: &str) -> JavaResult<Ptr<Class>> {
        // SAFETY: a cache that `class!` declares holds zero or the address of a class.
        if let Some(class) = unsafe { Ptr::from_address(self.0.load(Ordering::Acquire)) } {
            return Ok(class);
        }
        let class = thread.boot_class(name)?;
        self.0.store(class.address(), Ordering::Release);
        Ok(class)
    }
}
