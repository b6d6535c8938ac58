//! What the JDK's class library and native libraries ask of the VM, apart from reflection and JNI.
//!
//! Invariant: every `JVM_*` function that a library of the JDK imports is exported, as `libjava.so` binds them all
//! when it loads. Most are never called, because their natives are implemented here in Rust.

mod absent;
mod array_copy;
mod continuation;
mod features;
mod libraries;
mod object;
mod perf;
mod properties;
mod references;
mod scoped_memory;
mod signals;
mod stack_trace;
mod stack_walker;
mod system;
mod thread;
mod unsafe_access;
mod unsafe_services;

use craton_jni::NativeMethods;
use craton_native::NativeClass;
use craton_runtime::{JavaResult, Natives, Thread, vm};

pub use signals::start_signal_dispatcher;

static NATIVES: &[NativeClass] = &[
    object::OBJECT,
    object::STRING,
    object::FLOAT,
    object::DOUBLE,
    system::SYSTEM,
    system::RUNTIME,
    system::SHUTDOWN,
    system::VM,
    properties::RAW,
    properties::VM_SUPPORT,
    thread::THREAD,
    stack_trace::THROWABLE,
    stack_trace::ELEMENT,
    stack_walker::FACTORY,
    stack_walker::WALKER,
    stack_walker::FRAME_INFO,
    references::REFERENCE,
    references::PHANTOM_REFERENCE,
    references::FINALIZER,
    unsafe_access::UNSAFE,
    unsafe_services::UNSAFE,
    scoped_memory::ACCESS,
    signals::SIGNAL,
    perf::PERF,
    features::CDS,
    features::PREVIEW,
    continuation::SUPPORT,
    continuation::CONTINUATION,
    continuation::VIRTUAL_THREAD,
    features::FOREIGN_LINKER_SUPPORT,
];

pub fn natives() -> &'static dyn Natives {
    static ALL: [&[NativeClass]; 5] = [
        NATIVES,
        craton_reflect::NATIVES,
        craton_foreign::NATIVES,
        craton_management::NATIVES,
        craton_instrument::NATIVES,
    ];
    NativeMethods::install(&ALL)
}

/// Prepares the process for the class library. No Java code has run yet.
pub fn start(thread: &'static Thread) -> JavaResult<()> {
    signals::survive_write_errors();
    let loaded = craton_jni::load_java_library(&vm().options.jdk_home);
    loaded.map(drop).map_err(|message| thread.throw("java/lang/UnsatisfiedLinkError", message))
}
