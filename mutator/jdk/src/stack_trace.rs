//! The natives of `Throwable` and `StackTraceElement`.

use craton_layout::Symbol;
use craton_native::{Backtrace, NativeClass, natives};
use craton_runtime::{Activation, Handle, JavaResult, Thread, class, offset, vm};

use crate::stack_walker::activation_of;

pub const THROWABLE: NativeClass = natives!("java/lang/Throwable" {
    "fillInStackTrace" => fill_in_stack_trace,
});

pub const ELEMENT: NativeClass = natives!("java/lang/StackTraceElement" {
    "initStackTraceElements" => init_elements,
    "initStackTraceElement" => init_from_frame_info,
});

const NATIVE_LINE: i32 = -2;
const UNKNOWN_LINE: i32 = -1;

fn fill_in_stack_trace(thread: &'static Thread, this: Handle, _: i32) -> JavaResult<Handle> {
    let is_own = |name: &'static str| {
        move |frame: &Activation| frame.method.name == name && this.is_instance_of(frame.method.class)
    };
    let frames = thread.activations().skip_while(is_own("fillInStackTrace")).skip_while(is_own("<init>"));
    // Without room for a trace, the exception is still worth more than an `OutOfMemoryError` in its place.
    let recorded =
        Backtrace::record(thread, frames, vm().options.stack_trace_limit()).map_err(|thrown| thread.catch(thrown)).ok();
    thread.set_ref(this, offset!("java/lang/Throwable", "backtrace"), recorded.map(|trace| trace.0));
    this.set(offset!("java/lang/Throwable", "depth"), recorded.map_or(0, |trace| trace.1 as i32));
    Ok(this)
}

fn init_elements(thread: &'static Thread, elements: Handle, backtrace: Handle, _depth: i32) -> JavaResult<()> {
    (0..elements.length()).zip(Backtrace::read(backtrace).frames).try_for_each(|(index, frame)| {
        thread.scope(|| describe(thread, thread.non_null(thread.element(elements, index))?, frame))
    })
}

fn init_from_frame_info(thread: &'static Thread, element: Handle, frame_info: Handle) -> JavaResult<()> {
    describe(thread, element, activation_of(thread, frame_info)?)
}

/// A `StackTraceElement[]`.
pub fn element_array(thread: &'static Thread, frames: &[Activation]) -> JavaResult<Handle> {
    let class = class!(thread, "java/lang/StackTraceElement")?;
    let array = thread.new_array(thread.array_class(class)?, frames.len() as i32)?;
    for (index, &frame) in (0..).zip(frames) {
        thread.scope(|| {
            let element = thread.new_instance(class)?;
            thread.set_element(array, index, Some(element));
            describe(thread, element, frame)
        })?;
    }
    Ok(array)
}

fn describe(thread: &'static Thread, element: Handle, Activation { method, bci }: Activation) -> JavaResult<()> {
    macro_rules! set {
        ($field:literal, $value:expr) => {
            thread.set_ref(element, offset!("java/lang/StackTraceElement", $field), $value)
        };
    }
    let text = |symbol: Option<Symbol>| symbol.map(|symbol| thread.intern_mutf8(&symbol)).transpose();
    let (class, mirror) = (method.class, Handle::mirror(method.class));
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
    set!("fileName", text(class.source_file)?);
    let line = if method.is_native() { NATIVE_LINE } else { method.line_at(bci).map_or(UNKNOWN_LINE, i32::from) };
    element.set(offset!("java/lang/StackTraceElement", "lineNumber"), line);
    Ok(())
}
