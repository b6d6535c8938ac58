//! Describes frames as `StackTraceElement`s.

use craton_layout::{Class, Ptr, Symbol};
use craton_runtime::{Activation, Handle, JavaResult, Thread, class, offset};

const NATIVE_LINE: i32 = -2;
const UNKNOWN_LINE: i32 = -1;

/// Keeps the classes of another thread's frames until the scope ends. No safepoint has come since they were read.
pub fn keep_classes(thread: &Thread, frames: &[Activation]) {
    let mortal = frames.iter().map(|frame| frame.method.class).filter(|class| class.is_unloadable());
    mortal.for_each(|class| _ = thread.mirror_if_loaded(class));
}

/// As dumps name the module of a class, or of an array's elements: `java.base@25`. `None` if it has no name.
pub fn module_label(class: Ptr<Class>) -> Option<String> {
    let module = class.base_element().module();
    let name = module.name?;
    Some(module.version.map_or_else(|| name.to_string(), |version| format!("{name}@{version}")))
}

/// A `StackTraceElement[]`. The classes of the frames are being kept.
pub fn element_array(thread: &'static Thread, frames: &[Activation]) -> JavaResult<Handle> {
    let class = class!(thread, "java/lang/StackTraceElement")?;
    let array = thread.new_array(thread.array_class(class)?, frames.len() as i32)?;
    for (index, &frame) in (0..).zip(frames) {
        thread.scope(|| {
            let element = thread.new_instance(class)?;
            thread.set_element(array, index, Some(element));
            describe_frame(thread, element, frame)
        })?;
    }
    Ok(array)
}

pub fn describe_frame(
    thread: &'static Thread,
    element: Handle,
    Activation { method, bci }: Activation,
) -> JavaResult<()> {
    macro_rules! set {
        ($field:literal, $value:expr) => {
            thread.set_ref(element, offset!("java/lang/StackTraceElement", $field), $value)
        };
    }
    let text = |symbol: Option<Symbol>| symbol.map(|symbol| thread.intern_mutf8(&symbol)).transpose();
    let (class, mirror) = (method.class, thread.local(Handle::mirror(method.class)));
    let class_name = match thread.get_ref(mirror, offset!("java/lang/Class", "name")) {
        Some(name) => Some(name),
        None => thread.call_virtual("getName", "()Ljava/lang/String;", &[mirror.into()])?.handle(),
    };
    let loader = thread.loader_object(class.loader);
    set!("declaringClassObject", Some(mirror));
    set!("declaringClass", class_name);
    set!("classLoaderName", loader.and_then(|loader| thread.get_ref(loader, offset!("java/lang/ClassLoader", "name"))));
    set!("moduleName", text(class.module().name)?);
    set!("moduleVersion", text(class.module().version)?);
    set!("methodName", text(Some(method.name))?);
    set!("fileName", text(method.version.source_file)?);
    let line = if method.is_native() { NATIVE_LINE } else { method.line_at(bci).map_or(UNKNOWN_LINE, i32::from) };
    element.set(offset!("java/lang/StackTraceElement", "lineNumber"), line);
    Ok(())
}
