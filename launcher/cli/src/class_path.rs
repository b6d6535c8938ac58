//! Expands the `folder/*` wildcards of a class path.

use std::fs;
use std::path::Path;

/// Replaces each wildcard by its folder's jars, in directory order as `java` does. One that matches nothing stays.
pub fn expand_wildcards(class_path: &str) -> String {
    let entries = class_path.split(':').map(|entry| jars_matching(entry).unwrap_or_else(|| entry.to_owned()));
    entries.collect::<Vec<_>>().join(":")
}

fn jars_matching(entry: &str) -> Option<String> {
    let folder = entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
    if Path::new(entry).exists() {
        return None;
    }
    let jars: Vec<_> = fs::read_dir(Path::new(".").join(folder))
        .ok()?
        .filter_map(|file| file.ok()?.file_name().into_string().ok())
        .filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'))
        .map(|name| format!("{folder}{name}"))
        .collect();
    (!jars.is_empty()).then(|| jars.join(":"))
}
