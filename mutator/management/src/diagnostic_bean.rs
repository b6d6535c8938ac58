//! The natives of `HotSpotDiagnosticMXBean`: flags and heap dumps.

use std::path::Path;

use craton_heap::Cause;
use craton_layout::BasicType;
use craton_native::{NativeClass, natives, string_array};
use craton_options::FlagValue;
use craton_runtime::{Handle, JavaResult, Thread, class, offset};

use crate::flags::{self, Flag, Origin};

pub const FLAG: NativeClass = natives!("com/sun/management/internal/Flag" {
    "initialize" => |_: &Thread| (),
    "getInternalFlagCount" => |_: &Thread| flags::all().len() as i32,
    "getAllFlagNames" => |thread: &'static Thread| string_array(thread, flags::all().iter().map(|flag| flag.name)),
    "getFlags" => get_flags,
    "setBooleanValue" => |thread: &'static Thread, name: Handle, value: bool| set(thread, name, value),
    "setLongValue" => |thread: &'static Thread, name: Handle, value: i64| set(thread, name, value),
    "setStringValue" => |thread: &'static Thread, name: Handle, value: Handle| set(thread, name, value.string()),
});

pub const DIAGNOSTIC: NativeClass = natives!("com/sun/management/internal/HotSpotDiagnostic" {
    "dumpHeap0" => dump_heap,
});

fn dump_heap(thread: &'static Thread, _: Handle, path: Handle, only_live: bool) -> JavaResult<()> {
    if only_live {
        thread.collect(Cause::Explicit);
    }
    let dumped = craton_heap_dump::dump_heap(thread, Path::new(&path.string()), false, 0);
    dumped.map(drop).map_err(|error| thread.throw("java/io/IOException", error))
}

fn set(thread: &'static Thread, name: Handle, value: impl ToString) -> JavaResult<()> {
    let outcome = flags::set_flag(&name.string(), &value.to_string());
    outcome.map_err(|reason| thread.throw("java/lang/IllegalArgumentException", reason))
}

fn get_flags(thread: &'static Thread, names: Option<Handle>, results: Handle, _count: i32) -> JavaResult<i32> {
    let mut wanted = flags::all();
    if let Some(names) = names {
        let names = (0..names.length()).map(|index| thread.non_null(thread.element(names, index)).map(Handle::string));
        let names = names.collect::<JavaResult<Vec<_>>>()?;
        wanted.retain(|flag| names.iter().any(|name| name == flag.name));
    }
    for (index, flag) in (0..results.length()).zip(&wanted) {
        thread.set_element(results, index, Some(new_flag(thread, flag)?));
    }
    Ok(wanted.len() as i32)
}

fn new_flag(thread: &'static Thread, flag: &Flag) -> JavaResult<Handle> {
    const ORIGIN: &str = "com/sun/management/VMOption$Origin";
    let origins = class!(thread, ORIGIN)?;
    thread.initialize(origins)?;
    let origin = match flag.origin {
        Origin::Default => offset!(ORIGIN, "DEFAULT"),
        Origin::Ergonomic => offset!(ORIGIN, "ERGONOMIC"),
        Origin::CommandLine => offset!(ORIGIN, "VM_CREATION"),
        Origin::Management => offset!(ORIGIN, "MANAGEMENT"),
    };
    let value = match &flag.value {
        &FlagValue::Switch(on) => thread.box_value(BasicType::Boolean, on.into()),
        &FlagValue::Integer(number) => thread.box_value(BasicType::Long, number.into()),
        &FlagValue::Real(number) => thread.box_value(BasicType::Double, number.into()),
        FlagValue::Text(text) => thread.new_string(text),
    }?;
    let arguments = [
        thread.new_string(flag.name)?.into(),
        value.into(),
        flag.is_manageable().into(),
        flag.is_manageable().into(),
        thread.get_ref(Handle::mirror(origins), origin).into(),
    ];
    let descriptor = format!("(Ljava/lang/String;Ljava/lang/Object;ZZL{ORIGIN};)V");
    thread.construct("com/sun/management/internal/Flag", &descriptor, &arguments)
}
