//! Allocation's slow paths: new buffers from eden, and objects that start out old.
//!
//! Invariant: the first request of a thread after its own collection succeeds if that collection found room for it,
//! whatever other threads have allocated since.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use craton_abi::thread::HeapLocal;
use craton_layout::object::{ARRAY_LENGTH_OFFSET, CLASS_OFFSET, MIRROR_SIZE_OFFSET};
use craton_layout::{Class, ObjRef, Ptr, Shape};
use craton_mark::ALWAYS_YOUNG_BYTES;

use crate::heap::Heap;
use crate::memory::{self, KIB};
use crate::old::objects;
use crate::old::space::OldSpace;

/// A thread's buffers double from the first size to the last, so that idle threads hold little. The last is zeroed
/// just before it is used, and fits the first-level cache.
const FIRST_BUFFER_BYTES: usize = KIB;
const LAST_BUFFER_BYTES: usize = 32 * KIB;
/// A late marking gets a slice from each thread that allocates this much.
const BYTES_PER_ASSIST: usize = 32 * KIB;

/// Indices in `HeapLocal::private`.
const REQUESTS_SINCE_REFUSAL: usize = 0;
const BUFFER_BYTES: usize = 1;
/// Where the buffer starts, if it is in the old space; else zero.
pub(crate) const OLD_BUFFER_START: usize = 2;

thread_local! {
    /// The size of the request that this thread's last collection made room for.
    static GRANTED_BYTES: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn grant(bytes: usize) {
    GRANTED_BYTES.set(bytes);
}

/// Takes away the thread's buffer before a minor collection.
pub(crate) fn drop_buffer(local: &HeapLocal) {
    local.top.set(0);
    local.end.set(0);
    local.private[BUFFER_BYTES].update(|bytes| bytes / 4);
}

impl Heap {
    /// A zeroed object with its class, and its length if it is an array. `None` means: collect, and ask again.
    #[inline]
    pub fn allocate(&self, local: &HeapLocal, class: Ptr<Class>, size: usize, length: u32) -> Option<ObjRef> {
        let top = local.top.get();
        if size > local.end.get() - top {
            return self.allocate_slowly(local, class, size, length);
        }
        local.top.set(top + size);
        // SAFETY: the thread's buffer is zeroed, and had room.
        unsafe { initialize(top, class, size, length) }
    }

    /// A zeroed old object. If it is a mirror, it never moves.
    pub fn allocate_pinned(&self, local: &HeapLocal, class: Ptr<Class>, size: usize) -> Option<ObjRef> {
        let granted = self.admit(local, size)?;
        let mut allocator = self.pinned_allocator.lock();
        if allocator.cursor(size).len() < size && !granted && !self.old_has_room(&self.old.lock(), size) {
            return None;
        }
        let address = allocator.allocate(size, &self.old)?;
        // SAFETY: the allocator has just handed out the memory.
        let object = unsafe {
            memory::fill(address..address + size, 0);
            initialize(address, class, size, 0)
        };
        objects::record(address, size);
        object
    }

    #[inline(never)]
    fn allocate_slowly(&self, local: &HeapLocal, class: Ptr<Class>, size: usize, length: u32) -> Option<ObjRef> {
        let granted = self.admit(local, size)?;
        if size > self.largest_young.load(Relaxed) {
            return self.allocate_large(class, size, length, granted);
        }
        let buffer = (2 * local.private[BUFFER_BYTES].get() as usize).clamp(FIRST_BUFFER_BYTES, LAST_BUFFER_BYTES);
        // A buffer with much room left is kept for the objects that follow.
        let alone = self.config.stress.is_some() || size >= buffer || local.end.get() - local.top.get() > buffer / 8;
        if !alone {
            self.retire_old_buffer(local);
        }
        // If the old space needs a pause first, that comes when eden is full.
        let old = if !alone && self.is_pretenuring() { self.take_old_buffer(local, size, buffer) } else { None };
        let range = old.or_else(|| {
            self.eden
                .take(size, if alone { size } else { buffer }, granted)
                .inspect(|young| self.assist_if_late(young.len()))
        })?;
        local.private[BUFFER_BYTES].set(buffer as u32);
        if !alone {
            local.top.set(range.start + size);
            local.end.set(range.end);
        }
        // SAFETY: the memory has just been handed out, zeroed.
        unsafe { initialize(range.start, class, size, length) }
    }

    fn allocate_large(&self, class: Ptr<Class>, size: usize, length: u32, granted: bool) -> Option<ObjRef> {
        debug_assert!(size > ALWAYS_YOUNG_BYTES);
        let range = self.take_old(size, 0, granted)?;
        self.large_bytes.fetch_add(size as u64, Relaxed);
        // SAFETY: the memory has just been handed out, zeroed.
        let object = unsafe { initialize(range.start, class, size, length) };
        objects::record(range.start, size);
        object
    }

    /// Takes zeroed memory from the old space, as `OldSpace::take_run` does, unless a pause is due.
    pub(crate) fn take_old(&self, least: usize, most: usize, granted: bool) -> Option<Range<usize>> {
        let mut old = self.old.lock();
        if !granted && !self.old_has_room(&old, least) {
            return None;
        }
        let (range, preparation) = old.take_run(least, most)?;
        let allocated = old.allocated();
        drop(old);
        if self.marking.active.load(Relaxed) {
            self.marking.late.store(self.pace.lock().is_late(allocated), Relaxed);
            self.assist_if_late(range.len());
        }
        preparation.commit();
        // SAFETY: the old space has just handed out the memory.
        preparation.dirty().iter().for_each(|part| unsafe { memory::fill(part.clone(), 0) });
        Some(range)
    }

    /// Whether a collection has granted the request; `None` if stress refuses it.
    fn admit(&self, local: &HeapLocal, size: usize) -> Option<bool> {
        let granted = GRANTED_BYTES.take() >= size;
        if let Some(period) = self.config.stress.filter(|_| !granted) {
            let requests = &local.private[REQUESTS_SINCE_REFUSAL];
            requests.update(|count| (count + 1) % period.get());
            if requests.get() == 0 {
                return None;
            }
        }
        Some(granted)
    }

    /// Whether the old space can grow by `size` without a pause.
    fn old_has_room(&self, old: &OldSpace, size: usize) -> bool {
        let pace = self.pace.lock();
        let wants_cycle = !self.marking.active.load(Relaxed) && old.used() + size > pace.threshold;
        !wants_cycle && old.footprint() + size <= pace.limit && old.has_addresses_for(size)
    }

    fn assist_if_late(&self, bytes: usize) {
        if self.marking.late.load(Relaxed) && self.marking.assist(bytes.div_ceil(BYTES_PER_ASSIST)) {
            self.service.request_pause();
        }
    }
}

/// # Safety
/// `size` zeroed bytes at `address` are the caller's.
#[inline]
unsafe fn initialize(address: usize, class: Ptr<Class>, size: usize, length: u32) -> Option<ObjRef> {
    let object = ObjRef::from_address(address)?;
    // SAFETY: by the caller's promise, and the shape says which fields the object has.
    unsafe {
        *object.at(CLASS_OFFSET as usize) = class.address();
        if class.is_array() {
            *object.at(ARRAY_LENGTH_OFFSET as usize) = length;
        } else if class.shape == Shape::Mirror {
            *object.at(MIRROR_SIZE_OFFSET as usize) = size as u32;
        }
    }
    Some(object)
}
