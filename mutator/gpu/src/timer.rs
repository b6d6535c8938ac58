//! Times the loops that stay on the CPU. Compiled code stops the timer where the loop ends, and the thread's next
//! attempt at a launch reads it.

use std::cell::Cell;
use std::time::Duration;

use craton_gpu_protocol::TIMER_ARMED;
use craton_leaves::nano_time;
use craton_runtime::Thread;
use parking_lot::Mutex;

use crate::cost::Size;
use crate::records::Record;

thread_local! {
    static STARTED: Cell<Option<(&'static Mutex<Record>, Size, i64)>> = const { Cell::new(None) };
}

pub fn start(thread: &Thread, record: &'static Mutex<Record>, size: Size) {
    thread.block.loop_timer.set(TIMER_ARMED);
    STARTED.set(Some((record, size, nano_time())));
}

/// A loop that has thrown or deoptimized has left no time.
pub fn read(thread: &Thread) {
    let end = thread.block.loop_timer.replace(0);
    if let Some((record, size, start)) = STARTED.take().filter(|started| end > started.2) {
        record.lock().model.ran_on_cpu(size, Duration::from_nanos(end.abs_diff(start)));
    }
}
