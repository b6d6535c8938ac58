//! Builds classes in metadata from class files, and applies the rules of JVMS 5.4 to them.
//!
//! Invariant: nothing here knows threads or the heap, so nothing here loads a class or reaches a safepoint.

mod access;
mod blocks;
mod build;
mod fields;
mod hierarchy;
mod interface_tables;
mod lookup;
mod methods;
mod names;
mod supertypes;
mod version;
mod virtual_table;

pub use access::{ClassAccessError, can_access_class, can_access_non_private, describe_class, describe_classes};
pub use blocks::blocks_of;
pub use build::{Blueprint, Built, build_array_class, build_class, build_primitive_class, direct_supertypes};
pub use fields::MirrorLayout;
pub use hierarchy::{Change, add_to_hierarchy, remove_from_hierarchy};
pub use interface_tables::{fill_interface_tables, select_default};
pub use lookup::{find_field, find_interface_method, find_method, is_signature_polymorphic};
pub use methods::build_linker_method;
pub use names::{erased_descriptor, external_name, method_signature, package_name, signature_text};
pub use version::{build_version, is_equivalent};

/// A class that cannot be derived from its supertypes; an `IncompatibleClassChangeError`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DerivationError(pub String);
