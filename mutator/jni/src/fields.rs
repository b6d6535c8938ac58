//! The JNI functions that read and write fields. A field knows its type, so one function serves every type.

use craton_layout::{Field, Ptr};
use craton_native::entries;
use craton_runtime::{Handle, JavaResult, Thread};

use crate::registers::{AnyValue, Scalar};

fn get(thread: &'static Thread, holder: Handle, field: Ptr<Field>) -> AnyValue {
    AnyValue(thread.get_value(holder, field.offset as usize, field.basic_type))
}

fn set(thread: &'static Thread, holder: Handle, field: Ptr<Field>, value: Scalar) -> JavaResult<()> {
    // SAFETY: native code calls the function for the field's type.
    let value = unsafe { value.value(thread, field.basic_type) }?;
    thread.set_value(holder, field.offset as usize, field.basic_type, value);
    Ok(())
}

entries!(
    pub fn GetField(thread: &'static Thread, object: Handle, field: Ptr<Field>) -> AnyValue {
        get(thread, object, field)
    }

    pub fn GetStaticField(thread: &'static Thread, _class: usize, field: Ptr<Field>) -> AnyValue {
        get(thread, Handle::mirror(field.class), field)
    }

    pub fn SetField(thread: &'static Thread, object: Handle, field: Ptr<Field>, value: Scalar) -> JavaResult<()> {
        set(thread, object, field, value)
    }

    pub fn SetStaticField(thread: &'static Thread, _class: usize, field: Ptr<Field>, value: Scalar) -> JavaResult<()> {
        set(thread, Handle::mirror(field.class), field, value)
    }
);
