//! A stand-in for `libcuda`: the driver calls that the broker makes, on a device that interprets PTX.
//!
//! It is stricter than the driver. A broken rule is an error where the documents name one, and work on a stream happens
//! only when the stream is waited for. It has no host callbacks, so a broker that asked for one would not load.
//!
//! The variable `STAND_IN_CUDA` selects a fault: `no-device`, `no-memory` or `no-pinning`, or for the second kernel
//! that runs in a process, `illegal-address`, `hang` or `die`. `STAND_IN_CUDA_GATE` lets a test hold a kernel up.

#![allow(non_snake_case, reason = "the names are the driver's")]
#![allow(clippy::missing_safety_doc, reason = "the contracts are the driver's")]

mod arithmetic;
mod device;
mod parse;
mod warp;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, Mutex};

use device::{Device, Error, Event, MEMORY_BYTES, Pinned, Work, has_fault};

const CONTEXT: usize = 0xc0;
const REGISTER_READ_ONLY: u32 = 8;

static DEVICE: LazyLock<Mutex<Device>> = LazyLock::new(Mutex::default);

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

fn require(holds: bool, error: Error) -> Result<(), Error> {
    holds.then_some(()).ok_or(error)
}

fn initialized(call: impl FnOnce(&mut Device) -> Result<(), Error>) -> u32 {
    let mut device = DEVICE.lock().unwrap();
    let result = require(device.is_initialized, Error::NotInitialized).and_then(|()| call(&mut device));
    result.map_or_else(|error| error as u32, |()| 0)
}

