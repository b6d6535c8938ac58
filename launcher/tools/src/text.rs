//! Figures and names, as the tools print them.

use std::time::Duration;

pub fn bytes(bytes: u64) -> String {
    match bytes as f64 / f64::from(1 << 20) {
        mib if mib < 10_000.0 => format!("{mib:.0} MiB"),
        mib => format!("{:.0} GiB", mib / 1024.0),
    }
}

pub fn clock(time: Duration) -> String {
    let seconds = time.as_secs();
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// A command line comes from another program, and must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}
