//! The HotSpot options that `HotSpotDiagnosticMXBean` reports: those that libraries ask for and that have a meaning
//! here. None can be changed.

use craton_layout::BasicType;
use craton_native::{NativeClass, natives, string_array};
use craton_runtime::{Handle, JavaResult, Thread, Value, class, offset, vm};

pub const FLAG: NativeClass = natives!("com/sun/management/internal/Flag" {
    "initialize" => |_: &Thread| (),
    "getInternalFlagCount" => |_: &Thread| flags().len() as i32,
    "getAllFlagNames" => |thread: &'static Thread| string_array(thread, flags().iter().map(|flag| flag.name)),
    "getFlags" => get_flags,
});

#[derive(Clone, Copy)]
struct Flag {
    name: &'static str,
    /// An `Int` is a boolean.
    value: Value,
    is_default: bool,
}

fn flags() -> Vec<Flag> {
    let options = &vm().options;
    let switch = |name, value: bool, default: bool| Flag { name, value: value.into(), is_default: value == default };
    let number = |name, given: Option<u64>, default: u64| Flag {
        name,
        value: Value::Long(given.unwrap_or(default) as i64),
        is_default: given.is_none(),
    };
    let direct_memory = options.property("sun.nio.MaxDirectMemorySize").and_then(|bytes| bytes.parse().ok());
    vec![
        switch("UseCompressedOops", true, true),
        switch("UseCompressedClassPointers", true, true),
        switch("UseCompactObjectHeaders", true, true),
        number("ObjectAlignmentInBytes", None, 8),
        number("MaxHeapSize", options.max_heap_bytes, vm().heap.usage().max),
        number("InitialHeapSize", options.initial_heap_bytes, 0),
        number("MaxDirectMemorySize", direct_memory, 0),
        number(
            "ThreadStackSize",
            options.thread_stack_bytes.map(|bytes| bytes >> 10),
            options.thread_stack_size() >> 10,
        ),
        switch("DisableExplicitGC", options.disable_explicit_gc, false),
        switch("ExitOnOutOfMemoryError", options.exit_on_out_of_memory, false),
        switch("HeapDumpOnOutOfMemoryError", false, false),
        switch("UseContainerSupport", !options.ignore_container_limits, true),
        switch("UseG1GC", false, false),
        switch("UseParallelGC", false, false),
        switch("UseSerialGC", false, false),
        switch("UseShenandoahGC", false, false),
        switch("UseZGC", false, false),
    ]
}

fn get_flags(thread: &'static Thread, names: Option<Handle>, results: Handle, _count: i32) -> JavaResult<i32> {
    let mut wanted = flags();
    if let Some(names) = names {
        let names = (0..names.length()).map(|index| thread.non_null(thread.element(names, index)).map(Handle::string));
        let names = names.collect::<JavaResult<Vec<_>>>()?;
        wanted.retain(|flag| names.iter().any(|name| name == flag.name));
    }
    for (index, flag) in (0..results.length()).zip(&wanted) {
        thread.set_element(results, index, Some(new_flag(thread, *flag)?));
    }
    Ok(wanted.len() as i32)
}

fn new_flag(thread: &'static Thread, Flag { name, value, is_default }: Flag) -> JavaResult<Handle> {
    const ORIGIN: &str = "com/sun/management/VMOption$Origin";
    let origins = class!(thread, ORIGIN)?;
    thread.initialize(origins)?;
    let origin = if is_default { offset!(ORIGIN, "DEFAULT") } else { offset!(ORIGIN, "VM_CREATION") };
    let boxed =
        thread.box_value(if matches!(value, Value::Int(_)) { BasicType::Boolean } else { BasicType::Long }, value)?;
    let arguments = [
        thread.new_string(name)?.into(),
        boxed.into(),
        false.into(),
        false.into(),
        thread.get_ref(Handle::mirror(origins), origin).into(),
    ];
    thread.construct(
        "com/sun/management/internal/Flag",
        &format!("(Ljava/lang/String;Ljava/lang/Object;ZZL{ORIGIN};)V"),
        &arguments,
    )
}
