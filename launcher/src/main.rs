//! The `craton` executable.

use std::process::ExitCode;

use craton_link::{ServiceKind, Services};
use craton_options::{LaunchMode, Program, VmOptions};

fn main() -> ExitCode {
    let served = craton_supervisor::run_if_spawned(|kind, rendezvous| match kind {
        ServiceKind::Jit => craton_jit::serve(rendezvous),
        ServiceKind::Gc => craton_collector::serve(rendezvous),
    });
    if let Some(status) = served {
        return status;
    }
    let mut args = std::env::args_os().skip(2);
    let what = args.next().unwrap_or_default().to_string_lossy().into_owned();
    let program = Some(Program { mode: LaunchMode::Class, what, arguments: args.collect(), dry_run: false });
    craton_boot::run(VmOptions { program, ..VmOptions::default() }, Services::new())
}
