//! Every call of the CUDA driver, behind types that own what they name.
//!
//! Invariant: a thread calls `Device::enter` before it makes, uses or drops any of the other types. No host callback
//! is ever registered, so no driver call can come from one.

use std::ffi::{CStr, CString, c_void};
use std::fmt::Write;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::time::Duration;

use craton_gpu_protocol::{BLOCK_THREADS, ENTRY};
use cudarc::driver::sys::{self, CUresult};
use memmap2::MmapRaw;

/// `CONTAINED`, `TENSOR_MEMORY_LEAK`, `MPS_CLIENT_TERMINATED` and `EXTERNAL_DEVICE`, which the bindings of the oldest
/// supported driver do not all name.
const NEWER_STICKY_ERRORS: [u32; 4] = [226, 721, 810, 911];

#[derive(Clone, Copy)]
pub struct Error(CUresult);

impl Error {
    /// Whether the driver documents that the process can make no further use of the device.
    pub fn is_sticky(self) -> bool {
        use CUresult::*;
        let known = [
            CUDA_ERROR_ILLEGAL_ADDRESS,
            CUDA_ERROR_LAUNCH_TIMEOUT,
            CUDA_ERROR_ASSERT,
            CUDA_ERROR_HARDWARE_STACK_ERROR,
            CUDA_ERROR_ILLEGAL_INSTRUCTION,
            CUDA_ERROR_MISALIGNED_ADDRESS,
            CUDA_ERROR_INVALID_ADDRESS_SPACE,
            CUDA_ERROR_INVALID_PC,
            CUDA_ERROR_LAUNCH_FAILED,
            CUDA_ERROR_ECC_UNCORRECTABLE,
            CUDA_ERROR_UNKNOWN,
        ];
        known.map(|error| error as u32).iter().chain(&NEWER_STICKY_ERRORS).any(|&code| code == self.0 as u32)
    }

    pub fn is_out_of_memory(self) -> bool {
        self.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut name = null();
        // SAFETY: it only writes its last argument, which is then null or a static string.
        match unsafe { check(sys::cuGetErrorName(self.0, &mut name)).map(|()| CStr::from_ptr(name)) } {
            Ok(name) => write!(f, "{}", name.to_string_lossy()),
            Err(_) => write!(f, "error {}", self.0 as u32),
        }
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

impl std::error::Error for Error {}

fn check(result: CUresult) -> Result<(), Error> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(Error(result)) }
}

/// Whether the driver's library can be loaded. This neither initializes it nor keeps it.
pub fn has_driver() -> bool {
    // SAFETY: the library's initializers need nothing of the process.
    unsafe { sys::is_culib_present() }
}

fn initialize() -> Result<(), String> {
    if !has_driver() {
        return Err("no NVIDIA driver is installed".into());
    }
    // SAFETY: the library is there, and the flags must be 0.
    check(unsafe { sys::cuInit(0) }).map_err(|error| format!("the NVIDIA driver reports {error}"))
}

/// The primary context of device 0.
pub struct Device(sys::CUcontext);

// SAFETY: a context may be current in many threads at once.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Device {
    pub fn open() -> Result<Self, String> {
        initialize()?;
        let (mut device, mut context) = (0, null_mut());
        // SAFETY: both calls only write their first argument.
        let opened = unsafe {
            check(sys::cuDeviceGet(&mut device, 0))
                .and_then(|()| check(sys::cuDevicePrimaryCtxRetain(&mut context, device)))
        };
        opened.map(|()| Self(context)).map_err(|error| format!("device 0 reports {error}"))
    }

    /// A line for each device. It needs no context.
    pub fn list() -> Result<String, String> {
        initialize()?;
        let describe_all = || {
            let (mut count, mut text) = (0, String::new());
            // SAFETY: it only writes its argument.
            check(unsafe { sys::cuDeviceGetCount(&mut count) })?;
            for ordinal in 0..count {
                let (mut device, mut bytes, mut name) = (0, 0, [0u8; 256]);
                // SAFETY: each call writes only its first argument, and the name keeps its last zero.
                unsafe {
                    check(sys::cuDeviceGet(&mut device, ordinal))?;
                    check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
                    check(sys::cuDeviceTotalMem_v2(&mut bytes, device))?;
                }
                let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
                let _ = writeln!(text, "device {ordinal}: {name}, {} MiB", bytes >> 20);
            }
            Ok(text)
        };
        describe_all().map_err(|error: Error| error.to_string())
    }

    pub fn enter(&self) -> Result<(), Error> {
        // SAFETY: the context is never released.
        check(unsafe { sys::cuCtxSetCurrent(self.0) })
    }
}

/// The entry of a module that stays loaded until the broker ends.
#[derive(Clone, Copy)]
pub struct Function {
    handle: sys::CUfunction,
    pub parameters: usize,
}

// SAFETY: a function belongs to the context, not to a thread.
unsafe impl Send for Function {}

