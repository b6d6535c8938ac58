//! The JNI functions that find classes and their members.

use std::ffi::{CStr, c_char};

use craton_layout::{Class, Field, Loader, LoaderKind, Method, Ptr, Symbol};
use craton_native::entries;
use craton_runtime::{Definition, Handle, JavaResult, Thread};
use jni_sys::{JNI_OK, JNINativeMethod};

use crate::binding::register;
use crate::references::status;

/// The loader of the running native method's class, of the class that is loading a library, or the system loader.
fn context_loader(thread: &'static Thread) -> JavaResult<Ptr<Loader>> {
    const LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";
    let Some(class) = thread.activations().next().map(|frame| frame.method.class) else {
        let loader =
            thread.call_static("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
        return Ok(thread.loader_of(loader.handle()));
    };
    if class.loader.kind == LoaderKind::Boot && class.name == LIBRARIES {
        let requester = thread.call_static(LIBRARIES, "getFromClass", "()Ljava/lang/Class;", &[])?.handle();
        return Ok(requester.map_or(class, Handle::as_class).loader);
    }
    Ok(class.loader)
}

fn text(name: Option<&CStr>) -> std::borrow::Cow<'_, str> {
    name.unwrap_or_default().to_string_lossy()
}

fn symbols(name: Option<&CStr>, descriptor: Option<&CStr>) -> Option<(Symbol, Symbol)> {
    Some((Symbol::find(name?.to_bytes())?, Symbol::find(descriptor?.to_bytes())?))
}

pub fn find_method(
    thread: &'static Thread,
    class: Ptr<Class>,
    name: Option<&CStr>,
    descriptor: Option<&CStr>,
    is_static: bool,
) -> JavaResult<Ptr<Method>> {
    thread.initialize(class)?;
    let method = symbols(name, descriptor).and_then(|(name, descriptor)| match name.starts_with(b"<") {
        true => class.method(name, descriptor),
        false => craton_linker::find_method(class, name, descriptor),
    });
    method.filter(|method| method.is_static() == is_static).ok_or_else(|| {
        let prefix = if is_static { "static " } else { "" };
        let message = format!("{prefix}L{};.{}{}", class.name, text(name), text(descriptor));
        thread.throw("java/lang/NoSuchMethodError", message)
    })
}

fn find_field(
    thread: &'static Thread,
    class: Ptr<Class>,
    name: Option<&CStr>,
    descriptor: Option<&CStr>,
    is_static: bool,
) -> JavaResult<Ptr<Field>> {
    thread.initialize(class)?;
    let field =
        symbols(name, descriptor).and_then(|(name, descriptor)| craton_linker::find_field(class, name, descriptor));
    field.filter(|field| field.is_static() == is_static).ok_or_else(|| {
        let message =
            if is_static { text(name).into() } else { format!("{class}.{} {}", text(name), text(descriptor)) };
        thread.throw("java/lang/NoSuchFieldError", message)
    })
}

fn register_one(thread: &'static Thread, class: Ptr<Class>, native: &JNINativeMethod) -> JavaResult<()> {
    // SAFETY: JNI requires both to be C strings.
    let [name, descriptor] =
        [native.name, native.signature].map(|text: *mut c_char| Some(unsafe { CStr::from_ptr(text) }));
    let method = symbols(name, descriptor)
        .and_then(|(name, descriptor)| class.lineage().find_map(|class| class.method(name, descriptor)));
    let problem = match method.map(|method| craton_instrument::native_behind(method).unwrap_or(method)) {
        Some(method) if method.is_native() => {
            register(method, native.fnPtr as usize);
            return Ok(());
        }
        Some(_) => "is not declared as native",
        None => "name or signature does not match",
    };
    let message = format!("Method '{class}.{}{}' {problem}", text(name), text(descriptor));
    Err(thread.throw("java/lang/NoSuchMethodError", message))
}

