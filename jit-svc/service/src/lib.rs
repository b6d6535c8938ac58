//! The `craton-jit` process: one thread receives, one makes baseline code, and one optimizes.
//!
//! Invariant: every task gets exactly one result, and the process ends when the link does.

mod baseline;
mod gpu;
mod optimizer;
mod pipeline;
mod replay;

use std::os::fd::AsFd;
use std::sync::mpsc::channel;
use std::thread::Builder;

use anyhow::{Context, bail};
use craton_jit_protocol::{Jit, Request, Task};
use craton_layout::mapping::attach_metadata;
use craton_link::{LinkError, Rendezvous, accept};
pub use replay::replay;

/// Inlining recurses, and untouched stack costs nothing.
const OPTIMIZER_STACK_BYTES: usize = 64 << 20;

pub fn serve(rendezvous: Rendezvous) -> anyhow::Result<()> {
    match serve_link(rendezvous) {
        Err(error) if matches!(error.downcast_ref(), Some(LinkError::Disconnected)) => Ok(()),
        result => result,
    }
}

fn serve_link(rendezvous: Rendezvous) -> anyhow::Result<()> {
    let (descriptors, requests, replies) = accept::<Jit>(rendezvous)?;
    let metadata = descriptors.first().context("the link carries no metadata")?;
    attach_metadata(metadata.as_fd()).context("cannot map the metadata")?;
    let Request::Configure(settings) = requests.recv()? else { bail!("the first request holds no settings") };

    let (to_baseline, baseline_tasks) = channel();
    let (to_optimizer, optimizer_tasks) = channel();
    let (to_oracle, answers) = channel();
    let baseline_replies = replies.clone();
    Builder::new().name("jit-baseline".into()).spawn(move || baseline::run(&baseline_tasks, &baseline_replies))?;
    (Builder::new().name("jit-optimizer".into()).stack_size(OPTIMIZER_STACK_BYTES))
        .spawn(move || optimizer::run(settings, &optimizer_tasks, answers, &replies))?;

    // A worker ends only when the link has, which the next `recv` reports.
    let assign = |task, is_trial| match task {
        Task::Baseline(method) => _ = to_baseline.send(method),
        Task::Optimize { method, osr_bci } => _ = to_optimizer.send(optimizer::Job { method, osr_bci, is_trial }),
    };
    loop {
        match requests.recv()? {
            Request::Compile(tasks) => tasks.into_iter().for_each(|task| assign(task, false)),
            Request::Try(task) => assign(task, true),
            Request::Answers(values) => _ = to_oracle.send(values),
            Request::Configure(_) => bail!("the settings came twice"),
        }
    }
}
