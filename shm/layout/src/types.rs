//! The types of values, as frames and as the heap hold them.

use serde::{Deserialize, Serialize};

/// The type of a value on the operand stack or in a local variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl Kind {
    #[inline]
    pub const fn slots(self) -> usize {
        if matches!(self, Kind::Long | Kind::Double) { 2 } else { 1 }
    }
}

/// The type of a field, array element or result. Primitives are numbered as the operand of `newarray`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum BasicType {
    Boolean = 4,
    Char,
    Float,
    Double,
    Byte,
    Short,
    Int,
    Long,
    Reference,
    Void,
}

/// The type, its descriptor letter, its name in Java and its kind, in the order of the enum.
const BASIC_TYPES: [(BasicType, u8, &str, Option<Kind>); 10] = [
    (BasicType::Boolean, b'Z', "boolean", Some(Kind::Int)),
    (BasicType::Char, b'C', "char", Some(Kind::Int)),
    (BasicType::Float, b'F', "float", Some(Kind::Float)),
    (BasicType::Double, b'D', "double", Some(Kind::Double)),
    (BasicType::Byte, b'B', "byte", Some(Kind::Int)),
    (BasicType::Short, b'S', "short", Some(Kind::Int)),
    (BasicType::Int, b'I', "int", Some(Kind::Int)),
    (BasicType::Long, b'J', "long", Some(Kind::Long)),
    (BasicType::Reference, b'L', "object", Some(Kind::Reference)),
    (BasicType::Void, b'V', "void", None),
];

impl BasicType {
    /// The type of a descriptor that starts with `letter`.
    #[inline]
    pub const fn from_letter(letter: u8) -> Option<BasicType> {
        const BY_LETTER: [Option<BasicType>; 256] = {
            let mut table = [None; 256];
            let mut row = 0;
            while row < BASIC_TYPES.len() {
                table[BASIC_TYPES[row].1 as usize] = Some(BASIC_TYPES[row].0);
                row += 1;
            }
            table[b'[' as usize] = Some(BasicType::Reference);
            table
        };
        BY_LETTER[letter as usize]
    }

    /// The primitive type that an operand of `newarray` stands for.
    pub fn from_array_code(code: u8) -> Option<BasicType> {
        BASIC_TYPES[..8].get(usize::from(code.wrapping_sub(BasicType::Boolean as u8))).map(|row| row.0)
    }

    #[inline]
    const fn row(self) -> &'static (BasicType, u8, &'static str, Option<Kind>) {
        &BASIC_TYPES[self as usize - BasicType::Boolean as usize]
    }

    #[inline]
    pub const fn letter(self) -> u8 {
        self.row().1
    }

    pub const fn name(self) -> &'static str {
        self.row().2
    }

    /// The type once loaded, or `None` for `void`.
    #[inline]
    pub const fn kind(self) -> Option<Kind> {
        self.row().3
    }

    #[inline]
    pub const fn slots(self) -> usize {
        match self.kind() {
            Some(kind) => kind.slots(),
            None => 0,
        }
    }

    /// The base-2 logarithm of the size of a field or array element.
    #[inline]
    pub const fn size_shift(self) -> u8 {
        match self {
            BasicType::Boolean | BasicType::Byte | BasicType::Void => 0,
            BasicType::Char | BasicType::Short => 1,
            BasicType::Float | BasicType::Int | BasicType::Reference => 2,
            BasicType::Double | BasicType::Long => 3,
        }
    }
}
