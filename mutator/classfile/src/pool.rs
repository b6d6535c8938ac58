//! The constant pool (JVMS 4.4), as an index of where each entry starts.

use crate::{Reader, Truncated};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Tag {
    /// Index 0, the slot after a `long` or `double`, or an index beyond the pool.
    Unusable = 0,
    Utf8 = 1,
    Integer = 3,
    Float = 4,
    Long = 5,
    Double = 6,
    Class = 7,
    String = 8,
    Field = 9,
    Method = 10,
    InterfaceMethod = 11,
    NameAndType = 12,
    MethodHandle = 15,
    MethodType = 16,
    Dynamic = 17,
    InvokeDynamic = 18,
    Module = 19,
    Package = 20,
}

/// Each tag, the size of its entry after the tag byte (without a `Utf8`'s text), and the first version that has it.
const TAGS: [(Tag, u8, u8); 17] = [
    (Tag::Utf8, 2, 0),
    (Tag::Integer, 4, 0),
    (Tag::Float, 4, 0),
    (Tag::Long, 8, 0),
    (Tag::Double, 8, 0),
    (Tag::Class, 2, 0),
    (Tag::String, 2, 0),
    (Tag::Field, 4, 0),
    (Tag::Method, 4, 0),
    (Tag::InterfaceMethod, 4, 0),
    (Tag::NameAndType, 4, 0),
    (Tag::MethodHandle, 3, 51),
    (Tag::MethodType, 2, 51),
    (Tag::Dynamic, 4, 55),
    (Tag::InvokeDynamic, 4, 51),
    (Tag::Module, 2, 53),
    (Tag::Package, 2, 53),
];

const TAGS_BY_BYTE: [(Tag, u8, u8); 256] = {
    let mut table = [(Tag::Unusable, 0, u8::MAX); 256];
    let mut row = 0;
    while row < TAGS.len() {
        table[TAGS[row].0 as usize] = TAGS[row];
        row += 1;
    }
    table
};

/// An entry. Its `u16`s are indices of other entries, except `bootstrap`, which indexes `BootstrapMethods`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Unusable,
    Utf8(&'a [u8]),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class { name: u16 },
    String { utf8: u16 },
    Field { class: u16, name_and_type: u16 },
    Method { class: u16, name_and_type: u16 },
    InterfaceMethod { class: u16, name_and_type: u16 },
    NameAndType { name: u16, descriptor: u16 },
    MethodHandle { kind: u8, reference: u16 },
    MethodType { descriptor: u16 },
    Dynamic { bootstrap: u16, name_and_type: u16 },
    InvokeDynamic { bootstrap: u16, name_and_type: u16 },
    Module { name: u16 },
    Package { name: u16 },
}

/// A field, method or dynamic entry with its name and type looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    /// The `Class` entry; for the two dynamic tags, the index of the bootstrap method.
    pub class: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

#[derive(Clone, Debug)]
pub struct ConstantPool<'a> {
    file: &'a [u8],
    /// Where each entry's tag byte is in the file; 0, where the magic number holds no tag, for an unusable one.
    offsets: Vec<u32>,
    pub(crate) major_version: u16,
}

/// Why the entries cannot be told apart.
pub(crate) enum PoolFault {
    Truncated,
    Size,
    UnknownTag(u8),
    TagTooNew(u8),
    /// A `long` or `double` at this index is the last entry.
    NoSecondSlot(usize),
    Utf8,
}

impl From<Truncated> for PoolFault {
    fn from(_: Truncated) -> Self {
        PoolFault::Truncated
    }
}

impl<'a> ConstantPool<'a> {
    /// Indexes the pool that `reader` is at within `file`, which starts with the magic number.
    #[inline]
    pub(crate) fn read(
        file: &'a [u8],
        reader: &mut Reader<'a>,
        major_version: u16,
        is_legal_text: impl Fn(&[u8]) -> bool,
    ) -> Result<Self, PoolFault> {
        let count = usize::from(reader.u16()?);
        if count == 0 {
            return Err(PoolFault::Size);
        }
        let mut offsets = vec![0; count];
        let mut at = *reader;
        let mut index = 1;
        while index < count {
            offsets[index] = (file.len() - at.rest().len()) as u32;
            let byte = at.u8()?;
            if byte == Tag::Utf8 as u8 {
                if !is_legal_text(at.table(1)?) {
                    return Err(PoolFault::Utf8);
                }
            } else {
                let (tag, size, since) = TAGS_BY_BYTE[usize::from(byte)];
                if major_version < since.into() {
                    let unknown = matches!(tag, Tag::Unusable | Tag::Module | Tag::Package);
                    return Err(if unknown { PoolFault::UnknownTag(byte) } else { PoolFault::TagTooNew(byte) });
                }
                if size == 8 {
                    if index + 1 == count {
                        return Err(PoolFault::NoSecondSlot(index));
                    }
                    index += 1;
                }
                at.bytes(size.into())?;
            }
            index += 1;
        }
        *reader = at;
        Ok(ConstantPool { file, offsets, major_version })
    }

