//! The natives of the memory, memory pool and collector beans.
//!
//! Invariant: each bean is made once, and is known by its name. Pauses are observed only from the first bean on.

mod collectors;
mod notifications;
mod pools;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use craton_heap::{Cause, Usage};
use craton_native::{NativeClass, natives};
use craton_options::LogTopics;
use craton_runtime::{Global, Handle, JavaResult, Thread, Value, vm};

pub use collectors::{COLLECTION_INFO, COLLECTOR, COLLECTOR_EXTENSION, MANAGER};
pub use pools::{POOL, describe_pools};

use crate::virtual_machine::keep_logging;

/// The API's value for a size that is not defined.
const UNDEFINED: u64 = u64::MAX;

static HAS_BEANS: AtomicBool = AtomicBool::new(false);

pub const MEMORY: NativeClass = natives!("sun/management/MemoryImpl" {
    "getMemoryPools0" => |thread: &'static Thread| pools::beans(thread, |_| true),
    "getMemoryManagers0" => |thread: &'static Thread| collectors::beans(thread, |_| true),
    "getMemoryUsage0" => total_usage,
    "setVerboseGC" => |thread: &'static Thread, _: Handle, on: bool| keep_logging(thread, LogTopics::GC, on),
});

/// The world is stopped.
pub fn observe_pause(cause: Cause, collect: &mut dyn FnMut()) {
    if HAS_BEANS.load(Relaxed) { collectors::observe(cause, collect) } else { collect() }
}

fn bean(cache: &OnceLock<Global>, create: impl FnOnce() -> JavaResult<Handle>) -> JavaResult<Option<Handle>> {
    if cache.get().is_none() {
        let created = create()?;
        cache.get_or_init(|| Global::new(created));
        HAS_BEANS.store(true, Relaxed);
    }
    Ok(cache.get().map(|global| global.handle()))
}

fn name_of(thread: &'static Thread, bean: Handle, offset: u32) -> String {
    thread.get_ref(bean, offset).map(Handle::string).unwrap_or_default()
}

fn new_usage(thread: &'static Thread, usage: Usage) -> JavaResult<Handle> {
    usage_from(thread, UNDEFINED, usage)
}

fn usage_from(thread: &'static Thread, initial: u64, Usage { used, committed, max }: Usage) -> JavaResult<Handle> {
    let sizes = [initial, used.min(max), committed.max(used).min(max), max].map(|bytes| Value::Long(bytes as i64));
    thread.construct("java/lang/management/MemoryUsage", "(JJJJ)V", &sizes)
}

fn total_usage(thread: &'static Thread, _: Handle, is_heap: bool) -> JavaResult<Handle> {
    if is_heap {
        return usage_from(thread, vm().options.initial_heap_bytes.unwrap_or(0), vm().heap.usage());
    }
    let samples = pools::sample_all(&vm().heap.stats());
    let others = pools::POOLS.iter().zip(samples).filter(|(pool, _)| !pool.is_heap);
    let (used, committed) = others.fold((0, 0), |sum, (_, usage)| (sum.0 + usage.used, sum.1 + usage.committed));
    new_usage(thread, Usage { used, committed, max: UNDEFINED })
}
