//! What an access to memory touches, and in which order.
//!
//! Invariant: an address is a base, an optional index and a displacement, combined only inside the access, so no
//! pointer into the middle of an object is ever a value.

use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{BasicType, Field, Ptr};

/// A part of memory. Two accesses can overlap only if `overlaps` says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alias {
    /// One instance or static field.
    Field(Ptr<Field>),
    /// The elements of arrays of this type, which need not be the type of the access.
    Element(BasicType),
    /// Never written once the base exists, so a load is a pure function of its operands.
    Immutable,
    /// Memory outside the heap: native memory, mutable metadata and the `ThreadBlock`.
    Native,
    /// Anything that is not `Immutable`: `Unsafe` with an unknown base.
    Any,
}

impl Alias {
    pub fn overlaps(self, other: Alias) -> bool {
        self != Alias::Immutable && other != Alias::Immutable && (self == other || [self, other].contains(&Alias::Any))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Order {
    Plain,
    /// Never removed, merged or moved; it orders nothing else.
    Opaque,
    /// Acquire for a load, release for a store.
    Ordered,
    /// Sequentially consistent: a store is followed by a full fence.
    Volatile,
}

/// What the collector needs from an access to a reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Barriers {
    /// While marking, a store logs the value that it overwrites, and a load the value that it gives.
    pub log: bool,
    /// A store dirties the card of the slot.
    pub card: bool,
}

/// The address is `base + (index << scale) + offset`.
///
/// The base is a `Reference` (shifted left by 3; `null` is address zero), a `Wide`, a `Long` address, or an `Int`
/// address of metadata. The index, if the instruction has one, is a `Long`, or an `Int` that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub alias: Alias,
    pub offset: i32,
    /// A load extends a small integer to `Int` (`Boolean` with zeros); a store truncates to the size of the type.
    pub basic_type: BasicType,
    /// At most 3.
    pub scale: u8,
    pub order: Order,
    pub barriers: Barriers,
    /// A final field: only a store in this function changes what a load gives, not a call or another thread.
    pub is_final: bool,
}

impl Access {
    /// A plain load. `Builder::store` adds the barriers of a store.
    pub fn new(alias: Alias, basic_type: BasicType, offset: i32) -> Access {
        let barriers = Barriers::default();
        Access { alias, offset, basic_type, scale: 0, order: Order::Plain, barriers, is_final: false }
    }

    pub fn field(field: Ptr<Field>) -> Access {
        let order = if field.is_volatile() { Order::Volatile } else { Order::Plain };
        Access { order, ..Access::new(Alias::Field(field), field.basic_type, field.offset as i32) }
    }

    /// `baload` and `bastore` use `Byte`, for `boolean[]` too.
    pub fn element(basic_type: BasicType) -> Access {
        let array_type = if basic_type == BasicType::Boolean { BasicType::Byte } else { basic_type };
        let access = Access::new(Alias::Element(array_type), basic_type, ARRAY_DATA_OFFSET as i32);
        Access { scale: basic_type.size_shift(), ..access }
    }

    pub fn bytes(self) -> i64 {
        1 << self.basic_type.size_shift()
    }
}

/// Sequentially consistent updates. The operands are (base, index?, operands of the update).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// (expected, new) -> 1 if it stored, else 0.
    CompareAndSet,
    /// (expected, new) -> the old value.
    CompareAndExchange,
    /// (new) -> the old value.
    Exchange,
    /// (addend) -> the old value.
    Add,
}

impl Atomic {
    pub fn operands(self) -> usize {
        if matches!(self, Atomic::CompareAndSet | Atomic::CompareAndExchange) { 2 } else { 1 }
    }
}

/// Operations on ranges, with no checks and no safepoint. A *place* is two operands: a `Reference` base and a `Long`
/// offset in bytes. Counts are `Int`s that are not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bulk {
    /// (to: place, from: place, count of elements). They may overlap. References get both barriers.
    Copy(BasicType),
    /// (to: place, count of elements, value), of a primitive type.
    Fill(BasicType),
    /// (place, place, count of bytes) -> the offset of the first byte that differs, or -1.
    Mismatch,
    /// (place, count of bytes) -> how many bytes come before the first negative one.
    CountPositives,
    /// (place, count of elements, value) -> the index of the first `Byte` or `Char` with these low bits, or -1.
    IndexOf(BasicType),
    /// (to: place, from: place, count): zero-extends bytes to chars, in an array of the given type.
    Inflate(BasicType),
    /// (to: place, from: place, count) -> how many chars it has copied to a `byte[]`, up to the first above 255.
    Compress,
}

/// What an instruction may change, or let other threads be seen to have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    Only(Alias),
    /// Everything except final fields.
    Everything,
}

impl Bulk {
    pub fn writes(self) -> Writes {
        match self {
            Bulk::Copy(element) | Bulk::Fill(element) | Bulk::Inflate(element) => {
                Writes::Only(Access::element(element).alias)
            }
            Bulk::Compress => Writes::Only(Alias::Element(BasicType::Byte)),
            Bulk::Mismatch | Bulk::CountPositives | Bulk::IndexOf(_) => Writes::Nothing,
        }
    }
}

/// A summary of writes. Fields share bits, so it may say too much.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AliasSet(u128);

impl AliasSet {
    pub const EMPTY: AliasSet = AliasSet(0);
    const EVERYTHING: u128 = 1;
    const ANY: u128 = 2;
    const NATIVE: u128 = 4;
    /// Lower bits are numbered by `BasicType`.
    const FIRST_FIELD_BIT: u32 = 16;

    pub fn union(self, other: AliasSet) -> AliasSet {
        AliasSet(self.0 | other.0)
    }

    /// Whether the writes may change what `load` gives.
    pub fn affects(self, load: Access) -> bool {
        let relevant = match load.alias {
            Alias::Immutable => 0,
            Alias::Any => !0,
            alias => {
                AliasSet::from(Writes::Only(alias)).0 | Self::ANY | if load.is_final { 0 } else { Self::EVERYTHING }
            }
        };
        self.0 & relevant != 0
    }
}

impl From<Writes> for AliasSet {
    fn from(writes: Writes) -> AliasSet {
        AliasSet(match writes {
            Writes::Nothing | Writes::Only(Alias::Immutable) => 0,
            Writes::Everything => Self::EVERYTHING,
            Writes::Only(Alias::Any) => Self::ANY,
            Writes::Only(Alias::Native) => Self::NATIVE,
            Writes::Only(Alias::Element(element)) => 1 << element as u32,
            // The fields of a class are consecutive, so they get different bits.
            Writes::Only(Alias::Field(field)) => {
                let index = field.address() / size_of::<Field>() as u32;
                1 << (Self::FIRST_FIELD_BIT + index % (128 - Self::FIRST_FIELD_BIT))
            }
        })
    }
}
