//! Reports a method that keeps failing the compiler, and saves its compilation for `craton replay`.
//!
//! Invariant: the files, which hold the program's classes, are private to the user, and only the newest few are kept.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use craton_jit_protocol::{Recording, Settings, Task};
use craton_link::Cause;
use craton_runtime::{Thread, to_stderr, vm};

use crate::stats;

const MAX_FILES: usize = 4;

/// The thread is safe. `transcript` is all that the failed instance has read for the task.
pub fn report(thread: &Thread, task: Task, cause: Cause, settings: Settings, transcript: Vec<Vec<u8>>) {
    stats::update(|stats| stats.quarantined_methods += 1);
    let method = task.method();
    let recording = thread.running(|| thread.stop_the_world(|_| Recording::capture(task, settings, transcript)));
    let advice = match save(&recording, &format!("{}-{:x}", std::process::id(), method.address())) {
        Ok(path) => format!("to repeat that, run: craton replay {}", path.display()),
        Err(error) => format!("cannot save the compilation: {error}"),
    };
    let cause = cause.name();
    to_stderr!("craton: warning: {method} stays in a lower tier, as craton-jit failed on it twice ({cause}); {advice}");
}

fn save(recording: &Recording, name: &str) -> io::Result<PathBuf> {
    let folder = vm().options.replay_folder.as_ref();
    let folder = folder.ok_or_else(|| io::Error::other("neither CRATON_CACHE_DIR nor HOME is set"))?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    make_room(folder)?;
    let path = folder.join(format!("{name}.replay"));
    let mut file = BufWriter::new(File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?);
    recording.write(&mut file)?;
    file.flush().map(|()| path)
}

fn make_room(folder: &Path) -> io::Result<()> {
    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(dated).collect();
    files.retain(|(_, path)| path.extension().is_some_and(|extension| extension == "replay"));
    files.sort();
    for (_, path) in files.iter().rev().skip(MAX_FILES - 1) {
        // Another VM may be doing the same.
        let _ = fs::remove_file(path);
    }
    Ok(())
}
