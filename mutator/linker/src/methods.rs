//! Builds method records and the constant pool that their code indexes.

use craton_abi::frame;
use craton_abi::registers::ARGUMENTS;
use craton_bytecode::{Instruction, InvokeKind, MethodDescriptor, instructions};
use craton_classfile::{ClassFile, Tag, VmAnnotations};
use craton_layout::{
    Access, Arena, BasicType, Class, ConstantPool, Handler, Kind, Method, MethodFlags, Ptr, Slice, Symbol,
};

use crate::DerivationError;

/// The appendix, and the class of the adapter.
const CALL_SITE_REFERENCES: u32 = 2;

const ANNOTATIONS: [(VmAnnotations, MethodFlags); 9] = [
    (VmAnnotations::FORCE_INLINE, MethodFlags::FORCE_INLINE),
    (VmAnnotations::DONT_INLINE, MethodFlags::DONT_INLINE),
    (VmAnnotations::INTRINSIC_CANDIDATE, MethodFlags::INTRINSIC_CANDIDATE),
    (VmAnnotations::HIDDEN, MethodFlags::HIDDEN),
    (VmAnnotations::CALLER_SENSITIVE, MethodFlags::CALLER_SENSITIVE),
    (VmAnnotations::LAMBDA_FORM_COMPILED, MethodFlags::LAMBDA_FORM),
    (VmAnnotations::CHANGES_CURRENT_THREAD, MethodFlags::CHANGES_CURRENT_THREAD),
    (VmAnnotations::SCOPED, MethodFlags::SCOPED),
    (VmAnnotations::RESERVED_STACK_ACCESS, MethodFlags::RESERVED_STACK_ACCESS),
];

/// A method without code.
fn bodiless(class: Ptr<Class>, name: Symbol, descriptor: Symbol, access: Access) -> Method {
    let parsed = MethodDescriptor::parse(descriptor.bytes());
    let mut slots = usize::from(!access.contains(Access::STATIC));
    let mut float_arguments = 0;
    for parameter in parsed.iter().flat_map(MethodDescriptor::parameters) {
        if matches!(parameter.kind, Kind::Float | Kind::Double) && slots < ARGUMENTS.len() {
            float_arguments |= 1 << slots;
        }
        slots += parameter.kind.slots();
    }
    Method {
        class,
        name,
        descriptor,
        code: Slice::EMPTY,
        resolved: None,
        frame_size: frame::size(slots as u16, 0),
        max_locals: slots as u16,
        max_stack: 0,
        access,
        flags: MethodFlags::empty(),
        handlers: Slice::EMPTY,
        table_offset: 0,
        argument_slots: slots as u16,
        result: parsed.map_or(BasicType::Void, |parsed| parsed.return_type()),
        float_arguments,
        lines: Slice::EMPTY,
        version: class,
    }
}

/// The `LINKER` form of a signature-polymorphic method, for one erased descriptor.
pub fn build_linker_method(polymorphic: &Method, descriptor: Symbol) -> Ptr<Method> {
    let access = polymorphic.access.difference(Access::VARARGS) | Access::FINAL | Access::SYNTHETIC;
    let method = bodiless(polymorphic.class, polymorphic.name, descriptor, access);
    Arena::Methods.allocate(Method { flags: MethodFlags::LINKER | MethodFlags::HIDDEN, ..method })
}

/// An abstract method that stands in a dispatch table for an error. It names the method at fault.
pub fn build_error_method(at_fault: &Method, error: MethodFlags) -> Ptr<Method> {
    let method = bodiless(at_fault.class, at_fault.name, at_fault.descriptor, Access::PUBLIC | Access::ABSTRACT);
    Arena::Methods.allocate(Method { flags: error, table_offset: at_fault.table_offset, ..method })
}

