//! The mutator's handle on its services: starts the supervisor on first need, and again whenever it dies.
//!
//! Invariant: nothing is started, and no descriptor or thread exists, until the first [`Services::connect`].

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use serde::Serialize;

use crate::control::{Backoff, HAS_WORKED, PacketSocket, SUPERVISOR_NAME};
use crate::handshake::offer;
use crate::keeper::Generation;
use crate::{Cause, Ledger, Link, LinkError, Service, ServiceKind, ServiceProcess, to_stderr};

/// How many instances in a row may die before taking a link until `connect` gives up.
const CONNECT_ATTEMPTS: usize = 10;

/// Clones share one supervisor.
#[derive(Clone, Debug, Default)]
pub struct Services(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    supervisor: Mutex<Supervisor>,
    supervisor_changed: Condvar,
    supervisor_ends: Mutex<[u64; Cause::ALL.len()]>,
    has_warned: AtomicBool,
    preparation: OnceLock<fn() -> io::Result<()>>,
    ledger: OnceLock<Arc<Ledger>>,
    /// The supervisor has been killed because a link took too long.
    is_overdue: AtomicBool,
    /// How many sound messages have come over the latest link of each kind.
    received: Mutex<[Arc<AtomicU64>; ServiceKind::ALL.len()]>,
}

/// The entry of one process under `services` in `--stats`.
#[derive(Debug, Serialize)]
pub struct Restarts {
    pub restarts: u64,
    pub causes: BTreeMap<&'static str, u64>,
}

impl Restarts {
    fn counting(ends: impl Fn(Cause) -> u64) -> Self {
        let causes = BTreeMap::from(Cause::ALL.map(|cause| (cause.name(), ends(cause))));
        Self { restarts: causes.values().sum(), causes }
    }
}

#[derive(Debug, Default)]
enum Supervisor {
    #[default]
    NotNeeded,
    Starting,
    Running {
        control: Arc<PacketSocket>,
        process: ServiceProcess,
    },
    /// The latest start failed; another follows after the back-off.
    Failed(String),
}

impl Services {
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `preparation` run before each link is made. It completes the shared memory that services read.
    pub fn prepare_with(&self, preparation: fn() -> io::Result<()>) {
        self.0.preparation.get_or_init(|| preparation);
    }

    /// Waits until a fresh instance of the service holds `fds`. An instance that took an earlier link is ended.
    ///
    /// This blocks for a process start at least, so only background threads call it. After an error, which is never
    /// `Disconnected`, a later call may still succeed.
    pub fn connect<S: Service>(&self, fds: &[BorrowedFd]) -> Result<Link<S>, LinkError> {
        self.0.preparation.get().map_or(Ok(()), |prepare| prepare()).map_err(LinkError::CannotStart)?;
        for _ in 0..CONNECT_ATTEMPTS {
            match self.connect_once::<S>(fds) {
                Err(LinkError::Disconnected) => {}
                result => return result,
            }
        }
        Err(LinkError::CannotStart(io::Error::other(format!("{} keeps dying", S::KIND.process_name()))))
    }

    /// Tells the user that a service cannot start. The cause is the same for all of them, so one line is enough.
    pub fn warn_once(&self, message: impl Display) {
        if !self.0.has_warned.swap(true, Ordering::Relaxed) {
            to_stderr!("craton: warning: {message}");
        }
    }

    /// The instances of the service that have ended, each of which another follows.
    pub fn restarts(&self, kind: ServiceKind) -> Restarts {
        Restarts::counting(|cause| self.0.ledger.get().map_or(0, |ledger| ledger.ends(kind, cause)))
    }

    pub fn supervisor_restarts(&self) -> Restarts {
        Restarts::counting(|cause| self.0.supervisor_ends.lock()[cause as usize])
    }

    /// Runs `list`, which reads the process table, while no supervisor is starting, and gives it the pid to leave out.
    ///
    /// The supervisor is the mutator's child only while it starts, or for good when the mutator is PID 1.
    pub fn listing_processes<T>(&self, list: impl FnOnce(Option<u32>) -> T) -> T {
        let supervisor = self.0.supervisor.lock();
        list(if let Supervisor::Running { process, .. } = &*supervisor { Some(process.pid()) } else { None })
    }

