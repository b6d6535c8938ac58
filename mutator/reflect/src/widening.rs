//! Widening primitive conversions (JLS 5.1.2), as reflection applies them to arguments and array elements.

use craton_layout::BasicType;
use craton_runtime::{Handle, JavaResult, Value};

use crate::objects::{Current, illegal_argument};

pub(crate) const MISMATCH: &str = "argument type mismatch";

pub(crate) fn widen(thread: Current, value: Value, from: BasicType, to: BasicType) -> JavaResult<Value> {
    use BasicType::{Byte, Char, Double, Float, Int, Long, Short};
    Ok(match (from, to, value) {
        _ if from == to => value,
        (Byte, Short, _) | (Byte | Short | Char, Int, _) => value,
        (Byte | Short | Char | Int, Long, Value::Int(int)) => Value::Long(int.into()),
        (Byte | Short | Char | Int, Float, Value::Int(int)) => Value::Float(int as f32),
        (Byte | Short | Char | Int, Double, Value::Int(int)) => Value::Double(int.into()),
        (_, Float, Value::Long(long)) => Value::Float(long as f32),
        (_, Double, Value::Long(long)) => Value::Double(long as f64),
        (_, Double, Value::Float(float)) => Value::Double(float.into()),
        _ => return Err(illegal_argument(thread, MISMATCH)),
    })
}

pub(crate) fn unbox_as(thread: Current, boxed: Option<Handle>, to: BasicType) -> JavaResult<Value> {
    let boxed = boxed.ok_or_else(|| thread.throw_plain("java/lang/IllegalArgumentException"))?;
    let (from, value) = thread.unbox(boxed).ok_or_else(|| illegal_argument(thread, MISMATCH))?;
    widen(thread, value, from, to)
}

/// A value of any type as an `Object`; `null` for `void`.
pub(crate) fn to_object(thread: Current, value: Value, from: BasicType) -> JavaResult<Option<Handle>> {
    match from {
        BasicType::Void => Ok(None),
        BasicType::Reference => Ok(value.handle()),
        primitive => thread.box_value(primitive, value).map(Some),
    }
}
