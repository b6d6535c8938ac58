//! The mutator's handle on its services: starts the supervisor on first need, and again whenever it dies.
//!
//! Invariant: nothing is started, and no descriptor or thread exists, until the first [`Services::connect`].

use std::fmt::Display;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::control::{Backoff, PacketSocket, SUPERVISOR_NAME, StartCounts, own_executable, own_pidfd};
use crate::handshake::offer;
use crate::{Link, LinkError, Service, ServiceKind, ServiceProcess};

/// How many instances in a row may die before taking a link until `connect` gives up.
const CONNECT_ATTEMPTS: usize = 10;

/// Clones share one supervisor.
#[derive(Clone, Debug, Default)]
pub struct Services(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    supervisor: Mutex<Supervisor>,
    supervisor_changed: Condvar,
    supervisor_starts: AtomicU64,
    has_warned: AtomicBool,
    service_starts: OnceLock<StartCounts>,
    /// The instance of each kind that took the latest link.
    linked: Mutex<[Option<ServiceProcess>; ServiceKind::ALL.len()]>,
}

#[derive(Debug, Default)]
enum Supervisor {
    #[default]
    NotNeeded,
    Starting,
    Running {
        control: Arc<PacketSocket>,
        pid: u32,
    },
    /// The latest start failed; another follows after the back-off.
    Failed(String),
}

impl Services {
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until a fresh instance of the service holds `fds`. An instance that took an earlier link is ended.
    ///
    /// This blocks for a process start at least, so only background threads call it. After an error, which is never
    /// `Disconnected`, a later call may still succeed.
    pub fn connect<S: Service>(&self, fds: &[BorrowedFd]) -> Result<Link<S>, LinkError> {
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
            eprintln!("craton: warning: {message}");
        }
    }

    /// How many instances of the service followed the first.
    pub fn restarts(&self, kind: ServiceKind) -> u64 {
        self.0.service_starts.get().map_or(0, |starts| starts.get(kind).saturating_sub(1))
    }

    pub fn supervisor_restarts(&self) -> u64 {
        self.0.supervisor_starts.load(Ordering::Relaxed).saturating_sub(1)
    }

    /// Runs `list`, which reads the process table, while no supervisor is starting, and gives it the pid to leave out.
    ///
    /// The supervisor is the mutator's child only while it starts, or for good when the mutator is PID 1.
    pub fn listing_processes<T>(&self, list: impl FnOnce(Option<u32>) -> T) -> T {
        let supervisor = self.0.supervisor.lock();
        list(if let Supervisor::Running { pid, .. } = *supervisor { Some(pid) } else { None })
    }

    fn connect_once<S: Service>(&self, fds: &[BorrowedFd]) -> Result<Link<S>, LinkError> {
        let (near, far) = PacketSocket::pair()?;
        self.send_to_supervisor(S::KIND, far)?;
        let link = offer::<S>(&near, fds)?;
        let replaced = self.0.linked.lock()[S::KIND as usize].replace(link.process.clone());
        replaced.inspect(ServiceProcess::reap);
        Ok(link)
    }

    fn send_to_supervisor(&self, kind: ServiceKind, handshake: PacketSocket) -> Result<(), LinkError> {
        let mut dead = None;
        loop {
            let control = self.running_supervisor(dead.as_ref()).map_err(LinkError::CannotStart)?;
            match control.send(kind as u32, &[handshake.0.as_fd()]).map_err(LinkError::from) {
                Err(LinkError::Disconnected) => dead = Some(control),
                result => return result,
            }
        }
    }

    /// The control socket of a supervisor other than `dead`.
    fn running_supervisor(&self, dead: Option<&Arc<PacketSocket>>) -> io::Result<Arc<PacketSocket>> {
        let mut supervisor = self.0.supervisor.lock();
        loop {
            match &*supervisor {
                Supervisor::NotNeeded => {
                    let shared = Arc::clone(&self.0);
                    thread::Builder::new().name("Service keeper".into()).spawn(move || shared.keep_supervisor())?;
                    *supervisor = Supervisor::Starting;
                }
                Supervisor::Running { control, .. } if dead.is_none_or(|dead| !Arc::ptr_eq(dead, control)) => {
                    return Ok(Arc::clone(control));
                }
                Supervisor::Failed(reason) => return Err(io::Error::other(reason.clone())),
                _ => self.0.supervisor_changed.wait(&mut supervisor),
            }
        }
    }
}

impl Shared {
    /// Keeps one supervisor alive, and copies what it and its services print to standard error.
    fn keep_supervisor(&self) -> ! {
        let mut backoff = Backoff::default();
        loop {
            let started = Instant::now();
            let mut supervisor = self.supervisor.lock();
            let running = match self.start_supervisor() {
                Ok((control, process, output)) => {
                    self.supervisor_starts.fetch_add(1, Ordering::Relaxed);
                    *supervisor = Supervisor::Running { control: Arc::new(control), pid: process.pid() };
                    Some((process, output))
                }
                Err(error) => {
                    *supervisor = Supervisor::Failed(format!("{SUPERVISOR_NAME}: {error}"));
                    None
                }
            };
            drop(supervisor);
            self.supervisor_changed.notify_all();
            if let Some((process, output)) = running {
                // The pipe closes when the supervisor is dead, and its services with it.
                relay(output);
                process.reap();
                *self.supervisor.lock() = Supervisor::Starting;
            }
            thread::sleep(backoff.delay(started));
        }
    }

    fn start_supervisor(&self) -> io::Result<(PacketSocket, ServiceProcess, PipeReader)> {
        let starts = match self.service_starts.get() {
            Some(starts) => starts,
            None => StartCounts::create().map(|starts| self.service_starts.get_or_init(|| starts))?,
        };
        let (control, far) = PacketSocket::pair()?;
        control.send(0, &[own_pidfd()?.as_fd(), starts.0.as_fd()])?;
        let (output, far_output) = io::pipe()?;
        let mut child = own_executable(SUPERVISOR_NAME, far)
            .stdout(far_output.try_clone()?)
            .stderr(far_output)
            .process_group(0)
            .spawn()?;
        // The child forks the supervisor and exits. The wait fails only where `SIGCHLD` is ignored, and then
        // there is nothing to collect.
        let _ = child.wait();
        let process = ServiceProcess::from_introduction(control.recv()?)?;
        Ok((control, process, output))
    }
}

/// Copies `output` to standard error until it closes. `io::copy` would hold the stream's lock all the while.
fn relay(mut output: PipeReader) {
    let mut buffer = [0; 4096];
    loop {
        match output.read(&mut buffer) {
            // A closed standard error must not block the services, so what it refuses is dropped.
            Ok(length @ 1..) => drop(io::stderr().write_all(&buffer[..length])),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}
