//! `craton doctor`: checks what Craton needs of a machine, and says what to do about each lack.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use craton_cache::Folder;
use craton_options::VmOptions;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{PidfdFlags, Resource, getpid, getrlimit, pidfd_open};

use crate::text::bytes;

const ADDRESS_SPACE_BYTES: u64 = 41 << 30;
/// Linux 6.1 is the first with `MADV_COLLAPSE`.
const HUGE_PAGE_KERNEL: procfs::KernelVersion = procfs::KernelVersion { major: 6, minor: 1, patch: 0 };

enum Finding {
    Fine(String),
    /// Programs run, but slower or without a feature.
    Limited(String),
    /// Programs do not run.
    Broken(String),
}

use Finding::{Broken, Fine, Limited};

/// Gives the report, and whether programs can run. `jdk` is the JDK, or why there is none.
pub fn doctor(jdk: Result<PathBuf, String>, cache: Option<PathBuf>) -> (String, bool) {
    let mut findings = vec![
        ("JDK", jdk.clone().map_or_else(Broken, |home| Fine(home.display().to_string()))),
        ("Processor", processor()),
        ("Kernel", kernel()),
        ("Huge pages", huge_pages()),
        ("Address space", address_space()),
        ("Limits", limits()),
        ("Cache", cache_folder(cache.as_deref())),
        ("GPU", gpu()),
    ];
    findings.extend(jdk.map(|jdk| ("Trial run", trial_run(&jdk))));
    let lines = findings.iter().map(|(subject, finding)| {
        let (verdict, text) = match finding {
            Fine(text) => ("ok", text),
            Limited(text) => ("note", text),
            Broken(text) => ("FAIL", text),
        };
        format!("{verdict:<6}{subject:<15}{}\n", text.trim_end().replace('\n', &format!("\n{:21}", "")))
    });
    (lines.collect(), !findings.iter().any(|(_, finding)| matches!(finding, Broken(_))))
}

fn processor() -> Finding {
    match craton_templates::missing_processor_feature() {
        Some(feature) => {
            Broken(format!("it lacks {feature}\nIn a virtual machine, pass the host's processor through."))
        }
        None if is_x86_feature_detected!("avx512vl") => Fine("x86-64 with AVX-512".into()),
        None => Fine("x86-64 with AVX2".into()),
    }
}

fn kernel() -> Finding {
    const ADVICE: &str = "Use Linux 5.11 or later, and let the container's seccomp profile allow the call.";
    if let Err(error) = memfd_create("craton-doctor", MemfdFlags::CLOEXEC) {
        Broken(format!("memfd_create fails: {error}\n{ADVICE}"))
    } else if let Err(error) = pidfd_open(getpid(), PidfdFlags::empty()) {
        Limited(format!("pidfd_open fails, so nothing is compiled: {error}\n{ADVICE}"))
    } else if !Path::new("/proc/sys/kernel/seccomp").exists() {
        Limited("no seccomp, so services are not confined\nUse a kernel with CONFIG_SECCOMP_FILTER.".into())
    } else {
        Fine("memfd, pidfd and seccomp are there".into())
    }
}

fn huge_pages() -> Finding {
    let setting = |name| fs::read_to_string(format!("/sys/kernel/mm/transparent_hugepage/{name}"));
    let (Ok(private), Ok(shared)) = (setting("enabled"), setting("shmem_enabled")) else {
        return Limited("none, so large heaps are slower\nUse a kernel with CONFIG_TRANSPARENT_HUGEPAGE.".into());
    };
    if private.contains("[never]") {
        Limited("off for the nursery\nWrite madvise to /sys/kernel/mm/transparent_hugepage/enabled.".into())
    } else if shared.contains("[deny]") {
        Limited("off for the old space\nWrite never to /sys/kernel/mm/transparent_hugepage/shmem_enabled.".into())
    } else if procfs::KernelVersion::current().is_ok_and(|version| version < HUGE_PAGE_KERNEL) {
        Limited("none for the old space\nUse Linux 6.1 or later.".into())
    } else {
        Fine("available".into())
    }
}

fn address_space() -> Finding {
    let is_strict = fs::read_to_string("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.trim() == "2");
    match getrlimit(Resource::As).current.filter(|&limit| limit < ADDRESS_SPACE_BYTES) {
        Some(limit) => {
            let [limit, needed] = [limit, ADDRESS_SPACE_BYTES].map(bytes);
            Broken(format!("limited to {limit}, and a VM reserves {needed}\nRun ulimit -v unlimited."))
        }
        None if is_strict => Limited("each VM counts as several GiB of memory\nSet vm.overcommit_memory to 0.".into()),
        None => Fine("enough".into()),
    }
}

fn limits() -> Finding {
    let options = VmOptions::default();
    let [memory, heap] = [options.available_memory(), options.max_heap_size()].map(bytes);
    let text =
        format!("{} processors and {memory} of memory; the default heap is {heap}", options.available_processors());
    // Shared memory is made of files, which this limit covers.
    match getrlimit(Resource::Fsize).current.filter(|&limit| limit < ADDRESS_SPACE_BYTES) {
        Some(limit) => {
            Broken(format!("files, and so shared memory, end at {}\nRun ulimit -f unlimited.", bytes(limit)))
        }
        None => Fine(text),
    }
}

fn cache_folder(path: Option<&Path>) -> Finding {
    let Some(path) = path else { return Limited("none, so every run starts cold\nSet CRATON_CACHE_DIR.".into()) };
    let name = path.display();
    match Folder::open_or_create(path).map(|_| tempfile::tempfile_in(path)) {
        Ok(Ok(_)) => Fine(name.to_string()),
        Ok(Err(error)) => {
            Limited(format!("{name} is only read: {error}\nMake it writable to have it kept up to date."))
        }
        Err(error) => {
            Limited(format!("{name} is not used: {error}\nSet CRATON_CACHE_DIR to a folder that is yours alone."))
        }
    }
}

fn gpu() -> Finding {
    if !craton_broker::has_driver() {
        return Limited(
            "no NVIDIA driver, so --gpu runs loops on the CPU\nInstall the driver; no CUDA toolkit is needed.".into(),
        );
    }
    match craton_broker::status() {
        Ok(status) if !status.contains("no device") => Fine(status),
        Ok(status) => Limited(format!("{status}See whether nvidia-smi finds one.")),
        Err(error) => Limited(format!("the broker does not answer: {error:#}")),
    }
}

/// Starts a VM that waits for its compiler, and so for the services.
fn trial_run(jdk: &Path) -> Finding {
    let mut vm = Command::new("/proc/self/exe");
    vm.arg0("craton").args(["run", "--no-cache", "-Xcomp", "--jdk"]).arg(jdk).arg("--version");
    let output = match vm.output() {
        Ok(output) => output,
        Err(error) => {
            return Limited(format!("no process can start: {error}\nRaise ulimit -u, or the container's pids limit."));
        }
    };
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        Broken(format!("{stdout}{stderr}The VM ended with {}.", output.status))
    } else if stderr.contains("craton: warning") {
        Limited(stderr.into())
    } else {
        Fine(format!("{} started, with its services", stdout.lines().next().unwrap_or_default()))
    }
}
