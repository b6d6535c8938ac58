//! Fills in a `LiveStackFrameInfo`: the variables and locks of a frame.

use craton_runtime::{FrameView, Handle, JavaResult, Thread, Value, class, offset};

const INFO: &str = "java/lang/LiveStackFrameInfo";
const INTERPRETED: i32 = 1;
const COMPILED: i32 = 2;

pub fn fill(thread: &'static Thread, info: Handle, view: &FrameView) -> JavaResult<()> {
    let variables = thread.variables(view);
    let monitors = thread.locks_of(view).into_iter().rev().map(Value::from).collect();
    let fields = [offset!(INFO, "locals"), offset!(INFO, "operands"), offset!(INFO, "monitors")];
    for (field, values) in fields.into_iter().zip([variables.locals, variables.operands, monitors]) {
        let slots = values.into_iter().map(|value| slot(thread, value)).collect::<JavaResult<Vec<_>>>()?;
        thread.set_ref(info, field, Some(thread.new_object_array(class!(thread, "java/lang/Object")?, &slots)?));
    }
    info.set(offset!(INFO, "mode"), if view.is_interpreted() { INTERPRETED } else { COMPILED });
    Ok(())
}

/// As in HotSpot, a slot that holds no reference is 64 bits without a type.
fn slot(thread: &'static Thread, value: Value) -> JavaResult<Option<Handle>> {
    if let Value::Ref(object) = value {
        return Ok(object);
    }
    let (descriptor, bits) = ("(J)Ljava/lang/LiveStackFrame$PrimitiveSlot;", Value::Long(value.bits() as i64));
    thread.call_static(INFO, "asPrimitive", descriptor, &[bits]).map(Value::handle)
}
