//! Turns a freshly spawned process into the supervisor or a service.
//!
//! Invariant: afterwards it has its own name, shares no descriptor with the program, and is not the program's child.

use std::ffi::CString;
use std::fs;
use std::io;
use std::os::fd::RawFd;

use anyhow::Context;
use craton_link::control::SUPERVISOR_NAME;
use craton_link::{Rendezvous, ServiceKind};
use rustix::process::{Signal, set_parent_process_death_signal};

pub fn become_supervisor() -> anyhow::Result<()> {
    set_name(SUPERVISOR_NAME)?;
    close_inherited_descriptors().context("cannot close the program's descriptors")?;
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
    set_name(kind.process_name())?;
    // The supervisor has one thread, so this fires exactly when it dies. If it is dead already, the rendezvous or the
    // link is closed once the mutator is done with it.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // Best effort: the kernel should take a service, which is replaced, before it takes the program.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    Ok(Rendezvous::inherited()?)
}

fn set_name(name: &str) -> anyhow::Result<()> {
    Ok(rustix::thread::set_name(&CString::new(name)?)?)
}

/// The JDK opens files without `O_CLOEXEC`, and a pipe held open here would keep its reader waiting.
fn close_inherited_descriptors() -> io::Result<()> {
    let names = fs::read_dir("/proc/self/fd")?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    let descriptors = names.iter().filter_map(|name| name.to_str()?.parse::<RawFd>().ok());
    for descriptor in descriptors.filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns a descriptor yet. The folder's own is closed already, and gives `EBADF`.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
