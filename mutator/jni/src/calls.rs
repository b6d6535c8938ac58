//! The JNI functions that call methods and constructors. A method knows its result type, so one function serves
//! every type.

use craton_layout::{BasicType, Class, Method, Ptr};
use craton_native::{entries, parameters};
use craton_runtime::{Handle, JavaResult, Thread, Value};
use smallvec::SmallVec;

use crate::registers::{AnyValue, is_float, value_of_bits};
use crate::variadic::{VaList, variadic};

/// The arguments that native code passes for a method's parameters.
enum Source {
    List(*mut VaList),
    /// Of `jvalue`s.
    Array(*const u64),
}

impl Source {
    /// Hands the receiver and the arguments to `call`.
    #[inline]
    fn pass(
        self,
        thread: &'static Thread,
        receiver: Option<Handle>,
        method: Ptr<Method>,
        call: impl FnOnce(&[Value]) -> JavaResult<Value>,
    ) -> JavaResult<AnyValue> {
        let mut values = SmallVec::<[Value; 8]>::new();
        receiver.inspect(|&receiver| values.push(receiver.into()));
        for (index, basic_type) in parameters(&method).map(|parameter| parameter.basic_type).enumerate() {
            // SAFETY: JNI requires an argument of the right type for each parameter.
            let value = unsafe {
                match self {
                    Source::Array(array) => value_of_bits(thread, basic_type, *array.add(index))?,
                    // C promotes a variadic `float` to `double`.
                    Source::List(list) if basic_type == BasicType::Float => {
                        Value::Float(f64::from_bits((*list).next(true)) as f32)
                    }
                    Source::List(list) => value_of_bits(thread, basic_type, (*list).next(is_float(basic_type)))?,
                }
            };
            values.push(value);
        }
        call(&values).map(AnyValue)
    }
}

fn call_virtual(
    thread: &'static Thread,
    receiver: Handle,
    method: Ptr<Method>,
    source: Source,
) -> JavaResult<AnyValue> {
    source.pass(thread, Some(receiver), method, |values| thread.dispatch(method, values))
}

fn call_exactly(
    thread: &'static Thread,
    receiver: Option<Handle>,
    method: Ptr<Method>,
    source: Source,
) -> JavaResult<AnyValue> {
    source.pass(thread, receiver, method, |values| thread.call(method, values))
}

fn construct(
    thread: &'static Thread,
    class: Ptr<Class>,
    constructor: Ptr<Method>,
    source: Source,
) -> JavaResult<Handle> {
    let object = thread.new_instance(class)?;
    call_exactly(thread, Some(object), constructor, source)?;
    Ok(object)
}

/// Defines the three forms of a function, which take their arguments as `...`, a `va_list` and an array.
macro_rules! three_forms {
    ($variadic:ident($fixed:literal, $register:literal), $list:ident, $array:ident:
     |$thread:ident, $($parameter:ident: $type:ty),*; $source:ident| -> $result:ty $body:block) => {
        variadic!(pub fn $variadic($fixed, ...) => $list($register));
        entries!(
            pub fn $list($thread: &'static Thread, $($parameter: $type,)* list: *mut VaList) -> JavaResult<$result> {
                let $source = Source::List(list);
                $body
            }

            pub fn $array($thread: &'static Thread, $($parameter: $type,)* array: *const u64) -> JavaResult<$result> {
                let $source = Source::Array(array);
                $body
            }
        );
    };
}

three_forms! {
    CallMethod(3, "rcx"), CallMethodV, CallMethodA:
    |thread, receiver: Handle, method: Ptr<Method>; source| -> AnyValue {
        call_virtual(thread, receiver, method, source)
    }
}

three_forms! {
    CallNonvirtualMethod(4, "r8"), CallNonvirtualMethodV, CallNonvirtualMethodA:
    |thread, receiver: Handle, _class: usize, method: Ptr<Method>; source| -> AnyValue {
        call_exactly(thread, Some(receiver), method, source)
    }
}

three_forms! {
    CallStaticMethod(3, "rcx"), CallStaticMethodV, CallStaticMethodA:
    |thread, _class: usize, method: Ptr<Method>; source| -> AnyValue { call_exactly(thread, None, method, source) }
}

three_forms! {
    NewObject(3, "rcx"), NewObjectV, NewObjectA:
    |thread, class: Ptr<Class>, method: Ptr<Method>; source| -> Handle { construct(thread, class, method, source) }
}

entries!(
    pub fn AllocObject(thread: &'static Thread, class: Ptr<Class>) -> JavaResult<Handle> {
        thread.new_instance(class)
    }
);
