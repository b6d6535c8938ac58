//! Monitors: the slow half of the lock protocol that `ThreadBlock::lock_top` describes, and waiting.
//!
//! Invariant: an object is `INFLATED` exactly while its bucket holds a monitor for it, and both change under the
//! bucket's lock. A monitor goes away as soon as nobody owns it or waits for it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use craton_abi::thread::LOCK_STACK_SLOTS;
use craton_layout::ObjRef;
use craton_layout::object::{FAST_LOCKED, INFLATED, LOCK_MASK, STATUS_OFFSET, UNLOCKED};
use parking_lot::Mutex;

use crate::thread::Status;
use crate::{Handle, JavaResult, Thread, Thrown};

const BUCKET_COUNT: usize = 256;
/// How often a contender looks at a fast lock before it inflates it and sleeps.
const SPINS: u32 = 200;

static BUCKETS: [Mutex<Vec<Monitor>>; BUCKET_COUNT] = [const { Mutex::new(Vec::new()) }; BUCKET_COUNT];
static MONITOR_COUNT: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
enum Owner {
    Nobody,
    /// Whichever thread has the object on its lock stack.
    FastLocker,
    Thread(&'static Thread),
}

struct Monitor {
    /// A root.
    object: u32,
    owner: Owner,
    /// How many times an `Owner::Thread` has entered.
    depth: u32,
    entering: VecDeque<&'static Thread>,
    waiting: VecDeque<&'static Thread>,
}

impl Monitor {
    fn is_owned_by(&self, thread: &Thread) -> bool {
        matches!(self.owner, Owner::Thread(owner) if std::ptr::eq(owner, thread))
    }

    fn release(&mut self) {
        self.owner = Owner::Nobody;
        if let Some(next) = self.entering.front() {
            next.wake.signal();
        }
    }
}

fn position(queue: &VecDeque<&'static Thread>, thread: &Thread) -> Option<usize> {
    queue.iter().position(|&queued| std::ptr::eq(queued, thread))
}

fn status(object: Handle) -> &'static AtomicU32 {
    // SAFETY: the reference is fresh, and callers are done with the word before the next safepoint.
    unsafe { object.raw().word(STATUS_OFFSET) }
}

/// Changes the lock bits, if they are `from`.
fn change_lock(object: Handle, from: u32, to: u32) -> bool {
    let change = |bits| (bits & LOCK_MASK == from).then_some(bits & !LOCK_MASK | to);
    status(object).fetch_update(Ordering::SeqCst, Ordering::Relaxed, change).is_ok()
}

/// The world is stopped.
pub(crate) fn visit_objects(visit: &mut dyn FnMut(&mut u32)) {
    if MONITOR_COUNT.load(Ordering::Relaxed) != 0 {
        BUCKETS.iter().for_each(|bucket| bucket.lock().iter_mut().for_each(|monitor| visit(&mut monitor.object)));
    }
}

impl Thread {
    fn fast_locked(&self) -> impl Iterator<Item = u32> + Clone {
        self.block.lock_stack[1..=self.block.lock_top.get() as usize].iter().map(std::cell::Cell::get)
    }

    /// Runs `work`, which must not reach a safepoint, on the object's monitor, inflating it for the time being.
    fn with_monitor<T>(&self, object: Handle, work: impl FnOnce(&mut Monitor) -> T) -> T {
        let mut bucket = BUCKETS[self.identity_hash(object) as usize % BUCKET_COUNT].lock();
        let reference = object.raw().compressed();
        let index = bucket.iter().position(|monitor| monitor.object == reference).unwrap_or_else(|| {
            let owner = loop {
                if change_lock(object, UNLOCKED, INFLATED) {
                    break Owner::Nobody;
                } else if change_lock(object, FAST_LOCKED, INFLATED) {
                    break Owner::FastLocker;
                }
            };
            MONITOR_COUNT.fetch_add(1, Ordering::Relaxed);
            bucket.push(Monitor {
                object: reference,
                owner,
                depth: 0,
                entering: VecDeque::new(),
                waiting: VecDeque::new(),
            });
            bucket.len() - 1
        });
        let monitor = &mut bucket[index];
        if matches!(monitor.owner, Owner::FastLocker) && self.fast_locked().any(|locked| locked == reference) {
            monitor.owner = Owner::Thread(self.immortal());
            monitor.depth = self.remove_fast_locks(reference);
        }
        let result = work(monitor);
        if matches!(monitor.owner, Owner::Nobody) && monitor.entering.is_empty() && monitor.waiting.is_empty() {
            bucket.swap_remove(index);
            MONITOR_COUNT.fetch_sub(1, Ordering::Relaxed);
            change_lock(object, INFLATED, UNLOCKED);
        }
        result
    }

    /// Takes the object off the lock stack, and tells how often it was there.
    fn remove_fast_locks(&self, reference: u32) -> u32 {
        let mut top = 0;
        for kept in self.fast_locked().filter(|&locked| locked != reference) {
            top += 1;
            self.block.lock_stack[top as usize].set(kept);
        }
        self.block.lock_top.replace(top) - top
    }

    fn try_fast_lock(&self, object: Handle) -> bool {
        let top = self.block.lock_top.get() as usize;
        if top + 1 == LOCK_STACK_SLOTS {
            return false;
        }
        let reference = object.raw().compressed();
        let spins = if self.fast_locked().any(|locked| locked == reference) { 0 } else { SPINS };
        let mut attempts = (0..spins).take_while(|_| status(object).load(Ordering::Relaxed) & LOCK_MASK != INFLATED);
        let attempt = |round| {
            if round > 0 {
                std::hint::spin_loop();
            }
            change_lock(object, UNLOCKED, FAST_LOCKED)
        };
        let is_locked = self.block.lock_stack[top].get() == reference || attempts.any(attempt);
        if is_locked {
            self.block.lock_stack[top + 1].set(reference);
            self.block.lock_top.set(top as u32 + 1);
        }
        is_locked
    }

