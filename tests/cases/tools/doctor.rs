//! `craton doctor`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use craton_tests::{Outcome, craton_command, with_craton};
use tempfile::TempDir;

fn verdict<'a>(report: &'a str, subject: &str) -> &'a str {
    let line = report.lines().find(|line| line.get(6..).is_some_and(|rest| rest.starts_with(subject)));
    line.unwrap_or_else(|| panic!("no {subject} in\n{report}"))[..6].trim_end()
}

#[test]
fn a_sound_machine_passes_and_a_shared_cache_gets_advice() {
    let cache = TempDir::new().unwrap();
    let report = || Outcome::of(craton_command("doctor").env("CRATON_CACHE_DIR", cache.path())).assert_success();
    let sound = report();
    assert_eq!(["JDK", "Cache", "Trial run"].map(|subject| verdict(&sound, subject)), ["ok"; 3], "{sound}");
    fs::set_permissions(&cache, Permissions::from_mode(0o777)).unwrap();
    let shared = report();
    assert!(verdict(&shared, "Cache") == "note" && shared.contains("Set CRATON_CACHE_DIR"), "{shared}");
}

#[test]
fn a_missing_jdk_fails_with_a_way_to_install_one() {
    let outcome = Outcome::of(craton_command("doctor").env("CRATON_JDK", "/dev/null/jdk"));
    assert_eq!((outcome.status, verdict(&outcome.stdout, "JDK")), (1, "FAIL"));
    assert!(outcome.stdout.contains("Install a JDK 25"), "{outcome:?}");
}

#[test]
fn too_little_address_space_fails_with_its_cause() {
    let outcome = Outcome::of(with_craton(Path::new("bash")).args(["-c", "ulimit -v 8000000; craton doctor"]));
    let verdicts = ["Address space", "Trial run"].map(|subject| verdict(&outcome.stdout, subject));
    assert_eq!((outcome.status, verdicts), (1, ["FAIL"; 2]), "{outcome:?}");
}