impl Function {
    pub fn load(ptx: &str) -> Result<Self, Error> {
        let to_c = |text: &str| CString::new(text).map_err(|_| Error(CUresult::CUDA_ERROR_INVALID_PTX));
        let (text, entry, mut module, mut handle) = (to_c(ptx)?, to_c(ENTRY)?, null_mut(), null_mut());
        // SAFETY: both strings end with a zero.
        unsafe {
            check(sys::cuModuleLoadData(&mut module, text.as_ptr().cast()))?;
            check(sys::cuModuleGetFunction(&mut handle, module, entry.as_ptr()))?;
        }
        let signature = ptx.split_once(".entry").and_then(|(_, rest)| rest.split(')').next()).unwrap_or_default();
        Ok(Self { handle, parameters: signature.matches(".param").count() })
    }
}

/// Device memory.
pub struct Block {
    pub address: u64,
    pub bytes: usize,
}

impl Block {
    /// It holds whatever an earlier user has left there.
    pub fn new(bytes: usize) -> Result<Self, Error> {
        let mut address = 0;
        // SAFETY: it only writes its first argument.
        check(unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }).map(|()| Self { address, bytes })
    }

    pub fn clear(&self, stream: &Stream) -> Result<(), Error> {
        // SAFETY: the range is the block, which outlives the wait.
        check(unsafe { sys::cuMemsetD8Async(self.address, 0, self.bytes, stream.0) })?;
        stream.finish()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block is owned, and work on it has been waited for.
        unsafe { sys::cuMemFree_v2(self.address) };
    }
}

/// Memory shared with a VM. Copies overlap kernels only where it is pinned, but are right either way.
pub struct HostMemory {
    map: MmapRaw,
    /// The offset of each pinned range.
    pinned: Vec<usize>,
}

impl HostMemory {
    pub fn new(map: MmapRaw) -> Self {
        Self { map, pinned: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.map.len()
    }

    /// A copy must lie inside the range or outside it. A device may lack the means to pin what is read-only.
    pub fn pin(&mut self, range: Range<usize>, is_read_only: bool) -> Result<(), Error> {
        assert!(range.end <= self.bytes());
        let start = self.map.as_mut_ptr().wrapping_add(range.start);
        let flags = if is_read_only { sys::CU_MEMHOSTREGISTER_READ_ONLY } else { 0 };
        // SAFETY: the range stays mapped until `drop` has unregistered it.
        check(unsafe { sys::cuMemHostRegister_v2(start.cast(), range.len(), flags) })?;
        self.pinned.push(range.start);
        Ok(())
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        for &offset in &self.pinned {
            // SAFETY: that is a registered address, and copies have been waited for.
            unsafe { sys::cuMemHostUnregister(self.map.as_mut_ptr().wrapping_add(offset).cast()) };
        }
    }
}

/// A point in the work of a stream, with its time.
pub struct Event(sys::CUevent);

impl Event {
    pub fn new() -> Result<Self, Error> {
        let mut event = null_mut();
        // SAFETY: it only writes its first argument.
        check(unsafe { sys::cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DEFAULT as u32) })?;
        Ok(Self(event))
    }

    /// The streams have passed both. It is zero if `earlier` is not.
    pub fn since(&self, earlier: &Event) -> Result<Duration, Error> {
        let mut millis = 0.0;
        // SAFETY: it only writes its first argument.
        check(unsafe { sys::cuEventElapsedTime(&mut millis, earlier.0, self.0) })?;
        Ok(Duration::try_from_secs_f32(millis / 1000.0).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is owned.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

pub struct Stream(sys::CUstream);

impl Stream {
    pub fn new() -> Result<Self, Error> {
        let mut stream = null_mut();
        // SAFETY: it only writes its first argument.
        check(unsafe { sys::cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32) })?;
        Ok(Self(stream))
    }

    /// # Safety
    /// The range of `host`, and as many bytes at the device's address, live until the stream has finished.
    pub unsafe fn upload(&self, host: &HostMemory, range: Range<usize>, to: u64) -> Result<(), Error> {
        let from = host.map.as_ptr().wrapping_add(range.start);
        // SAFETY: the caller's promise.
        check(unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), range.len(), self.0) })
    }

    /// # Safety
    /// As for `upload`, and `host` is writable.
    pub unsafe fn download(&self, host: &HostMemory, range: Range<usize>, from: u64) -> Result<(), Error> {
        let to = host.map.as_mut_ptr().wrapping_add(range.start);
        // SAFETY: the caller's promise.
        check(unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, range.len(), self.0) })
    }

    pub fn launch(&self, function: Function, blocks: u32, arguments: &mut [u64]) -> Result<(), Error> {
        if arguments.len() != function.parameters {
            return Err(Error(CUresult::CUDA_ERROR_INVALID_VALUE));
        }
        let mut places: Vec<*mut c_void> = arguments.iter_mut().map(|it| std::ptr::from_mut(it).cast()).collect();
        let places = places.as_mut_ptr();
        // SAFETY: there are 8 bytes for each parameter, which the driver copies before it returns.
        check(unsafe {
            sys::cuLaunchKernel(function.handle, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, self.0, places, null_mut())
        })
    }

    pub fn record(&self, event: &Event) -> Result<(), Error> {
        // SAFETY: both are owned, and belong to the one context.
        check(unsafe { sys::cuEventRecord(event.0, self.0) })
    }

    pub fn finish(&self) -> Result<(), Error> {
        // SAFETY: the stream is owned.
        check(unsafe { sys::cuStreamSynchronize(self.0) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is owned.
        unsafe { sys::cuStreamDestroy_v2(self.0) };
    }
}
