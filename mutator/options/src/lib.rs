//! The typed settings of one VM.
//!
//! Invariant: the launcher parses the command line once, into [`VmOptions`], with the options that the environment
//! adds. Whatever the class library configures for itself arrives already lowered to system properties.

mod assertions;
mod diagnostics;
mod gpu;
mod log;
mod log_output;
mod machine;

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

pub use assertions::{AssertionRule, Assertions};
pub use diagnostics::{DiagnosticOptions, FlagValue, local_time, with_process_id};
pub use gpu::{GpuMode, GpuOptions};
pub use log::LogTopics;
pub use log_output::{LogOutput, LogWriter};
use machine::ControlGroups;

/// The stack size of a Java thread when neither `-Xss` nor the program names one.
pub const DEFAULT_THREAD_STACK_BYTES: u64 = 1 << 20;
const DEFAULT_STACK_TRACE_DEPTH: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VmOptions {
    /// The JDK whose class library and native libraries the VM runs.
    pub jdk_home: PathBuf,
    /// The value of `java.home` if it is not `jdk_home`: the home that `craton java-home` made, if it started the VM.
    pub java_home: Option<PathBuf>,
    /// System properties in command-line order, each key once. They override the VM's own, and always include
    /// `java.class.path` and `sun.java.launcher`.
    pub properties: Vec<(String, String)>,
    /// `-Xmx`, or what the `-XX:MaxRAM` family of flags asks for; see [`VmOptions::max_heap_size`].
    pub max_heap_bytes: Option<u64>,
    /// `-Xms`; never above `max_heap_bytes`.
    pub initial_heap_bytes: Option<u64>,
    /// `-Xmn`.
    pub nursery_bytes: Option<u64>,
    /// `-Xss`; see [`VmOptions::thread_stack_size`].
    pub thread_stack_bytes: Option<u64>,
    pub assertions: Assertions,
    pub tiers: TierMode,
    pub enable_preview: bool,
    /// `--stats=FILE`: where to write the counters, as JSON, at exit.
    pub stats_file: Option<PathBuf>,
    /// `--profile=FILE`: where to write a flame graph or folded stacks at exit.
    pub profile_file: Option<PathBuf>,
    /// Where the cache is; `None` under `--no-cache`.
    pub cache_folder: Option<PathBuf>,
    /// Where failed compilations are saved, also with `--no-cache`.
    pub replay_folder: Option<PathBuf>,
    /// `--make-boot-snapshot`, which only the cache writer gives: this VM writes the file that all programs share.
    pub makes_boot_snapshot: bool,
    /// `--gc-stress[=N]`: collect at every Nth allocation.
    pub gc_stress: Option<NonZeroU32>,
    /// `--verify-ir`: run the IR verifier after every pass.
    pub verify_ir: bool,
    /// `-XX:UseAVX` below 3: compiled code leaves AVX-512 alone.
    pub avoid_avx512: bool,
    /// `-XX:UseAVX` below 2: optimized code keeps to x86-64-v2.
    pub avoid_avx: bool,
    /// `--verify-heap`: check the heap's invariants around every collection.
    pub verify_heap: bool,
    pub log: LogTopics,
    pub gpu: GpuOptions,
    /// `-javaagent`, in command-line order. Each jar exists, and `java.instrument` is among the added modules.
    pub java_agents: Vec<JavaAgent>,
    /// `-Xbootclasspath/a:`, split into folders and jars.
    pub boot_class_path_append: Vec<PathBuf>,
    /// `-XX:ActiveProcessorCount`; see [`VmOptions::available_processors`].
    pub active_processors: Option<NonZeroU32>,
    /// `-XX:-UseContainerSupport`: the limits of control groups do not count.
    pub ignore_container_limits: bool,
    /// `-Xlog:gc` and `-Xloggc`.
    pub gc_logs: Vec<LogOutput>,
    /// `-XX:MaxGCPauseMillis`, or else what the choice of a collector implies.
    pub pause_goal_millis: Option<u64>,
    /// `--finalization=disabled`: `finalize` methods never run.
    pub disable_finalization: bool,
    /// `-XX:-ShowCodeDetailsInExceptionMessages`: a `NullPointerException` that the VM throws has no message.
    pub terse_null_pointers: bool,
    /// `-XX:MaxJavaStackTraceDepth`; see [`VmOptions::stack_trace_limit`].
    pub stack_trace_depth: Option<u32>,
    /// `-XX:+DisableAttachMechanism`: no tool can attach.
    pub disable_attach: bool,
    /// `-XX:EnableDynamicAgentLoading`; unless it is given, an agent that attaches is loaded with a warning.
    pub dynamic_agents: Option<bool>,
    /// `-XX:+DisableExplicitGC`: `System.gc` does nothing.
    pub disable_explicit_gc: bool,
    /// `-XX:+ExitOnOutOfMemoryError`: the first full heap ends the process with status 3.
    pub exit_on_out_of_memory: bool,
    /// `-XX:MaxMetaspaceSize`: the bytes of class files that the program's own live classes may have.
    pub max_class_bytes: Option<u64>,
    /// `-XX:-StackTraceInThrowable`.
    pub omit_stack_traces: bool,
    pub diagnostics: DiagnosticOptions,
    /// `-Xrs`: the VM leaves `SIGINT`, `SIGTERM`, `SIGHUP` and `SIGQUIT` alone.
    pub reduce_signal_usage: bool,
    /// `-Xverify:none`: class files are not verified.
    pub skip_verification: bool,
    /// The VM's arguments as `RuntimeMXBean.getInputArguments` reports them.
    pub input_arguments: Vec<String>,
    /// What to print once the class library is up, in this order and before `program` is loaded.
    pub reports: Vec<Report>,
    /// What to run; with `None` the VM exits with status 0 after the reports.
    pub program: Option<Program>,
}