/// The record of a declared method, without its pool and table offset. The class file lies in metadata.
pub fn declared(
    class: Ptr<Class>,
    file: &ClassFile<'_>,
    parsed: &craton_classfile::Method<'_>,
    (name, descriptor): (Symbol, Symbol),
    vm_annotations: bool,
) -> Method {
    let mut method = bodiless(class, name, descriptor, Access::from_bits_retain(parsed.access_flags));
    if vm_annotations && !parsed.vm_annotations.is_empty() {
        method.flags =
            ANNOTATIONS.iter().filter(|row| parsed.vm_annotations.contains(row.0)).map(|row| row.1).collect();
    }
    if let Some(code) = &parsed.code {
        method.code = Slice::of(code.code);
        (method.max_locals, method.max_stack) = (code.max_locals, code.max_stack);
        method.frame_size = frame::size(code.max_locals, code.max_stack);
        if !code.exception_table.is_empty() {
            method.handlers = Arena::Immutable.collect(code.handlers().map(|row| Handler {
                start: row.start,
                end: row.end,
                handler: row.handler,
                catch_type: row.catch_type,
            }));
        }
        method.lines = match code.line_table(&file.pool) {
            std::borrow::Cow::Borrowed(table) => Slice::of(table.as_chunks().0),
            std::borrow::Cow::Owned(table) => Arena::Immutable.copy(table.as_chunks().0),
        };
    }
    method
}

/// Builds the pool, and counts the references that its entries may resolve to.
///
/// Each `invokedynamic` instruction is linked on its own (JVMS 5.4.3.6), so those that share an entry get copies of it.
pub fn build_pool(
    file: &ClassFile<'_>,
    bytes: Slice<u8>,
    methods: &mut [Method],
) -> Result<(ConstantPool, u32), DerivationError> {
    let address = |&offset: &u32| if offset == 0 { 0 } else { bytes.address() + offset };
    let mut entries: Vec<u32> = file.pool.offsets().iter().map(address).collect();
    let (mut references, mut has_call_sites) = (0, false);
    for index in 1..file.pool.count() {
        let tag = file.pool.tag(index);
        has_call_sites |= tag == Tag::InvokeDynamic;
        references += match tag {
            Tag::String | Tag::MethodHandle | Tag::MethodType | Tag::Dynamic => 1,
            Tag::InvokeDynamic => CALL_SITE_REFERENCES,
            Tag::Method
                if file
                    .pool
                    .member(index)
                    .is_some_and(|member| may_need_appendix(file.pool.class_name(member.class))) =>
            {
                CALL_SITE_REFERENCES
            }
            _ => 0,
        };
    }
    if has_call_sites {
        let mut used = vec![false; entries.len()];
        for method in methods.iter_mut() {
            separate_call_sites(method, &mut entries, &mut used)?;
        }
        references += CALL_SITE_REFERENCES * (entries.len() - used.len()) as u32;
    }
    // SAFETY: a `Resolved` is atomic integers.
    let resolved = unsafe { Arena::Mutable.zeroed(entries.len()) };
    methods.iter_mut().for_each(|method| method.resolved = resolved.pointers().next());
    Ok((ConstantPool { entries: Arena::Immutable.copy(&entries), resolved }, references))
}

fn may_need_appendix(class_name: &[u8]) -> bool {
    class_name.starts_with(b"java/lang/invoke/") && class_name.ends_with(b"Handle")
}

fn separate_call_sites(method: &mut Method, entries: &mut Vec<u32>, used: &mut [bool]) -> Result<(), DerivationError> {
    const INVOKEDYNAMIC: u8 = craton_bytecode::Opcode::Invokedynamic as u8;
    let code = method.code.as_slice();
    if !code.contains(&INVOKEDYNAMIC) {
        return Ok(());
    }
    let mut patched: Option<Vec<u8>> = None;
    for at in instructions(code).flatten() {
        if let Instruction::Invoke(InvokeKind::Dynamic, index) = at.instruction
            && used.get_mut(usize::from(index)).is_some_and(|used| std::mem::replace(used, true))
        {
            let too_many =
                |_| DerivationError(format!("{} has more than 65535 constants and call sites", method.class));
            let copy = u16::try_from(entries.len()).map_err(too_many)?;
            entries.push(entries[usize::from(index)]);
            patched.get_or_insert_with(|| code.to_vec())[at.bci as usize + 1..][..2]
                .copy_from_slice(&copy.to_be_bytes());
        }
    }
    if let Some(patched) = patched {
        method.code = Arena::Immutable.copy(&patched);
    }
    Ok(())
}
