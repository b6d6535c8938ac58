//! Calls from Rust into Java. Arguments include the receiver.

use craton_layout::{BasicType, Class, Method, Ptr, Symbol};

use crate::{Handle, JavaResult, Thread, Thrown, Value, vm};

impl Thread {
    /// Runs exactly this method, whose class is linked.
    pub fn call(&self, method: Ptr<Method>, arguments: &[Value]) -> JavaResult<Value> {
        let mut in_registers = [0; 8];
        let mut slot = 0;
        for argument in arguments {
            match in_registers.get_mut(slot) {
                Some(register) => *register = argument.bits(),
                None => self.block.overflow_arguments[slot].set(argument.bits()),
            }
            slot += argument.slots();
        }
        assert_eq!(slot, usize::from(method.argument_slots), "the arguments do not fit {method}");
        assert!(!self.has_pending(), "{method} is called with an exception pending");
        // SAFETY: the thread is running, the method has an entry, and the arguments fill its slots.
        let result = unsafe { (vm().code.call_java)(&self.block, method.address(), &in_registers) };
        self.check()?;
        let is_float = matches!(method.result, BasicType::Float | BasicType::Double);
        Ok(self.value_from_bits(method.result, if is_float { result.float.to_bits() } else { result.general }))
    }

    /// Runs the receiver's implementation of an instance method.
    pub fn dispatch(&self, method: Ptr<Method>, arguments: &[Value]) -> JavaResult<Value> {
        let class = self.non_null(arguments[0].handle())?.class();
        let selected = class.select(method).ok_or_else(|| self.throw_incompatible_receiver(class, method.class))?;
        self.call(selected, arguments)
    }

    /// Initializes a class of the boot loader, and calls one of its static methods.
    pub fn call_static(&self, class: &str, name: &str, descriptor: &str, arguments: &[Value]) -> JavaResult<Value> {
        let class = self.boot_class(class)?;
        self.initialize(class)?;
        self.call(self.method_named(class, name, descriptor)?, arguments)
    }

    pub fn call_virtual(&self, name: &str, descriptor: &str, arguments: &[Value]) -> JavaResult<Value> {
        let class = self.non_null(arguments[0].handle())?.class();
        self.dispatch(self.method_named(class, name, descriptor)?, arguments)
    }

    /// Makes an instance of a class of the boot loader. The arguments are without the receiver.
    pub fn construct(&self, class: &str, descriptor: &str, arguments: &[Value]) -> JavaResult<Handle> {
        let object = self.new_instance(self.boot_class(class)?)?;
        self.call_constructor(object, descriptor, arguments)?;
        Ok(object)
    }

    pub(crate) fn call_constructor(&self, object: Handle, descriptor: &str, arguments: &[Value]) -> JavaResult<()> {
        let constructor = self.method_named(object.class(), "<init>", descriptor)?;
        self.call(constructor, &[&[object.into()], arguments].concat()).map(drop)
    }

    pub(crate) fn method_named(&self, class: Ptr<Class>, name: &str, descriptor: &str) -> JavaResult<Ptr<Method>> {
        self.link_method(None, class, Symbol::intern(name), Symbol::intern(descriptor), class.is_interface())
    }

    pub(crate) fn throw_incompatible_receiver(&self, class: Ptr<Class>, interface: Ptr<Class>) -> Thrown {
        let message = format_args!("Class {class} does not implement the requested interface {interface}");
        self.throw("java/lang/IncompatibleClassChangeError", message)
    }
}
