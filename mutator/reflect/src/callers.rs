//! The natives of `jdk.internal.reflect.Reflection`.

use craton_layout::{Class, LoaderKind, Method, MethodFlags, Ptr};
use craton_native::{NativeClass, natives};
use craton_runtime::JavaResult;

use crate::objects::Current;

pub(crate) const REFLECTION: NativeClass = natives!("jdk/internal/reflect/Reflection" {
    "getCallerClass" => caller_class,
    "getClassAccessFlags" => crate::class::access_flags,
    "areNestMates" => |thread: Current, first: Ptr<Class>, second: Ptr<Class>| -> JavaResult<bool> {
        Ok(thread.nest_host(first)? == thread.nest_host(second)?)
    },
});

/// Whether a frame only passes a call on, for `Method.invoke` or a method handle, and so never counts as its caller.
pub fn is_reflection_frame(method: &Method) -> bool {
    let is_accessor = || method.class.lineage().any(|class| class.name == "jdk/internal/reflect/MethodAccessorImpl");
    let is_invoke = || method.name == "invoke" && method.class.name == "java/lang/reflect/Method";
    method.flags.contains(MethodFlags::LAMBDA_FORM)
        || method.class.loader.kind == LoaderKind::Boot && (is_invoke() || is_accessor())
}

fn caller_class(thread: Current) -> JavaResult<Option<Ptr<Class>>> {
    // The innermost frame is that of `getCallerClass` itself.
    let mut methods = thread.activations().skip(1).map(|activation| activation.method);
    if methods.next().is_some_and(|asking| !asking.flags.contains(MethodFlags::CALLER_SENSITIVE)) {
        return Err(thread.throw("java/lang/InternalError", "CallerSensitive annotation expected at frame 1"));
    }
    Ok(methods.find(|method| !is_reflection_frame(method)).map(|caller| caller.class))
}
