//! Resolves constants, call sites and calls of handles, mostly through `java.lang.invoke.MethodHandleNatives`.
//!
//! Invariant: threads may race to compute such an entry, but the first to finish decides it for all.

use std::sync::atomic::Ordering::{Relaxed, Release};

use craton_bytecode::MethodDescriptor;
use craton_layout::{BasicType, Class, Dispatch, MemberRef, Method, Ptr, Resolved, Tag, Use, root};

use super::resolution::member;
use crate::{Handle, JavaResult, Thread, Value, class, offset};

const NATIVES: &str = "java/lang/invoke/MethodHandleNatives";
const REF_INVOKE_VIRTUAL: i32 = 5;

impl Thread {
    /// The value of any entry that `ldc` can load.
    pub fn resolve_constant(&self, class: Ptr<Class>, index: u16) -> JavaResult<Value> {
        let (pool, entry) = (class.pool, class.pool.resolved(index));
        let basic_type = match pool.tag(index) {
            Some(Tag::Class) => return Ok(Handle::mirror(self.resolve_class_entry(class, index)?).into()),
            Some(Tag::Integer) => BasicType::Int,
            Some(Tag::Float) => BasicType::Float,
            Some(Tag::Long) => BasicType::Long,
            Some(Tag::Double) => BasicType::Double,
            Some(Tag::Dynamic) => {
                BasicType::from_letter(member(class, index).descriptor[0]).unwrap_or(BasicType::Reference)
            }
            _ => BasicType::Reference,
        };
        if !entry.is_ready(Use::CONSTANT) {
            self.failing_alike(class, index, || {
                let value = self.compute_constant(class, index, basic_type)?;
                self.settle(class, index, Use::CONSTANT, |entry| {
                    let (kind, data) = match value {
                        Value::Ref(object) => (Resolved::CONSTANT_SLOT, self.keep_constant(class, object)),
                        primitive => (Resolved::CONSTANT_VALUE, primitive.bits()),
                    };
                    entry.kind.store(kind, Relaxed);
                    entry.data.store(data, Relaxed);
                })
            })?;
        }
        Ok(match basic_type {
            BasicType::Reference => self.kept_constant(class, entry.data()).into(),
            primitive => self.value_from_bits(primitive, entry.data()),
        })
    }

    fn compute_constant(&self, class: Ptr<Class>, index: u16, basic_type: BasicType) -> JavaResult<Value> {
        let pool = class.pool;
        if let Some(bits) = pool.number(index) {
            return Ok(self.value_from_bits(basic_type, bits));
        }
        let text = pool.text(index).unwrap_or_default();
        match pool.tag(index) {
            Some(Tag::String) => self.intern_mutf8(text).map(Value::from),
            Some(Tag::MethodType) => self.method_type(class, text),
            Some(Tag::MethodHandle) => self.method_handle(class, index),
            Some(Tag::Dynamic) => self.dynamic_constant(class, index, basic_type),
            _ => Err(self.throw("java/lang/IllegalArgumentException", "Wrong type at constant pool index")),
        }
    }

    fn accessible_class(&self, class: Ptr<Class>, descriptor: &[u8]) -> JavaResult<Handle> {
        let found = self.class_of_descriptor(class.loader, descriptor)?;
        self.check_class_access(class.original(), found).map(|()| Handle::mirror(found))
    }

    fn method_type(&self, class: Ptr<Class>, descriptor: &[u8]) -> JavaResult<Value> {
        let parsed = MethodDescriptor::parse(descriptor).expect("the parser checks descriptors");
        let parameters =
            parsed.parameters().map(|parameter| self.accessible_class(class, parameter.descriptor).map(Some));
        let parameters = parameters.collect::<JavaResult<Vec<_>>>()?;
        let result = self.accessible_class(class, parsed.result().map_or(b"V", |result| result.descriptor))?;
        let arguments = [result.into(), self.new_object_array(class!(self, "java/lang/Class")?, &parameters)?.into()];
        let signature = "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;";
        self.call_static(NATIVES, "findMethodHandleType", signature, &arguments)
    }

    /// The `MethodType` of a method's descriptor, or the `Class` of a field's.
    fn type_object(&self, class: Ptr<Class>, descriptor: &[u8]) -> JavaResult<Value> {
        match descriptor {
            [b'(', ..] => self.method_type(class, descriptor),
            _ => self.accessible_class(class, descriptor).map(Value::from),
        }
    }

    fn method_handle(&self, class: Ptr<Class>, index: u16) -> JavaResult<Value> {
        let (kind, target) = class.pool.method_handle(index).expect("the tag says so");
        let MemberRef { owner, name, descriptor } = member(class, target);
        let owner = self.resolve_class_entry(class, owner)?;
        if class.pool.tag(target) != Some(Tag::Field)
            && owner.is_interface() != (class.pool.tag(target) == Some(Tag::InterfaceMethod))
        {
            self.resolve_method_entry(class, target)?;
        }
        let arguments = [
            Handle::mirror(class.original()).into(),
            Value::Int(kind.into()),
            Handle::mirror(owner).into(),
            self.intern_mutf8(name)?.into(),
            self.type_object(class, descriptor)?,
        ];
        let signature =
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";
        self.call_static(NATIVES, "linkMethodHandleConstant", signature, &arguments)
    }

