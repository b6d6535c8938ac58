//! Faults of `craton-jit`, and the quarantine of a method that causes them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use craton_tests::faults::{Victim, replay};
use craton_tests::{eventually, proc_folder};
use libtest_mimic::Trial;

use crate::{Fault, trial};

pub const FAULTS: &[Fault] = &[
    ("start", "kill", Some("killed")),
    ("offer", "kill", Some("killed")),
    ("accept", "kill", Some("killed")),
    ("accept", "stop", Some("stopped")),
    ("request", "kill", Some("killed")),
    ("baseline", "kill", Some("killed")),
    ("baseline", "segv", Some("crashed")),
    ("optimize", "kill", Some("killed")),
    ("optimize", "stop", Some("stopped")),
    ("optimize", "segv", Some("crashed")),
    ("optimize", "panic", Some("crashed")),
    ("optimize", "grow", Some("crashed")),
    ("optimize", "write-heap", Some("crashed")),
    ("optimize", "write-metadata", Some("crashed")),
    ("optimize", "loop", Some("hung")),
    ("optimize", "sleep", Some("hung")),
    ("reply", "kill", Some("killed")),
    ("reply", "truncate", Some("bad_reply")),
    ("reply", "shorten", Some("bad_reply")),
    ("reply", "garble", Some("bad_reply")),
    ("reply", "noise", Some("bad_reply")),
    ("reply", "stale", Some("bad_reply")),
    ("reply", "repeat", Some("bad_reply")),
    ("replied", "kill", Some("killed")),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials("jit", "craton-jit", FAULTS);
    for (step, action) in [("optimize", "segv"), ("optimize", "grow"), ("optimize", "loop"), ("baseline", "panic")] {
        trials.push(trial(format!("jit::quarantine_for_{action}_at_{step}"), move || quarantine(step, action)));
    }
    trials.push(trial("jit::kills_never_count_against_a_method".into(), kills_never_count_against_a_method));
    trials.push(trial("jit::only_four_replay_files_are_kept".into(), only_four_replay_files_are_kept));
    trials.push(trial("jit::replay_sees_what_the_compiler_saw".into(), replay_sees_what_the_compiler_saw));
    trials.push(trial("jit::is_confined".into(), is_confined));
    trials
}

/// Heats one new method, and gives the `number`th warning.
fn warning_after_computing(victim: &mut Victim, number: usize) -> String {
    assert_eq!(victim.worker.vm.ask("compute"), "computed");
    eventually("a warning", || {
        assert_eq!(victim.worker.vm.ask("again"), "computed");
        victim.complaints().into_iter().filter(|line| line.starts_with("craton: warning")).nth(number)
    })
}

fn quarantine(step: &str, action: &str) {
    let mut victim = Victim::start('2', &format!("craton-jit {step} {action} getAsLong"));
    let warning = warning_after_computing(&mut victim, 0);
    assert!(warning.contains("Worker$Sum") && warning.contains(".getAsLong()J stays in a lower tier"), "{warning}");

    let file = Path::new(warning.split_once("craton replay ").unwrap().1);
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(file), mode(file.parent().unwrap())), (0o600, 0o700));
    // The fault was the plan's and not the compiler's, so the replay succeeds.
    let output = replay(file).assert_success();
    assert!(output.contains("getAsLong()J\ncompiled to "), "{output}");
    fs::write(file, &fs::read(file).unwrap()[..5000]).unwrap();
    let refusal = replay(file);
    assert!(refusal.status == 1 && refusal.stderr.contains("the file is damaged"), "{refusal:?}");

    victim.await_recovery();
    assert_eq!(victim.finish().get("jit.quarantined_methods"), 1);
}

fn replay_sees_what_the_compiler_saw() {
    let mut victim = Victim::start('2', "craton-jit optimized panic computeAgain");
    let warning = warning_after_computing(&mut victim, 0);
    let last_panic = victim.complaints().into_iter().rfind(|line| line.contains("an injected fault")).unwrap();
    let size = last_panic.rsplit_once(" to ").unwrap().1;
    let output = replay(Path::new(warning.split_once("craton replay ").unwrap().1)).assert_success();
    assert!(output.ends_with(&format!("compiled to {size}\n")), "{last_panic}\n{output}");
}

fn kills_never_count_against_a_method() {
    for (action, cause) in [("kill", "killed"), ("stop", "stopped")] {
        let mut victim = Victim::start('5', &format!("craton-jit optimize {action} getAsLong"));
        victim.await_strike();
        victim.assert_survives("jit", Some(cause));
    }
}

fn only_four_replay_files_are_kept() {
    let mut victim = Victim::start('*', "craton-jit optimize segv getAsLong");
    (0..6).for_each(|number| drop(warning_after_computing(&mut victim, number)));
    assert_eq!(fs::read_dir(victim.worker.folder.path().join("replays")).unwrap().count(), 4);
}

fn is_confined() {
    let mut victim = Victim::healthy();
    for name in ["craton-jit", "craton-gc"] {
        let folder = proc_folder(victim.worker.service(name, None));
        let read = |file| fs::read_to_string(folder.join(file)).unwrap();
        assert!(read("status").contains("NoNewPrivs:\t1\nSeccomp:\t2\n"), "{name}");
        assert!(read("limits").lines().any(|line| line.starts_with("Max data size") && line.contains("1073741824")));
        assert!(read("maps").lines().any(|line| line.contains(" r--s ") && line.contains("craton-metadata")));
    }
    victim.strike("craton-jit optimize trespass");
    victim.strike("craton-gc slice trespass");
    let complaints = eventually("both reports", || Some(victim.complaints()).filter(|lines| lines.len() == 2));
    assert_eq!(complaints, ["refused: open socket exec signal"; 2]);
}
