//! Every call of the CUDA driver, behind types that own what they name.
//!
//! Invariant: a thread calls `Device::enter` before it makes, uses or drops any of the other types. No host callback
//! is ever registered, so no driver call can come from one.

use std::ffi::{CStr, CString, c_void};
use std::fmt::Write;
use std::ptr::null_mut;

use craton_gpu_protocol::{BLOCK_THREADS, ENTRY, Transfer};
use cudarc::driver::sys::{self, CUresult};
use memmap2::MmapRaw;

#[derive(Clone, Copy, Debug)]
pub struct Error(CUresult);

impl Error {
    /// Whether the driver documents that the process can make no further use of the device.
    pub fn is_sticky(self) -> bool {
        use CUresult::*;
        matches!(
            self.0,
            CUDA_ERROR_ILLEGAL_ADDRESS
                | CUDA_ERROR_LAUNCH_TIMEOUT
                | CUDA_ERROR_ASSERT
                | CUDA_ERROR_HARDWARE_STACK_ERROR
                | CUDA_ERROR_ILLEGAL_INSTRUCTION
                | CUDA_ERROR_MISALIGNED_ADDRESS
                | CUDA_ERROR_INVALID_ADDRESS_SPACE
                | CUDA_ERROR_INVALID_PC
                | CUDA_ERROR_LAUNCH_FAILED
                | CUDA_ERROR_ECC_UNCORRECTABLE
                | CUDA_ERROR_UNKNOWN
        )
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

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
    /// The driver does not clear memory, which another VM may have used, so this does.
    pub fn zeroed(bytes: usize, stream: &Stream) -> Result<Self, Error> {
        let mut address = 0;
        // SAFETY: it only writes its first argument.
        check(unsafe { sys::cuMemAlloc_v2(&mut address, bytes) })?;
        let block = Self { address, bytes };
        // SAFETY: the range is the block.
        check(unsafe { sys::cuMemsetD8Async(address, 0, bytes, stream.0) })?;
        stream.finish().map(|()| block)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block is owned, and work on it has been waited for.
        unsafe { sys::cuMemFree_v2(self.address) };
    }
}

/// Memory shared with a VM. Copies overlap kernels only if it is pinned, but are right either way.
pub struct Staging {
    map: MmapRaw,
    is_pinned: bool,
}

impl Staging {
    pub fn new(map: MmapRaw) -> Self {
        // SAFETY: the range stays mapped until `drop` has unregistered it.
        let is_pinned = check(unsafe { sys::cuMemHostRegister_v2(map.as_mut_ptr().cast(), map.len(), 0) }).is_ok();
        Self { map, is_pinned }
    }

    pub fn bytes(&self) -> usize {
        self.map.len()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.is_pinned {
            // SAFETY: that is the registered address, and copies have been waited for.
            unsafe { sys::cuMemHostUnregister(self.map.as_mut_ptr().cast()) };
        }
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
    /// The transfer lies inside both memories, which live until the stream has finished.
    pub unsafe fn upload(&self, transfer: &Transfer, staging: &Staging, block: &Block) -> Result<(), Error> {
        let (from, to) = (staging.map.as_ptr().wrapping_add(transfer.staging), block.address + transfer.block as u64);
        // SAFETY: the caller's promise.
        check(unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), transfer.bytes, self.0) })
    }

    /// # Safety
    /// As for `upload`.
    pub unsafe fn download(&self, transfer: &Transfer, staging: &Staging, block: &Block) -> Result<(), Error> {
        let to = staging.map.as_mut_ptr().wrapping_add(transfer.staging);
        // SAFETY: the caller's promise.
        check(unsafe {
            sys::cuMemcpyDtoHAsync_v2(to.cast(), block.address + transfer.block as u64, transfer.bytes, self.0)
        })
    }

    pub fn launch(&self, function: Function, threads: u32, arguments: &mut [u64]) -> Result<(), Error> {
        if arguments.len() != function.parameters {
            return Err(Error(CUresult::CUDA_ERROR_INVALID_VALUE));
        }
        let mut places: Vec<*mut c_void> = arguments.iter_mut().map(|it| std::ptr::from_mut(it).cast()).collect();
        let (blocks, places) = (threads.div_ceil(BLOCK_THREADS), places.as_mut_ptr());
        // SAFETY: there are 8 bytes for each parameter, which the driver copies before it returns.
        check(unsafe {
            sys::cuLaunchKernel(function.handle, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, self.0, places, null_mut())
        })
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
