//! Turns a freshly spawned process into the supervisor or a service.
//!
//! Invariant: afterwards it has its own name, shares no descriptor with the program, and is not the program's child.

use std::ffi::CString;
use std::{fs, io};

use anyhow::Context;
use craton_link::control::SUPERVISOR_NAME;
use craton_link::{Rendezvous, ServiceKind};
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::confinement;

/// A process dies of these only when it is at fault; see `die`.
pub const FAULT_SIGNALS: [i32; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];

pub fn become_supervisor() -> anyhow::Result<()> {
    // SAFETY: this is the first thing that the process does.
    unsafe { craton_link::close_inherited_descriptors() }.context("cannot close the program's descriptors")?;
    take_role(SUPERVISOR_NAME)?;
    confinement::limit_memory()?;
    // SAFETY: the process has one thread, so the child may go on with any code. The parent has nothing to flush.
    // An ignored `SIGCHLD`, which is inherited, would free a service's pid before its pidfd is open.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()).context("cannot fork"),
            0 => Ok(()),
            _ => libc::_exit(0),
        }
    }
}

pub fn become_service(kind: ServiceKind) -> anyhow::Result<Rendezvous> {
    take_role(kind.process_name())?;
    // The supervisor has one thread, so this fires exactly when it dies. If it is dead already, the rendezvous or the
    // link is closed once the mutator is done with it.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // Best effort: the kernel should take a service, which is replaced, before it takes the program.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    // Where the kernel has no filters, the service is still apart from the program, and cannot write its memory.
    let _ = confinement::filter_system_calls();
    Ok(Rendezvous::inherited()?)
}

fn take_role(name: &'static str) -> anyhow::Result<()> {
    rustix::thread::set_name(&CString::new(name)?)?;
    std::panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        // One write keeps the line whole.
        let line = format!("{name}: panicked at {place}: {}\n", panic.payload_as_str().unwrap_or_default());
        eprint!("{line}");
    }));
    // SAFETY: all zeros is an empty set and a valid action, and `die` makes only calls that are safe in a handler.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        // The spawning thread may have had signals blocked.
        libc::sigprocmask(libc::SIG_SETMASK, &action.sa_mask, std::ptr::null_mut());
        action.sa_sigaction = die as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND | libc::SA_NODEFER;
        for signal in FAULT_SIGNALS {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    craton_faults::open_plan(name);
    craton_faults::point("start");
    Ok(())
}

/// Dies of `signal` if this process has caused it, and as if killed if another has sent it.
extern "C" fn die(signal: i32, info: &libc::siginfo_t, _context: *mut libc::c_void) {
    // SAFETY: a signal with such a code has a sender. The default action of `signal` is back in place.
    unsafe {
        let is_from_outside = info.si_code <= 0 && info.si_pid() != libc::getpid();
        libc::raise(if is_from_outside { libc::SIGKILL } else { signal });
    }
}
