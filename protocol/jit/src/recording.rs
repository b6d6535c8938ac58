//! One compilation with what it can read, as a file: the task, the metadata, and the transcript of what can change.
//!
//! Invariant: the metadata is kept as it lay in memory, so only a build with the same layout can restore it.

use std::io::{self, Read, Write};
use std::ops::Range;

use craton_layout::address_map::{METADATA, METHOD_STATE_DELTA, MUTABLE};
use craton_layout::{Arena, mapping};
use serde::{Deserialize, Serialize};

use crate::{Settings, Task};

const MAGIC: &[u8] = concat!("craton replay ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub task: Task,
    pub settings: Settings,
    /// The contents of each `Reply::Witnessed`.
    pub transcript: Vec<Vec<u8>>,
    /// Each with its address.
    regions: Vec<(usize, Vec<u8>)>,
}

impl Recording {
    /// Copies the metadata, which must not change meanwhile.
    pub fn capture(task: Task, settings: Settings, transcript: Vec<Vec<u8>>) -> Recording {
        let methods = Arena::Methods.used();
        let states = methods.start + METHOD_STATE_DELTA..methods.end + METHOD_STATE_DELTA;
        let copy = |range: Range<usize>| {
            // SAFETY: the range is in the mapped metadata.
            (range.start, unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) }.to_vec())
        };
        let regions = [methods, states, Arena::Immutable.used(), MUTABLE.start..Arena::Mutable.used().end];
        Recording { task, settings, transcript, regions: regions.map(copy).into() }
    }

    pub fn write(&self, file: &mut impl Write) -> io::Result<()> {
        file.write_all(MAGIC)?;
        bincode::serde::encode_into_std_write(self, file, bincode::config::standard())
            .map(drop)
            .map_err(io::Error::other)
    }

    /// Reads a recording, and makes its metadata that of this process, which has none yet.
    pub fn restore(file: &mut impl Read) -> io::Result<Recording> {
        let mut magic = [0; MAGIC.len()];
        if file.read_exact(&mut magic).is_err() || magic != MAGIC {
            return Err(io::Error::other("it is no replay file of this version of Craton"));
        }
        let damaged = || io::Error::other("the file is damaged");
        let recording: Recording =
            bincode::serde::decode_from_std_read(file, bincode::config::standard()).map_err(|_| damaged())?;
        mapping::create_metadata()?;
        for (start, bytes) in &recording.regions {
            if !METADATA.contains(start) || bytes.len() > METADATA.end - start {
                return Err(damaged());
            }
            // SAFETY: the range is in the metadata, which is writable and not yet in use.
            unsafe { (*start as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Ok(recording)
    }
}
