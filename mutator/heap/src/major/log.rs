//! Each thread's log of the references that it has overwritten while a cycle marks.
//!
//! Invariant: `log_end` is zero, or the end of a buffer that `create_log` made.

use craton_abi::thread::HeapLocal;
use craton_layout::ObjRef;
use craton_mark::tables::is_old;

const LOG_ENTRIES: usize = 1024;
type LogBuffer = [u32; LOG_ENTRIES];

/// Gives the thread a log, if it has none.
pub fn create_log(local: &HeapLocal) {
    if local.log_end.get() == 0 {
        local.log_top.set(Box::into_raw(Box::<LogBuffer>::new([0; LOG_ENTRIES])) as usize);
        local.log_end.set(local.log_top.get() + size_of::<LogBuffer>());
    }
}

/// Empties the thread's log, moving its old objects to `into`.
pub fn drain_log(local: &HeapLocal, into: &mut Vec<ObjRef>) {
    let Some(start) = local.log_end.get().checked_sub(size_of::<LogBuffer>()) else { return };
    let count = (local.log_top.replace(start) - start) / 4;
    // SAFETY: `create_log` made the buffer, whose first `count` entries are written.
    let entries = unsafe { std::slice::from_raw_parts(start as *const u32, count) };
    into.extend(entries.iter().filter(|&&entry| is_old(entry)).filter_map(|&entry| ObjRef::from_compressed(entry)));
}

pub fn free_log(local: &HeapLocal) {
    local.log_top.set(0);
    if let Some(start) = local.log_end.take().checked_sub(size_of::<LogBuffer>()) {
        // SAFETY: `create_log` made the buffer, and nothing points into it any more.
        drop(unsafe { Box::from_raw(start as *mut LogBuffer) });
    }
}
