//! Serves one connection, with its own streams and memory.
//!
//! Invariant: nothing that a client sends makes a copy leave that client's memory. A bad message closes the connection.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use craton_gpu_protocol::{Connection, KernelId, LANES, Launch, Reply, Request};
use memmap2::MmapRaw;
use rustix::fs::{SealFlags, fcntl_get_seals};

use crate::Broker;
use crate::driver::{Block, Device, Error, Function, Staging, Stream};
use crate::launch::{self, Resources};
use crate::registry::{Client, Module};

/// Device memory is kept for the next launch, but no longer than this.
const KEEPING: Duration = Duration::from_secs(5);

struct Session<'a> {
    broker: &'a Broker,
    client: &'a Client,
    kernels: Vec<(Arc<Module>, Function)>,
    streams: Option<[Stream; LANES]>,
    staging: Option<Staging>,
    block: Option<Block>,
}

enum Failure {
    BadMessage,
    Driver(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Driver(error)
    }
}

pub fn serve(broker: &Broker, connection: &Connection, client: &Client) -> io::Result<()> {
    connection.set_patience(KEEPING)?;
    let device = broker.device.get_or_init(Device::open).as_ref().map_err(String::clone);
    let entered = device.and_then(|device| device.enter().map_err(|error| error.to_string()));
    let mut session = Session { broker, client, kernels: Vec::new(), streams: None, staging: None, block: None };
    loop {
        let (request, descriptor) = match connection.receive() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                session.block = None;
                client.usage.lock().device_bytes = 0;
                continue;
            }
            received => received?,
        };
        if let Err(reason) = entered {
            return connection.send(&Reply::Unavailable(reason), None);
        }
        let is_launch = matches!(request, Request::Launch(_));
        let reply = match session.answer(request, descriptor) {
            Ok(reply) => reply,
            Err(Failure::BadMessage) => return Err(io::ErrorKind::InvalidData.into()),
            Err(Failure::Driver(error)) if error.is_sticky() => {
                // The launch stays registered, so that no other can count as alone.
                let was_alone = is_launch && broker.registry.launches_under_way() == 1;
                let _ = connection.send(&Reply::Faulted { reason: error.to_string(), was_alone }, None);
                crate::end(1)
            }
            Err(Failure::Driver(error)) => Reply::Refused(error.to_string()),
        };
        client.usage.lock().deadline = None;
        connection.send(&reply, None)?;
    }
}

impl Session<'_> {
    fn answer(&mut self, request: Request, descriptor: Option<OwnedFd>) -> Result<Reply, Failure> {
        match request {
            Request::Hello => {}
            Request::Stage => self.stage(descriptor.ok_or(Failure::BadMessage)?)?,
            Request::Launch(launch) => self.broker.turns.take(self.client.pid, || self.launch(&launch))?,
            Request::Load { ptx, source } => {
                self.kernels.push(self.broker.registry.load(&ptx, source)?);
                return Ok(Reply::Loaded(KernelId(self.kernels.len() as u32 - 1)));
            }
            Request::Status => {
                let (pid, devices) = (std::process::id(), Device::list().unwrap_or_else(|reason| reason + "\n"));
                return Ok(Reply::Status(format!("broker {pid}\n{devices}{}", self.broker.registry.describe())));
            }
        }
        Ok(Reply::Done)
    }

    fn stage(&mut self, file: OwnedFd) -> Result<(), Failure> {
        // An access beyond the end of a file that has shrunk would end the broker.
        if !fcntl_get_seals(&file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK)) {
            return Err(Failure::BadMessage);
        }
        self.staging = None;
        let staging = Staging::new(MmapRaw::map_raw(&file).map_err(|_| Failure::BadMessage)?);
        self.client.usage.lock().staging_bytes = staging.bytes();
        self.staging = Some(staging);
        Ok(())
    }

    fn launch(&mut self, launch: &Launch) -> Result<(), Failure> {
        let (module, function) = self.kernels.get(launch.kernel.0 as usize).ok_or(Failure::BadMessage)?;
        let staging = self.staging.as_ref().filter(|staging| launch::is_sound(launch, staging.bytes()));
        let staging = staging.ok_or(Failure::BadMessage)?;
        let patience = Duration::from_millis(launch.patience_millis.into());
        self.client.usage.lock().deadline = Some(Instant::now() + patience);

        let streams = match &mut self.streams {
            Some(streams) => streams,
            none => none.insert([Stream::new()?, Stream::new()?, Stream::new()?]),
        };
        self.block.take_if(|block| block.bytes < launch.block_bytes);
        let block = match &mut self.block {
            Some(block) => block,
            none => {
                self.client.usage.lock().device_bytes = 0;
                none.insert(Block::zeroed(launch.block_bytes, &streams[0])?)
            }
        };
        self.client.usage.lock().device_bytes = block.bytes;
        Resources { function: *function, staging, block, streams }.run(launch)?;
        module.launches.fetch_add(1, Relaxed);
        self.client.usage.lock().launches += 1;
        Ok(())
    }
}
