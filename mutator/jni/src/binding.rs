//! Binds each native method to a Rust or C function on its first call, and calls it.
//!
//! Invariant: `MethodState::native` is zero or one more than an index into `BINDINGS`. A method that has a Rust
//! implementation is never bound to anything else.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use craton_layout::{BasicType, LoaderKind, Method, Ptr};
use craton_native::{NativeClass, NativeFunction, parameters};
use craton_runtime::{Arguments, Handle, JavaResult, Natives, Thread, Value};

use crate::lookup::find_implementation;
use crate::references::in_native_frame;
use crate::registers::{CCall, is_float};
use crate::table::env_of;

enum Binding {
    Rust(NativeFunction),
    /// The types include that of any receiver.
    C {
        function: usize,
        types: Box<[BasicType]>,
    },
}

static BINDINGS: boxcar::Vec<Binding> = boxcar::Vec::new();
static RUST_NATIVES: OnceLock<&[&[NativeClass]]> = OnceLock::new();

pub struct NativeMethods(());

impl NativeMethods {
    /// `rust_natives` is for classes of the boot loader.
    pub fn install(rust_natives: &'static [&'static [NativeClass]]) -> &'static NativeMethods {
        RUST_NATIVES.get_or_init(|| rust_natives);
        &NativeMethods(())
    }
}

impl Natives for NativeMethods {
    fn invoke(&self, thread: &'static Thread, method: Ptr<Method>, arguments: Arguments) -> JavaResult<Value> {
        let index = match method.state().native.load(Ordering::Acquire) {
            0 => bind_on_first_call(thread, method)?,
            number => number as usize - 1,
        };
        match &BINDINGS[index] {
            Binding::Rust(function) => function(thread, arguments),
            Binding::C { function, types } => call_c(thread, method, *function, types, arguments),
        }
    }
}

#[cold]
fn bind_on_first_call(thread: &'static Thread, method: Ptr<Method>) -> JavaResult<usize> {
    let binding = match rust_implementation(&method) {
        Some(function) => Binding::Rust(function),
        None => c_binding(&method, find_implementation(thread, method)?),
    };
    Ok(bind(method, binding))
}

fn rust_implementation(method: &Method) -> Option<NativeFunction> {
    let classes =
        RUST_NATIVES.get().filter(|_| method.class.loader.kind == LoaderKind::Boot)?.iter().copied().flatten();
    let mut natives = classes.filter(|class| method.class.name == class.name).flat_map(|class| class.methods);
    natives
        .find(|native| native.implements(&method.name, &method.descriptor, method.is_static()))
        .map(|native| native.run)
}

fn c_binding(method: &Method, function: usize) -> Binding {
    Binding::C { function, types: argument_types(method) }
}

fn argument_types(method: &Method) -> Box<[BasicType]> {
    let receiver = (!method.is_static()).then_some(BasicType::Reference);
    receiver.into_iter().chain(parameters(method).map(|parameter| parameter.basic_type)).collect()
}

/// Calls a library's implementation of a method, for a Rust native that wraps it.
pub fn call_library(thread: &'static Thread, method: Ptr<Method>, arguments: Arguments) -> JavaResult<Value> {
    call_c(thread, method, find_implementation(thread, method)?, &argument_types(&method), arguments)
}

fn bind(method: Ptr<Method>, binding: Binding) -> usize {
    let index = BINDINGS.push(binding);
    method.state().native.store(index as u32 + 1, Ordering::Release);
    index
}

/// Binds `method` to a C function; with zero, it is looked up again on its next call.
pub fn register(method: Ptr<Method>, function: usize) {
    if function == 0 {
        method.state().native.store(0, Ordering::Release);
    } else if rust_implementation(&method).is_none() {
        bind(method, c_binding(&method, function));
    }
}

#[inline(never)]
fn call_c(
    thread: &'static Thread,
    method: Ptr<Method>,
    function: usize,
    types: &[BasicType],
    arguments: Arguments,
) -> JavaResult<Value> {
    let result = in_native_frame(thread, || {
        // Arguments get slots of their own, as native code may delete them or ask for their kind.
        let reference = |object: Option<Handle>| object.map_or(0, |object| thread.local(object).slot() as u64);
        let mut call = CCall::new();
        call.push(false, env_of(thread) as u64);
        if method.is_static() {
            call.push(false, reference(Some(Handle::mirror(method.class))));
        }
        let mut slot = 0;
        for &basic_type in types {
            let bits = match basic_type {
                BasicType::Reference => reference(arguments.handle(slot)),
                _ => arguments.bits(slot),
            };
            call.push(is_float(basic_type), bits);
            slot += basic_type.slots();
        }
        // SAFETY: JNI gives the function the signature of its method.
        thread.blocked(|| unsafe { call.call(function) })
    });
    thread.check()?;
    // SAFETY: the function has returned a value of the method's result type.
    unsafe { result.value(thread, method.result) }
}
