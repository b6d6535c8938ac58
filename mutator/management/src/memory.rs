//! The natives of the memory, memory pool and collector beans.
//!
//! Invariant: each bean is made once, and is known by its name.

use std::sync::OnceLock;

use craton_heap::Usage;
use craton_layout::Arena;
use craton_layout::address_map::CODE;
use craton_native::{NativeClass, natives};
use craton_runtime::{Global, Handle, JavaResult, Thread, Value, class, offset, vm};
use parking_lot::Mutex;

pub const MEMORY: NativeClass = natives!("sun/management/MemoryImpl" {
    "getMemoryPools0" => |thread: &'static Thread| pool_beans(thread, |_| true),
    "getMemoryManagers0" => |thread: &'static Thread| collector_beans(thread, |_| true),
    "getMemoryUsage0" => total_usage,
});

pub const POOL: NativeClass = natives!("sun/management/MemoryPoolImpl" {
    "getUsage0" => |thread: &'static Thread, this: Handle| new_usage(thread, pool(thread, this).sample()),
    "getPeakUsage0" => peak_usage,
    "resetPeakUsage0" => |thread: &'static Thread, this: Handle| *pool(thread, this).peak.lock() = (0, 0),
    // `null` is the API's way to say that the pool does not support it.
    "getCollectionUsage0" => |_: &Thread, _: Handle| Value::Ref(None),
    "getMemoryManagers0" => |thread: &'static Thread, this: Handle| {
        let is_heap = pool(thread, this).is_heap;
        collector_beans(thread, |_| is_heap)
    },
});

pub const MANAGER: NativeClass = natives!("sun/management/MemoryManagerImpl" {
    "getMemoryPools0" => |thread: &'static Thread, _: Handle| pool_beans(thread, |pool| pool.is_heap),
});

pub const COLLECTOR: NativeClass = natives!("sun/management/GarbageCollectorImpl" {
    "getCollectionCount" => |thread: &'static Thread, this: Handle| (collector(thread, this).totals)().0 as i64,
    "getCollectionTime" => |thread: &'static Thread, this: Handle| (collector(thread, this).totals)().1 as i64,
});

/// No record of single collections is kept, so there is nothing to report or to send to listeners.
pub const COLLECTOR_EXTENSION: NativeClass = natives!("com/sun/management/internal/GarbageCollectorExtImpl" {
    "setNotificationEnabled" => |_: &Thread, _: Handle, _: Handle, _: bool| (),
});

pub const COLLECTION_INFO: NativeClass = natives!("com/sun/management/internal/GcInfoBuilder" {
    "getNumGcExtAttributes" => |_: &Thread, _: Handle, _: Handle| 0i32,
    "fillGcAttributeInfo" => |_: &Thread, _: Handle, _: Handle, _: i32, _: Array, _: Array, _: Array| (),
    "getLastGcInfo0" => |_: &Thread, _: Handle, _: Handle, _: i32, _: Array, _: Array, _: Array, _: Array| {
        Value::Ref(None)
    },
});

type Array = Option<Handle>;

/// The API's value for a size that is not defined.
const UNDEFINED: u64 = u64::MAX;

struct Pool {
    name: &'static str,
    is_heap: bool,
    usage: fn() -> Usage,
    /// The most used and committed bytes that a query has seen.
    peak: Mutex<(u64, u64)>,
    bean: OnceLock<Global>,
}

struct Collector {
    name: &'static str,
    /// Collections, and the milliseconds of their pauses.
    totals: fn() -> (u64, f64),
    bean: OnceLock<Global>,
}

static POOLS: [Pool; 4] = [
    Pool::new("Craton Nursery", true, || {
        let stats = vm().heap.stats();
        Usage { used: stats.young_used_bytes, committed: stats.eden_bytes, max: UNDEFINED }
    }),
    Pool::new("Craton Old Gen", true, || {
        let stats = vm().heap.stats();
        Usage { used: stats.old_used_bytes, committed: stats.old_committed_bytes, max: vm().heap.usage().max }
    }),
    Pool::new("Metaspace", false, || {
        let used = Arena::ALL.iter().map(|arena| arena.used().len() as u64).sum();
        Usage { used, committed: used, max: UNDEFINED }
    }),
    Pool::new("CodeCache", false, || {
        let used = vm().code_bytes() as u64;
        Usage { used, committed: used, max: CODE.len() as u64 }
    }),
];

