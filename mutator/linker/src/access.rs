//! Access control (JVMS 5.4.4), and how messages say where a class is.

use std::sync::atomic::Ordering;

use craton_layout::{Access, Class, Loader, Module, Ptr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassAccessError {
    NotPublic,
    NotRead,
    NotExported,
}

pub fn can_access_class(from: Ptr<Class>, to: Ptr<Class>) -> Result<(), ClassAccessError> {
    let to = to.base_element();
    if from.package == to.package || to.is_primitive() {
        return Ok(());
    }
    if !to.access.contains(Access::PUBLIC) {
        return Err(ClassAccessError::NotPublic);
    }
    let (reader, owner) = (from.module(), to.module());
    if reader == owner {
        return Ok(());
    }
    let reads = reader.name.is_none()
        || owner.name.is_some_and(|name| name == "java.base")
        || owner.name.is_none() && reader.reads_all_unnamed.load(Ordering::Acquire)
        || reader.reads.contains(owner);
    let is_exported = owner.name.is_none()
        || owner.is_open
        || to.package.exported_to_all.load(Ordering::Acquire)
        || reader.name.is_none() && to.package.exported_to_all_unnamed.load(Ordering::Acquire)
        || to.package.exported_to.contains(reader);
    match (reads, is_exported) {
        (false, _) => Err(ClassAccessError::NotRead),
        (_, false) => Err(ClassAccessError::NotExported),
        _ => Ok(()),
    }
}

/// Whether `from` may use a member of `holder` that it names through `referenced`. Nestmates are the caller's concern.
pub fn can_access_non_private(from: Ptr<Class>, referenced: Ptr<Class>, holder: Ptr<Class>, access: Access) -> bool {
    if access.contains(Access::PUBLIC) || from == holder {
        return true;
    }
    let is_related =
        access.contains(Access::STATIC) || referenced.is_subtype_of(from) || from.is_subtype_of(referenced);
    let as_subclass =
        access.contains(Access::PROTECTED) && !from.is_interface() && from.is_subtype_of(holder) && is_related;
    as_subclass || !access.contains(Access::PRIVATE) && from.package == holder.package
}

fn describe_module(module: Ptr<Module>, loader_name: &dyn Fn(Ptr<Loader>) -> String) -> String {
    let is_jdk = module.location.is_none_or(|location| location.starts_with(b"jrt:/"));
    let name = match (module.name, module.version.filter(|_| !is_jdk)) {
        (Some(name), Some(version)) => format!("module {name}@{version}"),
        (Some(name), None) => format!("module {name}"),
        (None, _) => "unnamed module".to_owned(),
    };
    format!("{name} of loader {}", loader_name(module.loader))
}

/// Such as `a.B is in unnamed module of loader 'app'`.
pub fn describe_class(class: Ptr<Class>, loader_name: &dyn Fn(Ptr<Loader>) -> String) -> String {
    format!("{class} is in {}", describe_module(class.module(), loader_name))
}

pub fn describe_classes(first: Ptr<Class>, second: Ptr<Class>, loader_name: &dyn Fn(Ptr<Loader>) -> String) -> String {
    if first.module() == second.module() {
        format!("{first} and {second} are in {}", describe_module(first.module(), loader_name))
    } else {
        format!("{}; {}", describe_class(first, loader_name), describe_class(second, loader_name))
    }
}
