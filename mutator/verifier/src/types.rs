//! Verification types (JVMS 4.10.1.2), with the names of classes and arrays interned.

use std::borrow::Cow;

use craton_bytecode::{FieldType, Kind};
use rustc_hash::FxHashMap;

/// A class name or an array descriptor, as an index into [`Names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name(pub u32);

/// The type of one slot. All payloads have one size, so that comparing two types is cheap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    LongSecond,
    DoubleSecond,
    Null,
    UninitializedThis,
    /// Made by the `new` at this bci.
    Uninitialized(u32),
    Object(Name),
    /// The bci after a `jsr`.
    ReturnAddress(u32),
}

macro_rules! well_known {
    ($($constant:ident $name:literal;)*) => {
        const WELL_KNOWN: &[&[u8]] = &[$($name,)*];

        #[expect(non_camel_case_types, clippy::upper_case_acronyms)]
        enum WellKnown { $($constant,)* }

        impl Name {
            $(pub const $constant: Name = Name(WellKnown::$constant as u32);)*
        }
    };
}

well_known! {
    OBJECT b"java/lang/Object";
    STRING b"java/lang/String";
    CLASS b"java/lang/Class";
    THROWABLE b"java/lang/Throwable";
    CLONEABLE b"java/lang/Cloneable";
    SERIALIZABLE b"java/io/Serializable";
    METHOD_HANDLE b"java/lang/invoke/MethodHandle";
    METHOD_TYPE b"java/lang/invoke/MethodType";
}

impl Type {
    /// The type of the first slot; any reference is an `Object`.
    #[inline]
    pub fn of(kind: Kind) -> Type {
        match kind {
            Kind::Int => Type::Int,
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::Reference => Type::Object(Name::OBJECT),
        }
    }

    /// The type of the second slot of a `long` or `double`.
    #[inline]
    pub fn second(self) -> Option<Type> {
        match self {
            Type::Long => Some(Type::LongSecond),
            Type::Double => Some(Type::DoubleSecond),
            _ => None,
        }
    }

    #[inline]
    pub fn is_second(self) -> bool {
        matches!(self, Type::LongSecond | Type::DoubleSecond)
    }

    /// Whether the slot holds a reference, initialized or not.
    #[inline]
    pub fn is_reference(self) -> bool {
        matches!(self, Type::Null | Type::Object(_) | Type::UninitializedThis | Type::Uninitialized(_))
    }

    /// Appends the one or two slots of a value.
    #[inline]
    pub fn append_to(self, slots: &mut Vec<Type>) {
        slots.push(self);
        if let Some(second) = self.second() {
            slots.push(second);
        }
    }
}

pub(crate) struct Names<'a> {
    texts: Vec<Cow<'a, [u8]>>,
    by_text: FxHashMap<Cow<'a, [u8]>, Name>,
}

impl<'a> Names<'a> {
    pub fn with_capacity(capacity: usize) -> Self {
        let by_text = FxHashMap::with_capacity_and_hasher(capacity, Default::default());
        let mut names = Names { texts: Vec::with_capacity(capacity), by_text };
        WELL_KNOWN.iter().for_each(|&text| _ = names.intern(text));
        names
    }

    pub fn intern(&mut self, text: impl Into<Cow<'a, [u8]>>) -> Name {
        *self.by_text.entry(text.into()).or_insert_with_key(|text| {
            self.texts.push(text.clone());
            Name(self.texts.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn text(&self, name: Name) -> &[u8] {
        &self.texts[name.0 as usize]
    }

    pub fn is_array(&self, name: Name) -> bool {
        self.text(name).starts_with(b"[")
    }

    pub fn dimensions(&self, name: Name) -> usize {
        self.text(name).iter().take_while(|&&byte| byte == b'[').count()
    }

    pub fn type_of(&mut self, field: FieldType<'a>) -> Type {
        field.class_name().map_or(Type::of(field.kind), |name| Type::Object(self.intern(name)))
    }

    /// The component of an array of references; `None` for any other type.
    pub fn component(&mut self, array: Name) -> Option<Name> {
        fn of(descriptor: &[u8]) -> Option<&[u8]> {
            FieldType::parse(descriptor.strip_prefix(b"[")?)?.class_name()
        }
        let component: Cow<[u8]> = match &self.texts[array.0 as usize] {
            Cow::Borrowed(descriptor) => of(descriptor)?.into(),
            Cow::Owned(descriptor) => of(descriptor)?.to_vec().into(),
        };
        Some(self.intern(component))
    }

    pub fn array_of(&mut self, component: Name) -> Name {
        let (before, after): (&[u8], &[u8]) = if self.is_array(component) { (b"[", b"") } else { (b"[L", b";") };
        self.intern([before, self.text(component), after].concat())
    }
}
