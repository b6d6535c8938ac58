//! A fault in the mutator itself cannot be survived, but is reported.

use craton_tests::{Outcome, classes, craton, tests_folder};
use libtest_mimic::Trial;

use crate::trial;

pub fn trials() -> Vec<Trial> {
    let native = || reports("native", &["# Native frames:", "Crash.inNativeCode()V at bci", "Crash.main("]);
    let compiled =
        || reports("compiled", &["# In Crash.store(J)V [optimized] at offset", "Crash.inCompiledCode()V at bci"]);
    vec![trial("mutator::in_native_code".into(), native), trial("mutator::in_compiled_code".into(), compiled)]
}

fn reports(place: &str, expected: &[&str]) {
    let mut command = craton();
    command.args(["-Xcomp", "--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow", "-cp"]);
    let outcome = Outcome::of(command.arg(classes(&tests_folder().join("fixtures/crash"))).args(["Crash", place]));
    assert!(outcome.status != 0 && outcome.stdout == "before\n", "{outcome:?}");
    for text in ["# A fatal error has been detected by Craton: signal 11"].iter().chain(expected) {
        assert!(outcome.stderr.contains(text), "{text}: {outcome:?}");
    }
}
