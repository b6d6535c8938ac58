//! The commands `craton cache list`, `craton cache clean` and `craton inspect`.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs::File;
use std::io;
use std::path::Path;

use serde_json::json;

use crate::file::{CacheFile, Damage};
use crate::folder::Folder;
use crate::format::{LABEL, Section};
use crate::key::Key;

const LARGEST_METHODS: usize = 10;
/// The sections that hold parts of a compiled method.
const METHOD_PARTS: [Section; 3] = [Section::Code, Section::RootMaps, Section::Debug];

fn open_if_present(path: &Path) -> io::Result<Option<Folder>> {
    match Folder::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn name_of(file: &CacheFile, key: Key) -> String {
    file.get(Section::Names, key).map_or_else(|| key.to_string(), |name| String::from_utf8_lossy(&name).into_owned())
}

/// Names come from programs, and must not steer the terminal.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}

pub fn list(path: &Path) -> io::Result<String> {
    let files = open_if_present(path)?.map(|folder| folder.files()).transpose()?.unwrap_or_default();
    let mut text = String::new();
    for file in &files {
        let opened = File::open(&file.path).map_err(Damage::from).and_then(CacheFile::open);
        let label =
            opened.map_or_else(|damage| format!("unusable: {damage}"), |file| printable(&name_of(&file, LABEL)));
        let days = file.last_use.elapsed().unwrap_or_default().as_secs() / 86_400;
        let _ = writeln!(text, "{}  {:>10} bytes  unused {days:>3} days  {label}", file.path.display(), file.bytes);
    }
    let total: u64 = files.iter().map(|file| file.bytes).sum();
    Ok(format!("{text}{} files, {total} bytes, in {}\n", files.len(), path.display()))
}

pub fn clean(path: &Path) -> io::Result<String> {
    let remove_all = |folder: Folder| {
        folder.locked(|| {
            folder.remove_unfinished();
            let files = folder.files()?;
            files.iter().try_for_each(|file| folder.remove(file.key)).map(|()| files)
        })
    };
    let files = open_if_present(path)?.map(remove_all).transpose()?.unwrap_or_default();
    let total: u64 = files.iter().map(|file| file.bytes).sum();
    Ok(format!("Removed {} files, {total} bytes, from {}\n", files.len(), path.display()))
}

/// Checks the whole file, and says where its bytes go.
pub fn inspect(path: &Path, as_json: bool) -> Result<String, Damage> {
    if !path.metadata()?.is_file() {
        return Err(Damage::Foreign);
    }
    let file = CacheFile::open(File::open(path)?)?;
    file.verify()?;
    let mut methods: HashMap<Key, u64> = HashMap::new();
    // A name, the number of blocks, their bytes in the file, and their bytes expanded.
    let mut rows = Vec::new();
    for section in Section::ALL {
        let entries = file.entries(section)?;
        let stored: u64 = entries.iter().map(|entry| u64::from(entry.stored_length)).sum();
        rows.push((section.name(), entries.len(), stored, entries.iter().map(|entry| u64::from(entry.length)).sum()));
        for entry in entries.iter().filter(|_| METHOD_PARTS.contains(&section)) {
            *methods.entry(entry.key).or_default() += u64::from(entry.stored_length);
        }
    }
    let framing = u64::from(file.length()).saturating_sub(rows.iter().map(|row| row.2).sum());
    rows.push(("directories", 0, framing, framing));
    let mut methods: Vec<_> = methods.into_iter().collect();
    methods.sort_by_key(|&(key, bytes)| (std::cmp::Reverse(bytes), key));
    let methods = methods.iter().take(LARGEST_METHODS).map(|&(key, bytes)| (name_of(&file, key), bytes));
    let share = |bytes: u64| bytes as f64 / f64::from(file.length());

    if as_json {
        let sections = rows.iter().map(|&(name, blocks, bytes, expanded)| {
            json!({"name": name, "blocks": blocks, "bytes": bytes, "expanded_bytes": expanded, "share": share(bytes)})
        });
        let report = json!({
            "label": name_of(&file, LABEL),
            "bytes": file.length(),
            "sections": sections.collect::<Vec<_>>(),
            "largest_methods": methods.map(|(name, bytes)| json!({"name": name, "bytes": bytes})).collect::<Vec<_>>(),
        });
        return Ok(format!("{report:#}\n"));
    }
    let mut text = format!("{}: {} bytes, intact\n\n", printable(&name_of(&file, LABEL)), file.length());
    let _ = writeln!(text, "{:<12}{:>8}{:>11}{:>11}{:>8}", "Section", "Blocks", "Bytes", "Expanded", "Share");
    for (name, blocks, bytes, expanded) in rows {
        let _ = writeln!(text, "{name:<12}{blocks:>8}{bytes:>11}{expanded:>11}{:>7.1}%", 100.0 * share(bytes));
    }
    for (rank, (name, bytes)) in methods.enumerate() {
        let heading = if rank == 0 { "\n     Bytes  Largest methods\n" } else { "" };
        let _ = writeln!(text, "{heading}{bytes:>10}  {}", printable(&name));
    }
    Ok(text)
}
