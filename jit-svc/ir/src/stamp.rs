//! What is known about a value, beyond its type.
//!
//! Invariant: a stamp holds wherever the instruction's operands and token are available, so it moves with it.

use craton_layout::{Access, BasicType, Class, Ptr};

use crate::Type;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stamp {
    #[default]
    Any,
    Range(Range),
    Object(ObjectStamp),
}

/// Signed and inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectStamp {
    /// The object, unless `null`, is an instance of this. An interface is named only once it has been checked.
    pub class: Option<Ptr<Class>>,
    /// Its class is `class` itself.
    pub exact: bool,
    pub non_null: bool,
}

impl Range {
    /// An array's length.
    pub const LENGTH: Range = Range::new(0, i32::MAX as i64);

    pub const fn new(min: i64, max: i64) -> Range {
        Range { min, max }
    }

    pub fn full(ty: Type) -> Range {
        if ty == Type::Long { Range::new(i64::MIN, i64::MAX) } else { Range::new(i32::MIN.into(), i32::MAX.into()) }
    }

    pub fn of(basic_type: BasicType) -> Range {
        match basic_type {
            // `Unsafe` and JNI can put any byte in a `boolean`.
            BasicType::Boolean => Range::new(0, 255),
            BasicType::Byte => Range::new(-128, 127),
            BasicType::Char => Range::new(0, 65535),
            BasicType::Short => Range::new(-32768, 32767),
            _ => Range::full(basic_type.into()),
        }
    }

    /// The range, if `ty` holds all of it.
    pub fn fitting(ty: Type, min: i128, max: i128) -> Option<Range> {
        let full = Range::full(ty);
        (min >= full.min.into() && max <= full.max.into()).then_some(Range::new(min as i64, max as i64))
    }

    pub fn contains(self, value: i64) -> bool {
        self.min <= value && value <= self.max
    }

    pub fn is_within(self, other: Range) -> bool {
        other.min <= self.min && self.max <= other.max
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// Disjoint ranges meet only in unreachable code, where either will do.
    pub fn intersection(self, other: Range) -> Range {
        let both = Range::new(self.min.max(other.min), self.max.min(other.max));
        if both.min <= both.max { both } else { self }
    }
}

impl ObjectStamp {
    pub const NON_NULL: ObjectStamp = ObjectStamp { class: None, exact: false, non_null: true };

    /// An object of exactly this class.
    pub fn exactly(class: Ptr<Class>) -> ObjectStamp {
        ObjectStamp { class: Some(class), exact: true, non_null: true }
    }

    /// `null`, or an object that is known to be an instance of `class`.
    pub fn instance_of(class: Ptr<Class>) -> ObjectStamp {
        let base = class.base_element();
        let exact = base.is_primitive() || base.access.contains(Access::FINAL);
        ObjectStamp { class: Some(class), exact, non_null: false }
    }

    /// A field, argument or result that is declared as `class`. The verifier does not enforce interfaces.
    pub fn declared(class: Ptr<Class>) -> ObjectStamp {
        if class.base_element().is_interface() { ObjectStamp::default() } else { ObjectStamp::instance_of(class) }
    }

    pub fn and_non_null(self) -> ObjectStamp {
        ObjectStamp { non_null: true, ..self }
    }

    pub fn exact_class(self) -> Option<Ptr<Class>> {
        self.class.filter(|_| self.exact)
    }

    /// Whether the object, if not `null`, is an instance of `class`.
    pub fn is_instance_of(self, class: Ptr<Class>) -> Option<bool> {
        if class.superclass.is_none() && !class.is_primitive() {
            return Some(true);
        }
        let known = self.class?;
        if known.is_subtype_of(class) {
            return Some(true);
        }
        let is_open = |class: Ptr<Class>| class.base_element().is_interface();
        (self.exact || !(class.is_subtype_of(known) || is_open(class) || is_open(known))).then_some(false)
    }

    pub fn implies(self, other: ObjectStamp) -> bool {
        (self.non_null || !other.non_null)
            && other.class.is_none_or(|class| match other.exact {
                true => self.exact_class() == Some(class),
                false => self.is_instance_of(class) == Some(true),
            })
    }

    /// Both hold. Where two classes are unrelated, that of `other` is kept.
    pub fn intersection(self, other: ObjectStamp) -> ObjectStamp {
        let keeps_own = other.class.is_none_or(|class| !other.exact && self.is_instance_of(class) == Some(true));
        let best = if self.exact || keeps_own { self } else { other };
        ObjectStamp { non_null: self.non_null || other.non_null, ..best }
    }

    /// Either holds.
    pub fn union(self, other: ObjectStamp) -> ObjectStamp {
        let common = |(a, b): (Ptr<Class>, Ptr<Class>)| match a.is_subtype_of(b) {
            true => Some(b),
            false => a.lineage().find(|&class| b.is_subtype_of(class)),
        };
        ObjectStamp {
            class: self.class.zip(other.class).and_then(common),
            exact: self.exact && other.exact && self.class == other.class,
            non_null: self.non_null && other.non_null,
        }
    }
}

impl From<Range> for Stamp {
    fn from(range: Range) -> Stamp {
        Stamp::Range(range)
    }
}

impl From<ObjectStamp> for Stamp {
    fn from(object: ObjectStamp) -> Stamp {
        Stamp::Object(object)
    }
}

impl Stamp {
    pub fn union(self, other: Stamp) -> Stamp {
        match (self, other) {
            (Stamp::Range(a), Stamp::Range(b)) => a.union(b).into(),
            (Stamp::Object(a), Stamp::Object(b)) => a.union(b).into(),
            _ => Stamp::Any,
        }
    }

    pub fn intersection(self, other: Stamp) -> Stamp {
        match (self, other) {
            (Stamp::Range(a), Stamp::Range(b)) => a.intersection(b).into(),
            (Stamp::Object(a), Stamp::Object(b)) => a.intersection(b).into(),
            (Stamp::Any, _) => other,
            _ => self,
        }
    }
}
