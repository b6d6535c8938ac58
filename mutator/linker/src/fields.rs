//! Lays out instance fields in objects, and static fields in the mirror.
//!
//! Invariant: each field is aligned to its size, and fields of one size keep the order of the class file.

use std::collections::VecDeque;

use craton_classfile::{ClassFile, VmAnnotations};
use craton_layout::{
    Access, Arena, BasicType, Class, ClassFlags, Field, FieldFlags, LoaderKind, Ptr, ReferenceRun, Shape, Symbol, root,
};

/// The fields that the VM adds to classes of the boot loader, with their 4-byte type. They come first in the object.
const INJECTED: &[(&str, &[&str], &str)] = &[
    ("java/lang/Class", &["vmclass", "vmsize", "vmreferences"], "I"),
    ("java/lang/ClassLoader", &["vmloader"], "I"),
    ("java/lang/Module", &["vmmodule"], "I"),
    ("java/lang/invoke/MemberName", &["vmtarget", "vmindex"], "I"),
    ("java/lang/invoke/ResolvedMethodName", &["vmtarget"], "I"),
    ("jdk/internal/vm/Continuation", &["vmframes", "vmreferences"], "Ljava/lang/Object;"),
];

/// The offsets that `Class::reference_bits` covers.
const NEAR_BYTES: u32 = 256;

/// What a mirror holds after the fields of `java.lang.Class`: references, then primitives.
#[derive(Clone, Copy, Debug, Default)]
pub struct MirrorLayout {
    pub references: u32,
    pub extra_bytes: u32,
}

/// Gives `class` its fields, size and reference maps. The mirror also gets room for `constants` references.
pub fn lay_out(class: &mut Class, file: &ClassFile<'_>, constants: u32, vm_annotations: bool) -> MirrorLayout {
    let this = Ptr::to(class);
    let mut fields: Vec<Field> = file.fields.iter().map(|field| declared(class, field, vm_annotations)).collect();
    let mut end = class.fields_end;
    let injected = INJECTED.iter().find(|row| class.loader.kind == LoaderKind::Boot && class.name == row.0);
    let (names, descriptor) = injected.map_or((&[][..], ""), |row| (row.1, row.2));
    for name in names {
        let offset = end.next_multiple_of(4);
        end = offset + 4;
        fields.push(Field {
            class: this,
            name: Symbol::intern(name),
            descriptor: Symbol::intern(descriptor),
            offset,
            access: Access::PRIVATE,
            basic_type: basic_type(descriptor.as_bytes()),
            flags: FieldFlags::INJECTED,
            constant_value: 0,
        });
    }
    class.fields_end = place(fields[..file.fields.len()].iter_mut().filter(|field| !field.is_static()), end);
    class.instance_size = class.fields_end.next_multiple_of(8);
    map_references(class, &fields);

    // The supertypes of `java.lang.Class`, which are built before it, have no statics.
    let mirror_class = if class.shape == Shape::Mirror { Some(this) } else { root().boot_class("java/lang/Class") };
    let start = mirror_class.map_or(0, |mirror_class| mirror_class.instance_size);
    let is_reference = |field: &Field| field.basic_type == BasicType::Reference;
    let statics_end = place(fields.iter_mut().filter(|field| field.is_static() && is_reference(field)), start);
    let static_references = (statics_end - start) / 4;
    *class.mirror_references_used.get_mut() = static_references;
    let primitives = fields.iter_mut().filter(|field| field.is_static() && !is_reference(field));
    let end = place(primitives, statics_end + 4 * constants);
    class.fields = Arena::Immutable.collect(fields.into_iter());
    MirrorLayout { references: static_references + constants, extra_bytes: (end - start).next_multiple_of(8) }
}

fn basic_type(descriptor: &[u8]) -> BasicType {
    descriptor.first().copied().and_then(BasicType::from_letter).unwrap_or(BasicType::Reference)
}

fn declared(class: &Class, field: &craton_classfile::Field<'_>, vm_annotations: bool) -> Field {
    let access = Access::from_bits_retain(field.access_flags);
    let is_out_of_reach =
        access.contains(Access::STATIC) || class.flags.intersects(ClassFlags::HIDDEN | ClassFlags::RECORD);
    let mut flags = FieldFlags::empty();
    flags.set(FieldFlags::STABLE, vm_annotations && field.vm_annotations.contains(VmAnnotations::STABLE));
    flags.set(FieldFlags::TRUSTED_FINAL, access.contains(Access::FINAL) && is_out_of_reach);
    Field {
        class: Ptr::to(class),
        name: Symbol::intern(field.name),
        descriptor: Symbol::intern(field.descriptor),
        offset: 0,
        access,
        basic_type: basic_type(field.descriptor),
        flags,
        constant_value: field.constant_value.filter(|_| access.contains(Access::STATIC)).unwrap_or(0),
    }
}

/// Places the largest field that is aligned at each point, so that small ones fill the gaps. Returns the end.
fn place<'f>(fields: impl Iterator<Item = &'f mut Field>, mut end: u32) -> u32 {
    let mut by_shift: [VecDeque<&mut Field>; 4] = Default::default();
    fields.for_each(|field| by_shift[usize::from(field.basic_type.size_shift())].push_back(field));
    while by_shift.iter().any(|waiting| !waiting.is_empty()) {
        let largest = end.trailing_zeros().min(3) as usize;
        let next = by_shift[..=largest].iter_mut().rev().find_map(VecDeque::pop_front);
        end += next.map_or(1, |field| {
            field.offset = end;
            1 << field.basic_type.size_shift()
        });
    }
    end
}

fn map_references(class: &mut Class, fields: &[Field]) {
    let declares_referent = class.shape == Shape::Reference && class.name == "java/lang/ref/Reference";
    let mut far = class.far_references.to_vec();
    for field in fields.iter().filter(|field| !field.is_static() && field.basic_type == BasicType::Reference) {
        match far.last_mut() {
            _ if declares_referent && field.name == "referent" => {}
            _ if field.offset < NEAR_BYTES => class.reference_bits |= 1 << (field.offset / 4),
            Some(run) if run.offset + 4 * run.count == field.offset => run.count += 1,
            _ => far.push(ReferenceRun { offset: field.offset, count: 1 }),
        }
    }
    class.far_references = Arena::Immutable.copy(&far);
}
