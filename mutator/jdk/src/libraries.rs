//! The `JVM_*` functions with which the JDK's libraries load others, and the locks of `libzip.so`.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use craton_jni::{find_symbol, open_library};
use craton_runtime::{Thread, vm};
use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(name: *const c_char, throw_on_failure: u8) -> usize {
    // SAFETY: the name is a C string.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    open_library(path).unwrap_or_else(|reason| {
        if let Some(thread) = Thread::current().filter(|_| throw_on_failure != 0) {
            let message = format!("{}: {reason}", path.display());
            let _ = thread.running(|| thread.throw("java/lang/UnsatisfiedLinkError", message));
        }
        0
    })
}

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> usize {
    open_library(&vm().options.jdk_home.join("lib/libzip.so")).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: *mut libc::c_void) {
    // SAFETY: the handle is from `JVM_LoadLibrary`.
    unsafe { libc::dlclose(library) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: usize, name: *const c_char) -> usize {
    // SAFETY: the caller passes an open handle and a C string.
    unsafe { find_symbol(library, CStr::from_ptr(name)) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    craton_jni::is_supported_version(version)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_lock: Box<RawMutex>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(lock: &RawMutex) -> i32 {
    lock.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(lock: &RawMutex) {
    // SAFETY: the caller holds the lock.
    unsafe { lock.unlock() }
}
