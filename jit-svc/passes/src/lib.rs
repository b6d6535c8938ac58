//! The passes of the optimizing tier, and the one driver that runs, prints and verifies them.
//!
//! Invariant: between passes a function is well formed and tidy: a block that jumps to one with no other predecessor
//! is joined with it, a loop is entered by one edge, and frequencies are up to date.

mod barriers;
mod boxes;
mod class_tests;
mod dead_code;
mod division;
mod duplicate;
mod escape;
mod finish;
mod frequencies;
mod graph;
mod inequalities;
mod loops;
mod prover;
mod selects;
mod simplify;
mod sink;
mod size;
mod tail_calls;
mod threading;
mod tidy;
mod vectorize;

use craton_ir::{Function, verify};

pub use graph::Graph;
pub use loops::counted::Counted;
pub use vectorize::region::Region;
pub use vectorize::shapes::{Role, Shapes};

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
    /// The earlier pass of the same name has changed something.
    Repeated,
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
    pass("threading", When::Always, threading::run),
    SIMPLIFY,
    pass("tail-calls", When::Always, tail_calls::run),
    pass("peel-fully", When::Loops, loops::entry::peel_fully),
    SIMPLIFY,
    pass("peel-objects", When::Loops, loops::entry::peel_for_objects),
    pass("escape", When::Always, escape::run),
    SIMPLIFY,
    // Objects that were held by virtual ones can be virtual now.
    pass("escape", When::Repeated, escape::run),
    SIMPLIFY,
    pass("closed-forms", When::Loops, loops::closed_form::run),
    pass("loop-tests", When::Loops, loops::entry::copy_tests),
    SIMPLIFY,
    pass("hoist", When::Loops, loops::hoist::run),
    pass("unswitch", When::Loops, loops::unswitch::run),
    pass("signs", When::Loops, loops::signs::run),
    pass("peel-checks", When::Loops, loops::entry::peel_for_checks),
    SIMPLIFY,
    // After `hoist`, as what depended on a guard that it removes can move no more.
    pass("inequalities", When::Always, inequalities::run),
    SIMPLIFY,
    // Before `predicate`, as it may make counters.
    pass("carry", When::Loops, loops::carry::run),
    SIMPLIFY,
    pass("predicate", When::Loops, loops::predicate::run),
    pass("hoist", When::Loops, loops::hoist::run),
    pass("selects", When::Always, selects::run),
    SIMPLIFY,
    pass("vectorize", When::Loops, vectorize::run),
    SIMPLIFY,
    pass("boxes", When::Always, boxes::run),
    pass("polls", When::Loops, loops::polls::run),
    // Late, as the ranges of quotients and remainders are easier to see before.
    pass("division", When::Always, division::run),
    pass("unroll", When::Loops, loops::unroll::run),
    SIMPLIFY,
    pass("class-tests", When::Always, class_tests::run),
    pass("finish", When::Always, finish::run),
    pass("widen", When::Loops, loops::widen::run),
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

/// The same, with a transformation of loops just before vectorization. It need not leave the function tidy.
pub fn optimize_with<T>(
    function: &mut Function,
    settings: Settings,
    transform: impl FnOnce(&mut Function, &Graph) -> T,
) -> Result<T, String> {
    let (early, late) = PASSES.split_at(PASSES.iter().take_while(|pass| pass.name != "vectorize").count());
    let graph = run_passes(function, early, settings)?;
    let result = transform(function, &graph);
    function.layout = run_passes(function, [&SIMPLIFY].into_iter().chain(late), settings)?.loops.order;
    Ok(result)
}

pub fn run_passes<'p>(
    function: &mut Function,
    passes: impl IntoIterator<Item = &'p Pass>,
    settings: Settings,
) -> Result<Graph, String> {
    inspect(function, "the front end", true, settings)?;
    let mut graph = tidy::run(function);
    let mut is_simplified = false;
    let mut effective = Vec::new();
    for pass in passes {
        let is_wanted = match pass.when {
            When::Always => true,
            When::Changed => !is_simplified,
            When::Loops => !graph.loops.all.is_empty(),
            When::Repeated => effective.contains(&pass.name),
        };
        if !is_wanted {
            continue;
        }
        let has_changed = (pass.run)(function, &mut graph);
        effective.extend(has_changed.then_some(pass.name));
        is_simplified = !has_changed && (is_simplified || pass.when == When::Changed);
        inspect(function, pass.name, has_changed || pass.when == When::Changed, settings)?;
    }
    inspect(function, "all passes", true, settings)?;
    Ok(graph)
}

fn inspect(function: &Function, stage: &str, has_changed: bool, settings: Settings) -> Result<(), String> {
    if settings.print && has_changed {
        // One write, as standard error has no buffer.
        let text = format!("; {} after {stage}\n{function}", function.method);
        eprintln!("{text}");
    }
    if settings.verify { verify(function).map_err(|fault| format!("bad IR after {stage}: {fault}")) } else { Ok(()) }
}
