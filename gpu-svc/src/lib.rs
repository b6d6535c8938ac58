//! `craton-gpu`: the one process of a user that talks to the CUDA driver. Each connection has a thread of its own.
//!
//! Invariant: the broker holds nothing that a VM cannot send again, so its answer to a poisoned or stuck device is to
//! end.

mod driver;
mod launch;
mod registry;
mod session;
mod turns;

use std::ffi::CString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::bail;
use craton_gpu_protocol::{BROKER_NAME, Connection, Reply, Request};
pub use driver::has_driver;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::driver::Device;
use crate::registry::Registry;
use crate::turns::Turns;

/// The broker ends once it has had no connection for this long.
const IDLE_LIMIT: Duration = Duration::from_secs(10);
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

#[derive(Default)]
struct Broker {
    device: OnceLock<Result<Device, String>>,
    registry: Registry,
    turns: Turns,
}

/// Runs this process as the broker, if its `argv[0]` says so. The caller must not have started a thread.
pub fn run_if_spawned() -> Option<ExitCode> {
    (std::env::args_os().next()? == BROKER_NAME)
        .then(|| detach().and_then(|()| serve()).map_or(ExitCode::FAILURE, |()| end(0)))
}

/// Leaves the VM that started the broker: its descriptors, its children, its terminal and its folder.
fn detach() -> io::Result<()> {
    let names = std::fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for descriptor in names.filter(|&descriptor| descriptor > 2).collect::<Vec<i32>>() {
        // SAFETY: nothing in this process owns an inherited descriptor, and that of the listing is closed already.
        unsafe { libc::close(descriptor) };
    }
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
    let broker: &Broker = Box::leak(Box::default());
    let mut last_used = Instant::now();
    loop {
        if poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&TICK)) == Ok(1) {
            if let Ok(connection) = Connection::over(listener.accept()?.0) {
                let client = broker.registry.add_client(connection.peer);
                // If no thread starts, the connection closes and the VM uses the CPU.
                let _ = std::thread::Builder::new().spawn(move || session::serve(broker, &connection, &client));
            }
        } else if broker.registry.is_empty()
            && (last_used.elapsed() > IDLE_LIMIT || matches!(broker.device.get(), Some(Err(_))))
        {
            return Ok(());
        }
        if broker.registry.has_overdue_launch() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        if !broker.registry.is_empty() {
            last_used = Instant::now();
        }
    }
}

/// The text of `craton gpu status`. It starts no broker.
pub fn status() -> anyhow::Result<String> {
    let connection = match Connection::to_broker() {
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
