//! The collectors' beans, and the record of each one's latest collection.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use craton_heap::{Cause, Stats};
use craton_native::{NativeClass, natives};
use craton_runtime::{Global, Handle, JavaResult, Thread, Value, class, offset, vm};
use parking_lot::Mutex;

use super::pools::{self, POOLS, Samples};
use super::{bean, name_of, new_usage, notifications};

pub const MANAGER: NativeClass = natives!("sun/management/MemoryManagerImpl" {
    "getMemoryPools0" => |thread: &'static Thread, _: Handle| pools::beans(thread, |pool| pool.is_heap),
});

pub const COLLECTOR: NativeClass = natives!("sun/management/GarbageCollectorImpl" {
    "getCollectionCount" => |thread: &'static Thread, this: Handle| collector(thread, this).totals_now().0 as i64,
    "getCollectionTime" => |thread: &'static Thread, this: Handle| collector(thread, this).totals_now().1 as i64,
});

pub const COLLECTOR_EXTENSION: NativeClass = natives!("com/sun/management/internal/GarbageCollectorExtImpl" {
    "setNotificationEnabled" => |thread: &'static Thread, _: Handle, bean: Handle, on: bool| {
        collector(thread, bean).notifies.store(on, Relaxed);
        notifications::start(thread)
    },
});

/// A collection has no attributes beyond the common ones.
pub const COLLECTION_INFO: NativeClass = natives!("com/sun/management/internal/GcInfoBuilder" {
    "getNumGcExtAttributes" => |_: &Thread, _: Handle, _: Handle| 0i32,
    "fillGcAttributeInfo" => |_: &Thread, _: Handle, _: Handle, _: i32, _: Array, _: Array, _: Array| (),
    "getLastGcInfo0" => |thread: &'static Thread, this: Handle, bean: Handle, _: i32, _: Array, _: Array, _: Array, _: Array| {
        let latest = *collector(thread, bean).latest.lock();
        latest.map(|collection| new_info(thread, this, &collection)).transpose()
    },
});

type Array = Option<Handle>;

pub struct Collector {
    name: &'static str,
    /// What its notifications say.
    action: &'static str,
    /// The pools whose garbage it frees.
    frees: &'static [usize],
    /// Collections, and the milliseconds of their pauses.
    totals: fn(&Stats) -> (u64, f64),
    latest: Mutex<Option<Collection>>,
    notifies: AtomicBool,
    bean: OnceLock<Global>,
}

#[derive(Clone, Copy)]
struct Collection {
    number: u64,
    /// Since the start of the VM.
    start_millis: u64,
    end_millis: u64,
    before: Samples,
    after: Samples,
}

static COLLECTORS: [Collector; 2] = [
    Collector::new("Craton Young Generation", "end of minor GC", &[pools::NURSERY], |stats| {
        (stats.minor_pauses.count, stats.minor_pauses.total_ms)
    }),
    Collector::new("Craton Old Generation", "end of major GC", &[pools::NURSERY, pools::OLD], |stats| {
        (stats.major_cycles, stats.remark_pauses.total_ms + stats.full_pauses.total_ms)
    }),
];

/// Runs a pause, and records the collections that end in it.
pub fn observe(cause: Cause, collect: &mut dyn FnMut()) {
    let (earlier, start_millis) = (vm().heap.stats(), vm().started.elapsed().as_millis() as u64);
    let before = pools::sample_all(&earlier);
    collect();
    let later = vm().heap.stats();
    let after = pools::sample_all(&later);
    for samples in [before, after] {
        POOLS.iter().zip(samples).for_each(|(pool, usage)| pool.check_usage(usage));
    }
    for collector in &COLLECTORS {
        let ((old_number, old_millis), (number, millis)) = ((collector.totals)(&earlier), (collector.totals)(&later));
        if number != old_number {
            let end_millis = start_millis + (millis as u64 - old_millis as u64);
            collector.record(Collection { number, start_millis, end_millis, before, after }, cause);
        }
    }
}

impl Collector {
    const fn new(
        name: &'static str,
        action: &'static str,
        frees: &'static [usize],
        totals: fn(&Stats) -> (u64, f64),
    ) -> Collector {
        let (latest, notifies) = (Mutex::new(None), AtomicBool::new(false));
        Collector { name, action, frees, totals, latest, notifies, bean: OnceLock::new() }
    }

    fn totals_now(&self) -> (u64, f64) {
        (self.totals)(&vm().heap.stats())
    }

    fn record(&'static self, collection: Collection, cause: Cause) {
        *self.latest.lock() = Some(collection);
        self.frees.iter().for_each(|&pool| POOLS[pool].note_collection(collection.after[pool]));
        if let Some(&bean) = self.bean.get().filter(|_| self.notifies.load(Relaxed)) {
            let millis = crate::virtual_machine::start_millis() + collection.end_millis as i64;
            notifications::post(move |thread| self.notify(thread, bean.handle(), millis, &collection, cause));
        }
    }

    fn notify(
        &self,
        thread: &'static Thread,
        bean: Handle,
        millis: i64,
        collection: &Collection,
        cause: Cause,
    ) -> JavaResult<Value> {
        let builder =
            thread.call_virtual("getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;", &[bean.into()])?;
        let cause = match cause {
            Cause::Allocation { .. } | Cause::LastResort { .. } => "Allocation Failure",
            Cause::Explicit => "System.gc()",
            Cause::Metadata => "Metadata GC Threshold",
            _ => "Concurrent Cycle",
        };
        let arguments = [
            bean.into(),
            millis.into(),
            thread.new_string(self.name)?.into(),
            thread.new_string(self.action)?.into(),
            thread.new_string(cause)?.into(),
            new_info(thread, thread.non_null(builder.handle())?, collection)?.into(),
        ];
        let descriptor = "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
        thread.call_virtual("createGCNotification", descriptor, &arguments)
    }
}

fn new_info(thread: &'static Thread, builder: Handle, collection: &Collection) -> JavaResult<Handle> {
    let usages = |samples: Samples| {
        let usages = samples.iter().map(|&usage| new_usage(thread, usage).map(Some)).collect::<JavaResult<Vec<_>>>()?;
        thread.new_object_array(class!(thread, "java/lang/management/MemoryUsage")?, &usages)
    };
    let arguments = [
        builder.into(),
        Value::Long(collection.number as i64),
        Value::Long(collection.start_millis as i64),
        Value::Long(collection.end_millis as i64),
        usages(collection.before)?.into(),
        usages(collection.after)?.into(),
        thread.new_object_array(class!(thread, "java/lang/Object")?, &[])?.into(),
    ];
    let descriptor = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
                      [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    thread.construct("com/sun/management/GcInfo", descriptor, &arguments)
}

fn collector(thread: &'static Thread, bean: Handle) -> &'static Collector {
    let name = name_of(thread, bean, offset!("sun/management/MemoryManagerImpl", "name"));
    COLLECTORS.iter().find(|collector| collector.name == name).expect("only the VM makes such beans")
}

pub fn beans(thread: &'static Thread, is_wanted: impl Fn(&&Collector) -> bool) -> JavaResult<Handle> {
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