static COLLECTORS: [Collector; 2] = [
    Collector {
        name: "Craton Young Generation",
        totals: || {
            let stats = vm().heap.stats();
            (stats.minor_cycles, stats.minor_pauses.total_ms)
        },
        bean: OnceLock::new(),
    },
    Collector {
        name: "Craton Old Generation",
        totals: || {
            let stats = vm().heap.stats();
            (stats.major_cycles + stats.full_cycles, stats.remark_pauses.total_ms + stats.full_pauses.total_ms)
        },
        bean: OnceLock::new(),
    },
];

impl Pool {
    const fn new(name: &'static str, is_heap: bool, usage: fn() -> Usage) -> Pool {
        Pool { name, is_heap, usage, peak: Mutex::new((0, 0)), bean: OnceLock::new() }
    }

    fn sample(&self) -> Usage {
        let usage = (self.usage)();
        let mut peak = self.peak.lock();
        *peak = (peak.0.max(usage.used), peak.1.max(usage.committed));
        usage
    }
}

fn name_of(thread: &'static Thread, bean: Handle, offset: u32) -> String {
    thread.get_ref(bean, offset).map(Handle::string).unwrap_or_default()
}

fn pool(thread: &'static Thread, bean: Handle) -> &'static Pool {
    let name = name_of(thread, bean, offset!("sun/management/MemoryPoolImpl", "name"));
    POOLS.iter().find(|pool| pool.name == name).expect("only the VM makes such beans")
}

fn collector(thread: &'static Thread, bean: Handle) -> &'static Collector {
    let name = name_of(thread, bean, offset!("sun/management/MemoryManagerImpl", "name"));
    COLLECTORS.iter().find(|collector| collector.name == name).expect("only the VM makes such beans")
}

fn bean(cache: &OnceLock<Global>, create: impl FnOnce() -> JavaResult<Handle>) -> JavaResult<Option<Handle>> {
    if cache.get().is_none() {
        let created = create()?;
        cache.get_or_init(|| Global::new(created));
    }
    Ok(cache.get().map(|global| global.handle()))
}

fn pool_beans(thread: &'static Thread, is_wanted: impl Fn(&&Pool) -> bool) -> JavaResult<Handle> {
    let beans = POOLS.iter().filter(is_wanted).map(|pool| {
        bean(&pool.bean, || {
            // A negative threshold means that the pool supports none.
            let arguments =
                [thread.new_string(pool.name)?.into(), pool.is_heap.into(), Value::Long(-1), Value::Long(-1)];
            thread.construct("sun/management/MemoryPoolImpl", "(Ljava/lang/String;ZJJ)V", &arguments)
        })
    });
    let beans = beans.collect::<JavaResult<Vec<_>>>()?;
    thread.new_object_array(class!(thread, "java/lang/management/MemoryPoolMXBean")?, &beans)
}

fn collector_beans(thread: &'static Thread, is_wanted: impl Fn(&&Collector) -> bool) -> JavaResult<Handle> {
    const EXTENDED: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
    let has_extension = thread.load_class(thread.loader_of(None), EXTENDED.as_bytes())?.is_some();
    let class = if has_extension { EXTENDED } else { "sun/management/GarbageCollectorImpl" };
    let beans = COLLECTORS.iter().filter(is_wanted).map(|collector| {
        bean(&collector.bean, || {
            thread.construct(class, "(Ljava/lang/String;)V", &[thread.new_string(collector.name)?.into()])
        })
    });
    let beans = beans.collect::<JavaResult<Vec<_>>>()?;
    thread.new_object_array(class!(thread, "java/lang/management/MemoryManagerMXBean")?, &beans)
}

fn new_usage(thread: &'static Thread, usage: Usage) -> JavaResult<Handle> {
    usage_from(thread, UNDEFINED, usage)
}

fn usage_from(thread: &'static Thread, initial: u64, Usage { used, committed, max }: Usage) -> JavaResult<Handle> {
    let sizes = [initial, used.min(max), committed.max(used).min(max), max].map(|bytes| Value::Long(bytes as i64));
    thread.construct("java/lang/management/MemoryUsage", "(JJJJ)V", &sizes)
}

fn peak_usage(thread: &'static Thread, this: Handle) -> JavaResult<Handle> {
    let pool = pool(thread, this);
    let max = pool.sample().max;
    let (used, committed) = *pool.peak.lock();
    new_usage(thread, Usage { used, committed, max })
}

fn total_usage(thread: &'static Thread, _: Handle, is_heap: bool) -> JavaResult<Handle> {
    if is_heap {
        return usage_from(thread, vm().options.initial_heap_bytes.unwrap_or(0), vm().heap.usage());
    }
    let used = POOLS.iter().filter(|pool| !pool.is_heap).map(|pool| pool.sample().used).sum();
    new_usage(thread, Usage { used, committed: used, max: UNDEFINED })
}
