//! The mutator's hold on one instance of a service, or of the supervisor.
//!
//! Invariant: signals go through a pidfd, so they never reach another process.

use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Signal, WaitId, WaitIdOptions, pidfd_send_signal, waitid};

use crate::control::{Packet, is_readable};
use crate::{Cause, Ledger, LinkError, ServiceKind};

#[derive(Clone, Debug)]
pub struct ServiceProcess {
    pid: u32,
    pidfd: Arc<OwnedFd>,
    /// `None` for the supervisor.
    account: Option<(ServiceKind, Arc<Ledger>)>,
}

impl ServiceProcess {
    pub(crate) fn from_introduction(packet: Packet, account: Option<(ServiceKind, Arc<Ledger>)>) -> io::Result<Self> {
        let pid = packet.word;
        let [pidfd] = packet.exactly()?;
        Ok(Self { pid, pidfd: Arc::new(pidfd), account })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Ends the instance without waiting, which fails any blocked send or receive. The supervisor starts another.
    pub fn end(&self, cause: Cause) {
        if let Some((kind, ledger)) = &self.account {
            ledger.note_verdict(*kind, self.pid, cause);
        }
        self.kill();
    }

    /// Ends the instance after its link has failed with `error`.
    pub fn end_after(&self, error: &LinkError) {
        match error {
            LinkError::Broken(error) if error.kind() == io::ErrorKind::InvalidData => self.end(Cause::BadReply),
            LinkError::Broken(error) if matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock) => {
                self.end(Cause::Hung);
            }
            // A process that is on its way out keeps its own cause.
            _ => self.end(Cause::Killed),
        }
    }

    /// Why the instance ended. That is known once its successor has taken a link.
    pub fn cause_of_end(&self) -> Cause {
        self.account.as_ref().and_then(|(kind, ledger)| ledger.last_end(*kind, self.pid)).unwrap_or(Cause::Killed)
    }

    pub fn kill(&self) {
        // The only possible failure is that it has ended already.
        let _ = pidfd_send_signal(&self.pidfd, Signal::KILL);
    }

    /// If it has become our child, as an orphan does to PID 1, this also waits for its end. It collects no status.
    pub(crate) fn end_and_tell_if_child(&self) -> bool {
        self.kill();
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        retry_on_intr(|| waitid(WaitId::PidFd(self.pidfd.as_fd()), options)).is_ok()
    }

    pub(crate) fn has_ended(&self) -> bool {
        is_readable(self.pidfd.as_fd(), Duration::ZERO)
    }

    /// As `ps` shows it: `S` if asleep, and `T` if stopped by a signal and not by a debugger.
    pub(crate) fn state(&self) -> Option<char> {
        state_of(Path::new(&format!("/proc/{}", self.pid)))
    }

    /// Whether no thread runs, or waits for a processor, a disk or a debugger.
    pub(crate) fn is_asleep(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid));
        threads.is_ok_and(|threads| threads.flatten().all(|thread| matches!(state_of(&thread.path()), Some('S' | 'T'))))
    }

    pub(crate) fn processor_time(&self) -> Option<Duration> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: both calls only write to the places that they are given.
        let is_known = unsafe {
            libc::clock_getcpuclockid(self.pid.cast_signed(), &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// The letter that follows the name in the `stat` of a process or thread.
fn state_of(folder: &Path) -> Option<char> {
    fs::read_to_string(folder.join("stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}
