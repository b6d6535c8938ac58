//! The life of one kind of service: start, hand over a link, notice death, back off, start again.
//!
//! Invariant: at most one instance of a kind exists, and an instance is offered at most one link.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::Instant;

use craton_link::control::{Backoff, PacketSocket, own_executable};
use craton_link::{Cause, Ledger, ServiceKind};
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use rustix::process::{Pid, PidfdFlags, WaitId, WaitIdOptions, pidfd_open, waitid};

use crate::process::FAULT_SIGNALS;

pub struct Slot {
    kind: ServiceKind,
    state: State,
    backoff: Backoff,
    /// The handshake socket of a mutator that waits for the next instance.
    waiting: Option<PacketSocket>,
}

enum State {
    StartsAt(Instant),
    Running(Instance),
}

struct Instance {
    child: Child,
    /// Wakes the event loop when the child dies.
    pidfd: OwnedFd,
    started: Instant,
    /// What a death by `SIGKILL` counts as.
    killed_as: Cause,
    /// `None` once the instance has been offered a link.
    rendezvous: Option<PacketSocket>,
}

impl Slot {
    pub fn new(kind: ServiceKind) -> Self {
        Self { kind, state: State::StartsAt(Instant::now()), backoff: Backoff::default(), waiting: None }
    }

    /// Notes that the mutator wants a link. The next [`Slot::advance`] acts on it.
    pub fn request_link(&mut self, handshake: PacketSocket, has_worked: bool) {
        self.waiting = Some(handshake);
        if has_worked {
            self.backoff = Backoff::default();
            if let State::StartsAt(time) = &mut self.state {
                *time = Instant::now();
            }
        }
    }

    /// When `advance` has to run even if no descriptor is ready.
    pub fn deadline(&self) -> Option<Instant> {
        match self.state {
            State::StartsAt(time) => Some(time),
            State::Running(_) => None,
        }
    }

    /// Takes every step that is due, without blocking.
    pub fn advance(&mut self, registry: &Registry, ledger: &Ledger) -> io::Result<()> {
        if let State::Running(instance) = &mut self.state
            && let Some(cause) = instance.end()?
        {
            ledger.note_end(self.kind, instance.child.id(), cause);
            self.state = State::StartsAt(Instant::now() + self.backoff.delay(instance.started));
        }
        if self.deadline().is_some_and(|time| time <= Instant::now()) {
            self.start(registry, ledger);
        }
        if let (State::Running(instance), Some(handshake)) = (&mut self.state, &self.waiting) {
            craton_faults::point("offer");
            match instance.rendezvous.take().map(|rendezvous| rendezvous.send(0, &[handshake.0.as_fd()])) {
                Some(Ok(())) => self.waiting = None,
                // The mutator has given up on this instance, or it is dying anyway.
                _ => instance.child.kill()?,
            }
        }
        Ok(())
    }

    fn start(&mut self, registry: &Registry, ledger: &Ledger) {
        self.state = match Instance::spawn(self.kind, registry) {
            Ok(instance) => {
                ledger.note_start(self.kind);
                craton_faults::point("spawn");
                State::Running(instance)
            }
            Err(error) => {
                if let Some(handshake) = self.waiting.take() {
                    // A mutator that no longer listens needs no answer.
                    let _ = handshake.send(error.raw_os_error().unwrap_or(libc::EIO).cast_unsigned(), &[]);
                }
                let now = Instant::now();
                State::StartsAt(now + self.backoff.delay(now))
            }
        };
    }
}

impl Instance {
    fn spawn(kind: ServiceKind, registry: &Registry) -> io::Result<Self> {
        let (rendezvous, far) = PacketSocket::pair()?;
        let mut child = own_executable(kind.process_name(), far).spawn()?;
        let pidfd = watch(&child, registry).inspect_err(|_| stop(&mut child))?;
        Ok(Self { child, pidfd, killed_as: Cause::Killed, started: Instant::now(), rendezvous: Some(rendezvous) })
    }

    /// Why the instance has ended, if it has. One that is stopped is killed, as nobody may ever continue it.
    fn end(&mut self) -> io::Result<Option<Cause>> {
        let stops = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
        if waitid(WaitId::PidFd(self.pidfd.as_fd()), stops).is_ok_and(|status| status.is_some()) {
            self.killed_as = Cause::Stopped;
            self.child.kill()?;
        }
        Ok(self.child.try_wait()?.map(|status| match status.signal() {
            // A service returns when the mutator drops its link.
            None if status.success() => Cause::Replaced,
            Some(signal) if !FAULT_SIGNALS.contains(&signal) => self.killed_as,
            _ => Cause::Crashed,
        }))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        stop(&mut self.child);
    }
}

fn watch(child: &Child, registry: &Registry) -> io::Result<OwnedFd> {
    let pidfd = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
    registry.register(&mut SourceFd(&pidfd.as_raw_fd()), Token(0), Interest::READABLE)?;
    Ok(pidfd)
}

fn stop(child: &mut Child) {
    // Neither call can fail on a child of ours, dead or alive.
    let _ = child.kill();
    let _ = child.wait();
}
