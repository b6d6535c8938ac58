//! One connection to the broker, with its staging. It starts the broker if none runs.
//!
//! Invariant: only a safe thread calls what waits here. After `Failure::Lost` or `Failure::Faulted` the session is
//! dropped, so a late broker writes only staging that nobody reads.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::Duration;

use craton_gpu_protocol::{
    BROKER_NAME, Connection, Digest, Kernel, KernelId, Launch, Reply, Request, listen, socket_name,
};
use craton_layout::mapping;
use craton_link::control::{PacketSocket, own_executable};
use craton_runtime::vm;
use memmap2::MmapMut;
use rustc_hash::FxHashMap;

/// For starting the driver, compiling a module and pinning memory.
const PATIENCE: Duration = Duration::from_secs(20);
/// A broker may be ending just as a VM connects.
const ATTEMPTS: usize = 4;
const STAGING_GRANULE: usize = 1 << 20;

#[derive(Debug)]
pub enum Failure {
    Unavailable(String),
    Refused(String),
    Banned,
    Faulted { reason: String, was_alone: bool },
    Lost(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

pub struct Session {
    connection: Connection,
    staging: Option<MmapMut>,
    kernels: FxHashMap<Digest, KernelId>,
}

fn start_broker(name: &str) -> io::Result<()> {
    let listener = match listen(name) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Ok(()),
        listener => listener?,
    };
    let mut command = own_executable(BROKER_NAME, PacketSocket(listener.into()));
    // The child ends as soon as it has forked. With `SIGCHLD` ignored, there is no status to collect.
    let _ = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait();
    Ok(())
}

impl Session {
    pub fn open() -> Result<Self, Failure> {
        for _ in 1..ATTEMPTS {
            match Self::attempt() {
                Err(Failure::Lost(error)) if error.kind() != io::ErrorKind::WouldBlock => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                result => return result,
            }
        }
        Self::attempt()
    }

    fn attempt() -> Result<Self, Failure> {
        let name = socket_name(craton_cache::build_identity());
        let connect = || Connection::to_broker(&name);
        let connection = connect().or_else(|_| start_broker(&name).and_then(|()| connect()))?;
        let session = Self { connection, staging: None, kernels: FxHashMap::default() };
        session.ask(&Request::Hello, None, PATIENCE)?;
        let heap = File::from(mapping::read_only(vm().heap.old_space_file().0)?);
        session.ask(&Request::ShareHeap, Some(&heap), PATIENCE)?;
        Ok(session)
    }

    /// Whether the broker has ended since the last reply.
    pub fn is_closed(&self) -> bool {
        self.connection.is_readable()
    }

    fn ask(&self, request: &Request, file: Option<&File>, patience: Duration) -> Result<Reply, Failure> {
        self.connection.set_patience(patience)?;
        self.connection.send(request, file.map(File::as_fd))?;
        self.connection.spin();
        match self.connection.receive()?.0 {
            Reply::Unavailable(reason) => Err(Failure::Unavailable(reason)),
            Reply::Refused(reason) => Err(Failure::Refused(reason)),
            Reply::Banned => Err(Failure::Banned),
            Reply::Faulted { reason, was_alone } => Err(Failure::Faulted { reason, was_alone }),
            reply => Ok(reply),
        }
    }

    /// Loads the kernel and makes room in staging, unless that has been done.
    pub fn prepare(&mut self, kernel: &Kernel, staging_bytes: usize) -> Result<KernelId, Failure> {
        if self.staging().len() < staging_bytes {
            self.staging = None;
            let bytes = staging_bytes.next_multiple_of(STAGING_GRANULE);
            let file = File::from(mapping::create_shared("craton-gpu-staging", bytes)?);
            // SAFETY: the file cannot shrink, and the broker writes it only during `launch`, which borrows the session.
            let staging = unsafe { MmapMut::map_mut(&file) }?;
            self.ask(&Request::Stage, Some(&file), PATIENCE)?;
            self.staging = Some(staging);
        }
        if let Some(&id) = self.kernels.get(&kernel.digest) {
            return Ok(id);
        }
        match self.ask(&Request::Load { ptx: kernel.ptx.clone(), source: kernel.source.clone() }, None, PATIENCE)? {
            Reply::Loaded(id) => Ok(*self.kernels.entry(kernel.digest).or_insert(id)),
            _ => Err(Failure::Lost(io::ErrorKind::InvalidData.into())),
        }
    }

    pub fn staging(&mut self) -> &mut [u8] {
        self.staging.as_deref_mut().unwrap_or_default()
    }

    pub fn launch(&mut self, launch: Launch) -> Result<(), Failure> {
        let patience = Duration::from_millis(launch.patience_millis.into());
        match self.ask(&Request::Launch(launch), None, patience)? {
            Reply::Done => Ok(()),
            _ => Err(Failure::Lost(io::ErrorKind::InvalidData.into())),
        }
    }
}
