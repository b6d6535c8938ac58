//! Binds each native method to a Rust or C function on its first call, and calls it.
//!
//! Invariant: `MethodState::native` is zero or one more than an index into `BINDINGS`. A method that has a Rust
//! implementation is never bound to anything else. Once a C function has been called, a generated entry calls it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use craton_layout::{LoaderKind, Method, Ptr};
use craton_native::{NativeClass, NativeFunction};
use craton_runtime::{Arguments, JavaResult, NativeCall, Natives, Thread, Value, vm};
use parking_lot::Mutex;

use crate::lookup::find_implementation;
use crate::registers::{call_function, plan_call};

enum Binding {
    Rust(NativeFunction),
    C { function: usize, call: Box<NativeCall> },
}

static BINDINGS: boxcar::Vec<Binding> = boxcar::Vec::new();
/// Keeps a first call from giving a method the entry of a function that has just been replaced.
static REBINDING: Mutex<()> = Mutex::new(());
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
    fn function_table(&self) -> *const std::ffi::c_void {
        crate::table::function_table()
    }

    fn invoke(&self, thread: &'static Thread, method: Ptr<Method>, arguments: Arguments) -> JavaResult<Value> {
        let index = match method.state().native.load(Ordering::Acquire) {
            0 => bind_on_first_call(thread, method)?,
            number => number as usize - 1,
        };
        match &BINDINGS[index] {
            Binding::Rust(function) => function(thread, arguments),
            Binding::C { function, call } => {
                let current = REBINDING.lock();
                if method.state().native.load(Ordering::Acquire) as usize == index + 1 {
                    vm().bind_native(method, Some((call, *function)));
                }
                drop(current);
                call_function(thread, method, *function, call, arguments)
            }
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
    Binding::C { function, call: Box::new(plan_call(method)) }
}

/// Calls a library's implementation of a method, for a Rust native that wraps it.
pub fn call_library(thread: &'static Thread, method: Ptr<Method>, arguments: Arguments) -> JavaResult<Value> {
    call_function(thread, method, find_implementation(thread, method)?, &plan_call(&method), arguments)
}

fn bind(method: Ptr<Method>, binding: Binding) -> usize {
    let index = BINDINGS.push(binding);
    method.state().native.store(index as u32 + 1, Ordering::Release);
    index
}

/// Binds `method` to a C function; with zero, it is looked up again on its next call.
pub fn register(method: Ptr<Method>, function: usize) {
    let _current = REBINDING.lock();
    if function == 0 {
        method.state().native.store(0, Ordering::Release);
    } else if rust_implementation(&method).is_none() {
        bind(method, c_binding(&method, function));
    }
    vm().bind_native(method, None);
}
