//! Reads `-Xlog:SELECTIONS:OUTPUT:DECORATORS:OPTIONS`, as far as it concerns the collector's log.
//!
//! Invariant: other tags and all decorators are accepted, and have no effect.

use craton_options::{LogOutput, local_time, with_process_id};

use crate::number::parse_unsigned;

/// HotSpot's defaults.
const FILE_BYTES: u64 = 20 << 20;
const ARCHIVES: u64 = 5;

/// Applies the text after `-Xlog:`.
pub fn apply(logs: &mut Vec<LogOutput>, text: &str) {
    let mut parts = text.splitn(4, ':');
    let [selections, output, _, options] = std::array::from_fn(|_| parts.next().unwrap_or(""));
    let selects_pauses = |selection: &str| {
        let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
        matches!(tags, "gc" | "gc*" | "all").then_some(matches!(level, "info" | "debug" | "trace"))
    };
    let output = match output {
        "" | "stdout" => LogOutput::Stdout,
        "stderr" => LogOutput::Stderr,
        _ => file(output.strip_prefix("file=").unwrap_or(output).trim_matches('"'), options),
    };
    match selections.to_ascii_lowercase().split(',').rev().find_map(selects_pauses) {
        _ if text == "disable" => logs.clear(),
        Some(true) => add(logs, output),
        Some(false) => logs.retain(|log| !log.is_same_as(&output)),
        None => {}
    }
}

/// As in HotSpot, a file keeps the options that it was first given.
pub fn add(logs: &mut Vec<LogOutput>, output: LogOutput) {
    if !logs.iter().any(|log| log.is_same_as(&output)) {
        logs.push(output);
    }
}

pub fn file(path: &str, options: &str) -> LogOutput {
    let option = |name: &str| options.split(',').find_map(|option| parse_unsigned(option.strip_prefix(name)?));
    LogOutput::File {
        path: with_process_id(&path.replace("%t", &local_time().replace(' ', "_").replace(':', "-"))).into(),
        bytes: option("filesize=").unwrap_or(FILE_BYTES),
        archives: option("filecount=").unwrap_or(ARCHIVES),
    }
}
