//! A memory fence that one thread forces on all, so that the frequent side of a protocol needs none.
//!
//! Invariant: during `process_fence`, every other thread passes a point between two instructions at which all its
//! earlier stores are visible and none of its later loads has happened.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustix::mm::{MprotectFlags, mprotect};
use rustix::thread::{MembarrierCommand, membarrier};

/// Call this while the process has one thread; later it takes the kernel many milliseconds.
pub fn prepare_process_fence() {
    // Without the call, the fence takes its other way.
    let _ = membarrier(MembarrierCommand::RegisterPrivateExpedited);
}

pub(super) fn process_fence() {
    if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
        fence_by_protection();
    }
}

/// To take access to a dirty page away, the kernel interrupts each processor that runs the process.
#[cold]
fn fence_by_protection() {
    static PAGE: LazyLock<Mutex<usize>> = LazyLock::new(|| Mutex::new(crate::roots::reserve_slots(1) as usize));
    let page = PAGE.lock();
    // SAFETY: the page is this function's own, and is writable while it is written.
    unsafe {
        let protect = |flags| mprotect(*page as *mut _, 1, flags).expect("the page is mapped");
        protect(MprotectFlags::READ | MprotectFlags::WRITE);
        (*page as *mut u8).write_volatile(1);
        protect(MprotectFlags::empty());
    }
}
