//! The natives of `Object`, `String`, `Float` and `Double`.

use craton_layout::{ClassFlags, ReferenceKind};
use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, JavaResult, Thread};

pub const OBJECT: NativeClass = natives!("java/lang/Object" {
    "getClass" => |_: &Thread, this: Handle| this.class(),
    "hashCode" => |thread: &'static Thread, this: Handle| thread.identity_hash(this),
    "clone" => clone,
    "notify" => |thread: &'static Thread, this: Handle| thread.notify(this, false),
    "notifyAll" => |thread: &'static Thread, this: Handle| thread.notify(this, true),
    "wait0" => wait,
});

pub const STRING: NativeClass = natives!("java/lang/String" {
    "intern" => |thread: &'static Thread, this: Handle| thread.intern(this),
});

pub const FLOAT: NativeClass = natives!("java/lang/Float" {
    "floatToRawIntBits" => |_: &Thread, value: f32| value.to_bits() as i32,
    "intBitsToFloat" => |_: &Thread, bits: i32| f32::from_bits(bits as u32),
});

pub const DOUBLE: NativeClass = natives!("java/lang/Double" {
    "doubleToRawLongBits" => |_: &Thread, value: f64| value.to_bits() as i64,
    "longBitsToDouble" => |_: &Thread, bits: i64| f64::from_bits(bits as u64),
});

fn clone(thread: &'static Thread, this: Handle) -> JavaResult<Handle> {
    let class = this.class();
    if !(class.is_array() || class.flags.contains(ClassFlags::CLONEABLE)) || class.reference_kind != ReferenceKind::None
    {
        return Err(thread.throw("java/lang/CloneNotSupportedException", class));
    }
    thread.clone_object(this)
}

fn wait(thread: &'static Thread, this: Handle, millis: i64) -> JavaResult<()> {
    if millis < 0 {
        return Err(thread.throw("java/lang/IllegalArgumentException", "timeout value is negative"));
    }
    thread.wait(this, millis)
}
