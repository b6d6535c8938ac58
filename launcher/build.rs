//! Links the executable so that it stands in for `libjvm.so`.
//!
//! The JDK's native libraries name `libjvm.so` as a dependency. The dynamic loader finds that name already loaded, as
//! this executable's soname, and binds their imports to the symbols exported here.

const EXPORTED_PREFIXES: [&str; 3] = ["JVM_", "JNI_", "jio_"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-bins=-Wl,-soname,libjvm.so");
    // The cache tells builds apart by it.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id");
    for prefix in EXPORTED_PREFIXES {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={prefix}*");
    }
}
