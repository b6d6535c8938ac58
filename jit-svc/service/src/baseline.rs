//! The thread that makes baseline code, in the order of the requests.

use std::sync::mpsc::Receiver;
use std::time::Instant;

use craton_jit_protocol::{Effort, Reply, Task};
use craton_layout::{Method, Ptr};
use craton_link::{LinkError, Sender};

/// Methods that wait together share a reply, up to about a millisecond's worth.
const MAX_BATCH: usize = 32;

pub fn run(tasks: &Receiver<Ptr<Method>>, replies: &Sender<Reply>) -> Result<(), LinkError> {
    for first in tasks {
        let batch = std::iter::once(first).chain(tasks.try_iter()).take(MAX_BATCH);
        let batch = batch.inspect(|method| _ = craton_faults::point_of("baseline", method));
        let compile = |method| (Task::Baseline(method), craton_templates::compile_baseline(method).map(Into::into));
        let start = Instant::now();
        let results = batch.map(compile).collect();
        replies.send(Reply::Finished(results, Effort { elapsed: start.elapsed(), ..Effort::default() }))?;
    }
    Ok(())
}
