//! Faults of `craton-gc`.

use libtest_mimic::Trial;

use crate::Fault;

pub const FAULTS: &[Fault] = &[
    ("start", "kill", Some("killed")),
    ("offer", "kill", Some("killed")),
    ("accept", "kill", Some("killed")),
    ("request", "kill", Some("killed")),
    ("slice", "kill", Some("killed")),
    ("slice", "stop", Some("stopped")),
    ("slice", "segv", Some("crashed")),
    ("slice", "panic", Some("crashed")),
    ("slice", "grow", Some("crashed")),
    ("slice", "write-heap", Some("crashed")),
    ("slice", "write-metadata", Some("crashed")),
    // The mutator replaces a late service before it counts as hung, unless it has the time to wait.
    ("slice", "loop", None),
    ("slice", "sleep", None),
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
    crate::trials("gc", "craton-gc", FAULTS)
}
