//! Starts one supervisor, and stays with it until it has ended.
//!
//! Invariant: the supervisor and its services form a process group that the kernel kills when the *lifeline*, a pipe
//! whose writing end only the mutator has, closes. So they end with the mutator even if stopped or looping.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::control::{PacketSocket, SUPERVISOR_NAME, is_readable, own_executable, own_pidfd};
use crate::handshake::{PATIENCE, WAIT};
use crate::{Cause, Ledger, ServiceProcess};

/// The supervisor is not our child, so nothing reports that it has been stopped.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// From `<asm-generic/fcntl.h>`.
const F_SETSIG: i32 = 10;

pub(crate) struct Generation {
    pub process: ServiceProcess,
    /// What the supervisor and its services print.
    output: PipeReader,
    lifeline: PipeWriter,
}

impl Generation {
    /// Also gives the control socket.
    pub fn start(ledger: &Ledger) -> io::Result<(Self, PacketSocket)> {
        let (control, far) = PacketSocket::pair()?;
        let (far_lifeline, lifeline) = io::pipe()?;
        control.send(0, &[own_pidfd()?.as_fd(), ledger.0.as_fd(), far_lifeline.as_fd()])?;
        let (output, far_output) = io::pipe()?;
        let mut child = own_executable(SUPERVISOR_NAME, far)
            .stdout(far_output.try_clone()?)
            .stderr(far_output)
            .process_group(0)
            .spawn()?;
        let process = kill_group_on_close(far_lifeline.as_fd(), &child).and_then(|()| introduction(&control, &child));
        if process.is_err() {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        }
        // The child has forked the supervisor, and has nothing left to do. These fail only where `SIGCHLD` is ignored,
        // and then there is nothing to collect.
        let _ = child.kill();
        let _ = child.wait();
        Ok((Self { process: process?, output, lifeline }, control))
    }

    /// Copies the output to standard error until the supervisor and its services are dead.
    pub fn attend(mut self) -> Cause {
        let mut buffer = [0; 4096];
        let cause = loop {
            if !is_readable(self.output.as_fd(), LOOK_INTERVAL) {
                match () {
                    () if self.process.has_ended() => break Cause::Killed,
                    () if self.process.is_stopped() => break Cause::Stopped,
                    () => continue,
                }
            }
            match self.output.read(&mut buffer) {
                // A closed standard error must not block the services, so what it refuses is dropped.
                Ok(length @ 1..) => drop(io::stderr().write_all(&buffer[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break Cause::Killed,
            }
        };
        drop(self.lifeline);
        self.process.reap();
        cause
    }
}

fn introduction(control: &PacketSocket, leader: &Child) -> io::Result<ServiceProcess> {
    for _ in 0..PATIENCE {
        if is_readable(control.0.as_fd(), WAIT) {
            return ServiceProcess::from_introduction(control.recv()?, None);
        }
        // The leader has not been collected, so its number still means this group.
        let _ = kill_process_group(Pid::from_child(leader), Signal::CONT);
    }
    Err(io::ErrorKind::TimedOut.into())
}

/// Nothing is ever written to the pipe, so its only event is the closing of the other end.
fn kill_group_on_close(pipe: BorrowedFd<'_>, leader: &Child) -> io::Result<()> {
    let settings =
        [(libc::F_SETOWN, -leader.id().cast_signed()), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)];
    for (command, value) in settings {
        // SAFETY: the descriptor is open, and each of these commands takes an integer.
        if unsafe { libc::fcntl(pipe.as_raw_fd(), command, value) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
