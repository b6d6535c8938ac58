//! Closes a shared `Arena` safely: its memory is freed only once no access to it can be under way.

use std::time::{Duration, Instant};

use craton_layout::MethodFlags;
use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, Thread};

/// How far below the top of a stack a `@Scoped` frame can be; the JDK promises this bound.
const SCOPED_DEPTH: usize = 10;
const RETRY_AFTER: Duration = Duration::from_micros(20);
/// How long optimized code has to get out by itself, which saves compiling it again.
const PATIENCE: Duration = Duration::from_millis(2);

pub const ACCESS: NativeClass = natives!("jdk/internal/misc/ScopedMemoryAccess" {
    "registerNatives" => |_: &Thread| (),
    "closeScope0" => close_scope,
});

/// The session is marked closed already, so an access that starts later fails its check. This waits until it has
/// seen every other thread outside a scoped method, and outside optimized code that may have hoisted the check.
fn close_scope(thread: &'static Thread, _: Handle, _session: Handle, _error: Handle) {
    let is_accessing = |other: &Thread| {
        let mut innermost = other.activations().take(SCOPED_DEPTH);
        other.running_scoped_code().is_some() || innermost.any(|frame| frame.method.flags.contains(MethodFlags::SCOPED))
    };
    let mut unseen = thread.stop_the_world(|threads| {
        threads.iter().copied().filter(|&other| !std::ptr::eq(other, thread) && is_accessing(other)).collect::<Vec<_>>()
    });
    let start = Instant::now();
    while !unseen.is_empty() {
        thread.blocked(|| std::thread::sleep(RETRY_AFTER));
        let loops = thread.stop_the_world(|_| {
            unseen.retain(|other| is_accessing(other));
            unseen.iter().filter_map(|other| other.running_scoped_code()).collect::<Vec<_>>()
        });
        if start.elapsed() > PATIENCE {
            loops.into_iter().for_each(|code| thread.invalidate(code));
        }
    }
}
