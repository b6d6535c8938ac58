//! The natives of `java.lang.Class`.

use craton_classfile::{AttributeKind, LATEST_VERSION, mutf8};
use craton_layout::{BasicType, Class, ClassFlags, LoaderKind, Ptr, root};
use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, JavaResult, vm};

use crate::declarations::Declarations;
use crate::objects::{Current, class_array, fill, signature};
use crate::{constant_pool, loaders, members, nesting};

pub(crate) const CLASS: NativeClass = natives!("java/lang/Class" {
    "registerNatives" => |_: Current| (),
    "forName0" => loaders::for_name,
    "isInstance" => |_: Current, this: Ptr<Class>, object: Option<Handle>| object.is_some_and(|it| it.is_instance_of(this)),
    "isAssignableFrom" => |_: Current, this: Ptr<Class>, other: Ptr<Class>| other.is_subtype_of(this),
    "isHidden" => |_: Current, this: Ptr<Class>| this.flags.contains(ClassFlags::HIDDEN),
    "isRecord0" => |_: Current, this: Ptr<Class>| this.flags.contains(ClassFlags::RECORD),
    "initClassName" => init_name,
    "getSuperclass" => |_: Current, this: Ptr<Class>| this.superclass.filter(|_| !this.is_interface()),
    "getInterfaces0" => |thread: Current, this: Ptr<Class>| class_array(thread, &this.interfaces),
    "getPrimitiveClass" => primitive_class,
    "getGenericSignature0" => generic_signature,
    "getRawAnnotations" => |thread: Current, this: Ptr<Class>| raw(thread, this, AttributeKind::RuntimeVisibleAnnotations),
    "getRawTypeAnnotations" => |thread: Current, this: Ptr<Class>| raw(thread, this, AttributeKind::RuntimeVisibleTypeAnnotations),
    "getConstantPool" => constant_pool::reflect_pool,
    "getDeclaredFields0" => members::declared_fields,
    "getDeclaredMethods0" => members::declared_methods,
    "getDeclaredConstructors0" => members::declared_constructors,
    "getRecordComponents0" => members::record_components,
    "getEnclosingMethod0" => nesting::enclosing_method,
    "getDeclaringClass0" => nesting::declaring_class,
    "getSimpleBinaryName0" => nesting::simple_name,
    "getDeclaredClasses0" => nesting::declared_classes,
    "getNestHost0" => |thread: Current, this: Ptr<Class>| thread.nest_host(this),
    "getNestMembers0" => nesting::nest_members,
    "getPermittedSubclasses0" => nesting::permitted_subclasses,
    "desiredAssertionStatus0" => assertion_status,
    "getClassFileVersion0" => file_version,
    "getClassAccessFlagsRaw0" => access_flags,
});

fn init_name(thread: Current, this: Ptr<Class>) -> JavaResult<Handle> {
    let mut text: Vec<u8> = this.name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    if this.base_element().flags.contains(ClassFlags::HIDDEN)
        && let Some(plus) = text.iter_mut().rfind(|byte| **byte == b'+')
    {
        *plus = b'/';
    }
    let name = thread.intern_mutf8(&text)?;
    fill!(thread, Handle::mirror(this), "java/lang/Class" { "name" => name });
    Ok(name)
}

fn primitive_class(thread: Current, name: Handle) -> JavaResult<Ptr<Class>> {
    let name = name.string();
    let mut types = b"ZBCSIJFDV".iter().filter_map(|&letter| BasicType::from_letter(letter));
    let found = types.find(|primitive| primitive.name() == name);
    found
        .map(|primitive| root().basic_class(primitive))
        .ok_or_else(|| thread.throw("java/lang/ClassNotFoundException", name))
}

fn generic_signature(thread: Current, this: Ptr<Class>) -> JavaResult<Option<Handle>> {
    Declarations::of(this).map_or(Ok(None), |file| signature(thread, &file, file.attributes))
}

fn raw(thread: Current, this: Ptr<Class>, kind: AttributeKind) -> JavaResult<Option<Handle>> {
    Declarations::of(this).map_or(Ok(None), |file| file.annotations(thread, file.attributes, kind))
}

fn assertion_status(_: Current, class: Ptr<Class>) -> bool {
    let is_boot_class = class.loader.kind == LoaderKind::Boot;
    !class.is_primitive()
        && !class.is_array()
        && vm().options.assertions.enabled_for(&mutf8::to_str(&class.name), is_boot_class)
}

/// The minor version in the upper half, and the major in the lower, as in the file.
fn file_version(_: Current, this: Ptr<Class>) -> i32 {
    let stated = this.base_element().newest_version().bytes.as_slice().get(4..).and_then(<[u8]>::first_chunk);
    stated.map_or(LATEST_VERSION.into(), |&version| i32::from_be_bytes(version))
}

pub(crate) fn access_flags(_: Current, class: Ptr<Class>) -> i32 {
    class.access.bits().into()
}