    /// The `constant_pool_count`: one more than the last index.
    #[inline]
    pub fn count(&self) -> u16 {
        self.offsets.len() as u16
    }

    /// Where the tag byte of each entry is in the class file; 0 for an unusable entry.
    #[inline]
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    #[inline]
    fn entry(&self, index: u16) -> (Tag, Reader<'a>) {
        let offset = self.offsets.get(usize::from(index)).map_or(0, |&offset| offset as usize);
        (TAGS_BY_BYTE[usize::from(self.file[offset])].0, Reader::new(&self.file[offset + 1..]))
    }

    #[inline]
    pub fn tag(&self, index: u16) -> Tag {
        self.entry(index).0
    }

    #[inline]
    pub fn get(&self, index: u16) -> Constant<'a> {
        let (tag, mut at) = self.entry(index);
        let mut read = || -> Result<Constant<'a>, Truncated> {
            Ok(match tag {
                Tag::Unusable => Constant::Unusable,
                Tag::Utf8 => Constant::Utf8(at.table(1)?),
                Tag::Integer => Constant::Integer(i32::from_be_bytes(at.array()?)),
                Tag::Float => Constant::Float(f32::from_be_bytes(at.array()?)),
                Tag::Long => Constant::Long(i64::from_be_bytes(at.array()?)),
                Tag::Double => Constant::Double(f64::from_be_bytes(at.array()?)),
                Tag::Class => Constant::Class { name: at.u16()? },
                Tag::String => Constant::String { utf8: at.u16()? },
                Tag::Field => Constant::Field { class: at.u16()?, name_and_type: at.u16()? },
                Tag::Method => Constant::Method { class: at.u16()?, name_and_type: at.u16()? },
                Tag::InterfaceMethod => Constant::InterfaceMethod { class: at.u16()?, name_and_type: at.u16()? },
                Tag::NameAndType => Constant::NameAndType { name: at.u16()?, descriptor: at.u16()? },
                Tag::MethodHandle => Constant::MethodHandle { kind: at.u8()?, reference: at.u16()? },
                Tag::MethodType => Constant::MethodType { descriptor: at.u16()? },
                Tag::Dynamic => Constant::Dynamic { bootstrap: at.u16()?, name_and_type: at.u16()? },
                Tag::InvokeDynamic => Constant::InvokeDynamic { bootstrap: at.u16()?, name_and_type: at.u16()? },
                Tag::Module => Constant::Module { name: at.u16()? },
                Tag::Package => Constant::Package { name: at.u16()? },
            })
        };
        read().unwrap_or(Constant::Unusable)
    }

    /// The text of a `Utf8` entry; empty for any other.
    #[inline]
    pub fn utf8(&self, index: u16) -> &'a [u8] {
        match self.entry(index) {
            (Tag::Utf8, mut at) => at.table(1).unwrap_or_default(),
            _ => &[],
        }
    }

    /// The name in a `Class` entry; empty for any other.
    #[inline]
    pub fn class_name(&self, index: u16) -> &'a [u8] {
        match self.entry(index) {
            (Tag::Class, mut at) => self.utf8(at.u16().unwrap_or(0)),
            _ => &[],
        }
    }

    /// The name and descriptor in a `NameAndType` entry; empty for any other.
    #[inline]
    pub fn name_and_type(&self, index: u16) -> (&'a [u8], &'a [u8]) {
        match self.entry(index) {
            (Tag::NameAndType, mut at) => {
                let [name, descriptor] = at.words().unwrap_or([0; 2]);
                (self.utf8(name), self.utf8(descriptor))
            }
            _ => (&[], &[]),
        }
    }

    /// A `Field`, `Method`, `InterfaceMethod`, `Dynamic` or `InvokeDynamic` entry.
    #[inline]
    pub fn member(&self, index: u16) -> Option<MemberRef<'a>> {
        let (Tag::Field | Tag::Method | Tag::InterfaceMethod | Tag::Dynamic | Tag::InvokeDynamic, mut at) =
            self.entry(index)
        else {
            return None;
        };
        let [class, name_and_type] = at.words().ok()?;
        let (name, descriptor) = self.name_and_type(name_and_type);
        Some(MemberRef { class, name, descriptor })
    }
}
