//! Where `-Xlog` sends its lines.
//!
//! Invariant: a log never fails the program once it is open; what cannot be written is dropped.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogOutput {
    Stdout,
    Stderr,
    /// A file that has reached `bytes` becomes the next of `PATH.0` to `PATH.{archives - 1}`. Zero means never.
    /// So does the file of an earlier run, unless there are no archives.
    File {
        path: PathBuf,
        bytes: u64,
        archives: u64,
    },
}

pub type LogWriter = Box<dyn Fn(&str) + Send + Sync>;

impl LogOutput {
    /// Whether the two lead to one place, whatever their options.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { path, .. }, Self::File { path: other, .. }) => path == other,
            _ => self == other,
        }
    }

    /// One writer for all the outputs, if there are any.
    pub fn open_all(outputs: impl IntoIterator<Item = Self>) -> io::Result<Option<LogWriter>> {
        let writers = outputs.into_iter().map(Self::open).collect::<io::Result<Vec<_>>>()?;
        Ok((!writers.is_empty()).then(|| Box::new(move |text: &str| writers.iter().for_each(|write| write(text))) as _))
    }

    fn open(self) -> io::Result<LogWriter> {
        let (path, bytes, archives) = match self {
            Self::Stdout => return Ok(Box::new(|text| drop(io::stdout().write_all(text.as_bytes())))),
            Self::Stderr => return Ok(Box::new(|text| drop(io::stderr().write_all(text.as_bytes())))),
            Self::File { path, bytes, archives } => (path, bytes, archives),
        };
        let describe =
            |error: io::Error| io::Error::other(format!("cannot open the log file {}: {error}", path.display()));
        let log = Mutex::new(RotatingFile::open(path.clone(), bytes, archives).map_err(describe)?);
        Ok(Box::new(move |text| drop(log.lock().map(|mut log| log.write(text)))))
    }
}

struct RotatingFile {
    file: File,
    path: PathBuf,
    bytes: u64,
    archives: u64,
    next_archive: u64,
}

/// As in HotSpot, all the numbers have as many digits as the last.
fn archive(path: &Path, number: u64, archives: u64) -> PathBuf {
    let digits = (archives - 1).to_string().len();
    path.with_added_extension(format!("{number:0digits$}"))
}

/// The first number without a file, or else that of the oldest.
fn spare_archive(path: &Path, archives: u64) -> u64 {
    let modified = |&number: &u64| fs::metadata(archive(path, number, archives)).and_then(|file| file.modified()).ok();
    (0..archives).find(|number| modified(number).is_none()).or_else(|| (0..archives).min_by_key(modified)).unwrap_or(0)
}

impl RotatingFile {
    fn open(path: PathBuf, bytes: u64, archives: u64) -> io::Result<Self> {
        let mut next_archive = spare_archive(&path, archives);
        // A link may be `/dev/stdout`. A file that stays in its place is added to.
        let is_earlier_log = archives > 0 && fs::symlink_metadata(&path).is_ok_and(|earlier| earlier.is_file());
        if is_earlier_log && fs::rename(&path, archive(&path, next_archive, archives)).is_ok() {
            next_archive = (next_archive + 1) % archives;
        }
        let file =
            if archives == 0 { File::create(&path) } else { File::options().create(true).append(true).open(&path) }?;
        Ok(Self { file, path, bytes, archives, next_archive })
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        self.file.write_all(text.as_bytes())?;
        if self.bytes > 0 && self.archives > 0 && self.file.metadata()?.len() >= self.bytes {
            fs::rename(&self.path, archive(&self.path, self.next_archive, self.archives))?;
            self.next_archive = (self.next_archive + 1) % self.archives;
            self.file = File::create(&self.path)?;
        }
        Ok(())
    }
}
