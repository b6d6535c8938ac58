//! Closes a shared `Arena` safely: its memory is freed only once no access to it can be under way.

use craton_layout::MethodFlags;
use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, Thread};

/// How far below the top of a stack a `@Scoped` frame can be; the JDK promises this bound.
const SCOPED_DEPTH: usize = 10;

pub const ACCESS: NativeClass = natives!("jdk/internal/misc/ScopedMemoryAccess" {
    "registerNatives" => |_: &Thread| (),
    "closeScope0" => close_scope,
});

/// The session is marked closed already, so an access that starts later fails its check. This waits until it has
/// seen every other thread outside a scoped method.
fn close_scope(thread: &'static Thread, _: Handle, _session: Handle, _error: Handle) {
    let is_accessing = |other: &'static Thread| {
        let mut innermost = other.activations().take(SCOPED_DEPTH);
        !std::ptr::eq(other, thread) && innermost.any(|frame| frame.method.flags.contains(MethodFlags::SCOPED))
    };
    let mut unseen: Option<Vec<*const Thread>> = None;
    while unseen.as_ref().is_none_or(|threads| !threads.is_empty()) {
        if unseen.is_some() {
            thread.blocked(|| std::thread::sleep(std::time::Duration::from_micros(20)));
        }
        unseen = Some(thread.stop_the_world(|threads| {
            let still_accessing = threads.iter().filter(|&&other| is_accessing(other)).map(|&other| other as *const _);
            still_accessing.filter(|other| unseen.as_ref().is_none_or(|threads| threads.contains(other))).collect()
        }));
    }
}
