//! Runs the kernels of compiled code through the GPU broker, where that is safe and pays.
//!
//! Invariant: a launch takes effect whole or not at all. Results land in staging, and reach the heap only once the
//! device has run every iteration without an abort.

mod arrays;
mod copying;
mod cost;
mod launch;
mod plan;
mod pool;
mod records;
mod schedule;
mod session;
mod timer;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use craton_gpu_protocol::Kernel;
use craton_options::{GpuMode, GpuOptions};
use craton_runtime::{Code, Gpu, Thread, to_stderr, vm};
use serde::Serialize;

static LAUNCHES: AtomicU64 = AtomicU64::new(0);
static FALLBACKS: AtomicU64 = AtomicU64::new(0);

#[derive(Serialize)]
pub struct Stats {
    /// Loops that the device has run.
    pub launches: u64,
    /// Loops that were meant for the device, and that the CPU has run after all.
    pub fallbacks: u64,
}

pub fn stats() -> Stats {
    Stats { launches: LAUNCHES.load(Relaxed), fallbacks: FALLBACKS.load(Relaxed) }
}

/// The VM need not exist yet. No broker starts until a launch needs one.
pub fn create(options: &GpuOptions) -> &'static dyn Gpu {
    if options.lacks_driver {
        pool::warn_once("no NVIDIA driver is installed");
    }
    &Offload
}

struct Offload;

impl Gpu for Offload {
    fn installed(&self, kernel: &Kernel) {
        let Some(folder) = &vm().options.gpu.ptx_folder else { return };
        let mut hasher = DefaultHasher::new();
        kernel.ptx.hash(&mut hasher);
        let words: Vec<_> = kernel.source.split(|it: char| !it.is_ascii_alphanumeric()).collect();
        let file = folder.join(format!("{:.200}{:08x}.ptx", words.join("-"), hasher.finish() as u32));
        if let Err(error) = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&file, &kernel.ptx)) {
            to_stderr!("craton: cannot write {}: {error}", file.display());
        }
    }

    fn launch(&self, thread: &'static Thread, code: &'static Code, kernel: &'static Kernel) -> bool {
        let options = &vm().options.gpu;
        if options.mode == GpuMode::Off || options.lacks_driver {
            return false;
        }
        let result = launch::attempt(thread, code, kernel, options.mode == GpuMode::Always);
        match &result {
            Ok(()) => _ = LAUNCHES.fetch_add(1, Relaxed),
            Err(launch::OnCpu::FellBack(_)) => _ = FALLBACKS.fetch_add(1, Relaxed),
            Err(launch::OnCpu::Declined(_)) => {}
        }
        if options.print_decisions {
            let verdict = result.as_ref().map_or_else(|why| format!("ran on the CPU: {why}"), |()| "launched".into());
            if std::mem::replace(&mut records::of(kernel.digest).lock().last_verdict, verdict.clone()) != verdict {
                to_stderr!("[gpu] {}: {verdict}", kernel.source);
            }
        }
        result.is_ok()
    }
}
