//! Finds the C function of a native method by its JNI names, in the libraries of its class's loader.

use std::ffi::{CStr, CString};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use craton_layout::{LoaderKind, Method, Ptr};
use craton_runtime::{Handle, JavaResult, Thread};

static JAVA_LIBRARY: OnceLock<usize> = OnceLock::new();

/// The `dlopen` handle, or the dynamic loader's message.
pub fn open_library(path: &Path) -> Result<usize, String> {
    let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the path is a C string, and `dlerror` gives one after a failure.
    unsafe {
        match libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) as usize {
            0 => Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned()),
            library => Ok(library),
        }
    }
}

/// The address of `name`, or zero.
///
/// # Safety
/// `library` is an open handle.
pub unsafe fn find_symbol(library: usize, name: &CStr) -> usize {
    // SAFETY: by the caller's promise.
    unsafe { libc::dlsym(library as _, name.as_ptr()) as usize }
}

/// Loads `libjava.so`, which the class library needs before it can load libraries itself.
pub fn load_java_library(jdk_home: &Path) -> Result<usize, String> {
    open_library(&jdk_home.join("lib/libjava.so")).map(|library| *JAVA_LIBRARY.get_or_init(|| library))
}

pub fn find_implementation(thread: &'static Thread, method: Ptr<Method>) -> JavaResult<usize> {
    let named = craton_instrument::wrapper_of_native(method).unwrap_or(method);
    let short_name = format!("Java_{}_{}", mangle(&method.class.name), mangle(&named.name));
    let parameters = method.descriptor[1..].split(|&byte| byte == b')').next().unwrap_or_default();
    let names = [&short_name, &format!("{short_name}__{}", mangle(parameters))];
    if let Some(&library) = JAVA_LIBRARY.get().filter(|_| method.class.loader.kind == LoaderKind::Boot) {
        let names = names.iter().filter_map(|name| CString::new(name.as_str()).ok());
        // SAFETY: the library is never closed.
        if let Some(function) = names.map(|name| unsafe { find_symbol(library, &name) }).find(|&found| found != 0) {
            return Ok(function);
        }
    }
    for name in names {
        let function = find_in_loader(thread, method, name)?;
        if function != 0 {
            return Ok(function);
        }
    }
    let signature = craton_linker::method_signature(&method);
    Err(thread.throw("java/lang/UnsatisfiedLinkError", format_args!("'{signature}'")))
}

fn find_in_loader(thread: &'static Thread, method: Ptr<Method>, name: &str) -> JavaResult<usize> {
    let arguments = [
        thread.loader_object(method.class.loader).into(),
        Handle::mirror(method.class).into(),
        thread.new_string(name)?.into(),
        thread.new_string_mutf8(&method.name)?.into(),
    ];
    let descriptor = "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
    Ok(thread.call_static("java/lang/ClassLoader", "findNative", descriptor, &arguments)?.long() as usize)
}

fn mangle(name: &[u8]) -> String {
    let mut mangled = String::with_capacity(name.len());
    for unit in craton_classfile::mutf8::units(name) {
        match char::from_u32(unit.into()).unwrap_or_default() {
            '/' => mangled.push('_'),
            '_' => mangled.push_str("_1"),
            ';' => mangled.push_str("_2"),
            '[' => mangled.push_str("_3"),
            plain if plain.is_ascii_alphanumeric() => mangled.push(plain),
            _ => write!(mangled, "_0{unit:04x}").expect("a string accepts any text"),
        }
    }
    mangled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_escaped_as_the_specification_says() {
        assert_eq!(mangle("a/B$c_é".as_bytes()), "a_B_00024c_1_000e9");
        assert_eq!(mangle(b"I[Ljava/lang/String;"), "I_3Ljava_lang_String_2");
    }
}
