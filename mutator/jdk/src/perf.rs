//! The natives of `jdk.internal.perf.Perf`. Counters live in private memory, which no tool can attach to.

use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, JavaResult, Thread, vm};

pub const PERF: NativeClass = natives!("jdk/internal/perf/Perf" {
    "registerNatives" => |_: &Thread| (),
    "highResCounter" => |_: &Thread, _: Handle| vm().started.elapsed().as_nanos() as i64,
    "highResFrequency" => |_: &Thread, _: Handle| 1_000_000_000i64,
    "createLong" => create_long,
    "createByteArray" => create_byte_array,
    "attach0" => attach,
});

/// A counter lasts as long as the VM.
fn counter<T>(thread: &'static Thread, contents: Vec<T>) -> JavaResult<Handle> {
    let memory = contents.leak();
    let arguments = [(memory.as_mut_ptr() as i64).into(), (size_of_val(memory) as i64).into()];
    thread.construct("java/nio/DirectByteBuffer", "(JJ)V", &arguments)
}

fn create_long(
    thread: &'static Thread,
    _: Handle,
    _name: Handle,
    _variability: i32,
    _units: i32,
    value: i64,
) -> JavaResult<Handle> {
    counter(thread, vec![value])
}

fn create_byte_array(
    thread: &'static Thread,
    _: Handle,
    _name: Handle,
    _variability: i32,
    _units: i32,
    value: Handle,
    max_length: i32,
) -> JavaResult<Handle> {
    let mut bytes = value.to_vec::<u8>();
    bytes.resize(max_length.max(0) as usize + 1, 0);
    counter(thread, bytes)
}

fn attach(thread: &'static Thread, _: Handle, _process: i32) -> JavaResult<()> {
    Err(thread.throw("java/io/IOException", "attaching to performance counters is not implemented"))
}
