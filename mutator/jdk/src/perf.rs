//! The natives of `jdk.internal.perf.Perf`. The library's own counters live in private memory, where no tool sees them.

use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, JavaResult, Thread, offset, vm};
use memmap2::MmapRaw;
use parking_lot::Mutex;

pub const PERF: NativeClass = natives!("jdk/internal/perf/Perf" {
    "registerNatives" => |_: &Thread| (),
    "highResCounter" => |_: &Thread, _: Handle| vm().started.elapsed().as_nanos() as i64,
    "highResFrequency" => |_: &Thread, _: Handle| 1_000_000_000i64,
    "createLong" => create_long,
    "createByteArray" => create_byte_array,
    "attach0" => attach,
    "detach" => detach,
});

/// The files of the VMs that the program is looking at.
static ATTACHED: Mutex<Vec<MmapRaw>> = Mutex::new(Vec::new());

fn buffer(thread: &'static Thread, address: *const u8, bytes: usize) -> JavaResult<Handle> {
    thread.construct("java/nio/DirectByteBuffer", "(JJ)V", &[(address as i64).into(), (bytes as i64).into()])
}

/// A counter lasts as long as the VM.
fn counter<T>(thread: &'static Thread, contents: Vec<T>) -> JavaResult<Handle> {
    let memory = contents.leak();
    buffer(thread, memory.as_mut_ptr().cast(), size_of_val(memory))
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

/// The pid 0 stands for this process.
fn attach(thread: &'static Thread, _: Handle, pid: i32) -> JavaResult<Handle> {
    let pid = if pid == 0 { std::process::id() } else { pid as u32 };
    let file = thread.blocked(|| craton_perfdata::map(pid)).map_err(|error| {
        thread.throw("java/lang/IllegalArgumentException", format!("Could not map the counters of {pid}: {error}"))
    })?;
    buffer(thread, file.as_ptr(), file.len()).inspect(|_| ATTACHED.lock().push(file))
}

fn detach(_: &Thread, _: Handle, buffer: Handle) {
    let address: i64 = buffer.get(offset!("java/nio/Buffer", "address"));
    ATTACHED.lock().retain(|file| file.as_ptr() as i64 != address);
}
