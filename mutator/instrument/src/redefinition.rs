//! `redefineClasses` and `retransformClasses`: transforms and checks each class file, then changes all classes or none.

use craton_classfile::{ClassFile, ParseError, ParseOptions};
use craton_layout::{Class, ClassFlags, ClassState, LoaderKind, Ptr};
use craton_runtime::{Definition, Handle, JavaResult, Thread, Thrown, class_file, offset, vm};

use crate::schema::forbidden_change;
use crate::transformers::{Reason, transform};

const DEFINITION: &str = "java/lang/instrument/ClassDefinition";

pub fn is_modifiable(class: Ptr<Class>) -> bool {
    // The runtime knows the frames of `Continuation` by their records.
    let is_continuation = class.name == "jdk/internal/vm/Continuation" && class.loader.kind == LoaderKind::Boot;
    !(class.is_array() || class.is_primitive() || class.flags.contains(ClassFlags::HIDDEN) || is_continuation)
}

pub fn redefine(thread: &'static Thread, _: Handle, _: i64, definitions: Handle) -> JavaResult<()> {
    let request = |index| {
        let definition = thread.non_null(thread.element(definitions, index))?;
        let [class, bytes] = [offset!(DEFINITION, "mClass"), offset!(DEFINITION, "mClassFile")]
            .map(|offset| thread.get_ref(definition, offset).expect("the constructor refuses null"));
        Ok((modifiable(thread, class)?, Some(bytes.to_vec())))
    };
    change(thread, (0..definitions.length()).map(request).collect::<JavaResult<_>>()?)
}

pub fn retransform(thread: &'static Thread, _: Handle, _: i64, classes: Handle) -> JavaResult<()> {
    let request = |index| Ok((modifiable(thread, thread.non_null(thread.element(classes, index))?)?, None));
    change(thread, (0..classes.length()).map(request).collect::<JavaResult<_>>()?)
}

fn modifiable(thread: &'static Thread, mirror: Handle) -> JavaResult<Ptr<Class>> {
    let class = Some(mirror.as_class()).filter(|&class| is_modifiable(class));
    class.ok_or_else(|| thread.throw_plain("java/lang/instrument/UnmodifiableClassException"))
}

/// Each class comes with its new file, unless it is to be retransformed.
fn change(thread: &'static Thread, requests: Vec<(Ptr<Class>, Option<Vec<u8>>)>) -> JavaResult<()> {
    let mut versions = Vec::new();
    for (class, given) in &requests {
        versions.extend(prepare(thread, *class, given.as_deref())?);
    }
    if !versions.is_empty() {
        thread.redefine(&versions);
    }
    Ok(())
}

/// The version to put into effect; `None` if it would be the same as the present one.
fn prepare(thread: &'static Thread, class: Ptr<Class>, given: Option<&[u8]>) -> JavaResult<Option<Ptr<Class>>> {
    let present = class.newest_version();
    let present_input = present.retransformation_input.get().map_or(present.bytes, |input| *input);
    let definition = Definition {
        bytes: given.unwrap_or(&present_input),
        loader: class.loader,
        name: Some(class.name.bytes()),
        protection_domain: thread.get_ref(Handle::mirror(class), offset!("java/lang/Class", "protectionDomain")),
        source: None,
        hidden: None,
    };
    let reason = if given.is_some() { Reason::Redefining(class) } else { Reason::Retransforming(class) };
    let transformed = transform(thread, &definition, reason)?;
    let bytes = transformed.as_ref().map_or(definition.bytes, |transformed| &transformed.bytes);
    let is_same = given.is_none() && bytes == &present.bytes[..];
    thread.link(class).map_err(|thrown| as_agent_sees_it(thread, thrown))?;
    if class.state() == ClassState::Failed {
        return Err(thread.throw("java/lang/InternalError", "class redefinition failed: invalid class"));
    }
    if is_same {
        return Ok(None);
    }
    thread.scope(|| check(thread, class, bytes))?;
    let version = thread.new_version(class, bytes)?;
    transformed.inspect(|transformed| transformed.keep_input(version));
    Ok(Some(version))
}

fn check(thread: &'static Thread, class: Ptr<Class>, bytes: &[u8]) -> JavaResult<()> {
    let options = ParseOptions {
        enable_preview: vm().options.enable_preview,
        expected_name: Some(class.name.bytes()),
        ..ParseOptions::default()
    };
    let file = ClassFile::parse(bytes, options).map_err(|error| match error {
        ParseError::NoClassDefFound(_) => thread.throw(error.java_class(), "class names don't match"),
        _ => thread.throw_plain(error.java_class()),
    })?;
    let first = class_file(class).expect("a modifiable class has a file");
    if let Some(change) = forbidden_change(&first, &file) {
        let message = format_args!("class redefinition failed: attempted to {change}");
        return Err(thread.throw("java/lang/UnsupportedOperationException", message));
    }
    if vm().options.skip_verification {
        return Ok(());
    }
    thread.verify_as(class, &file).map_err(|thrown| as_agent_sees_it(thread, thrown))
}

/// `java` gives an agent only the kind of a failure to link.
fn as_agent_sees_it(thread: &'static Thread, thrown: Thrown) -> Thrown {
    let error = thread.catch(thrown);
    if error.is_instance_of_named("java/lang/VirtualMachineError") {
        thread.throw_object(error)
    } else if error.is_instance_of_named("java/lang/NoClassDefFoundError") {
        thread.throw("java/lang/InternalError", "class redefinition failed: invalid class")
    } else {
        thread.throw_plain("java/lang/VerifyError")
    }
}
