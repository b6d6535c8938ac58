//! The side table of inflated monitors.
//!
//! Invariant: an object is `INFLATED` exactly while its bucket holds a monitor for it, and both change under the
//! bucket's lock. A monitor goes away as soon as nobody owns it or waits for it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use craton_layout::object::{FAST_LOCKED, INFLATED, LOCK_MASK, STATUS_OFFSET, UNLOCKED};
use parking_lot::Mutex;

use crate::continuation::virtual_thread;
use crate::{Global, Handle, Thread};

const BUCKET_COUNT: usize = 1024;

static BUCKETS: [Mutex<Vec<Monitor>>; BUCKET_COUNT] = [const { Mutex::new(Vec::new()) }; BUCKET_COUNT];
/// How many monitors each group of buckets holds, so that a collection skips the empty ones.
static GROUP_SIZES: [AtomicUsize; BUCKET_COUNT / GROUP_BUCKETS] = [const { AtomicUsize::new(0) }; _];
const GROUP_BUCKETS: usize = 16;

/// A platform or virtual thread, as an owner of locks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity(u64);

impl Identity {
    pub fn platform(thread: &Thread) -> Identity {
        Identity(std::ptr::from_ref(thread) as u64)
    }

    /// Odd, unlike the address of a `Thread`.
    pub fn virtual_thread(thread_id: i64) -> Identity {
        Identity((thread_id as u64) << 1 | 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Nobody,
    /// Whichever thread has the object on its lock stack.
    FastLocker,
    Thread(Identity),
}

pub(super) enum Sleeper {
    /// An OS thread, which may be carrying a virtual one.
    Carrier(&'static Thread),
    Unmounted(Global),
}

pub(super) struct Waiter {
    pub identity: Identity,
    pub sleeper: Sleeper,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if let Sleeper::Unmounted(thread) = self.sleeper {
            thread.release();
        }
    }
}

#[derive(Default)]
pub(super) struct Queue(pub VecDeque<Waiter>);

impl Queue {
    pub fn position(&self, identity: Identity) -> Option<usize> {
        self.0.iter().position(|waiter| waiter.identity == identity)
    }

    pub fn remove(&mut self, identity: Identity) -> bool {
        self.position(identity).and_then(|index| self.0.remove(index)).is_some()
    }
}

pub(super) struct Monitor {
    /// A root.
    pub object: u32,
    pub owner: Owner,
    /// How many times an `Owner::Thread` has entered, apart from entries on its lock stack.
    pub depth: u32,
    /// Those that want the lock. Both kinds are woken, as an unmounted thread may need the carrier of the other.
    pub entering_carriers: Queue,
    pub entering_unmounted: Queue,
    /// Those in `Object.wait`.
    pub waiting: Queue,
}

impl Monitor {
    pub fn queue_to_enter(&mut self, waiter: Waiter) {
        let is_carrier = matches!(waiter.sleeper, Sleeper::Carrier(_));
        if is_carrier { &mut self.entering_carriers } else { &mut self.entering_unmounted }.0.push_back(waiter);
    }

    /// Enters `depth` times, unless another thread owns the lock.
    pub fn try_enter(&mut self, identity: Identity, depth: u32) -> bool {
        match self.owner {
            Owner::Nobody => (self.owner, self.depth) = (Owner::Thread(identity), depth),
            Owner::Thread(owner) if owner == identity => self.depth += depth,
            _ => return false,
        }
        true
    }

    pub fn release(&mut self) {
        self.owner = Owner::Nobody;
        for next in [&self.entering_carriers, &self.entering_unmounted].into_iter().filter_map(|queue| queue.0.front())
        {
            match next.sleeper {
                Sleeper::Carrier(thread) => thread.wake.signal(),
                Sleeper::Unmounted(thread) => virtual_thread::unblock(thread.handle()),
            }
        }
    }

    fn is_idle(&self) -> bool {
        let queues = [&self.entering_carriers, &self.entering_unmounted, &self.waiting];
        self.owner == Owner::Nobody && queues.iter().all(|queue| queue.0.is_empty())
    }
}

pub(super) fn lock_bits(object: Handle) -> u32 {
    status(object).load(Ordering::Relaxed) & LOCK_MASK
}

fn status(object: Handle) -> &'static AtomicU32 {
    // SAFETY: the reference is fresh, and callers are done with the word before the next safepoint.
    unsafe { object.raw().word(STATUS_OFFSET) }
}

/// Changes the lock bits, if they are `from`.
pub(super) fn change_lock(object: Handle, from: u32, to: u32) -> bool {
    let change = |bits| (bits & LOCK_MASK == from).then_some(bits & !LOCK_MASK | to);
    status(object).fetch_update(Ordering::SeqCst, Ordering::Relaxed, change).is_ok()
}

pub(super) fn for_each_monitor(mut visit: impl FnMut(&mut Monitor)) {
    let groups = BUCKETS.chunks(GROUP_BUCKETS).zip(&GROUP_SIZES).filter(|(_, size)| size.load(Ordering::Relaxed) != 0);
    groups.flat_map(|(buckets, _)| buckets).for_each(|bucket| bucket.lock().iter_mut().for_each(&mut visit));
}

fn inflate(object: Handle) -> Monitor {
    let owner = loop {
        if change_lock(object, UNLOCKED, INFLATED) {
            break Owner::Nobody;
        } else if change_lock(object, FAST_LOCKED, INFLATED) {
            break Owner::FastLocker;
        }
    };
    let (entering_carriers, entering_unmounted, waiting) = Default::default();
    Monitor { object: object.raw().compressed(), owner, depth: 0, entering_carriers, entering_unmounted, waiting }
}

impl Thread {
    /// Runs `work`, which must not reach a safepoint, on the object's monitor, inflating it for the time being.
    pub(super) fn with_monitor<T>(&self, object: Handle, work: impl FnOnce(&mut Monitor) -> T) -> T {
        let bucket_index = self.identity_hash(object) as usize % BUCKET_COUNT;
        let (mut bucket, group_size) = (BUCKETS[bucket_index].lock(), &GROUP_SIZES[bucket_index / GROUP_BUCKETS]);
        let reference = object.raw().compressed();
        let index = bucket.iter().position(|monitor| monitor.object == reference).unwrap_or_else(|| {
            group_size.fetch_add(1, Ordering::Relaxed);
            bucket.push(inflate(object));
            bucket.len() - 1
        });
        let monitor = &mut bucket[index];
        if self.has_fast_locked(object) {
            monitor.owner = Owner::Thread(self.identity.get());
            monitor.depth += self.remove_fast_locks(reference);
        }
        let result = work(monitor);
        if monitor.is_idle() {
            bucket.swap_remove(index);
            group_size.fetch_sub(1, Ordering::Relaxed);
            change_lock(object, INFLATED, UNLOCKED);
        }
        result
    }

    pub(super) fn as_owner<T>(&self, object: Handle, work: impl FnOnce(&mut Monitor) -> T) -> Option<T> {
        self.with_monitor(object, |monitor| {
            (monitor.owner == Owner::Thread(self.identity.get())).then(|| work(monitor))
        })
    }
}
