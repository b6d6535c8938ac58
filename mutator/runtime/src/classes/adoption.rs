//! Takes over methods that another process has linked, for the boot snapshot.

use std::sync::atomic::Ordering;

use craton_cache::Key;
use craton_layout::address_map::CODE;
use craton_layout::{Method, MethodFlags, Ptr};

use crate::Vm;

impl Vm {
    /// Two VMs with the same identity give a method the same initial state, unless it has a stub of its own.
    pub fn entry_identity(&self) -> Key {
        // SAFETY: the shared code is mapped, and never changes.
        let shared = unsafe { std::slice::from_raw_parts(CODE.start as *const u8, self.code.shared_bytes()) };
        Key::of(&[shared, &self.layers.tiering.initial_countdown().to_le_bytes()])
    }

    /// Makes the method callable, and tells whether another VM has to do so again.
    pub fn adopt_method(&self, method: Ptr<Method>) -> bool {
        self.code.prepare(method);
        let is_linker = method.flags.contains(MethodFlags::LINKER);
        if is_linker {
            super::members::adopt_linker_method(method);
        }
        is_linker || !self.code.is_shared(method.state().entry.load(Ordering::Relaxed) as usize)
    }
}
