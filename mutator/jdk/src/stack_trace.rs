//! The natives of `Throwable` and `StackTraceElement`.

use craton_native::{Backtrace, NativeClass, describe_frame, natives};
use craton_runtime::{Activation, Handle, JavaResult, Thread, offset, vm};

use crate::stack_walker::activation_of;

pub const THROWABLE: NativeClass = natives!("java/lang/Throwable" {
    "fillInStackTrace" => fill_in_stack_trace,
});

pub const ELEMENT: NativeClass = natives!("java/lang/StackTraceElement" {
    "initStackTraceElements" => init_elements,
    "initStackTraceElement" => init_from_frame_info,
});

fn fill_in_stack_trace(thread: &'static Thread, this: Handle, _: i32) -> JavaResult<Handle> {
    if vm().options.omit_stack_traces {
        return Ok(this);
    }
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
    (0..elements.length()).zip(Backtrace::read(thread, backtrace).frames).try_for_each(|(index, frame)| {
        thread.scope(|| describe_frame(thread, thread.non_null(thread.element(elements, index))?, frame))
    })
}

fn init_from_frame_info(thread: &'static Thread, element: Handle, frame_info: Handle) -> JavaResult<()> {
    describe_frame(thread, element, activation_of(thread, frame_info)?)
}
