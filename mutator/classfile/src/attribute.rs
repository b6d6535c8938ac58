//! Attribute tables (JVMS 4.7), read on demand.

use crate::reader::table_of;
use crate::{ConstantPool, Reader, Truncated};

macro_rules! attribute_kinds {
    ($($kind:ident $name:literal $since:literal;)*) => {
        /// The attributes that the VM or reflection reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum AttributeKind {
            $($kind,)*
            /// Unknown, or newer than its class file.
            Other,
        }

        impl AttributeKind {
            #[inline]
            pub(crate) fn named(pool: &ConstantPool, name: u16) -> AttributeKind {
                const CANDIDATES: &[(&str, u16, AttributeKind)] = &[$(($name, $since, AttributeKind::$kind),)*];
                let name = pool.utf8(name);
                let found = CANDIDATES.iter().find(|row| row.0.as_bytes() == name);
                found.filter(|row| pool.major_version >= row.1).map_or(AttributeKind::Other, |row| row.2)
            }
        }
    };
}

attribute_kinds! {
    // kind, name, first version; the most frequent come first
    Code "Code" 45;
    LineNumberTable "LineNumberTable" 45;
    LocalVariableTable "LocalVariableTable" 45;
    StackMapTable "StackMapTable" 50;
    LocalVariableTypeTable "LocalVariableTypeTable" 49;
    Signature "Signature" 49;
    Exceptions "Exceptions" 45;
    ConstantValue "ConstantValue" 45;
    RuntimeVisibleAnnotations "RuntimeVisibleAnnotations" 49;
    MethodParameters "MethodParameters" 45;
    SourceFile "SourceFile" 45;
    InnerClasses "InnerClasses" 45;
    NestHost "NestHost" 55;
    NestMembers "NestMembers" 55;
    EnclosingMethod "EnclosingMethod" 49;
    BootstrapMethods "BootstrapMethods" 51;
    Record "Record" 60;
    PermittedSubclasses "PermittedSubclasses" 61;
    AnnotationDefault "AnnotationDefault" 49;
    RuntimeInvisibleAnnotations "RuntimeInvisibleAnnotations" 49;
    RuntimeVisibleParameterAnnotations "RuntimeVisibleParameterAnnotations" 49;
    RuntimeInvisibleParameterAnnotations "RuntimeInvisibleParameterAnnotations" 49;
    RuntimeVisibleTypeAnnotations "RuntimeVisibleTypeAnnotations" 49;
    RuntimeInvisibleTypeAnnotations "RuntimeInvisibleTypeAnnotations" 49;
    SourceDebugExtension "SourceDebugExtension" 45;
    Synthetic "Synthetic" 45;
    Deprecated "Deprecated" 45;
}

/// The attributes of a class, member, record component or `Code`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a>(&'a [u8]);

impl<'a> Attributes<'a> {
    /// Reads a table, passing the index of each attribute's name, and its contents, to `visit`.
    #[inline]
    pub(crate) fn read(
        reader: &mut Reader<'a>,
        mut visit: impl FnMut(u16, &'a [u8]) -> Result<(), Truncated>,
    ) -> Result<Self, Truncated> {
        let count = reader.u16()?;
        let start = *reader;
        for _ in 0..count {
            visit(reader.u16()?, reader.blob()?)?;
        }
        Ok(Attributes(reader.since(start)))
    }

    /// The table that fills the rest of an attribute.
    #[inline]
    pub(crate) fn last(mut reader: Reader<'a>) -> Result<Self, Truncated> {
        reader.u16().map(|_| Attributes(reader.rest()))
    }

    pub(crate) fn skip(reader: &mut Reader<'a>) -> Result<Self, Truncated> {
        Attributes::read(reader, |_, _| Ok(()))
    }

    /// Each attribute with its contents: the bytes after its length.
    #[inline]
    pub fn iter<'p>(self, pool: &'p ConstantPool<'a>) -> impl Iterator<Item = (AttributeKind, &'a [u8])> + 'p {
        let mut at = Reader::new(self.0);
        std::iter::from_fn(move || Some((AttributeKind::named(pool, at.u16().ok()?), at.blob().ok()?)))
    }

    /// The contents of every attribute of one kind.
    #[inline]
    pub fn all<'p>(self, pool: &'p ConstantPool<'a>, kind: AttributeKind) -> impl Iterator<Item = &'a [u8]> + 'p {
        self.iter(pool).filter(move |found| found.0 == kind).map(|found| found.1)
    }

    /// The contents of an attribute. For annotations, these are the bytes that reflection parses.
    #[inline]
    pub fn find(self, pool: &ConstantPool<'a>, kind: AttributeKind) -> Option<&'a [u8]> {
        self.all(pool, kind).next()
    }

    /// The generic signature.
    pub fn signature(self, pool: &ConstantPool<'a>) -> Option<&'a [u8]> {
        self.index(pool, AttributeKind::Signature).map(|index| pool.utf8(index))
    }

    /// An attribute that holds one constant-pool index.
    pub(crate) fn index(self, pool: &ConstantPool<'a>, kind: AttributeKind) -> Option<u16> {
        Reader::new(self.find(pool, kind)?).u16().ok()
    }

    /// An attribute that holds a table of constant-pool indices.
    pub(crate) fn indices(self, pool: &ConstantPool<'a>, kind: AttributeKind) -> Option<Indices<'a>> {
        self.find(pool, kind).map(|contents| Indices::new(table_of(contents, 2)))
    }
}

/// A list of constant-pool indices.
#[derive(Clone, Debug, Default)]
pub struct Indices<'a>(std::slice::Iter<'a, [u8; 2]>);

impl<'a> Indices<'a> {
    pub(crate) fn new(rows: &'a [u8]) -> Self {
        Indices(rows.as_chunks().0.iter())
    }
}

impl Iterator for Indices<'_> {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        self.0.next().map(|&bytes| u16::from_be_bytes(bytes))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Indices<'_> {}
