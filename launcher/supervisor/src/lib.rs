//! The `craton-super` process, and the start of each service process.
//!
//! Invariant: the supervisor ends when the mutator does, and a service ends when the supervisor does, however either
//! dies.

mod confinement;
mod event_loop;
mod process;
mod slot;

use std::process::ExitCode;

use craton_link::control::SUPERVISOR_NAME;
use craton_link::{LinkError, Rendezvous, ServiceKind};

/// Runs this process as the supervisor or a service, if its `argv[0]` names one. `serve` is a service's main function.
///
/// The caller must not have started a thread or opened a descriptor.
pub fn run_if_spawned(serve: impl FnOnce(ServiceKind, Rendezvous) -> anyhow::Result<()>) -> Option<ExitCode> {
    let role = std::env::args_os().next()?;
    let (name, result) = if role == SUPERVISOR_NAME {
        (SUPERVISOR_NAME, process::become_supervisor().and_then(|()| event_loop::run()))
    } else {
        let kind = ServiceKind::ALL.into_iter().find(|kind| role == kind.process_name())?;
        (kind.process_name(), process::become_service(kind).and_then(|rendezvous| serve(kind, rendezvous)))
    };
    Some(match result {
        Err(error) if !matches!(error.downcast_ref(), Some(LinkError::Disconnected)) => {
            eprintln!("{name}: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    })
}
