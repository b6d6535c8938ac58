//! The side table of monitors that are contended or waited on.
//!
//! Invariant: an object is `INFLATED` exactly while its monitor has an owner, and both change under the bucket's lock.
//! A released lock is thus open to generated code at once, even though threads still queue for it: the first of them
//! has been woken, and inflates it again, so that the next release wakes the next. A monitor goes away as soon as nobody
//! owns it or waits for it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use craton_layout::object::{FAST_LOCKED, HASH_SHIFT, INFLATED, LOCK_MASK, STATUS_OFFSET, UNLOCKED};
use hashbrown::HashTable;
use parking_lot::Mutex;

use crate::continuation::virtual_thread;
use crate::{Global, Handle, Thread};

const BUCKET_COUNT: usize = 1024;

static BUCKETS: [Mutex<HashTable<Monitor>>; BUCKET_COUNT] = [const { Mutex::new(HashTable::new()) }; BUCKET_COUNT];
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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Owner {
    #[default]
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
    /// It is first in a queue for the lock, and is going to try for that without being woken again.
    pub is_woken: bool,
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

#[derive(Default)]
pub(super) struct Monitor {
    /// A root.
    pub object: u32,
    /// The object's identity hash.
    hash: u32,
    pub owner: Owner,
    /// How many times an `Owner::Thread` has entered, apart from entries on its lock stack.
    pub depth: u32,
    /// Those that want the lock. Both kinds are woken, as an unmounted thread may need the carrier of the other.
    pub entering_carriers: Queue,
    pub entering_unmounted: Queue,
    /// Those in `Object.wait`.
    pub waiting: Queue,
    /// To be woken once the bucket is unlocked, as it needs that first.
    successor: Option<&'static Thread>,
}

impl Monitor {
    pub fn queue_to_enter(&mut self, waiter: Waiter) {
        let is_carrier = matches!(waiter.sleeper, Sleeper::Carrier(_));
        if is_carrier { &mut self.entering_carriers } else { &mut self.entering_unmounted }.0.push_back(waiter);
    }

    /// Enters `depth` times, unless another thread owns the lock; a waiter then needs waking again.
    pub fn try_enter(&mut self, identity: Identity, depth: u32) -> bool {
        match self.owner {
            Owner::Nobody => (self.owner, self.depth) = (Owner::Thread(identity), depth),
            Owner::Thread(owner) if owner == identity => self.depth += depth,
            _ => {
                let firsts =
                    [&mut self.entering_carriers, &mut self.entering_unmounted].map(|queue| queue.0.front_mut());
                let own = firsts.into_iter().flatten().filter(|first| first.identity == identity);
                own.for_each(|first| first.is_woken = false);
                return false;
            }
        }
        true
    }

    pub fn release(&mut self) {
        self.owner = Owner::Nobody;
        let firsts = [&mut self.entering_carriers, &mut self.entering_unmounted].map(|queue| queue.0.front_mut());
        for next in firsts.into_iter().flatten().filter(|next| !next.is_woken) {
            next.is_woken = true;
            match next.sleeper {
                Sleeper::Carrier(thread) => self.successor = Some(thread),
                Sleeper::Unmounted(thread) => virtual_thread::unblock(thread.handle()),
            }
        }
    }

    fn is_wanted(&self) -> bool {
        [&self.entering_carriers, &self.entering_unmounted, &self.waiting].iter().any(|queue| !queue.0.is_empty())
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

/// Takes the lock out of the hands of generated code, and tells who holds it.
fn inflate(object: Handle) -> Owner {
    loop {
        if change_lock(object, UNLOCKED, INFLATED) {
            return Owner::Nobody;
        } else if change_lock(object, FAST_LOCKED, INFLATED) {
            return Owner::FastLocker;
        }
    }
}

/// The bucket is picked by the low bits of an identity hash, so the place within it depends on the others.
fn hash_in_bucket(identity_hash: u32) -> u64 {
    (u64::from(identity_hash) / BUCKET_COUNT as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Whether a thread is in `Object.wait` on the object, which the caller has locked.
pub(super) fn has_waiters(object: Handle) -> bool {
    // Whoever waits has assigned a hash and joined the table before releasing the lock.
    let (hash, reference) = (status(object).load(Ordering::Relaxed) >> HASH_SHIFT, object.raw().compressed());
    let index = hash as usize % BUCKET_COUNT;
    let is_waited_on = |monitor: &Monitor| monitor.object == reference && !monitor.waiting.0.is_empty();
    hash != 0
        && GROUP_SIZES[index / GROUP_BUCKETS].load(Ordering::Relaxed) != 0
        && BUCKETS[index].lock().find(hash_in_bucket(hash), is_waited_on).is_some()
}

impl Thread {
    /// Runs `work`, which must not reach a safepoint, on the object's monitor, inflating it for the time being.
    pub(super) fn with_monitor<T>(&self, object: Handle, work: impl FnOnce(&mut Monitor) -> T) -> T {
        let (hash, reference) = (self.identity_hash(object) as u32, object.raw().compressed());
        let index = hash as usize % BUCKET_COUNT;
        let (mut bucket, group_size) = (BUCKETS[index].lock(), &GROUP_SIZES[index / GROUP_BUCKETS]);
        let rehash = |monitor: &Monitor| hash_in_bucket(monitor.hash);
        let entry = bucket.entry(hash_in_bucket(hash), |monitor| monitor.object == reference, rehash);
        let mut entry = entry.or_insert_with(|| {
            group_size.fetch_add(1, Ordering::Relaxed);
            Monitor { object: reference, hash, ..Monitor::default() }
        });
        let monitor = entry.get_mut();
        if monitor.owner == Owner::Nobody {
            (monitor.owner, monitor.depth) = (inflate(object), 0);
        }
        if self.has_fast_locked(object) {
            monitor.owner = Owner::Thread(self.identity());
            monitor.depth += self.remove_fast_locks(reference);
        }
        let result = work(monitor);
        let successor = monitor.successor.take();
        if monitor.owner == Owner::Nobody {
            change_lock(object, INFLATED, UNLOCKED);
            if !monitor.is_wanted() {
                entry.remove();
                group_size.fetch_sub(1, Ordering::Relaxed);
            }
        }
        drop(bucket);
        successor.inspect(|thread| thread.wake.signal());
        result
    }

    pub(super) fn as_owner<T>(&self, object: Handle, work: impl FnOnce(&mut Monitor) -> T) -> Option<T> {
        self.with_monitor(object, |monitor| (monitor.owner == Owner::Thread(self.identity())).then(|| work(monitor)))
    }
}
