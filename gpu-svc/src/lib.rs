//! `craton-gpu`: the one process of a user that talks to the CUDA driver. Each connection has a thread of its own.
//!
//! Invariant: the broker holds nothing that a VM cannot send again, so its answer to a poisoned or stuck device is to
//! give way to a new broker.

mod bans;
pub mod driver;
mod heap;
mod launch;
mod reaper;
mod registry;
mod session;
mod turns;

use std::ffi::CString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

use anyhow::bail;
use craton_cache::build_identity;
use craton_gpu_protocol::{BROKER_NAME, Connection, Reply, Request, socket_name};
pub use driver::has_driver;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::bans::Bans;
use crate::driver::Device;
use crate::reaper::Reaper;
use crate::registry::Registry;
use crate::turns::Turns;

/// The broker ends once it has had no connection for this long.
const IDLE_LIMIT: Duration = Duration::from_secs(10);
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

struct Broker {
    device: OnceLock<Result<Device, String>>,
    registry: Registry,
    turns: Turns,
    reaper: Reaper,
    bans: Bans,
    /// New connections are left to the successor.
    is_ending: AtomicBool,
}

impl Broker {
    /// The first call opens it, and starts the reaper.
    fn device(&'static self) -> Result<&'static Device, String> {
        static REAPER: Once = Once::new();
        let device = self.device.get_or_init(Device::open).as_ref().map_err(String::clone)?;
        REAPER.call_once(|| _ = std::thread::Builder::new().name("reaper".into()).spawn(|| self.reaper.run(device)));
        Ok(device)
    }

    /// Ends a broker whose device is poisoned or stuck. A launch that was alone on it is to blame, and is banned;
    /// `farewell` is told whether there was one.
    fn give_way(&self, farewell: impl FnOnce(bool)) -> ! {
        self.is_ending.store(true, Relaxed);
        let suspects = self.registry.launches_under_way();
        let culprit = suspects.first().filter(|_| suspects.len() == 1);
        self.bans.hand_over(culprit.map(|launch| &*launch.module));
        farewell(culprit.is_some());
        end(1)
    }
}

/// Runs this process as the broker, if its `argv[0]` says so. The caller must not have started a thread.
pub fn run_if_spawned() -> Option<ExitCode> {
    (std::env::args_os().next()? == BROKER_NAME)
        .then(|| detach().and_then(|()| serve()).map_or(ExitCode::FAILURE, |()| end(0)))
}

/// Leaves the VM that started the broker: its descriptors, its children, its terminal and its folder.
fn detach() -> io::Result<()> {
    // SAFETY: this is the first thing that the process does.
    unsafe { craton_link::close_inherited_descriptors() }?;
    rustix::thread::set_name(&CString::new(BROKER_NAME)?)?;
    // SAFETY: the process has one thread, so the child may go on with any code. All zeros is an empty set.
    unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => {}
            _ => end(0),
        }
    }
    rustix::process::setsid()?;
    std::env::set_current_dir("/")
}

/// Skips the driver's exit handlers, which could wait for a stuck device.
fn end(status: i32) -> ! {
    // SAFETY: it is sound at any time.
    unsafe { libc::_exit(status) }
}

fn serve() -> io::Result<()> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (device, registry, turns, reaper, is_ending) = Default::default();
    let broker = &*Box::leak(Box::new(Broker { device, registry, turns, reaper, bans: Bans::inherited(), is_ending }));
    let mut last_used = Instant::now();
    loop {
        let is_called = poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&TICK)) == Ok(1);
        while broker.is_ending.load(Relaxed) {
            std::thread::park();
        }
        if is_called {
            // With no descriptor left, the caller waits until another VM has gone.
            let accepted = listener.accept().inspect_err(|_| std::thread::sleep(Duration::from_millis(100)));
            if let Some(connection) = accepted.ok().and_then(|(stream, _)| Connection::over(stream).ok()) {
                let client = broker.registry.add_client(connection.peer);
                // If no thread starts, the connection closes and the VM uses the CPU.
                let _ = std::thread::Builder::new().spawn(move || session::serve(broker, &connection, &client));
            }
        } else if broker.registry.is_empty()
            && (last_used.elapsed() > IDLE_LIMIT || matches!(broker.device.get(), Some(Err(_))))
        {
            return Ok(());
        }
        if broker.registry.is_stuck() {
            broker.give_way(|_| ());
        }
        if !broker.registry.is_empty() {
            last_used = Instant::now();
        }
    }
}

/// The text of `craton gpu status`. It starts no broker.
pub fn status() -> anyhow::Result<String> {
    let connection = match Connection::to_broker(&socket_name(build_identity())) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
            let devices = Device::list().unwrap_or_else(|reason| format!("no device: {reason}\n"));
            return Ok(format!("no broker is running\n{devices}"));
        }
        connection => connection?,
    };
    connection.set_patience(IDLE_LIMIT)?;
    connection.send(&Request::Status, None)?;
    match connection.receive()?.0 {
        Reply::Status(text) => Ok(text),
        Reply::Unavailable(reason) => Ok(format!("no device: {reason}\n")),
        other => bail!("the broker answered {other:?}"),
    }
}
