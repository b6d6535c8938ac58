//! Java agents: `java.lang.instrument`, without the JVMTI that `libinstrument.so` would need.
//!
//! Invariant: agents change a class only before it is defined. They are told that redefinition is unsupported.

mod search_path;
mod start;
mod transformers;

use craton_layout::{Class, ClassFlags, Ptr, root};
use craton_native::{NativeClass, natives};
use craton_runtime::{Agents, Definition, Handle, JavaResult, Thread, Transformed, class};

pub use start::{start_agents, start_attached_agent};

const INSTRUMENTATION: &str = "sun/instrument/InstrumentationImpl";

/// The `long` that each takes is the agent's number.
pub static NATIVES: &[NativeClass] = &[natives!("sun/instrument/InstrumentationImpl" {
    "loadAgent0" => start::start_launcher_agent,
    "jarFile" => start::jar_of,
    "setHasTransformers" => transformers::set_active,
    "appendToClassLoaderSearch0" => |thread: &'static Thread, _: Handle, _: i64, jar: Handle, is_boot: bool| {
        if is_boot { search_path::append_to_boot(thread, jar) } else { search_path::append_to_system(thread, jar) }
    },
    "isRetransformClassesSupported0" => |_: &Thread, _: Handle, _: i64| false,
    "isModifiableClass0" => |_: &Thread, _: Handle, _: i64, class: Ptr<Class>| {
        !class.is_array() && !class.is_primitive() && !class.flags.contains(ClassFlags::HIDDEN)
    },
    "getAllLoadedClasses0" => |thread: &'static Thread, _: Handle, _: i64| {
        class_array(thread, root().classes().filter(|class| !class.is_primitive()))
    },
    "getInitiatedClasses0" => |thread: &'static Thread, _: Handle, _: i64, loader: Option<Handle>| {
        let with_arrays = |class: Ptr<Class>| std::iter::successors(Some(class), |class| class.array_class.get());
        class_array(thread, thread.loader_of(loader).classes.entries().flat_map(with_arrays))
    },
    "getObjectSize0" => object_size,
})];

/// What the runtime calls.
pub struct JavaAgents;

impl Agents for JavaAgents {
    fn transform(&self, thread: &'static Thread, definition: &Definition<'_>) -> JavaResult<Option<Transformed>> {
        Ok(transformers::transform(thread, definition)?
            .map(|bytes| Transformed { bytes, retransformation_input: None }))
    }

    fn find_boot_class(&self, thread: &'static Thread, name: &[u8]) -> JavaResult<Option<Vec<u8>>> {
        search_path::find_boot_class(thread, name)
    }
}

fn class_array(thread: &'static Thread, classes: impl Iterator<Item = Ptr<Class>>) -> JavaResult<Handle> {
    let mirrors: Vec<_> = classes.filter_map(|class| thread.mirror_if_loaded(class)).map(Some).collect();
    thread.new_object_array(class!(thread, "java/lang/Class")?, &mirrors)
}

fn object_size(_: &Thread, _: Handle, _: i64, object: Handle) -> i64 {
    // SAFETY: the reference is fresh, and the class is its own.
    unsafe { object.raw().size(&object.class()) as i64 }
}