impl VmOptions {
    pub fn thread_stack_size(&self) -> u64 {
        self.thread_stack_bytes.unwrap_or(DEFAULT_THREAD_STACK_BYTES)
    }

    /// The bytes of memory that the process may use: the machine's, or less under a control group. Reads files.
    pub fn available_memory(&self) -> u64 {
        let limit = self.control_groups().and_then(|groups| groups.memory_limit());
        machine::physical_memory().min(limit.unwrap_or(u64::MAX))
    }

    /// What `Runtime.availableProcessors` reports. Reads files, which takes tens of microseconds.
    pub fn available_processors(&self) -> u32 {
        if let Some(count) = self.active_processors {
            return count.get();
        }
        let limit = self.control_groups().and_then(|groups| groups.processor_limit());
        machine::affinity_processors().min(limit.and_then(|limit| limit.try_into().ok()).unwrap_or(u32::MAX))
    }

    /// The heap limit that was asked for, or else the default share of the available memory.
    pub fn max_heap_size(&self) -> u64 {
        let default = || HeapShare::default().of(self.available_memory()).max(self.initial_heap_bytes.unwrap_or(0));
        self.max_heap_bytes.unwrap_or_else(default)
    }

    /// How many frames a `Throwable` records.
    pub fn stack_trace_limit(&self) -> usize {
        match self.stack_trace_depth {
            None => DEFAULT_STACK_TRACE_DEPTH,
            Some(0) => usize::MAX,
            Some(depth) => depth as usize,
        }
    }

    fn control_groups(&self) -> Option<ControlGroups> {
        (!self.ignore_container_limits).then(ControlGroups::of_this_process)
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Sets a system property; a later value replaces an earlier one in place.
    pub fn set_property(&mut self, key: impl Into<String>, value: impl Into<String>) {
        let (key, value) = (key.into(), value.into());
        match self.properties.iter_mut().find(|(name, _)| *name == key) {
            Some(entry) => entry.1 = value,
            None => self.properties.push((key, value)),
        }
    }
}

/// The part of memory that the heap may take when no `-Xmx` is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeapShare {
    /// `-XX:MaxRAMPercentage`.
    pub percent: f64,
    /// `-XX:MinRAMPercentage`: applies instead where it gives a small heap.
    pub small_heap_percent: f64,
}

impl Default for HeapShare {
    fn default() -> Self {
        Self { percent: 25.0, small_heap_percent: 50.0 }
    }
}

impl HeapShare {
    /// Where HotSpot draws the line between the two percentages.
    const SMALL_HEAP_BYTES: u64 = 125 << 20;

    pub fn of(self, memory_bytes: u64) -> u64 {
        let part = |percent: f64| (memory_bytes as f64 * percent / 100.0) as u64;
        match part(self.small_heap_percent) {
            small if small < Self::SMALL_HEAP_BYTES => small,
            _ => part(self.percent).max(Self::SMALL_HEAP_BYTES),
        }
    }
}

/// `-javaagent:jar[=options]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JavaAgent {
    pub jar: PathBuf,
    pub options: Option<String>,
}

/// Which tiers run Java code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TierMode {
    /// `-Xint`.
    Interpreter,
    /// `-XX:TieredStopAtLevel=1`: the interpreter and the baseline compiler.
    Baseline,
    /// All three tiers, compiling in the background.
    #[default]
    Tiered,
    /// `-Xcomp`: optimize early, and wait for the result.
    Eager,
}

/// Something that the class library prints on the launcher's behalf. Each is one call of a static method.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// `LauncherHelper.showSettings(true, option, initial heap, max heap, stack size)`, with the whole option text.
    Settings { option: String },
    /// `LauncherHelper.showResolvedModules()`.
    ResolvedModules,
    /// `LauncherHelper.listModules()`.
    ListModules,
    /// `LauncherHelper.describeModule(name)`.
    DescribeModule { name: String },
    /// `java.lang.VersionProps.print(to_stderr)`.
    Version { to_stderr: bool },
}

/// The arguments of `LauncherHelper.checkAndLoadMain(true, mode, what)`, and those of `main`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub mode: LaunchMode,
    /// A class name, the path of a jar, or `module[/class]`.
    pub what: String,
    /// In the platform's encoding, for `LauncherHelper.makePlatformString`.
    pub arguments: Vec<OsString>,
    /// `--dry-run`: load the main class but do not run it.
    pub dry_run: bool,
}

/// The discriminants are `LauncherHelper`'s `LM_*` constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum LaunchMode {
    Class = 1,
    Jar = 2,
    Module = 3,
    /// `what` is the JDK's source launcher, and the first argument is the source file.
    Source = 4,
}
