//! Optimization with `--gpu`, and the report of `--print-gpu-decisions`.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use craton_gpu_protocol::Kernel;
use craton_ir::Function;
use craton_jit_protocol::Settings;
use craton_passes::{Optimizer, Refusal};

/// A loop is compiled again with each method that inlines it, mostly with the same verdict.
static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn optimize(
    optimizer: &mut Optimizer,
    function: &mut Function,
    settings: Settings,
) -> Result<Vec<Kernel>, Refusal> {
    let outcome = optimizer
        .optimize_with(function, |function, graph| craton_offload::run(function, graph, settings.gpu_always))?;
    if settings.print_gpu_decisions {
        let mut printed = PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = outcome.decisions.into_iter().filter(|line| printed.insert(line.clone()));
        // One write, so that the mutator's log does not cut into it.
        let text: String = fresh.map(|line| format!("[gpu] {line}\n")).collect();
        eprint!("{text}");
    }
    Ok(outcome.kernels)
}
