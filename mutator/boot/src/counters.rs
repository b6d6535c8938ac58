//! Fills the counters page, for `craton ps` and `craton top`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use craton_counters::{Counters, MAX_COMMAND_CHARS, Page, Pauses};
use craton_link::ServiceKind;
use craton_link::control::SUPERVISOR_NAME;
use craton_runtime::vm;

static HAS_VM: AtomicBool = AtomicBool::new(false);

/// Returns only if there can be no page, which the program does not need.
pub fn serve() {
    if let Ok(page) = Page::create() {
        page.serve(|| HAS_VM.load(Acquire).then(read));
    }
}

pub fn note_start() {
    HAS_VM.store(true, Release);
}

fn read() -> Counters {
    let vm = vm();
    let (heap, gc, jit, gpu) = (vm.heap.usage(), vm.heap.stats(), craton_tiering::stats(), craton_gpu::stats());
    let pauses = [("minor", &gc.minor_pauses), ("remark", &gc.remark_pauses), ("full", &gc.full_pauses)];
    let pauses = pauses.map(|(kind, it)| {
        (kind.into(), Pauses { count: it.count, total_ms: it.total_ms, p99_ms: it.p99_ms, max_ms: it.max_ms })
    });
    let services = ServiceKind::ALL.map(|kind| (kind.process_name(), vm.services.restarts(kind)));
    let restarts = [(SUPERVISOR_NAME, vm.services.supervisor_restarts())].into_iter().chain(services);
    Counters {
        command: vm.options.property("sun.java.command").unwrap_or_default().chars().take(MAX_COMMAND_CHARS).collect(),
        uptime: vm.started.elapsed(),
        heap_used_bytes: heap.used,
        heap_committed_bytes: heap.committed,
        heap_max_bytes: heap.max,
        allocated_bytes: gc.young_allocated_bytes + gc.pretenured_bytes + gc.large_allocated_bytes,
        major_cycles: gc.major_cycles,
        pauses: pauses.into(),
        queued_compilations: jit.queued_compilations,
        baseline_methods: jit.baseline_methods,
        optimized_methods: jit.optimized_methods,
        cached_methods: jit.archive.cached_methods,
        deoptimizations: jit.deoptimizations,
        quarantined_methods: jit.quarantined_methods,
        gpu_launches: gpu.launches,
        gpu_fallbacks: gpu.fallbacks,
        restarts: restarts.map(|(name, it)| (name.into(), it.restarts)).collect(),
    }
}
