//! Fields, methods and their code (JVMS 4.5, 4.6, 4.7.3).

use std::borrow::Cow;

use crate::reader::{rows, table_of};
use crate::{AttributeKind, Attributes, ConstantPool, Indices, Reader, Truncated, VmAnnotations, access};

#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// Without the bits that mean nothing, and with `SYNTHETIC` if an attribute says so.
    pub access_flags: u16,
    pub name_index: u16,
    pub descriptor_index: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    /// The constant that initializes a static field.
    pub constant_value: Option<u16>,
    pub vm_annotations: VmAnnotations,
    pub attributes: Attributes<'a>,
}

impl<'a> Field<'a> {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>, pool: &ConstantPool<'a>) -> Result<Self, Truncated> {
        let [flags, name_index, descriptor_index] = reader.words()?;
        let mut access_flags = flags & access::OF_FIELD;
        let (mut constant_value, mut vm_annotations) = (None, VmAnnotations::empty());
        let attributes = Attributes::read(reader, |name, contents| {
            match AttributeKind::named(pool, name) {
                AttributeKind::ConstantValue if flags & access::STATIC != 0 => {
                    constant_value = Some(Reader::new(contents).u16()?)
                }
                AttributeKind::RuntimeVisibleAnnotations => vm_annotations = VmAnnotations::find(pool, contents),
                AttributeKind::Synthetic => access_flags |= access::SYNTHETIC,
                _ => {}
            }
            Ok(())
        })?;
        let (name, descriptor) = (pool.utf8(name_index), pool.utf8(descriptor_index));
        Ok(Field {
            access_flags,
            name_index,
            descriptor_index,
            name,
            descriptor,
            constant_value,
            vm_annotations,
            attributes,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Method<'a> {
    /// Without the bits that mean nothing, and with `SYNTHETIC` if an attribute says so.
    pub access_flags: u16,
    pub name_index: u16,
    pub descriptor_index: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    /// `None` in a native or abstract method.
    pub code: Option<Code<'a>>,
    pub vm_annotations: VmAnnotations,
    pub attributes: Attributes<'a>,
}

/// An entry of `MethodParameters`. Its index is unchecked: reflection reports a bad one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodParameter {
    /// 0 if the parameter has no name.
    pub name_index: u16,
    pub access_flags: u16,
}

impl<'a> Method<'a> {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>, pool: &ConstantPool<'a>) -> Result<Self, Truncated> {
        let [flags, name_index, descriptor_index] = reader.words()?;
        let (name, descriptor) = (pool.utf8(name_index), pool.utf8(descriptor_index));
        let mut access_flags = access::of_method(flags, name, pool.major_version);
        let (mut code, mut vm_annotations) = (None, VmAnnotations::empty());
        let attributes = Attributes::read(reader, |name, contents| {
            match AttributeKind::named(pool, name) {
                AttributeKind::Code => code = Some(Code::read(Reader::new(contents))?),
                AttributeKind::RuntimeVisibleAnnotations => vm_annotations = VmAnnotations::find(pool, contents),
                AttributeKind::Synthetic => access_flags |= access::SYNTHETIC,
                _ => {}
            }
            Ok(())
        })?;
        Ok(Method { access_flags, name_index, descriptor_index, name, descriptor, code, vm_annotations, attributes })
    }

    /// The `Class` entries of the `throws` clause.
    pub fn exceptions(&self, pool: &ConstantPool<'a>) -> Indices<'a> {
        self.attributes.indices(pool, AttributeKind::Exceptions).unwrap_or_default()
    }

    pub fn parameters(&self, pool: &ConstantPool<'a>) -> Option<Vec<MethodParameter>> {
        let table = self.attributes.find(pool, AttributeKind::MethodParameters)?.get(1..)?;
        Some(rows(table).map(|[name_index, access_flags]| MethodParameter { name_index, access_flags }).collect())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub code: &'a [u8],
    /// Rows of four big-endian `u16`s; see [`Code::handlers`].
    pub exception_table: &'a [u8],
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExceptionHandler {
    pub start: u16,
    pub end: u16,
    pub handler: u16,
    /// A `Class` entry, or 0 to catch everything.
    pub catch_type: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineNumber {
    pub start: u16,
    pub line: u16,
}

impl LineNumber {
    /// The rows of a [`Code::line_table`].
    pub fn rows(table: &[u8]) -> impl ExactSizeIterator<Item = LineNumber> + Clone {
        rows(table).map(|[start, line]| LineNumber { start, line })
    }

    /// The line of the instruction at `bci`. Of rows that start alike, HotSpot takes the first if they start at `bci`
    /// and the last otherwise.
    pub fn at(table: &[u8], bci: u16) -> Option<u16> {
        let exact = LineNumber::rows(table).find(|row| row.start == bci);
        let before = || LineNumber::rows(table).filter(|row| row.start < bci).max_by_key(|row| row.start);
        exact.or_else(before).map(|row| row.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalVariable {
    pub start: u16,
    pub length: u16,
    pub name_index: u16,
    pub descriptor_index: u16,
    pub slot: u16,
}

impl LocalVariable {
    pub(crate) fn rows(table: &[u8]) -> impl Iterator<Item = LocalVariable> {
        rows(table).map(|[start, length, name_index, descriptor_index, slot]| LocalVariable {
            start,
            length,
            name_index,
            descriptor_index,
            slot,
        })
    }
}

impl<'a> Code<'a> {
    #[inline]
    fn read(mut at: Reader<'a>) -> Result<Self, Truncated> {
        let [max_stack, max_locals] = at.words()?;
        let (code, exception_table) = (at.blob()?, at.table(8)?);
        Ok(Code { max_stack, max_locals, code, exception_table, attributes: Attributes::last(at)? })
    }

    pub fn handlers(&self) -> impl ExactSizeIterator<Item = ExceptionHandler> + Clone + use<'a> {
        rows(self.exception_table).map(|[start, end, handler, catch_type]| ExceptionHandler {
            start,
            end,
            handler,
            catch_type,
        })
    }

    /// Rows of two big-endian `u16`s, start and line. Owned only in the rare method with several tables.
    pub fn line_table(&self, pool: &ConstantPool<'a>) -> Cow<'a, [u8]> {
        let mut tables = self.attributes.all(pool, AttributeKind::LineNumberTable).map(|table| table_of(table, 4));
        let mut joined = Cow::Borrowed(tables.next().unwrap_or_default());
        tables.for_each(|table| joined.to_mut().extend(table));
        joined
    }

    pub fn local_variables<'p>(&self, pool: &'p ConstantPool<'a>) -> impl Iterator<Item = LocalVariable> + use<'a, 'p> {
        let tables = self.attributes.all(pool, AttributeKind::LocalVariableTable);
        tables.flat_map(|table| LocalVariable::rows(table_of(table, 10)))
    }

    /// The contents of `StackMapTable`, from its number of frames on.
    pub fn stack_map_table(&self, pool: &ConstantPool<'a>) -> Option<&'a [u8]> {
        self.attributes.find(pool, AttributeKind::StackMapTable)
    }
}
