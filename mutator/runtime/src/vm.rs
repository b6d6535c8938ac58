//! The one VM of the process, and the layers above the runtime that it calls back.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::OnceLock;
use std::time::Instant;

use craton_abi::calls::Leaf;
use craton_cache::Session;
use craton_gpu_protocol::Kernel;
use craton_heap::{Cause, Heap, HeapConfig, LARGEST_HEAP_BYTES};
use craton_jimage::{Image, ImageError};
use craton_layout::context::{MAX_ROOTS, SampledLoop};
use craton_layout::profile::Trap;
use craton_layout::{Bci, Class, Method, Ptr, mapping};
use craton_link::Services;
use craton_options::{LogOutput, LogTopics, VmOptions};

use crate::code::CodeCache;
use crate::{Arguments, Code, Definition, Handle, JavaResult, Thread, Transformed, Value, to_stderr};

/// The implementations of native methods.
pub trait Natives: Sync {
    /// The thread is running, and holds the lock of a synchronized method.
    fn invoke(&self, thread: &'static Thread, method: Ptr<Method>, arguments: Arguments) -> JavaResult<Value>;

    /// What a `JNIEnv*` points to.
    fn function_table(&self) -> *const std::ffi::c_void;
}

/// Decides what is compiled, and when.
pub trait Tiering: Sync {
    /// What the countdown of a method starts at.
    fn initial_countdown(&self) -> i32;

    /// The method's countdown has run out before the instruction at `bci`; this resets it. Code that it returns
    /// replaces the frame. Otherwise an interpreted frame moves to the method's baseline code, if it has any.
    fn hot(
        &self,
        thread: &'static Thread,
        method: Ptr<Method>,
        bci: Bci,
        is_interpreted: bool,
    ) -> Option<&'static Code>;

    /// Serves `RuntimeCall::SampleContext`.
    fn sample_context(
        &self,
        thread: &Thread,
        method: Ptr<Method>,
        site: SampledLoop,
        roots: [Option<Handle>; MAX_ROOTS],
    ) -> bool;

