//! The natives of continuations and virtual threads.

use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, JavaResult, Pinned, Thread};

pub const SUPPORT: NativeClass = natives!("jdk/internal/vm/ContinuationSupport" {
    "isSupported0" => |_: &Thread| true,
});

pub const CONTINUATION: NativeClass = natives!("jdk/internal/vm/Continuation" {
    "registerNatives" => |_: &Thread| (),
    "enterSpecial" => |thread: &'static Thread, continuation: Handle, is_started: bool, _: bool| {
        thread.enter_continuation(continuation, is_started)
    },
    "doYield" => |thread: &'static Thread| thread.yield_continuation().map(reason),
    "isPinned0" => |thread: &'static Thread, _: Option<Handle>| reason(thread.continuation_pinned()),
    "pin" => |thread: &'static Thread| pin(thread, 1, "Pin overflow"),
    "unpin" => |thread: &'static Thread| pin(thread, -1, "Not pinned"),
});

/// The notifications are for JVMTI and flight recording, which are absent.
pub const VIRTUAL_THREAD: NativeClass = natives!("java/lang/VirtualThread" {
    "registerNatives" => |_: &Thread| (),
    "takeVirtualThreadListToUnblock" => |thread: &'static Thread| thread.take_unblocked_virtual_threads(),
    "notifyJvmtiStart" => |_: &Thread, _: Handle| (),
    "notifyJvmtiEnd" => |_: &Thread, _: Handle| (),
    "notifyJvmtiMount" => |_: &Thread, _: Handle, _: bool| (),
    "notifyJvmtiUnmount" => |_: &Thread, _: Handle, _: bool| (),
    "notifyJvmtiDisableSuspend" => |_: &Thread, _: bool| (),
    "postPinnedEvent" => |_: &Thread, _: Option<Handle>| (),
});

fn reason(pinned: Option<Pinned>) -> i32 {
    pinned.map_or(0, |pinned| pinned as i32)
}

fn pin(thread: &Thread, change: i32, failure: &str) -> JavaResult<()> {
    if thread.pin_continuation(change) { Ok(()) } else { Err(thread.throw("java/lang/IllegalStateException", failure)) }
}