    /// The caller, bootstrap method, name, type and static arguments of a dynamic constant or call site.
    fn bootstrap_arguments(&self, class: Ptr<Class>, index: u16) -> JavaResult<Vec<Value>> {
        // Constants can name each other in a cycle, and this recursion never passes through Java code.
        self.check_native_stack()?;
        let MemberRef { owner, name, descriptor } = member(class, index);
        let bootstrap = super::class_file(class).and_then(|file| file.bootstrap_methods().nth(owner.into()));
        let bootstrap = bootstrap.expect("the parser checks bootstrap indices");
        let method = self.resolve_constant(class, bootstrap.method_handle)?;
        let (name, type_object) = (self.intern_mutf8(name)?, self.type_object(class, descriptor)?);
        let constants = bootstrap.arguments.map(|argument| self.boxed_constant(class, argument));
        let constants = match &constants.collect::<JavaResult<Vec<_>>>()?[..] {
            [] => None,
            [Some(only)] if !only.class().is_array() => Some(*only),
            several => Some(self.new_object_array(root().basic_class(BasicType::Reference), several)?),
        };
        Ok(vec![Handle::mirror(class.original()).into(), method, name.into(), type_object, constants.into()])
    }

    fn boxed_constant(&self, class: Ptr<Class>, index: u16) -> JavaResult<Option<Handle>> {
        let declared = class.pool.member(index).and_then(|member| BasicType::from_letter(member.descriptor[0]));
        let value = self.resolve_constant(class, index)?;
        let basic_type = match value {
            Value::Ref(object) => return Ok(object),
            Value::Long(_) => BasicType::Long,
            Value::Float(_) => BasicType::Float,
            Value::Double(_) => BasicType::Double,
            Value::Int(_) | Value::Void => declared.unwrap_or(BasicType::Int),
        };
        self.box_value(basic_type, value).map(Some)
    }

    fn dynamic_constant(&self, class: Ptr<Class>, index: u16, basic_type: BasicType) -> JavaResult<Value> {
        let signature = "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
        let value =
            self.call_static(NATIVES, "linkDynamicConstant", signature, &self.bootstrap_arguments(class, index)?)?;
        if basic_type == BasicType::Reference {
            return Ok(value);
        }
        let unboxed = value.handle().and_then(|boxed| self.unbox(boxed)).filter(|unboxed| unboxed.0 == basic_type);
        unboxed
            .map(|unboxed| unboxed.1)
            .ok_or_else(|| self.throw("java/lang/InternalError", "primitive is not properly boxed"))
    }

    pub(super) fn resolve_call_site(&self, class: Ptr<Class>, index: u16) -> JavaResult<()> {
        let signature = "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;\
                         [Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
        self.failing_alike(class, index, || {
            let arguments = self.bootstrap_arguments(class, index)?;
            self.link_adapter(class, index, Use::INVOKE_DYNAMIC, ("linkCallSite", signature), arguments)
        })
    }

    /// Links `invoke`, `invokeExact` or an access mode of a variable handle.
    pub(super) fn resolve_handle_invoke(&self, class: Ptr<Class>, index: u16, owner: Ptr<Class>) -> JavaResult<()> {
        let MemberRef { name, descriptor, .. } = member(class, index);
        let arguments = vec![
            Handle::mirror(class.original()).into(),
            Value::Int(REF_INVOKE_VIRTUAL),
            Handle::mirror(owner).into(),
            self.intern_mutf8(name)?.into(),
            self.method_type(class, descriptor)?,
        ];
        let signature = "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)\
                         Ljava/lang/invoke/MemberName;";
        self.link_adapter(class, index, Use::INVOKE_VIRTUAL, ("linkMethod", signature), arguments)
    }

    /// Asks the class library for a static method and an appendix that implement the call.
    fn link_adapter(
        &self,
        class: Ptr<Class>,
        index: u16,
        usage: Use,
        linker: (&str, &str),
        mut arguments: Vec<Value>,
    ) -> JavaResult<()> {
        let appendix = self.new_object_array(root().basic_class(BasicType::Reference), &[None])?;
        arguments.push(appendix.into());
        let member_name = self.non_null(self.call_static(NATIVES, linker.0, linker.1, &arguments)?.handle())?;
        // SAFETY: the injected field is zero or the address of a method.
        let adapter =
            unsafe { Ptr::<Method>::from_address(member_name.get(offset!("java/lang/invoke/MemberName", "vmtarget"))) };
        let adapter = adapter.ok_or_else(|| self.throw("java/lang/InternalError", "the adapter is not resolved"))?;
        self.initialize(adapter.class)?;

        let descriptor =
            MethodDescriptor::parse(member(class, index).descriptor).expect("the parser checks descriptors");
        let slots = descriptor.parameter_slots() + usize::from(usage == Use::INVOKE_VIRTUAL);
        self.settle(class, index, usage, |entry| {
            entry.kind.store(Dispatch::Appendix as u8, Relaxed);
            entry.argument_slots.store(slots as u8, Relaxed);
            entry.result.store(descriptor.return_type() as u8, Relaxed);
            entry.data.store(self.keep_constant(class, self.element(appendix, 0)), Relaxed);
            self.tie_to_class(class, adapter.class);
            entry.target.store(adapter.address(), Release);
        })
    }

    fn check_native_stack(&self) -> JavaResult<()> {
        let here = 0u8;
        if std::ptr::from_ref(&here) as usize <= self.block.stack_floor.get() {
            Err(self.stack_overflow())
        } else {
            Ok(())
        }
    }
}
