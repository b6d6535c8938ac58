//! The system properties that the VM defines.

use craton_native::{NativeClass, natives, string_array};
use craton_options::{TierMode, VmOptions};
use craton_runtime::{Handle, JavaResult, Thread, vm};

const DEFAULT_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";
/// The command line cannot change these.
const FIXED: [(&str, &str); 7] = [
    ("java.vm.name", "Craton 64-Bit VM"),
    ("java.vm.specification.name", "Java Virtual Machine Specification"),
    ("java.vm.specification.vendor", "Oracle Corporation"),
    ("java.vm.specification.version", "25"),
    ("java.vm.vendor", "The Craton project"),
    ("java.vm.version", env!("CARGO_PKG_VERSION")),
    ("jdk.debug", "release"),
];

pub const RAW: NativeClass = natives!("jdk/internal/util/SystemProps$Raw" {
    "vmProperties" => |thread: &'static Thread| {
        string_array(thread, properties(&vm().options).iter().flat_map(|(key, value)| [key, value]))
    },
});

pub const VM_SUPPORT: NativeClass = natives!("jdk/internal/vm/VMSupport" {
    "getVMTemporaryDirectory" => |thread: &'static Thread| thread.new_string("/tmp"),
    "initAgentProperties" => agent_properties,
});

/// A later entry replaces an earlier one with the same key.
fn properties(options: &VmOptions) -> Vec<(String, String)> {
    let home = options.java_home.as_ref().unwrap_or(&options.jdk_home).to_string_lossy();
    let library_path = match std::env::var_os("LD_LIBRARY_PATH") {
        Some(path) => format!("{}:{DEFAULT_LIBRARY_PATH}", path.display()),
        None => DEFAULT_LIBRARY_PATH.to_owned(),
    };
    let mode = match options.tiers {
        TierMode::Interpreter => "interpreted mode",
        TierMode::Baseline | TierMode::Tiered => "mixed mode",
        TierMode::Eager => "compiled mode",
    };
    let boot_libraries = format!("{}/lib", options.jdk_home.display());
    let defaults = [
        ("java.home", &*home),
        ("java.library.path", &library_path),
        ("java.vm.compressedOopsMode", "Zero based"),
        ("java.vm.info", mode),
        ("sun.boot.library.path", &boot_libraries),
    ];
    let compiler = (options.tiers != TierMode::Interpreter).then_some(("sun.management.compiler", "Craton JIT"));
    let given = options.properties.iter().map(|(key, value)| (&**key, &**value));
    let all = defaults.into_iter().chain(compiler).chain(given).chain(FIXED);
    all.map(|(key, value)| (key.into(), value.into())).collect()
}

fn agent_properties(thread: &'static Thread, properties: Handle) -> JavaResult<Handle> {
    let options = &vm().options;
    let command = options.property("sun.java.command").unwrap_or_default();
    for (key, value) in
        [("sun.java.command", command), ("sun.jvm.flags", ""), ("sun.jvm.args", &options.input_arguments.join(" "))]
    {
        let arguments = [properties.into(), thread.new_string(key)?.into(), thread.new_string(value)?.into()];
        thread.call_virtual("put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;", &arguments)?;
    }
    Ok(properties)
}
