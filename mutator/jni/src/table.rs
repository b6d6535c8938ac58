//! The function table behind every `JNIEnv*`.

use std::mem::offset_of;
use std::sync::LazyLock;

use craton_native::JniEnv;
use craton_runtime::Thread;
use jni_sys::JNINativeInterface__24 as Interface;

use crate::arrays::NewPrimitiveArray;
use crate::{arrays, calls, classes, exceptions, fields, invocation, references, strings};

const SLOTS: usize = size_of::<Interface>() / size_of::<usize>();
/// Most families of functions have a member for `Object` and each primitive type.
const FIELD_TYPES: usize = 9;
const RESULT_TYPES: usize = FIELD_TYPES + 1;
const PRIMITIVE_TYPES: usize = FIELD_TYPES - 1;

static TABLE: LazyLock<[usize; SLOTS]> = LazyLock::new(build);

pub fn function_table() -> *const std::ffi::c_void {
    TABLE.as_ptr().cast()
}

#[inline]
pub fn env_of(thread: &'static Thread) -> JniEnv {
    (&raw const thread.jni_env).cast_mut().cast()
}

extern "C" fn get_version() -> i32 {
    invocation::VERSION
}

fn build() -> [usize; SLOTS] {
    let mut table = [0; SLOTS];
    /// Fills the slots from `$first` on with the functions, `$times` over.
    macro_rules! put {
        ($first:ident: $times:expr => $($function:expr),+) => {
            let functions = [$($function as *const () as usize),+].repeat($times);
            table[offset_of!(Interface, $first) / size_of::<usize>()..][..functions.len()].copy_from_slice(&functions);
        };
        ($module:ident: $($name:ident)+) => {$(
            table[offset_of!(Interface, $name) / size_of::<usize>()] = $module::$name as *const () as usize;
        )+};
    }

    put!(GetVersion: 1 => get_version);
    put!(GetJavaVM: 1 => invocation::get_java_vm);
    put!(classes: DefineClass FindClass GetSuperclass IsAssignableFrom GetModule RegisterNatives UnregisterNatives);
    put!(classes: GetMethodID GetStaticMethodID GetFieldID GetStaticFieldID);
    put!(classes: FromReflectedMethod FromReflectedField ToReflectedMethod ToReflectedField);
    put!(exceptions: Throw ThrowNew ExceptionOccurred ExceptionCheck ExceptionClear ExceptionDescribe FatalError);
    put!(references: PushLocalFrame PopLocalFrame EnsureLocalCapacity NewLocalRef DeleteLocalRef GetObjectRefType);
    put!(references: NewGlobalRef DeleteGlobalRef NewWeakGlobalRef DeleteWeakGlobalRef);
    put!(references: IsSameObject GetObjectClass IsInstanceOf IsVirtualThread MonitorEnter MonitorExit);

    put!(calls: AllocObject NewObject NewObjectV NewObjectA);
    put!(CallObjectMethod: RESULT_TYPES => calls::CallMethod, calls::CallMethodV, calls::CallMethodA);
    put!(CallNonvirtualObjectMethod: RESULT_TYPES =>
        calls::CallNonvirtualMethod, calls::CallNonvirtualMethodV, calls::CallNonvirtualMethodA);
    put!(CallStaticObjectMethod: RESULT_TYPES =>
        calls::CallStaticMethod, calls::CallStaticMethodV, calls::CallStaticMethodA);
    put!(GetObjectField: FIELD_TYPES => fields::GetField);
    put!(SetObjectField: FIELD_TYPES => fields::SetField);
    put!(GetStaticObjectField: FIELD_TYPES => fields::GetStaticField);
    put!(SetStaticObjectField: FIELD_TYPES => fields::SetStaticField);

    put!(strings: NewString GetStringLength GetStringChars ReleaseStringChars GetStringRegion);
    put!(strings: NewStringUTF GetStringUTFLength GetStringUTFLengthAsLong GetStringUTFChars GetStringUTFRegion);
    put!(ReleaseStringUTFChars: 1 => strings::ReleaseStringChars);
    put!(GetStringCritical: 1 => strings::GetStringChars, strings::ReleaseStringChars);

    put!(arrays: GetArrayLength NewObjectArray GetObjectArrayElement SetObjectArrayElement);
    put!(arrays: GetPrimitiveArrayCritical ReleasePrimitiveArrayCritical);
    put!(arrays: NewDirectByteBuffer GetDirectBufferAddress GetDirectBufferCapacity);
    put!(NewBooleanArray: 1 =>
        NewPrimitiveArray::<b'Z'>, NewPrimitiveArray::<b'B'>, NewPrimitiveArray::<b'C'>, NewPrimitiveArray::<b'S'>,
        NewPrimitiveArray::<b'I'>, NewPrimitiveArray::<b'J'>, NewPrimitiveArray::<b'F'>, NewPrimitiveArray::<b'D'>);
    put!(GetBooleanArrayElements: PRIMITIVE_TYPES => arrays::GetArrayElements);
    put!(ReleaseBooleanArrayElements: PRIMITIVE_TYPES => arrays::ReleaseArrayElements);
    put!(GetBooleanArrayRegion: PRIMITIVE_TYPES => arrays::GetArrayRegion);
    put!(SetBooleanArrayRegion: PRIMITIVE_TYPES => arrays::SetArrayRegion);
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_four_reserved_slots_are_empty() {
        let empty: Vec<_> = (0..SLOTS).filter(|&slot| TABLE[slot] == 0).collect();
        assert_eq!((empty, SLOTS), (vec![0, 1, 2, 3], 236));
    }
}
