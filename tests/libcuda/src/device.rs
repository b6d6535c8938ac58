//! The state of the stand-in device: its memory, its streams, and the error that poisons it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::parse::Program;
use crate::{require, warp};

pub const MEMORY_BYTES: usize = 8 << 20;

/// The values are those of `CUresult`.
#[derive(Clone, Copy, Debug)]
pub enum Error {
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidContext = 201,
    InvalidPtx = 218,
    InvalidHandle = 400,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
    IllegalInstruction = 715,
    MisalignedAddress = 716,
    NotSupported = 801,
}

pub fn has_fault(name: &str) -> bool {
    std::env::var_os("STAND_IN_CUDA").is_some_and(|fault| fault == name)
}

/// Addresses are never reused, and allocations lie far apart.
#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Vec<u8>>,
    count: u64,
}

impl Memory {
    pub fn allocate(&mut self, bytes: usize) -> Result<u64, Error> {
        require(bytes > 0, Error::InvalidValue)?;
        let used: usize = self.allocations.values().map(Vec::len).sum();
        require(bytes <= MEMORY_BYTES - used && !has_fault("no-memory"), Error::OutOfMemory)?;
        self.count += 1;
        self.allocations.insert(self.count << 40, vec![0xa5; bytes]);
        Ok(self.count << 40)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        self.allocations.remove(&address).map(drop).ok_or(Error::InvalidValue)
    }

    pub fn at(&mut self, address: u64, bytes: usize) -> Result<&mut [u8], Error> {
        let (start, allocation) = self.allocations.range_mut(..=address).next_back().ok_or(Error::IllegalAddress)?;
        allocation.get_mut((address - start) as usize..).and_then(|it| it.get_mut(..bytes)).ok_or(Error::IllegalAddress)
    }
}

pub enum Work {
    Fill { address: u64, value: u8, bytes: usize },
    Upload { address: u64, host: usize, bytes: usize },
    Download { address: u64, host: usize, bytes: usize },
    Record { event: usize },
    Kernel { program: &'static Program, blocks: u32, threads: u32, arguments: Vec<u64> },
}

pub struct Pinned {
    pub range: Range<usize>,
    pub is_read_only: bool,
}

#[derive(Clone, Copy)]
pub enum Event {
    Unrecorded,
    Pending,
    Passed(Instant),
    Destroyed,
}

/// The handle of a module, a function, an event or a stream is its index plus one.
#[derive(Default)]
pub struct Device {
    pub is_initialized: bool,
    pub sticky: Option<Error>,
    pub memory: Memory,
    pub pinned: Vec<Pinned>,
    pub events: Vec<Event>,
    pub programs: Vec<&'static Program>,
    pub streams: Vec<Option<Vec<Work>>>,
    kernels_run: u32,
}

impl Device {
    pub fn program(&self, handle: usize) -> Result<&'static Program, Error> {
        self.programs.get(handle.wrapping_sub(1)).copied().ok_or(Error::InvalidHandle)
    }

    fn stream(&mut self, handle: usize) -> Result<&mut Vec<Work>, Error> {
        self.streams.get_mut(handle.wrapping_sub(1)).and_then(Option::as_mut).ok_or(Error::InvalidHandle)
    }

    pub fn event(&mut self, handle: usize) -> Result<&mut Event, Error> {
        let event = self.events.get_mut(handle.wrapping_sub(1));
        event.filter(|event| !matches!(event, Event::Destroyed)).ok_or(Error::InvalidHandle)
    }

    pub fn enqueue(&mut self, stream: usize, work: Work) -> Result<(), Error> {
        // A copy lies in one registered range or in none.
        if let Work::Upload { host, bytes, .. } | Work::Download { host, bytes, .. } = work {
            for Pinned { range, is_read_only } in &self.pinned {
                let is_apart = range.end <= host || host + bytes <= range.start;
                let is_inside = range.start <= host && host + bytes <= range.end;
                let is_allowed = !is_read_only || matches!(work, Work::Upload { .. });
                require(is_apart || is_inside && is_allowed, Error::InvalidValue)?;
            }
        }
        if let Work::Fill { address, bytes, .. }
        | Work::Upload { address, bytes, .. }
        | Work::Download { address, bytes, .. } = work
        {
            self.memory.at(address, bytes).map_err(|_| Error::InvalidValue)?;
        }
        self.stream(stream).map(|queue| queue.push(work))
    }

    pub fn finish(&mut self, stream: usize) -> Result<(), Error> {
        let result = std::mem::take(self.stream(stream)?).into_iter().try_for_each(|work| self.perform(work));
        self.sticky = result.err();
        result
    }

    fn perform(&mut self, work: Work) -> Result<(), Error> {
        match work {
            Work::Fill { address, value, bytes } => self.memory.at(address, bytes)?.fill(value),
            Work::Upload { address, host, bytes } => {
                let to = self.memory.at(address, bytes)?.as_mut_ptr();
                // SAFETY: the host's memory has to stay valid until the stream has finished.
                unsafe { to.copy_from(host as *const u8, bytes) }
            }
            Work::Download { address, host, bytes } => {
                let from = self.memory.at(address, bytes)?.as_ptr();
                // SAFETY: as above.
                unsafe { from.copy_to(host as *mut u8, bytes) }
            }
            Work::Record { event } => *self.event(event)? = Event::Passed(Instant::now()),
            Work::Kernel { program, blocks, threads, arguments } => {
                self.kernels_run += 1;
                wait_at_gate();
                if self.kernels_run == 2 {
                    misbehave()?;
                }
                warp::run_grid(program, blocks, threads, &arguments, &mut self.memory)?;
            }
        }
        Ok(())
    }
}

/// While the file that `STAND_IN_CUDA_GATE` names exists, a kernel says so in it and waits.
fn wait_at_gate() {
    let Some(gate) = std::env::var_os("STAND_IN_CUDA_GATE") else { return };
    while File::options().write(true).open(&gate).and_then(|mut file| file.write_all(b"waiting")).is_ok() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn misbehave() -> Result<(), Error> {
    if has_fault("die") {
        std::process::exit(1);
    }
    while has_fault("hang") {
        std::thread::park();
    }
    require(!has_fault("illegal-address"), Error::IllegalAddress)
}
