//! What is in the heap: dumps in the HPROF format, and class histograms.
//!
//! Invariant: the world is stopped throughout, and nothing is allocated in the heap, so both work when it is full.

mod classes;
mod histogram;
mod objects;
mod records;
mod threads;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use craton_runtime::Thread;
use flate2::Compression;
use flate2::write::GzEncoder;

pub use histogram::class_histogram;

use crate::classes::Classes;
use crate::records::Writer;
use crate::threads::Stacks;

/// Dumps all reachable objects, and gives the size of the file. Level 0 means no compression.
pub fn dump_heap(thread: &Thread, path: &Path, overwrites: bool, gzip_level: u32) -> io::Result<u64> {
    let mut options = File::options();
    // The heap holds the program's secrets.
    options.write(true).mode(0o600).create_new(!overwrites).create(true).truncate(true);
    let file = thread.blocked(|| options.open(path))?;
    if gzip_level == 0 {
        write_dump(thread, &mut &file)?;
    } else {
        let mut compressed = GzEncoder::new(&file, Compression::new(gzip_level));
        write_dump(thread, &mut compressed)?;
        compressed.finish()?;
    }
    Ok(file.metadata()?.len())
}

fn write_dump(thread: &Thread, output: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer::new(BufWriter::with_capacity(1 << 16, output));
    thread.stop_the_world(|threads| {
        // Readers expect the records of each kind together, and in this order.
        let (classes, stacks) = (Classes::list(), thread.scope(|| Stacks::read(thread, threads)));
        classes.write_names(&mut writer);
        stacks.write_names(&mut writer);
        classes.write_loads(&mut writer);
        stacks.write_traces(&mut writer, &classes);
        classes.write_dumps(&mut writer, thread);
        stacks.write_roots(&mut writer);
        thread.for_each_reachable(threads, |object, is_root| {
            if classes.serial_of(object).is_none() {
                objects::write(&mut writer, object, is_root && !stacks.holds(object));
            }
        });
    });
    writer.finish()
}
