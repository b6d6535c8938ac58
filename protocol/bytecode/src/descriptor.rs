//! Types as bytecode sees them, and descriptors (JVMS 4.3).
//!
//! Invariant: parsing checks structure only; the legality of class names is the class file parser's concern.

/// The type of a value on the operand stack or in a local variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl Kind {
    pub const fn slots(self) -> usize {
        if matches!(self, Kind::Long | Kind::Double) { 2 } else { 1 }
    }
}

/// The type of a field, array element or result. Primitives are numbered as the operand of `newarray`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    const fn row(self) -> &'static (BasicType, u8, &'static str, Option<Kind>) {
        &BASIC_TYPES[self as usize - BasicType::Boolean as usize]
    }

    pub const fn letter(self) -> u8 {
        self.row().1
    }

    pub const fn name(self) -> &'static str {
        self.row().2
    }

    /// The type once loaded, or `None` for `void`.
    pub const fn kind(self) -> Option<Kind> {
        self.row().3
    }

    pub const fn slots(self) -> usize {
        match self.kind() {
            Some(kind) => kind.slots(),
            None => 0,
        }
    }
}

/// A field descriptor; never `void`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldType<'a> {
    /// The descriptor itself, such as `[Ljava/lang/String;`.
    pub descriptor: &'a [u8],
    pub basic_type: BasicType,
    pub kind: Kind,
}

impl<'a> FieldType<'a> {
    pub fn parse(descriptor: &'a [u8]) -> Option<FieldType<'a>> {
        FieldType::parse_prefix(descriptor).filter(|parsed| parsed.descriptor.len() == descriptor.len())
    }

    /// The field descriptor that `bytes` starts with.
    #[inline]
    pub fn parse_prefix(bytes: &'a [u8]) -> Option<FieldType<'a>> {
        let element = bytes.iter().position(|&byte| byte != b'[')?;
        let last = match bytes[element] {
            b'L' => element + bytes[element..].iter().position(|&byte| byte == b';')?,
            letter => BasicType::from_letter(letter)?.kind().and(Some(element))?,
        };
        let basic_type = BasicType::from_letter(bytes[0])?;
        Some(FieldType { descriptor: &bytes[..=last], basic_type, kind: basic_type.kind()? })
    }

    /// The name that a `Class` constant gives this type (an array's is its descriptor), or `None` for a primitive.
    pub fn class_name(&self) -> Option<&'a [u8]> {
        match self.descriptor {
            [b'L', name @ .., b';'] => Some(name),
            [b'[', ..] => Some(self.descriptor),
            _ => None,
        }
    }
}

/// A well-formed method descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodDescriptor<'a> {
    parameters: &'a [u8],
    parameter_slots: usize,
    result: Option<FieldType<'a>>,
}

impl<'a> MethodDescriptor<'a> {
    pub fn parse(descriptor: &'a [u8]) -> Option<MethodDescriptor<'a>> {
        let inside = descriptor.strip_prefix(b"(")?;
        let mut rest = Parameters(inside);
        let parameter_slots = rest.by_ref().map(|parameter| parameter.kind.slots()).sum();
        let result = match rest.0.strip_prefix(b")")? {
            b"V" => None,
            result => Some(FieldType::parse(result)?),
        };
        Some(MethodDescriptor { parameters: &inside[..inside.len() - rest.0.len()], parameter_slots, result })
    }

    pub fn parameters(&self) -> Parameters<'a> {
        Parameters(self.parameters)
    }

    /// The slots that the parameters take, without a receiver.
    pub fn parameter_slots(&self) -> usize {
        self.parameter_slots
    }

    /// The result, or `None` for `void`.
    pub fn result(&self) -> Option<FieldType<'a>> {
        self.result
    }

    pub fn return_type(&self) -> BasicType {
        self.result.map_or(BasicType::Void, |result| result.basic_type)
    }
}

/// A method's parameters, from left to right.
#[derive(Clone, Debug)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = FieldType<'a>;

    #[inline]
    fn next(&mut self) -> Option<FieldType<'a>> {
        let parameter = FieldType::parse_prefix(self.0)?;
        self.0 = &self.0[parameter.descriptor.len()..];
        Some(parameter)
    }
}
