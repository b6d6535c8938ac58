//! Starts one supervisor, and stays with it until it has ended.
//!
//! Invariant: the supervisor and its services form a process group that the kernel kills when the *lifeline*, a pipe
//! whose writing end only the mutator has, closes. So they end with the mutator even if stopped or looping.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::control::{PacketSocket, SUPERVISOR_NAME, is_readable, own_executable, own_pidfd};
use crate::handshake::{PATIENCE, WAIT};
use crate::{Cause, Ledger, ServiceProcess, Watchdog};

/// From `<asm-generic/fcntl.h>`.
const F_SETSIG: i32 = 10;

pub(crate) struct Generation {
    pub process: ServiceProcess,
    /// What the supervisor and its services print.
    output: PipeReader,
    lifeline: PipeWriter,
    group: Pid,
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
        Ok((Self { process: process?, output, lifeline, group: Pid::from_child(&child) }, control))
    }

    /// Copies the output to standard error until the supervisor and its services are dead.
    pub fn attend(mut self) -> Cause {
        let (mut buffer, mut watchdog) = ([0; 4096], Watchdog::default());
        let cause = loop {
            // The supervisor is not our child, so nothing reports that it has been stopped.
            if !is_readable(self.output.as_fd(), Watchdog::INTERVAL) {
                match self.process.state() {
                    _ if self.process.has_ended() => break Cause::Killed,
                    Some('T') => break Cause::Stopped,
                    // A healthy one sleeps nearly all the time.
                    Some('S') => watchdog = Watchdog::default(),
                    _ if watchdog.is_hung(&self.process) => break Cause::Hung,
                    _ => {}
                }
                continue;
            }
            match self.output.read(&mut buffer) {
                // A closed standard error must not block the services, so what it refuses is dropped.
                Ok(length @ 1..) => drop(io::stderr().write_all(&buffer[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break Cause::Killed,
            }
        };
        drop(self.lifeline);
        // PID 1 adopts the supervisor, and then its services. While they are uncollected, the number means this group.
        if self.process.end_and_tell_if_child() {
            while retry_on_intr(|| waitid(WaitId::Pgid(Some(self.group)), WaitIdOptions::EXITED)).is_ok() {}
        }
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