    fn connect_once<S: Service>(&self, fds: &[BorrowedFd]) -> Result<Link<S>, LinkError> {
        let (near, far) = PacketSocket::pair()?;
        let supervisor = self.send_to_supervisor(S::KIND, far)?;
        let ledger = Arc::clone(self.0.ledger.get().expect("a supervisor has had the ledger"));
        let link = match offer::<S>(&near, fds, ledger) {
            Err(LinkError::Broken(error)) if error.kind() == io::ErrorKind::TimedOut => {
                // Either it or the new instance hangs, and that ends both.
                self.0.is_overdue.store(true, Ordering::Relaxed);
                supervisor.kill();
                Err(LinkError::Disconnected)
            }
            result => result,
        }?;
        self.0.received.lock()[S::KIND as usize] = Arc::clone(&link.replies.received);
        Ok(link)
    }

    /// Gives the supervisor that has got the request.
    fn send_to_supervisor(&self, kind: ServiceKind, handshake: PacketSocket) -> Result<ServiceProcess, LinkError> {
        let has_worked = std::mem::take(&mut self.0.received.lock()[kind as usize]).load(Ordering::Relaxed) > 0;
        let word = kind as u32 | if has_worked { HAS_WORKED } else { 0 };
        let mut dead = None;
        loop {
            let (control, process) = self.running_supervisor(dead.as_ref()).map_err(LinkError::CannotStart)?;
            match control.send(word, &[handshake.0.as_fd()]).map_err(LinkError::from) {
                Err(LinkError::Disconnected) => dead = Some(control),
                result => return result.map(|()| process),
            }
        }
    }

    /// A supervisor whose control socket is not `dead`.
    fn running_supervisor(&self, dead: Option<&Arc<PacketSocket>>) -> io::Result<(Arc<PacketSocket>, ServiceProcess)> {
        let mut supervisor = self.0.supervisor.lock();
        loop {
            match &*supervisor {
                Supervisor::NotNeeded => {
                    let shared = Arc::clone(&self.0);
                    thread::Builder::new().name("Service keeper".into()).spawn(move || shared.keep_supervisor())?;
                    *supervisor = Supervisor::Starting;
                }
                Supervisor::Running { control, process } if dead.is_none_or(|dead| !Arc::ptr_eq(dead, control)) => {
                    return Ok((Arc::clone(control), process.clone()));
                }
                Supervisor::Failed(reason) => return Err(io::Error::other(reason.clone())),
                _ => self.0.supervisor_changed.wait(&mut supervisor),
            }
        }
    }
}

impl Shared {
    /// Keeps one supervisor alive.
    fn keep_supervisor(&self) -> ! {
        let (mut backoff, mut stillborn) = (Backoff::default(), 0);
        loop {
            let started = Instant::now();
            let mut supervisor = self.supervisor.lock();
            match self.ledger().and_then(|ledger| Ok((ledger, Generation::start(ledger)?))) {
                Ok((ledger, (generation, control))) => {
                    *supervisor =
                        Supervisor::Running { control: Arc::new(control), process: generation.process.clone() };
                    drop(supervisor);
                    self.supervisor_changed.notify_all();
                    let seen = generation.attend();
                    let cause = if self.is_overdue.swap(false, Ordering::Relaxed) { Cause::Hung } else { seen };
                    *self.supervisor.lock() = Supervisor::Starting;
                    ledger.note_orphans();
                    self.supervisor_ends.lock()[cause as usize] += 1;
                    stillborn = 0;
                }
                // It did start, so the next may live.
                Err(error) if has_died(&error) && stillborn < CONNECT_ATTEMPTS => {
                    drop(supervisor);
                    let cause = if error.kind() == io::ErrorKind::TimedOut { Cause::Hung } else { Cause::Killed };
                    self.supervisor_ends.lock()[cause as usize] += 1;
                    stillborn += 1;
                }
                Err(error) => {
                    *supervisor = Supervisor::Failed(format!("{SUPERVISOR_NAME}: {error}"));
                    drop(supervisor);
                    self.supervisor_changed.notify_all();
                }
            }
            thread::sleep(backoff.delay(started));
        }
    }

    fn ledger(&self) -> io::Result<&Arc<Ledger>> {
        match self.ledger.get() {
            Some(ledger) => Ok(ledger),
            None => Ledger::create().map(|ledger| self.ledger.get_or_init(|| Arc::new(ledger))),
        }
    }
}

fn has_died(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset | io::ErrorKind::TimedOut)
}
