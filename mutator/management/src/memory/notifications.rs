//! The thread that calls the beans' listeners, as a pause can run no Java code.

use std::sync::OnceLock;
use std::sync::mpsc::{SyncSender, sync_channel};

use craton_runtime::{JavaResult, Thread, Value};

/// Beyond this many, notifications are dropped: a listener that blocks must not hold up a pause or fill the memory.
const MOST_PENDING: usize = 4096;

type Notification = Box<dyn FnOnce(&'static Thread) -> JavaResult<Value> + Send>;

static QUEUE: OnceLock<SyncSender<Notification>> = OnceLock::new();

/// Does nothing the second time.
pub fn start(thread: &'static Thread) -> JavaResult<()> {
    let (sender, receiver) = sync_channel(MOST_PENDING);
    if QUEUE.set(sender).is_err() {
        return Ok(());
    }
    thread.spawn_java("Notification Thread", move |thread| {
        while let Ok(notification) = thread.blocked(|| receiver.recv()) {
            // A listener that throws does not stop later notifications.
            thread.scope(|| notification(thread).map_or_else(|thrown| _ = thread.catch(thrown), drop));
        }
    })
}

pub fn post(notification: impl FnOnce(&'static Thread) -> JavaResult<Value> + Send + 'static) {
    let _ = QUEUE.get().map(|queue| queue.try_send(Box::new(notification)));
}