fn in_context(call: impl FnOnce(&mut Device) -> Result<(), Error>) -> u32 {
    initialized(|device| {
        require(CURRENT.get() == CONTEXT, Error::InvalidContext)?;
        device.sticky.map_or_else(|| call(device), Err)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> u32 {
    if has_fault("no-device") {
        return Error::NoDevice as u32;
    }
    DEVICE.lock().unwrap().is_initialized = true;
    initialized(|_| require(flags == 0, Error::InvalidValue))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(error: u32, name: &mut *const c_char) -> u32 {
    let known = [
        (Error::InvalidValue, c"CUDA_ERROR_INVALID_VALUE"),
        (Error::OutOfMemory, c"CUDA_ERROR_OUT_OF_MEMORY"),
        (Error::NoDevice, c"CUDA_ERROR_NO_DEVICE"),
        (Error::InvalidPtx, c"CUDA_ERROR_INVALID_PTX"),
        (Error::IllegalAddress, c"CUDA_ERROR_ILLEGAL_ADDRESS"),
    ];
    *name = known.iter().find(|row| row.0 as u32 == error).map_or(std::ptr::null(), |row| row.1.as_ptr());
    if name.is_null() { Error::InvalidValue as u32 } else { 0 }
}

/// Whether the mapping that holds the address allows writing.
fn is_writable(address: usize) -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().any(|line| {
        let fields: Vec<&str> = line.splitn(3, ['-', ' ']).collect();
        let [start, end] = [fields[0], fields[1]].map(|bound| usize::from_str_radix(bound, 16).unwrap());
        (start..end).contains(&address) && fields[2].starts_with("rw")
    })
}

fn of_device<T>(ordinal: i32, into: &mut T, value: T) -> u32 {
    initialized(|_| require(ordinal == 0, Error::InvalidDevice).map(|()| *into = value))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: &mut i32) -> u32 {
    of_device(0, count, 1)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: &mut i32, ordinal: i32) -> u32 {
    of_device(ordinal, device, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: &mut [u8; 9], length: i32, device: i32) -> u32 {
    assert!(length >= 9);
    of_device(device, name, *b"Stand-in\0")
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: &mut usize, device: i32) -> u32 {
    of_device(device, bytes, MEMORY_BYTES)
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: &mut usize, device: i32) -> u32 {
    of_device(device, context, CONTEXT)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: usize) -> u32 {
    initialized(|_| require(matches!(context, 0 | CONTEXT), Error::InvalidContext).map(|()| CURRENT.set(context)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: &mut usize, image: *const c_char) -> u32 {
    // SAFETY: PTX ends with a zero.
    let text = unsafe { CStr::from_ptr(image) }.to_string_lossy();
    in_context(|device| {
        device.programs.push(Box::leak(Box::new(parse::program(&text).ok_or(Error::InvalidPtx)?)));
        *module = device.programs.len();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(function: &mut usize, module: usize, name: *const c_char) -> u32 {
    // SAFETY: the name ends with a zero.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    in_context(|device| require(device.program(module)?.name == name, Error::NotFound).map(|()| *function = module))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: &mut u64, bytes: usize) -> u32 {
    in_context(|device| device.memory.allocate(bytes).map(|start| *address = start))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> u32 {
    in_context(|device| device.memory.free(address))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostRegister_v2(start: usize, bytes: usize, flags: u32) -> u32 {
    in_context(|device| {
        let (range, is_read_only) = (start..start + bytes, flags == REGISTER_READ_ONLY);
        require(bytes > 0 && (is_read_only || flags == 0 && is_writable(start)), Error::InvalidValue)?;
        require(!has_fault("no-pinning"), if is_read_only { Error::NotSupported } else { Error::OutOfMemory })?;
        let is_new = device.pinned.iter().all(|other| other.range.end <= start || range.end <= other.range.start);
        require(is_new, Error::HostMemoryAlreadyRegistered).map(|()| device.pinned.push(Pinned { range, is_read_only }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostUnregister(start: usize) -> u32 {
    in_context(|device| {
        let index = device.pinned.iter().position(|pinned| pinned.range.start == start);
        index.map(|index| _ = device.pinned.remove(index)).ok_or(Error::HostMemoryNotRegistered)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: &mut usize, flags: u32) -> u32 {
    in_context(|device| {
        require(flags <= 1, Error::InvalidValue)?;
        device.streams.push(Some(Vec::new()));
        *stream = device.streams.len();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: usize) -> u32 {
    in_context(|device| device.finish(stream).map(|()| device.streams[stream - 1] = None))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: usize) -> u32 {
    in_context(|device| device.finish(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: &mut usize, flags: u32) -> u32 {
    in_context(|device| {
        require(flags == 0, Error::InvalidValue)?;
        device.events.push(Event::Unrecorded);
        *event = device.events.len();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: usize) -> u32 {
    in_context(|device| device.event(event).map(|state| *state = Event::Destroyed))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: usize, stream: usize) -> u32 {
    in_context(|device| {
        *device.event(event)? = Event::Pending;
        device.enqueue(stream, Work::Record { event })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(millis: &mut f32, start: usize, end: usize) -> u32 {
    in_context(|device| {
        let mut time_of = |event| match *device.event(event)? {
            Event::Passed(time) => Ok(time),
            Event::Pending => Err(Error::NotReady),
            Event::Unrecorded | Event::Destroyed => Err(Error::InvalidHandle),
        };
        *millis = 1000.0 * time_of(end)?.duration_since(time_of(start)?).as_secs_f32();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: usize) -> u32 {
    in_context(|device| device.enqueue(stream, Work::Fill { address, value, bytes }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(address: u64, host: usize, bytes: usize, stream: usize) -> u32 {
    in_context(|device| device.enqueue(stream, Work::Upload { address, host, bytes }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(host: usize, address: u64, bytes: usize, stream: usize) -> u32 {
    in_context(|device| device.enqueue(stream, Work::Download { address, host, bytes }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: usize,
    blocks: u32,
    grid_y: u32,
    grid_z: u32,
    threads: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: usize,
    parameters: *const *const u64,
    extra: usize,
) -> u32 {
    in_context(|device| {
        let is_flat = [grid_y, grid_z, block_y, block_z] == [1; 4] && shared_bytes == 0 && extra == 0;
        require(is_flat && (1..1 << 31).contains(&blocks) && (1..=1024).contains(&threads), Error::InvalidValue)?;
        let program = device.program(function)?;
        // SAFETY: there is a pointer for each parameter, and all are `.u64`.
        let arguments = (0..program.parameters).map(|index| unsafe { **parameters.add(index) }).collect();
        device.enqueue(stream, Work::Kernel { program, blocks, threads, arguments })
    })
}
