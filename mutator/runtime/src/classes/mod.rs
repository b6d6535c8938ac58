//! Loads, links and initializes classes, and resolves their constant pools (JVMS 5).

mod adoption;
mod bootstrap;
mod constraints;
mod definition;
mod dynamic;
mod initialization;
mod limit;
mod linking;
mod loading;
mod members;
mod mirrors;
mod modules;
mod quiet;
mod redefinition;
mod resolution;
mod unloading;
mod verification;

use craton_classfile::{ClassFile, ParseOptions};
use craton_layout::{Class, Ptr};

pub use definition::{Definition, Hidden, Transformed};
pub use modules::{ModuleDefinition, list_module};
pub(crate) use unloading::unload_classes;

/// Parses the class's file again; `None` for an array or a primitive type. Members are in the order of the class's.
pub fn class_file(class: Ptr<Class>) -> Option<ClassFile<'static>> {
    (!class.bytes.is_empty()).then(|| ClassFile::parse(class.bytes.as_slice(), ParseOptions::TRUSTED).ok())?
}
