//! The natives of `java.lang.reflect.Array`.

use craton_layout::BasicType::{self, Boolean, Byte, Char, Double, Float, Int, Long, Short};
use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{Class, Ptr};
use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, JavaResult, Value};

use crate::objects::{Current, illegal_argument};
use crate::widening::{to_object, unbox_as, widen};

const MAX_DIMENSIONS: usize = 255;

macro_rules! getter {
    ($to:ident) => {
        |thread: Current, array: Handle, index: i32| get_primitive(thread, array, index, $to)
    };
}

macro_rules! setter {
    ($from:ident: $type:ty) => {
        |thread: Current, array: Handle, index: i32, value: $type| {
            set_primitive(thread, array, index, value.into(), $from)
        }
    };
}

pub(crate) const ARRAY: NativeClass = natives!("java/lang/reflect/Array" {
    "newArray" => new_array,
    "multiNewArray" => new_multi_array,
    "getLength" => |thread: Current, array: Handle| element_class(thread, array).map(|_| array.length() as i32),
    "get" => get,
    "set" => set,
    "getBoolean" => getter!(Boolean),
    "getByte" => getter!(Byte),
    "getChar" => getter!(Char),
    "getShort" => getter!(Short),
    "getInt" => getter!(Int),
    "getLong" => getter!(Long),
    "getFloat" => getter!(Float),
    "getDouble" => getter!(Double),
    "setBoolean" => setter!(Boolean: i32),
    "setByte" => setter!(Byte: i32),
    "setChar" => setter!(Char: i32),
    "setShort" => setter!(Short: i32),
    "setInt" => setter!(Int: i32),
    "setLong" => setter!(Long: i64),
    "setFloat" => setter!(Float: f32),
    "setDouble" => setter!(Double: f64),
});

fn new_array(thread: Current, element: Ptr<Class>, length: i32) -> JavaResult<Handle> {
    thread.new_array(array_class(thread, element, &[length])?, length)
}

fn new_multi_array(thread: Current, element: Ptr<Class>, lengths: Handle) -> JavaResult<Handle> {
    if !(1..=MAX_DIMENSIONS).contains(&(lengths.length() as usize)) {
        return Err(thread.throw_plain("java/lang/IllegalArgumentException"));
    }
    let lengths = lengths.to_vec::<i32>();
    thread.new_multi_array(array_class(thread, element, &lengths)?, &lengths)
}

/// The class of an array with a dimension for each length.
fn array_class(thread: Current, element: Ptr<Class>, lengths: &[i32]) -> JavaResult<Ptr<Class>> {
    if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
        return Err(thread.throw("java/lang/NegativeArraySizeException", negative));
    }
    let dimensions = lengths.len() + element.name.iter().take_while(|&&byte| byte == b'[').count();
    if element.basic_type() == BasicType::Void || dimensions > MAX_DIMENSIONS {
        return Err(thread.throw_plain("java/lang/IllegalArgumentException"));
    }
    lengths.iter().try_fold(element, |class, _| thread.array_class(class))
}

fn element_class(thread: Current, array: Handle) -> JavaResult<Ptr<Class>> {
    array.class().element.ok_or_else(|| illegal_argument(thread, "Argument is not an array"))
}

fn primitive_element(thread: Current, array: Handle) -> JavaResult<BasicType> {
    let element = element_class(thread, array)?;
    match element.is_primitive() {
        true => Ok(element.basic_type()),
        false => Err(illegal_argument(thread, "Argument is not an array of primitive type")),
    }
}

fn offset(thread: Current, array: Handle, index: i32) -> JavaResult<usize> {
    if index as u32 >= array.length() {
        return Err(thread.throw_plain("java/lang/ArrayIndexOutOfBoundsException"));
    }
    Ok(ARRAY_DATA_OFFSET as usize + ((index as usize) << array.class().element_shift))
}

fn get(thread: Current, array: Handle, index: i32) -> JavaResult<Option<Handle>> {
    let element = element_class(thread, array)?.basic_type();
    to_object(thread, thread.get_value(array, offset(thread, array, index)?, element), element)
}

fn get_primitive(thread: Current, array: Handle, index: i32, to: BasicType) -> JavaResult<Value> {
    let element = primitive_element(thread, array)?;
    widen(thread, thread.get_value(array, offset(thread, array, index)?, element), element, to)
}

fn set(thread: Current, array: Handle, index: i32, value: Option<Handle>) -> JavaResult<()> {
    let element = element_class(thread, array)?;
    let offset = offset(thread, array, index)?;
    if element.is_primitive() {
        thread.set_value(array, offset, element.basic_type(), unbox_as(thread, value, element.basic_type())?);
    } else if value.is_none_or(|value| value.is_instance_of(element)) {
        thread.set_element(array, index as u32, value);
    } else {
        return Err(illegal_argument(thread, "array element type mismatch"));
    }
    Ok(())
}

fn set_primitive(thread: Current, array: Handle, index: i32, value: Value, from: BasicType) -> JavaResult<()> {
    let element = primitive_element(thread, array)?;
    thread.set_value(array, offset(thread, array, index)?, element, widen(thread, value, from, element)?);
    Ok(())
}
