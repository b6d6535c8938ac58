//! A Java value in Rust code.

use craton_layout::{BasicType, Kind, ObjRef};

use crate::{Handle, Thread};

/// Small integers and `boolean` are `Int`s. An accessor panics on a value of another kind.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Ref(Option<Handle>),
}

impl Value {
    pub const NULL: Value = Value::Ref(None);

    pub fn int(self) -> i32 {
        let Value::Int(value) = self else { panic!("{self:?} is no int") };
        value
    }

    pub fn long(self) -> i64 {
        let Value::Long(value) = self else { panic!("{self:?} is no long") };
        value
    }

    pub fn handle(self) -> Option<Handle> {
        let Value::Ref(value) = self else { panic!("{self:?} is no reference") };
        value
    }

    /// As a register or a frame holds it. A reference is stale after the next safepoint.
    #[inline]
    pub fn bits(self) -> u64 {
        match self {
            Value::Void | Value::Ref(None) => 0,
            Value::Int(value) => u64::from(value as u32),
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Ref(Some(handle)) => handle.raw().compressed().into(),
        }
    }

    pub fn slots(self) -> usize {
        if matches!(self, Value::Long(_) | Value::Double(_)) { 2 } else { 1 }
    }
}

impl Thread {
    /// The inverse of [`Value::bits`], narrowing to the type.
    #[inline]
    pub(crate) fn value_from_bits(&self, basic_type: BasicType, bits: u64) -> Value {
        match basic_type {
            BasicType::Void => Value::Void,
            BasicType::Boolean => Value::Int((bits as u8 != 0).into()),
            BasicType::Byte => Value::Int((bits as i8).into()),
            BasicType::Char => Value::Int((bits as u16).into()),
            BasicType::Short => Value::Int((bits as i16).into()),
            BasicType::Int => Value::Int(bits as i32),
            BasicType::Long => Value::Long(bits as i64),
            BasicType::Float => Value::Float(f32::from_bits(bits as u32)),
            BasicType::Double => Value::Double(f64::from_bits(bits)),
            BasicType::Reference => Value::Ref(self.handle(ObjRef::from_compressed(bits as u32))),
        }
    }

    pub(crate) fn value_of_kind(&self, kind: Kind, bits: u64) -> Value {
        use BasicType::{Double, Float, Int, Long, Reference};
        self.value_from_bits([Int, Long, Float, Double, Reference][kind as usize], bits)
    }
}

macro_rules! conversions {
    ($($source:ty => $convert:expr,)*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Value {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    () => |()| Value::Void,
    bool => |value: bool| Value::Int(value.into()),
    i32 => Value::Int,
    i64 => Value::Long,
    f32 => Value::Float,
    f64 => Value::Double,
    Handle => |handle| Value::Ref(Some(handle)),
    Option<Handle> => Value::Ref,
}
