//! Descriptors (JVMS 4.3).
//!
//! Invariant: parsing checks structure only; the legality of class names is the class file parser's concern.

use craton_layout::{BasicType, Kind};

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

    /// The type as Java source writes it, such as `java.lang.String[]`.
    pub fn source_name(&self) -> Vec<u8> {
        let dimensions = self.descriptor.iter().take_while(|&&byte| byte == b'[').count();
        let element = match &self.descriptor[dimensions..] {
            [b'L', name @ .., b';'] => name,
            letter => BasicType::from_letter(letter[0]).map_or(letter, |primitive| primitive.name().as_bytes()),
        };
        element.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).chain(b"[]".repeat(dimensions)).collect()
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

    /// The first slot and the kind of each argument.
    pub fn arguments(&self, has_receiver: bool) -> impl Iterator<Item = (usize, Kind)> + use<'a> {
        let receiver = has_receiver.then_some(Kind::Reference);
        let kinds = receiver.into_iter().chain(self.parameters().map(|parameter| parameter.kind));
        kinds.scan(0, |next, kind| Some((std::mem::replace(next, *next + kind.slots()), kind)))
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