    /// A frame leaves code that is still current, by choice. `is_new` tells whether the trap had not been recorded at
    /// that place. Returns whether to retire the code.
    fn should_retire(&self, code: &'static Code, trap: Option<Trap>, is_new: bool) -> bool;

    /// Calls no longer enter the code. Locks are held, so this must not reach a safepoint or install code.
    fn retired(&self, code: &'static Code);

    /// Names the compilations that have been asked for so far.
    fn mark(&self) -> u64;

    /// Whether none of those can still use a class or code that was dead at the time of the mark.
    fn has_passed(&self, mark: u64) -> bool;

    /// The classes have just been unloaded. The world is stopped.
    fn unloaded(&self, classes: &[Ptr<Class>]);

    /// The method has been unloaded, and its record is about to be reused.
    fn forget(&self, method: Ptr<Method>);
}

/// What Java agents add to class loading.
pub trait Agents: Sync {
    /// Other bytes for a class that is about to be defined.
    fn transform(&self, thread: &'static Thread, definition: &Definition<'_>) -> JavaResult<Option<Transformed>>;

    /// The file of a class that is in no module and not on the boot class path.
    fn find_boot_class(&self, thread: &'static Thread, name: &[u8]) -> JavaResult<Option<Vec<u8>>>;
}

/// What the management beans and the flags for failures want to hear of.
pub trait Monitoring: Sync {
    /// Runs `collect` once. The world is stopped.
    fn observe_pause(&self, cause: Cause, collect: &mut dyn FnMut());

    /// The VM is about to throw an `OutOfMemoryError`. This allocates nothing in the heap.
    fn out_of_memory(&self, thread: &'static Thread, what: &str);
}

/// Runs the loops that the compiler has made kernels of.
pub trait Gpu: Sync {
    /// This must not reach a safepoint.
    fn installed(&self, kernel: &Kernel);

    /// Serves `RuntimeCall::LaunchKernel` from a frame of `code`.
    fn launch(&self, thread: &'static Thread, code: &'static Code, kernel: &'static Kernel) -> bool;
}

pub struct Layers {
    pub gpu: &'static dyn Gpu,
    pub agents: &'static dyn Agents,
    pub monitoring: &'static dyn Monitoring,
    pub natives: &'static dyn Natives,
    pub tiering: &'static dyn Tiering,
    /// The address of each leaf but `Leaf::RuntimeEntry`.
    pub leaf: fn(Leaf) -> Option<usize>,
    /// Runs just before the process ends.
    pub at_exit: fn(),
}

pub struct Vm {
    pub options: VmOptions,
    pub heap: &'static Heap,
    pub services: Services,
    pub started: Instant,
    pub image: Image,
    /// `None` if the cache is off or cannot be used.
    pub cache: Option<Session>,
    pub metadata: BorrowedFd<'static>,
    pub(crate) layers: Layers,
    pub(crate) code: CodeCache,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot reserve the VM's address space: {0}; it needs 40 GiB of it, so check `ulimit -v`")]
    AddressSpace(#[from] io::Error),
    #[error("cannot read the JDK's lib/modules: {0}")]
    Image(#[from] ImageError),
    #[error(transparent)]
    Log(io::Error),
    #[error("this processor lacks {0}, which Craton needs")]
    Processor(&'static str),
}

static VM: OnceLock<Vm> = OnceLock::new();

#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has started")
}

pub(crate) fn if_started() -> Option<&'static Vm> {
    VM.get()
}

impl Vm {
    /// Maps the address space and generates the shared code. No class is loaded yet.
    pub fn start(options: VmOptions, services: Services, layers: Layers) -> Result<&'static Vm, StartError> {
        let started = Instant::now();
        if let Some(feature) = craton_templates::missing_processor_feature() {
            return Err(StartError::Processor(feature));
        }
        let metadata = mapping::create_metadata()?;
        if options.max_heap_bytes.is_some_and(|bytes| bytes > LARGEST_HEAP_BYTES) {
            to_stderr!("Craton warning: the heap is limited to {} GiB", LARGEST_HEAP_BYTES >> 30);
        }
        let adds_stderr = options.log.contains(LogTopics::GC) && !options.gc_logs.contains(&LogOutput::Stderr);
        let gc_logs = options.gc_logs.iter().cloned().chain(adds_stderr.then_some(LogOutput::Stderr));
        let config = HeapConfig {
            max_bytes: options.max_heap_size(),
            initial_bytes: options.initial_heap_bytes,
            nursery_bytes: options.nursery_bytes,
            stress: options.gc_stress,
            verify: options.verify_heap,
            log: LogOutput::open_all(gc_logs).map_err(StartError::Log)?.map(|write| &*Box::leak(write)),
            pause_goal_millis: options.pause_goal_millis.map(|millis| u32::try_from(millis).unwrap_or(u32::MAX)),
            processors: options.available_processors() as usize,
        };
        let heap = Heap::new(config, services.clone(), metadata, Box::new(crate::roots::request_progress))?;
        let image = Image::open(options.jdk_home.join("lib/modules"))?;
        let cache = crate::cache::open(&options, &image);
        let code = CodeCache::new(&layers, options.log.contains(LogTopics::PERF_MAP))?;
        crate::exec::install_fault_handlers()?;
        Ok(VM.get_or_init(|| Vm { options, heap, services, started, image, cache, metadata, layers, code }))
    }

    pub fn log(&self, topic: LogTopics) -> bool {
        self.options.log.contains(topic)
    }

    /// Ends the process at once, without shutdown hooks.
    pub fn halt(&self, status: i32) -> ! {
        (self.layers.at_exit)();
        // SAFETY: both calls are sound at any time. Native code may have buffered output, while `exit` would run
        // destructors under threads that are still running.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status)
        }
    }
}
