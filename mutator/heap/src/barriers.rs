//! The barriers for Rust code.
//!
//! Invariant: at a safepoint, the card of every old slot that holds a young object is dirty. While a cycle marks, every
//! old reference that has been overwritten, or read from a weak place, is in a log.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use craton_abi::thread::HeapLocal;
use craton_layout::ObjRef;
use craton_layout::address_map::OLD_SPACE;
use craton_mark::tables::is_old;

use crate::card_table::{CARD_BYTES, after_store};
use crate::heap::Heap;

#[inline]
pub fn is_young(object: ObjRef) -> bool {
    !is_old(object.compressed())
}

/// Precedes a store to `slot`.
///
/// # Safety
/// `slot` is a reference field or element of an object.
#[inline]
pub unsafe fn before_overwrite(local: &HeapLocal, slot: *const u32) {
    if local.marking.get() != 0 {
        // SAFETY: by the caller's promise.
        log(local, unsafe { slot.read_volatile() });
    }
}

/// Follows a read of `object` from a weak place.
#[inline]
pub fn keep_alive(local: &HeapLocal, object: ObjRef) {
    if local.marking.get() != 0 {
        log(local, object.compressed());
    }
}

/// Copies references, with both barriers. The two ranges may overlap.
///
/// # Safety
/// `to` is `count` reference slots of one object, and `from` is `count` references.
pub unsafe fn copy_references(local: &HeapLocal, to: *mut u32, from: *const u32, count: usize) {
    if count == 0 {
        return;
    }
    // The marker never scans a young object: what that held when marking began was among the roots.
    let is_old = to as usize >= OLD_SPACE.start;
    // SAFETY: by the caller's promise. A marker may be reading the slots, so while one runs they are stored whole.
    unsafe {
        if is_old && local.marking.get() != 0 {
            (0..count).for_each(|index| log(local, to.add(index).read_volatile()));
            let copy = |index| AtomicU32::from_ptr(to.add(index)).store(from.add(index).read_volatile(), Relaxed);
            if to.cast_const() <= from { (0..count).for_each(copy) } else { (0..count).rev().for_each(copy) }
        } else {
            to.copy_from(from, count);
        }
    }
    if is_old {
        let first = to as usize & !(CARD_BYTES - 1);
        (first..to as usize + 4 * count).step_by(CARD_BYTES).for_each(|address| after_store(address as *const u32));
    }
}

/// `Heap::flush_log`, for callers that have only the thread.
pub fn flush_log(local: &HeapLocal) {
    Heap::instance().flush_log(local);
}

#[inline]
fn log(local: &HeapLocal, reference: u32) {
    if !is_old(reference) {
        return;
    }
    if local.log_top.get() == local.log_end.get() {
        flush_log(local);
    }
    let top = local.log_top.replace(local.log_top.get() + 4);
    // SAFETY: the log has room at `top`, and belongs to this thread.
    unsafe { (top as *mut u32).write(reference) };
}
