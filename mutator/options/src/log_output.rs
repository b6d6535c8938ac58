//! Where `-Xlog` sends its lines.
//!
//! Invariant: a log never fails the program once it is open; what cannot be written is dropped.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogOutput {
    Stdout,
    Stderr,
    /// A file that has reached `bytes` becomes the next of `PATH.0` to `PATH.{archives - 1}`. Zero means never.
    File {
        path: PathBuf,
        bytes: u64,
        archives: u64,
    },
}

pub type LogWriter = Box<dyn Fn(&str) + Send + Sync>;

impl LogOutput {
    pub fn open(self) -> io::Result<LogWriter> {
        let (path, bytes, archives) = match self {
            Self::Stdout => return Ok(Box::new(|text| drop(io::stdout().write_all(text.as_bytes())))),
            Self::Stderr => return Ok(Box::new(|text| drop(io::stderr().write_all(text.as_bytes())))),
            Self::File { path, bytes, archives } => (path, bytes, archives),
        };
        let describe =
            |error: io::Error| io::Error::other(format!("cannot open the log file {}: {error}", path.display()));
        let file = File::create(&path).map_err(describe)?;
        let log = Mutex::new(RotatingFile { file, path, bytes, archives, rotations: 0 });
        Ok(Box::new(move |text| drop(log.lock().map(|mut log| log.write(text)))))
    }
}

struct RotatingFile {
    file: File,
    path: PathBuf,
    bytes: u64,
    archives: u64,
    rotations: u64,
}

impl RotatingFile {
    fn write(&mut self, text: &str) -> io::Result<()> {
        self.file.write_all(text.as_bytes())?;
        if self.bytes > 0 && self.archives > 0 && self.file.metadata()?.len() >= self.bytes {
            fs::rename(&self.path, self.path.with_added_extension((self.rotations % self.archives).to_string()))?;
            self.rotations += 1;
            self.file = File::create(&self.path)?;
        }
        Ok(())
    }
}
