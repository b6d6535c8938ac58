//! The barriers for Rust code, and each thread's log of overwritten references.
//!
//! Invariant: at a safepoint, the card of every old slot that holds a young object is dirty. While a cycle marks, every
//! old reference that has been overwritten, or read from a weak place, is in a log.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use craton_abi::thread::HeapLocal;
use craton_layout::ObjRef;
use craton_layout::address_map::{CARD_SHIFT, CARDS, DIRTY_CARD, OLD_SPACE};
use craton_mark::tables::is_old;

use crate::heap::Heap;

pub(crate) const CARD_BYTES: usize = 1 << CARD_SHIFT;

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

/// Follows a store to `slot`, before the next safepoint.
#[inline]
pub fn after_store(slot: *const u32) {
    card(slot as usize).store(DIRTY_CARD, Relaxed);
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

#[inline(always)]
pub(crate) fn card(address: usize) -> &'static AtomicU8 {
    // SAFETY: the table has a byte for each card of the address map. Without the mapping, an access faults.
    unsafe { AtomicU8::from_ptr((CARDS.start + address % OLD_SPACE.end / CARD_BYTES) as *mut u8) }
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

const LOG_ENTRIES: usize = 1024;
type LogBuffer = [u32; LOG_ENTRIES];

/// Gives the thread a log, if it has none.
pub(crate) fn create_log(local: &HeapLocal) {
    if local.log_end.get() == 0 {
        local.log_top.set(Box::into_raw(Box::<LogBuffer>::new([0; LOG_ENTRIES])) as usize);
        local.log_end.set(local.log_top.get() + size_of::<LogBuffer>());
    }
}

/// Empties the thread's log, moving its old objects to `into`.
pub(crate) fn drain_log(local: &HeapLocal, into: &mut Vec<ObjRef>) {
    let Some(start) = local.log_end.get().checked_sub(size_of::<LogBuffer>()) else { return };
    let count = (local.log_top.replace(start) - start) / 4;
    // SAFETY: `create_log` made the buffer, whose first `count` entries are written.
    let entries = unsafe { std::slice::from_raw_parts(start as *const u32, count) };
    into.extend(entries.iter().filter(|&&entry| is_old(entry)).filter_map(|&entry| ObjRef::from_compressed(entry)));
}

pub(crate) fn free_log(local: &HeapLocal) {
    local.log_top.set(0);
    if let Some(start) = local.log_end.take().checked_sub(size_of::<LogBuffer>()) {
        // SAFETY: `create_log` made the buffer, and nothing points into it any more.
        drop(unsafe { Box::from_raw(start as *mut LogBuffer) });
    }
}