    pub fn monitor_enter(&self, object: Handle) {
        if !self.try_fast_lock(object) {
            self.enter_inflated(object, 1);
        }
    }

    fn enter_inflated(&self, object: Handle, depth: u32) {
        let try_enter = |monitor: &mut Monitor| {
            let queued = position(&monitor.entering, self);
            if monitor.is_owned_by(self) {
                monitor.depth += depth;
            } else if matches!(monitor.owner, Owner::Nobody) {
                (monitor.owner, monitor.depth) = (Owner::Thread(self.immortal()), depth);
                queued.and_then(|index| monitor.entering.remove(index));
            } else if queued.is_none() {
                monitor.entering.push_back(self.immortal());
            }
            monitor.is_owned_by(self)
        };
        if !self.with_monitor(object, try_enter) {
            self.with_status(Status::Blocked, || {
                while !self.with_monitor(object, try_enter) {
                    self.blocked(|| self.wake.wait(None));
                }
            });
        }
    }

    /// Reaches a safepoint only if it throws.
    pub fn monitor_exit(&self, object: Handle) -> JavaResult<()> {
        if self.try_unlock(object) { Ok(()) } else { Err(self.throw_not_owner()) }
    }

    pub(crate) fn try_unlock(&self, object: Handle) -> bool {
        let (stack, top) = (&self.block.lock_stack, self.block.lock_top.get() as usize);
        let reference = object.raw().compressed();
        if stack[top].get() == reference
            && (stack[top - 1].get() == reference || change_lock(object, FAST_LOCKED, UNLOCKED))
        {
            self.block.lock_top.set(top as u32 - 1);
            return true;
        }
        let exit = |monitor: &mut Monitor| {
            monitor.depth -= 1;
            if monitor.depth == 0 {
                monitor.release();
            }
        };
        self.as_owner(object, exit).is_some()
    }

    /// Releases what a thread that ends still holds, as one may that uses JNI.
    pub(crate) fn release_all_locks(&self) {
        let mut held: Vec<u32> = self.fast_locked().collect();
        if MONITOR_COUNT.load(Ordering::Relaxed) != 0 {
            for bucket in &BUCKETS {
                held.extend(
                    bucket.lock().iter().filter(|monitor| monitor.is_owned_by(self)).map(|monitor| monitor.object),
                );
            }
        }
        for object in held.into_iter().filter_map(ObjRef::from_compressed) {
            self.as_owner(self.root(object), Monitor::release);
        }
    }

    fn as_owner<T>(&self, object: Handle, work: impl FnOnce(&mut Monitor) -> T) -> Option<T> {
        self.with_monitor(object, |monitor| monitor.is_owned_by(self).then(|| work(monitor)))
    }

    fn throw_not_owner(&self) -> Thrown {
        self.throw("java/lang/IllegalMonitorStateException", "current thread is not owner")
    }

    pub fn holds_lock(&self, object: Handle) -> bool {
        self.fast_locked().any(|locked| locked == object.raw().compressed())
            || status(object).load(Ordering::Relaxed) & LOCK_MASK == INFLATED && self.as_owner(object, |_| ()).is_some()
    }

    pub fn notify(&self, object: Handle, all: bool) -> JavaResult<()> {
        // Nobody waits on a lock that is not inflated.
        if status(object).load(Ordering::Relaxed) & LOCK_MASK == FAST_LOCKED && self.holds_lock(object) {
            return Ok(());
        }
        let move_to_entering = |monitor: &mut Monitor| {
            let count = monitor.waiting.len().min(if all { usize::MAX } else { 1 });
            monitor.entering.extend(monitor.waiting.drain(..count));
        };
        self.as_owner(object, move_to_entering).ok_or_else(|| self.throw_not_owner())
    }

    /// `Object.wait`; zero means for ever.
    pub fn wait(&self, object: Handle, millis: i64) -> JavaResult<()> {
        let Ok(millis) = u64::try_from(millis) else {
            return Err(self.throw("java/lang/IllegalArgumentException", "timeout value is negative"));
        };
        if !self.holds_lock(object) {
            return Err(self.throw_not_owner());
        }
        self.check_interrupt(None)?;
        let depth = self.with_monitor(object, |monitor| {
            monitor.waiting.push_back(self.immortal());
            monitor.release();
            monitor.depth
        });
        let start = Instant::now();
        let is_notified = self.with_status(if millis == 0 { Status::Waiting } else { Status::WaitingTimed }, || {
            loop {
                let left = (millis != 0).then(|| Duration::from_millis(millis).saturating_sub(start.elapsed()));
                let gives_up = left == Some(Duration::ZERO) || self.is_interrupted();
                let outcome = self.with_monitor(object, |monitor| match position(&monitor.waiting, self) {
                    None => Some(true),
                    Some(index) if gives_up => monitor.waiting.remove(index).map(|_| false),
                    Some(_) => None,
                });
                match outcome {
                    Some(is_notified) => return is_notified,
                    None => self.blocked(|| self.wake.wait(left)),
                }
            }
        });
        self.enter_inflated(object, depth);
        // A thread that was notified first keeps its interrupt for later, so that no notification is lost.
        if is_notified { Ok(()) } else { self.check_interrupt(None) }
    }
}
