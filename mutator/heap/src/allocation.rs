//! Allocation's slow paths: new buffers from eden, and objects that start out old.
//!
//! Invariant: the first request of a thread after its own collection succeeds if that collection found room for it,
//! whatever other threads have allocated since.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use craton_abi::allocation_site::Buffer;
use craton_abi::thread::HeapLocal;
use craton_layout::object::{ARRAY_LENGTH_OFFSET, CLASS_OFFSET, MIRROR_SIZE_OFFSET};
use craton_layout::{Class, ObjRef, Ptr, Shape};
use craton_mark::ALWAYS_YOUNG_BYTES;
use parking_lot::MutexGuard;

use crate::buffers::{self, REQUESTS_SINCE_REFUSAL};
use crate::heap::Heap;
use crate::memory::{self, MIB};
use crate::old::commit::commit;
use crate::old::objects;
use crate::old::space::OldSpace;
use crate::pretenuring::buffer_of;

/// Each time that this much of eden has filled, the old space is readied for its survivors.
const READYING_BYTES: usize = MIB;

thread_local! {
    /// The size of the request that this thread's last collection made room for.
    static GRANTED_BYTES: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn grant(bytes: usize) {
    GRANTED_BYTES.set(bytes);
}

impl Heap {
    /// A zeroed object with its class, and its length if it is an array. `None` means: collect, and ask again.
    #[inline]
    pub fn allocate(&self, local: &HeapLocal, class: Ptr<Class>, size: usize, length: u32) -> Option<ObjRef> {
        let top = local.top.get();
        if local.site.get() != 0 || size > local.end.get() - top {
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
        local.granted_bytes.update(|bytes| bytes + size as u64);
        object
    }

    #[inline(never)]
    fn allocate_slowly(&self, local: &HeapLocal, class: Ptr<Class>, size: usize, length: u32) -> Option<ObjRef> {
        let site = local.site.take();
        let (buffer, granted) = (buffer_of(site), self.admit(local, size)?);
        let is_lasting = buffer == Buffer::Lasting && !granted && self.pretenuring.is_on();
        let object = if size > if is_lasting { ALWAYS_YOUNG_BYTES } else { self.largest_young.load(Relaxed) } {
            self.allocate_large(class, size, length, granted)?
        } else if is_lasting {
            self.allocate_lasting(local, class, size, length)?
        } else {
            // SAFETY: the memory has just been handed out, zeroed.
            let object = unsafe { initialize(self.take_young(local, buffer, size, granted)?, class, size, length) }?;
            self.pretenuring.sample(site, buffer, object, self.marking.ended.load(Relaxed));
            object
        };
        local.granted_bytes.update(|bytes| bytes + size as u64);
        Some(object)
    }

    /// The address of `size` zeroed bytes in eden, mostly at the start of a new buffer.
    fn take_young(&self, local: &HeapLocal, buffer: Buffer, size: usize, granted: bool) -> Option<usize> {
        let most = buffers::grow(local);
        // A buffer with much room left is kept for the objects that follow.
        let alone = self.config.stress.is_some() || size >= most || buffers::room(local, buffer) > most / 8;
        let range = self.eden.take(size, if alone { size } else { most }, granted)?;
        self.assist(range.len());
        if range.start / READYING_BYTES != range.end / READYING_BYTES {
            self.ready_promotion();
        }
        if !alone {
            if buffer == Buffer::Lasting {
                self.retire_old_buffer(local);
            }
            buffers::replace(local, buffer, range.start + size..range.end);
        }
        Some(range.start)
    }

    /// Commits a page for the next pause if the housekeeper is behind. Here that holds up one thread for one page at a
    /// time; in the pause it would hold up all of them, for all the pages.
    fn ready_promotion(&self) {
        let bytes = self.expected_promotion.load(Relaxed).min(self.eden.used().len() + READYING_BYTES);
        if bytes > 0 {
            let limit = self.pace.lock().limit;
            let page = self.old.lock().page_to_commit(bytes, limit);
            page.into_iter().for_each(commit);
        }
    }

    fn allocate_large(&self, class: Ptr<Class>, size: usize, length: u32, granted: bool) -> Option<ObjRef> {
        debug_assert!(size > ALWAYS_YOUNG_BYTES);
        let old = self.old.lock();
        if !granted && !self.old_has_room(&old, size) {
            return None;
        }
        let address = self.take_zeroed(old, size, 0)?.start;
        // SAFETY: the memory has just been handed out, zeroed.
        let object = unsafe { initialize(address, class, size, length) };
        objects::record(address, size);
        self.old.lock().large.add(address, size);
        self.keep_pace(size);
        object
    }

    /// As `OldSpace::take_run`, but zeroed, which is done after the lock has been given up.
    pub(crate) fn take_zeroed(&self, mut old: MutexGuard<OldSpace>, least: usize, most: usize) -> Option<Range<usize>> {
        let (range, preparation) = old.take_run(least, most)?;
        drop(old);
        // SAFETY: the old space has just handed out the memory.
        unsafe { preparation.zero(&self.workers) };
        Some(range)
    }

    /// Does the marking that `bytes` taken from the old space call for.
    pub(crate) fn keep_pace(&self, bytes: usize) {
        if self.marking.active.load(Relaxed) {
            let allocated = self.old.lock().allocated();
            self.marking.set_budget(self.pace.lock().budget(allocated));
            self.assist(bytes);
        }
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
        let wants_cycle =
            !self.marking.active.load(Relaxed) && !old.is_sweeping() && old.used() + size > pace.threshold;
        !wants_cycle && old.footprint() + size <= pace.limit && old.has_addresses_for(size)
    }

    fn assist(&self, bytes: usize) {
        if self.marking.assist(bytes) {
            self.service.request_pause();
        }
    }
}

/// # Safety
/// `size` zeroed bytes at `address` are the caller's.
#[inline]
pub(crate) unsafe fn initialize(address: usize, class: Ptr<Class>, size: usize, length: u32) -> Option<ObjRef> {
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
