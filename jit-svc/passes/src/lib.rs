//! The passes of the optimizing tier, and the one driver that runs, prints and verifies them.
//!
//! Invariant: between passes a function is well formed and tidy: a block that jumps to one with no other predecessor
//! is joined with it, a loop is entered by one edge, and frequencies are up to date.

mod barriers;
mod boxes;
mod dead_code;
mod division;
mod finish;
mod frequencies;
mod graph;
mod simplify;
mod sink;
mod tidy;

use craton_ir::{Function, verify};

pub use graph::Graph;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub verify: bool,
    /// To standard error, after each pass that changes something.
    pub print: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Always,
    /// Another pass has reported a change since the last simplification.
    Changed,
    Loops,
}

pub struct Pass {
    pub name: &'static str,
    /// Says whether it has changed something that simplification may build on.
    run: fn(&mut Function, &mut Graph) -> bool,
    when: When,
}

const fn pass(name: &'static str, when: When, run: fn(&mut Function, &mut Graph) -> bool) -> Pass {
    Pass { name, run, when }
}

const SIMPLIFY: Pass = pass("simplify", When::Changed, simplify::run);

pub const PASSES: &[Pass] = &[
    SIMPLIFY,
    pass("boxes", When::Always, boxes::run),
    // Late, as the ranges of quotients and remainders are easier to see before.
    pass("division", When::Always, division::run),
    pass("finish", When::Always, finish::run),
    pass("sink", When::Always, sink::run),
    // Last, as it needs the final places of safepoints.
    pass("barriers", When::Always, barriers::run),
];

/// Optimizes a function and prepares it for a back end. It fails only if the verifier finds a fault.
pub fn optimize(function: &mut Function, settings: Settings) -> Result<(), String> {
    let graph = run_passes(function, PASSES, settings)?;
    function.layout = graph.loops.order;
    Ok(())
}

pub fn run_passes<'p>(
    function: &mut Function,
    passes: impl IntoIterator<Item = &'p Pass>,
    settings: Settings,
) -> Result<Graph, String> {
    inspect(function, "the front end", true, settings)?;
    let mut graph = tidy::run(function);
    let mut is_simplified = false;
    for pass in passes {
        if pass.when == When::Changed && is_simplified || pass.when == When::Loops && graph.loops.all.is_empty() {
            continue;
        }
        let has_changed = (pass.run)(function, &mut graph);
        is_simplified = !has_changed && (is_simplified || pass.when == When::Changed);
        inspect(function, pass.name, has_changed || pass.when == When::Changed, settings)?;
    }
    inspect(function, "all passes", true, settings)?;
    Ok(graph)
}

fn inspect(function: &Function, stage: &str, has_changed: bool, settings: Settings) -> Result<(), String> {
    if settings.print && has_changed {
        eprint!("{}", format_args!("; {} after {stage}\n{function}\n", function.method).to_string());
    }
    if settings.verify { verify(function).map_err(|fault| format!("bad IR after {stage}: {fault}")) } else { Ok(()) }
}
