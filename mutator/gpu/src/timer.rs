//! Times the loops that stay on the CPU. Compiled code stops the timer where the loop ends, and the thread's next
//! attempt at a launch reads it. A loop that is short enough to feel such attempts gets a rest from them.

use std::cell::Cell;
use std::time::Duration;

use craton_gpu_protocol::{Digest, MAX_REST, TIMER_ARMED};
use craton_leaves::nano_time;
use craton_runtime::Thread;

use crate::cost::Size;
use crate::records;

/// A rest lasts about this long: hundreds of attempts, and less than any loop that could be worth a launch.
const REST_NANOS: i64 = 100_000;

thread_local! {
    static STARTED: Cell<Option<(Digest, Size, i64)>> = const { Cell::new(None) };
}

pub fn start(thread: &Thread, kernel: Digest, size: Size) {
    thread.block.loop_timer.set(TIMER_ARMED);
    STARTED.set(Some((kernel, size, nano_time())));
}

/// A loop that has thrown or deoptimized has left no time.
pub fn read(thread: &Thread) {
    let end = thread.block.loop_timer.replace(0);
    if let Some((kernel, size, start)) = STARTED.take().filter(|started| end > started.2) {
        records::of(kernel).lock().model.ran_on_cpu(size, Duration::from_nanos(end.abs_diff(start)));
        let (key, calls) = (kernel.rest_key((size.iterations as u32).leading_zeros()), REST_NANOS / (end - start));
        thread.block.loop_rests[kernel.rest_slot()].set(key + calls.min(MAX_REST));
    }
}
