//! Runs the methods that have no bytecode.

use craton_abi::frame;
use craton_layout::{Method, MethodFlags, Ptr};
use craton_linker::{is_signature_polymorphic, method_signature, signature_text};

use super::frames::Anchor;
use crate::{Handle, JavaResult, Thread, Thrown, Value, vm};

/// The arguments of a native method, by JVM slot, with the receiver first. They last until it returns.
#[derive(Clone, Copy)]
pub struct Arguments {
    slots: *mut u64,
    count: usize,
}

impl Arguments {
    #[inline]
    fn place(self, slot: usize) -> *mut u64 {
        assert!(slot < self.count);
        self.slots.wrapping_add(slot)
    }

    pub fn count(self) -> usize {
        self.count
    }

    #[inline]
    pub fn bits(self, slot: usize) -> u64 {
        // SAFETY: the slot is in the method's frame.
        unsafe { self.place(slot).read_volatile() }
    }

    #[inline]
    pub fn int(self, slot: usize) -> i32 {
        self.bits(slot) as i32
    }

    #[inline]
    pub fn long(self, slot: usize) -> i64 {
        self.bits(slot) as i64
    }

    #[inline]
    pub fn float(self, slot: usize) -> f32 {
        f32::from_bits(self.bits(slot) as u32)
    }

    #[inline]
    pub fn double(self, slot: usize) -> f64 {
        f64::from_bits(self.bits(slot))
    }

    #[inline]
    pub fn handle(self, slot: usize) -> Option<Handle> {
        // SAFETY: the reference arguments in a native frame are roots.
        unsafe { Handle::from_slot(self.place(slot).cast()) }
    }
}

impl Thread {
    #[inline(always)]
    pub(super) fn invoke_native(&'static self, anchor: &Anchor) -> JavaResult<Value> {
        let slot = |offset: u32| anchor.calling_sp() + offset as usize;
        // SAFETY: only a standard frame makes this call, and it starts so.
        let method = unsafe { *(slot(frame::METHOD) as *const Ptr<Method>) };
        let arguments = Arguments { slots: slot(frame::LOCALS) as *mut u64, count: method.argument_slots.into() };
        if !method.is_native() || method.flags.contains(MethodFlags::LINKER) || is_signature_polymorphic(&method) {
            return Err(self.throw_for_missing_body(method, arguments));
        }
        let lock = || if method.is_static() { Some(Handle::mirror(method.class)) } else { arguments.handle(0) };
        let invoke = || vm().layers.natives.invoke(self, method, arguments);
        let result = if method.is_synchronized() { self.synchronized(lock(), invoke) } else { invoke() };
        if result.is_ok() && !self.is_switching_frames.get() {
            self.check_access_fault()?;
        }
        result
    }

    #[cold]
    fn throw_for_missing_body(&self, method: Ptr<Method>, arguments: Arguments) -> Thrown {
        if is_signature_polymorphic(&method) {
            let message = format!("{}.{} cannot be invoked reflectively", method.class, method.name);
            return self
                .throw("java/lang/UnsupportedOperationException", message.trim_start_matches("java.lang.invoke."));
        }
        let Some(receiver) = arguments.handle(0).map(Handle::class) else {
            return self.throw_plain("java/lang/NullPointerException");
        };
        if method.flags.contains(MethodFlags::LINKER) {
            return self.throw(
                "java/lang/IncompatibleClassChangeError",
                format_args!("Class {receiver} does not implement the requested interface"),
            );
        }
        if method.flags.contains(MethodFlags::INACCESSIBLE) {
            return self.throw("java/lang/IllegalAccessError", format_args!("'{}'", method_signature(&method)));
        }
        if method.flags.contains(MethodFlags::CONFLICT) {
            let declarations =
                receiver.all_interfaces().filter_map(|interface| interface.method(method.name, method.descriptor));
            let mut defaults: Vec<_> =
                declarations.filter(|other| !other.is_abstract()).map(|other| other.class).collect();
            defaults.sort_by_key(|interface| interface.address());
            let names: Vec<_> =
                defaults.iter().map(|interface| format!("{}.{}", interface.name, method.name)).collect();
            return self.throw(
                "java/lang/IncompatibleClassChangeError",
                format_args!("Conflicting default methods: {}", names.join(" ")),
            );
        }
        let signature = signature_text(&method.name.to_string(), &method.descriptor);
        let kind = if method.class.is_interface() { "interface" } else { "abstract class" };
        let message = format!(
            "Receiver class {receiver} does not define or inherit an implementation of the resolved method \
             'abstract {signature}' of {kind} {}.",
            method.class
        );
        self.throw("java/lang/AbstractMethodError", message)
    }
}