entries!(
    pub fn DefineClass(
        thread: &'static Thread,
        name: Option<&CStr>,
        loader: Option<Handle>,
        bytes: *const u8,
        length: i32,
    ) -> JavaResult<Ptr<Class>> {
        // SAFETY: the caller passes a buffer of that length.
        let bytes = if length > 0 { unsafe { std::slice::from_raw_parts(bytes, length as usize) } } else { &[] };
        let (name, loader) = (name.map(CStr::to_bytes), thread.loader_of(loader));
        thread.define_class(Definition { bytes, loader, name, protection_domain: None, source: None, hidden: None })
    }

    pub fn FindClass(thread: &'static Thread, name: Option<&CStr>) -> JavaResult<Ptr<Class>> {
        let name = name.ok_or_else(|| thread.throw("java/lang/NoClassDefFoundError", "No class name given"))?;
        let name = match name.to_bytes() {
            [b'L', inner @ .., b';'] => inner,
            name => name,
        };
        let class = thread.resolve_class(context_loader(thread)?, name)?;
        thread.initialize(class)?;
        Ok(class)
    }

    pub fn GetSuperclass(_: &Thread, class: Ptr<Class>) -> Option<Ptr<Class>> {
        class.superclass.filter(|_| !class.is_interface())
    }

    pub fn IsAssignableFrom(_: &Thread, subtype: Ptr<Class>, supertype: Ptr<Class>) -> bool {
        subtype == supertype || subtype.is_subtype_of(supertype)
    }

    pub fn GetModule(thread: &'static Thread, class: Ptr<Class>) -> Option<Handle> {
        thread.module_object(class.module())
    }

    pub fn GetMethodID(
        thread: &'static Thread,
        class: Ptr<Class>,
        name: Option<&CStr>,
        descriptor: Option<&CStr>,
    ) -> JavaResult<Ptr<Method>> {
        find_method(thread, class, name.or(Some(c"<init>")), descriptor, false)
    }

    pub fn GetStaticMethodID(
        thread: &'static Thread,
        class: Ptr<Class>,
        name: Option<&CStr>,
        descriptor: Option<&CStr>,
    ) -> JavaResult<Ptr<Method>> {
        find_method(thread, class, name, descriptor, true)
    }

    pub fn GetFieldID(
        thread: &'static Thread,
        class: Ptr<Class>,
        name: Option<&CStr>,
        descriptor: Option<&CStr>,
    ) -> JavaResult<Ptr<Field>> {
        find_field(thread, class, name, descriptor, false)
    }

    pub fn GetStaticFieldID(
        thread: &'static Thread,
        class: Ptr<Class>,
        name: Option<&CStr>,
        descriptor: Option<&CStr>,
    ) -> JavaResult<Ptr<Field>> {
        find_field(thread, class, name, descriptor, true)
    }

    pub fn FromReflectedMethod(thread: &'static Thread, executable: Handle) -> JavaResult<Ptr<Method>> {
        let method = craton_reflect::method_of(thread, executable);
        thread.initialize(method.class).map(|()| method)
    }

    pub fn FromReflectedField(thread: &'static Thread, reflected: Handle) -> JavaResult<Ptr<Field>> {
        let field = craton_reflect::field_of(thread, reflected);
        thread.initialize(field.class).map(|()| field)
    }

    pub fn ToReflectedMethod(thread: &'static Thread, _class: usize, method: Ptr<Method>) -> JavaResult<Handle> {
        craton_reflect::reflect_method(thread, method)
    }

    pub fn ToReflectedField(thread: &'static Thread, _class: usize, field: Ptr<Field>) -> JavaResult<Handle> {
        craton_reflect::reflect_field(thread, field)
    }

    pub fn RegisterNatives(
        thread: &'static Thread,
        class: Ptr<Class>,
        natives: *const JNINativeMethod,
        count: i32,
    ) -> i32 {
        // SAFETY: the caller passes that many.
        status(
            (0..count.max(0) as usize)
                .try_for_each(|index| register_one(thread, class, unsafe { &*natives.add(index) })),
        )
    }

    pub fn UnregisterNatives(_: &Thread, class: Ptr<Class>) -> i32 {
        class.methods.pointers().filter(|method| method.is_native()).for_each(|method| register(method, 0));
        JNI_OK
    }
);
