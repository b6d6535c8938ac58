//! The memory pools, and their thresholds. A threshold is checked when it is set, and around each pause.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use craton_heap::{Stats, Usage};
use craton_layout::Arena;
use craton_layout::address_map::CODE;
use craton_native::{NativeClass, natives};
use craton_runtime::{Global, Handle, JavaResult, Thread, Value, class, offset, vm};
use parking_lot::Mutex;

use super::{UNDEFINED, bean, collectors, name_of, new_usage, notifications};

pub const POOL: NativeClass = natives!("sun/management/MemoryPoolImpl" {
    "getUsage0" => |thread: &'static Thread, this: Handle| new_usage(thread, pool(thread, this).sample_now()),
    "getPeakUsage0" => peak_usage,
    "resetPeakUsage0" => |thread: &'static Thread, this: Handle| *pool(thread, this).peak.lock() = (0, 0),
    "getCollectionUsage0" => collection_usage,
    "getMemoryManagers0" => |thread: &'static Thread, this: Handle| {
        let is_heap = pool(thread, this).is_heap;
        collectors::beans(thread, |_| is_heap)
    },
    "setPoolUsageSensor" => |thread: &'static Thread, this: Handle, sensor: Handle| {
        pool(thread, this).alarm.connect(thread, sensor)
    },
    "setPoolCollectionSensor" => |thread: &'static Thread, this: Handle, sensor: Handle| {
        pool(thread, this).collection_alarm.connect(thread, sensor)
    },
    "setUsageThreshold0" => |thread: &'static Thread, this: Handle, _: i64, bytes: i64| {
        let pool = pool(thread, this);
        pool.alarm.threshold.store(bytes as u64, Relaxed);
        pool.check_usage(pool.sample_now())
    },
    "setCollectionThreshold0" => |thread: &'static Thread, this: Handle, _: i64, bytes: i64| {
        pool(thread, this).collection_alarm.threshold.store(bytes as u64, Relaxed)
    },
});

pub const NURSERY: usize = 0;
pub const OLD: usize = 1;

/// The usage of each pool, in their order.
pub type Samples = [Usage; 4];

pub struct Pool {
    name: &'static str,
    pub is_heap: bool,
    usage: fn(&Stats) -> Usage,
    /// The most used and committed bytes that a query or a pause has seen.
    peak: Mutex<(u64, u64)>,
    after_collection: Mutex<Option<Usage>>,
    alarm: Alarm,
    collection_alarm: Alarm,
    bean: OnceLock<Global>,
}

struct Alarm {
    /// Zero disables it.
    threshold: AtomicU64,
    is_on: AtomicBool,
    /// A `sun.management.Sensor`.
    sensor: OnceLock<Global>,
}

pub static POOLS: [Pool; 4] = [
    Pool::new("Craton Nursery", true, |stats| Usage {
        used: stats.young_used_bytes,
        committed: stats.eden_bytes,
        max: UNDEFINED,
    }),
    Pool::new("Craton Old Gen", true, |stats| Usage {
        used: stats.old_used_bytes,
        committed: stats.old_committed_bytes,
        max: vm().heap.usage().max,
    }),
    Pool::new("Metaspace", false, |_| Usage {
        used: Arena::ALL.iter().map(|arena| arena.used_bytes() as u64).sum(),
        committed: Arena::ALL.iter().map(|arena| arena.used().len() as u64).sum(),
        max: UNDEFINED,
    }),
    Pool::new("CodeCache", false, |_| {
        let used = vm().code_bytes() as u64;
        Usage { used, committed: used, max: CODE.len() as u64 }
    }),
];

pub fn sample_all(stats: &Stats) -> Samples {
    POOLS.each_ref().map(|pool| pool.sample(stats))
}

/// A line for each.
pub fn describe_pools() -> String {
    let line = |(pool, usage): (&Pool, Usage)| {
        format!("{:16} used {}K, committed {}K\n", pool.name, usage.used >> 10, usage.committed.max(usage.used) >> 10)
    };
    POOLS.iter().zip(sample_all(&vm().heap.stats())).map(line).collect()
}

