//! What the flags ask for at the first `OutOfMemoryError` that the VM throws, in HotSpot's order and words.

use std::path::PathBuf;
use std::time::Instant;

use craton_options::{FlagValue, with_process_id};
use craton_runtime::{Thread, fatal_error, run_shell_commands, to_stdout, vm};
use parking_lot::Mutex;

use crate::flags;

static HAS_REPORTED: Mutex<bool> = Mutex::new(false);

pub fn report(thread: &'static Thread, what: &str) {
    // Other threads that run out wait here, so that none of them ends the process during the dump.
    let mut has_reported = thread.blocked(|| HAS_REPORTED.lock());
    if std::mem::replace(&mut has_reported, true) {
        return;
    }
    let (options, value) = (&vm().options, |name| flags::find(name).map(|flag| flag.value));
    if value(flags::DUMPS_HEAP) == Some(FlagValue::Switch(true)) {
        let level = if let Some(FlagValue::Integer(level)) = value(flags::DUMP_GZIP_LEVEL) { level } else { 0 };
        let path = dump_path(&value(flags::DUMP_PATH).map(|path| path.to_string()).unwrap_or_default(), level > 0);
        to_stdout!("java.lang.OutOfMemoryError: {what}\nDumping heap to {} ...", path.display());
        to_stdout!("{}", dump_heap(thread, path, false, level.clamp(0, 9) as u32));
    }
    if !options.diagnostics.on_out_of_memory.is_empty() {
        to_stdout!("#\n# java.lang.OutOfMemoryError: {what}");
        thread.blocked(|| run_shell_commands("OnOutOfMemoryError", &options.diagnostics.on_out_of_memory));
    }
    if options.diagnostics.crash_on_out_of_memory {
        to_stdout!("Aborting due to java.lang.OutOfMemoryError: {what}");
        fatal_error(format_args!("OutOfMemory encountered: {what}"));
    }
    if options.exit_on_out_of_memory {
        to_stdout!("Terminating due to java.lang.OutOfMemoryError: {what}");
        vm().halt(3);
    }
}

/// `given` is a file, a folder or nothing.
fn dump_path(given: &str, is_compressed: bool) -> PathBuf {
    let path = PathBuf::from(with_process_id(given));
    let name = with_process_id(if is_compressed { "java_pid%p.hprof.gz" } else { "java_pid%p.hprof" });
    if given.is_empty() || path.is_dir() { path.join(name) } else { path }
}

/// Gives the line that tells how it went.
pub fn dump_heap(thread: &Thread, path: PathBuf, overwrites: bool, gzip_level: u32) -> String {
    let start = Instant::now();
    match craton_heap_dump::dump_heap(thread, &path, overwrites, gzip_level) {
        Ok(bytes) => format!("Heap dump file created [{bytes} bytes in {:.3} secs]", start.elapsed().as_secs_f64()),
        Err(error) => format!("Unable to create {}: {error}", path.display()),
    }
}
