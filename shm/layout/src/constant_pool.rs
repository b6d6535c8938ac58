//! A defined class's constant pool, read in place from its class file.
//!
//! Invariant: the parser has checked the entries, so only the index and the tag can be wrong.

use crate::{Resolved, Slice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Utf8,
    Integer,
    Float,
    Long,
    Double,
    Class,
    String,
    Field,
    Method,
    InterfaceMethod,
    NameAndType,
    MethodHandle,
    MethodType,
    Dynamic,
    InvokeDynamic,
}

/// A field, method, dynamic constant or call site.
#[derive(Clone, Copy, Debug)]
pub struct MemberRef {
    /// The pool index of the class, or the index of the bootstrap method.
    pub owner: u16,
    pub name: &'static [u8],
    pub descriptor: &'static [u8],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ConstantPool {
    /// The address of each entry's tag in `Class::bytes`, or zero for an unusable index.
    pub entries: Slice<u32>,
    /// Parallel to `entries`.
    pub resolved: Slice<Resolved>,
}

impl ConstantPool {
    fn bytes<const N: usize>(&self, index: u16, offset: usize) -> Option<[u8; N]> {
        let address = *self.entries.get(usize::from(index)).filter(|&&address| address != 0)?;
        // SAFETY: callers read within the entry, whose length follows from its tag.
        Some(unsafe { *((address as usize + offset) as *const [u8; N]) })
    }

    fn u16(&self, index: u16, offset: usize) -> Option<u16> {
        self.bytes(index, offset).map(u16::from_be_bytes)
    }

    fn checked(&self, index: u16, tags: &[Tag]) -> Option<u16> {
        tags.contains(&self.tag(index)?).then_some(index)
    }

    pub fn tag(&self, index: u16) -> Option<Tag> {
        Some(match self.bytes(index, 0)? {
            [1] => Tag::Utf8,
            [3] => Tag::Integer,
            [4] => Tag::Float,
            [5] => Tag::Long,
            [6] => Tag::Double,
            [7] => Tag::Class,
            [8] => Tag::String,
            [9] => Tag::Field,
            [10] => Tag::Method,
            [11] => Tag::InterfaceMethod,
            [12] => Tag::NameAndType,
            [15] => Tag::MethodHandle,
            [16] => Tag::MethodType,
            [17] => Tag::Dynamic,
            [18] => Tag::InvokeDynamic,
            _ => return None,
        })
    }

    pub fn utf8(&self, index: u16) -> Option<&'static [u8]> {
        let length = self.u16(self.checked(index, &[Tag::Utf8])?, 1)?;
        let start = self.entries[usize::from(index)] as usize + 3;
        // SAFETY: that many bytes follow the length, in a class file that never changes.
        Some(unsafe { std::slice::from_raw_parts(start as *const u8, length.into()) })
    }

    /// The name of a class, the text of a string, or the descriptor of a method type.
    pub fn text(&self, index: u16) -> Option<&'static [u8]> {
        self.utf8(self.u16(self.checked(index, &[Tag::Class, Tag::String, Tag::MethodType])?, 1)?)
    }

    /// The bits of a number, zero-extended.
    pub fn number(&self, index: u16) -> Option<u64> {
        match self.tag(index)? {
            Tag::Integer | Tag::Float => self.bytes(index, 1).map(u32::from_be_bytes).map(u64::from),
            Tag::Long | Tag::Double => self.bytes(index, 1).map(u64::from_be_bytes),
            _ => None,
        }
    }

    pub fn member(&self, index: u16) -> Option<MemberRef> {
        self.checked(index, &[Tag::Field, Tag::Method, Tag::InterfaceMethod, Tag::Dynamic, Tag::InvokeDynamic])?;
        let pair = self.checked(self.u16(index, 3)?, &[Tag::NameAndType])?;
        let (name, descriptor) = (self.utf8(self.u16(pair, 1)?)?, self.utf8(self.u16(pair, 3)?)?);
        Some(MemberRef { owner: self.u16(index, 1)?, name, descriptor })
    }

    /// The reference kind and the member's index.
    pub fn method_handle(&self, index: u16) -> Option<(u8, u16)> {
        let [kind] = self.bytes(self.checked(index, &[Tag::MethodHandle])?, 1)?;
        Some((kind, self.u16(index, 2)?))
    }

    #[inline]
    pub fn resolved(&self, index: u16) -> &'static Resolved {
        &self.resolved.as_slice()[usize::from(index)]
    }
}