impl Pool {
    const fn new(name: &'static str, is_heap: bool, usage: fn(&Stats) -> Usage) -> Pool {
        Pool {
            name,
            is_heap,
            usage,
            peak: Mutex::new((0, 0)),
            after_collection: Mutex::new(None),
            alarm: Alarm::new(),
            collection_alarm: Alarm::new(),
            bean: OnceLock::new(),
        }
    }

    fn sample(&self, stats: &Stats) -> Usage {
        let usage = (self.usage)(stats);
        let mut peak = self.peak.lock();
        *peak = (peak.0.max(usage.used), peak.1.max(usage.committed));
        usage
    }

    fn sample_now(&self) -> Usage {
        self.sample(&vm().heap.stats())
    }

    /// The usage threshold is reported once for each crossing.
    pub fn check_usage(&self, usage: Usage) {
        self.alarm.check(usage, false);
    }

    /// The collection threshold is reported after each collection that leaves too much.
    pub fn note_collection(&self, usage: Usage) {
        *self.after_collection.lock() = Some(usage);
        self.collection_alarm.check(usage, true);
    }
}

impl Alarm {
    const fn new() -> Alarm {
        Alarm { threshold: AtomicU64::new(0), is_on: AtomicBool::new(false), sensor: OnceLock::new() }
    }

    fn connect(&self, thread: &'static Thread, sensor: Handle) -> JavaResult<()> {
        self.sensor.get_or_init(|| Global::new(sensor));
        notifications::start(thread)
    }

    fn check(&self, usage: Usage, repeats: bool) {
        let Some(&sensor) = self.sensor.get() else { return };
        let is_exceeded = (1..=usage.used).contains(&self.threshold.load(Relaxed));
        let was_on = self.is_on.swap(is_exceeded, Relaxed);
        if is_exceeded && (repeats || !was_on) {
            notifications::post(move |thread| {
                let arguments = [sensor.handle().into(), Value::Int(1), new_usage(thread, usage)?.into()];
                thread.call_virtual("trigger", "(ILjava/lang/management/MemoryUsage;)V", &arguments)
            });
        } else if was_on && !is_exceeded {
            notifications::post(move |thread| thread.call_virtual("clear", "()V", &[sensor.handle().into()]));
        }
    }
}

fn pool(thread: &'static Thread, bean: Handle) -> &'static Pool {
    let name = name_of(thread, bean, offset!("sun/management/MemoryPoolImpl", "name"));
    POOLS.iter().find(|pool| pool.name == name).expect("only the VM makes such beans")
}

pub fn beans(thread: &'static Thread, is_wanted: impl Fn(&Pool) -> bool) -> JavaResult<Handle> {
    let beans = POOLS.iter().enumerate().filter(|(_, pool)| is_wanted(pool)).map(|(index, pool)| {
        bean(&pool.bean, || {
            // A negative threshold means that the pool supports none. Libraries find the old space by that.
            let [usage, collection] = [index != NURSERY, pool.is_heap].map(|has| Value::Long(if has { 0 } else { -1 }));
            let arguments = [thread.new_string(pool.name)?.into(), pool.is_heap.into(), usage, collection];
            thread.construct("sun/management/MemoryPoolImpl", "(Ljava/lang/String;ZJJ)V", &arguments)
        })
    });
    let beans = beans.collect::<JavaResult<Vec<_>>>()?;
    thread.new_object_array(class!(thread, "java/lang/management/MemoryPoolMXBean")?, &beans)
}

fn peak_usage(thread: &'static Thread, this: Handle) -> JavaResult<Handle> {
    let pool = pool(thread, this);
    let max = pool.sample_now().max;
    let (used, committed) = *pool.peak.lock();
    new_usage(thread, Usage { used, committed, max })
}

/// `null` says that the pool is not collected.
fn collection_usage(thread: &'static Thread, this: Handle) -> JavaResult<Option<Handle>> {
    let pool = pool(thread, this);
    let latest = *pool.after_collection.lock();
    let usage = latest.unwrap_or_else(|| Usage { used: 0, committed: 0, ..pool.sample_now() });
    pool.is_heap.then(|| new_usage(thread, usage)).transpose()
}
