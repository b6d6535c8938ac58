//! Typed access to the attributes of a class (JVMS 4.7).

use crate::reader::{rows, table_of};
use crate::{AttributeKind, Attributes, ClassFile, Indices, Reader, Truncated, access};

/// The indices are 0 where a class has no outer class or no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InnerClass {
    pub inner_class: u16,
    pub outer_class: u16,
    pub name_index: u16,
    pub access_flags: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnclosingMethod {
    pub class: u16,
    /// 0 in an initializer.
    pub name_and_type: u16,
}

#[derive(Clone, Debug)]
pub struct BootstrapMethod<'a> {
    pub method_handle: u16,
    pub arguments: Indices<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordComponent<'a> {
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub attributes: Attributes<'a>,
}

/// The entries of an attribute that holds a `u16` count and then entries of varying size.
fn entries<'a, T>(
    contents: &'a [u8],
    read: impl Fn(&mut Reader<'a>) -> Result<T, Truncated>,
) -> impl Iterator<Item = T> {
    let mut at = Reader::new(contents);
    (0..at.u16().unwrap_or(0)).map_while(move |_| read(&mut at).ok())
}

impl<'a> ClassFile<'a> {
    /// The contents of an attribute of the class.
    pub fn attribute(&self, kind: AttributeKind) -> Option<&'a [u8]> {
        self.attributes.find(&self.pool, kind)
    }

    pub fn source_file(&self) -> Option<&'a [u8]> {
        self.attributes.index(&self.pool, AttributeKind::SourceFile).map(|index| self.pool.utf8(index))
    }

    pub fn inner_classes(&self) -> impl ExactSizeIterator<Item = InnerClass> + Clone + use<'a> {
        let major = self.major_version;
        let table = table_of(self.attribute(AttributeKind::InnerClasses).unwrap_or_default(), 8);
        rows(table).map(move |[inner_class, outer_class, name_index, flags]| InnerClass {
            inner_class,
            outer_class,
            name_index,
            access_flags: access::of_inner_class(flags, major),
        })
    }

    pub fn enclosing_method(&self) -> Option<EnclosingMethod> {
        let [class, name_and_type] = Reader::new(self.attribute(AttributeKind::EnclosingMethod)?).words().ok()?;
        Some(EnclosingMethod { class, name_and_type })
    }

    /// A `Class` entry.
    pub fn nest_host(&self) -> Option<u16> {
        self.attributes.index(&self.pool, AttributeKind::NestHost)
    }

    /// `Class` entries.
    pub fn nest_members(&self) -> Indices<'a> {
        self.attributes.indices(&self.pool, AttributeKind::NestMembers).unwrap_or_default()
    }

    /// `Class` entries, if the class is sealed.
    pub fn permitted_subclasses(&self) -> Option<Indices<'a>> {
        self.attributes.indices(&self.pool, AttributeKind::PermittedSubclasses)
    }

    pub fn record_components(&self) -> Option<Vec<RecordComponent<'a>>> {
        let components = entries(self.attribute(AttributeKind::Record)?, |at| {
            let [name, descriptor] = at.words()?.map(|index| self.pool.utf8(index));
            Ok(RecordComponent { name, descriptor, attributes: Attributes::skip(at)? })
        });
        Some(components.collect())
    }

    pub fn bootstrap_methods(&self) -> impl Iterator<Item = BootstrapMethod<'a>> + use<'a> {
        entries(self.attribute(AttributeKind::BootstrapMethods).unwrap_or_default(), |at| {
            Ok(BootstrapMethod { method_handle: at.u16()?, arguments: Indices::new(at.table(2)?) })
        })
    }
}
