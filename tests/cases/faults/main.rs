//! Makes each service fail in each way. A test asserts the program's results, that the fault has struck, and that the
//! services have worked afterwards.

mod gc;
mod jit;
mod mutator;
mod soak;
mod supervisor;

use craton_tests::faults::Victim;
use libtest_mimic::{Arguments, Trial};
use rustix::process::Signal;

/// A step, an action, and the cause under which `--stats` counts the restart, if one must follow.
type Fault = (&'static str, &'static str, Option<&'static str>);

/// Steps that an instance takes once, so the plan must be there before it starts.
const EARLY_STEPS: [&str; 4] = ["start", "offer", "accept", "spawn"];

const OUTSIDE_SIGNALS: [(&str, Signal, &str); 4] = [
    ("kill", Signal::KILL, "killed"),
    ("term", Signal::TERM, "killed"),
    ("segv", Signal::SEGV, "killed"),
    ("stop", Signal::STOP, "stopped"),
];

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// The tests that all processes share. `key` is the name under `services` in `--stats`.
fn trials(key: &'static str, process: &'static str, faults: &[Fault]) -> Vec<Trial> {
    let injected = faults.iter().map(|&(step, action, cause)| {
        trial(format!("{key}::{action}_at_{step}"), move || {
            let fault = format!("{process} {step} {action}");
            let mut victim;
            if EARLY_STEPS.contains(&step) || key == "supervisor" {
                victim = Victim::start('1', &fault);
                victim.await_strike();
            } else {
                victim = Victim::healthy();
                victim.strike(&fault);
            }
            victim.assert_survives(key, cause);
        })
    });
    let signalled = OUTSIDE_SIGNALS.map(|(name, signal, cause)| {
        trial(format!("{key}::{name}_from_outside"), move || {
            let mut victim = Victim::healthy();
            victim.signal(process, signal);
            victim.assert_survives(key, Some(cause));
        })
    });
    injected.chain(signalled).collect()
}

fn main() {
    let trials = [jit::trials(), gc::trials(), supervisor::trials(), mutator::trials(), vec![soak::trial()]];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit()
}
