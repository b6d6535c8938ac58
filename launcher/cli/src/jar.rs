//! The check that `java -jar` makes before it starts a VM: the file is a zip archive with a manifest.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use crate::LaunchError;

const MANIFEST: &[u8] = b"META-INF/MANIFEST.MF";
const END_SIGNATURE: &[u8] = b"PK\x05\x06";
const END_BYTES: usize = 22;
const ZIP64_LOCATOR_SIGNATURE: &[u8] = b"PK\x06\x07";
const ZIP64_LOCATOR_BYTES: usize = 20;
const ENTRY_SIGNATURE: &[u8] = b"PK\x01\x02";
const ENTRY_BYTES: usize = 46;

pub fn check(path: &str) -> Result<(), LaunchError> {
    let file =
        File::open(path).map_err(|_| LaunchError::launcher(format!("Error: Unable to access jarfile {path}")))?;
    find_manifest(&file).map_err(|_| LaunchError::launcher(format!("Error: Invalid or corrupt jarfile {path}")))
}

fn find_manifest(file: &File) -> io::Result<()> {
    let length = file.metadata()?.len();
    // Few archives end in a long comment, so a short tail is tried first.
    for longest_comment in [1024, u64::from(u16::MAX)] {
        let start = length.saturating_sub((ZIP64_LOCATOR_BYTES + END_BYTES) as u64 + longest_comment);
        let mut tail = vec![0; (length - start) as usize];
        file.read_exact_at(&mut tail, start)?;
        let Some(end) = tail.windows(END_BYTES).rposition(|record| record.starts_with(END_SIGNATURE)) else { continue };
        if end.checked_sub(ZIP64_LOCATOR_BYTES).is_some_and(|at| tail[at..].starts_with(ZIP64_LOCATOR_SIGNATURE)) {
            // The class library reads such an archive, and reports what is wrong with it.
            return Ok(());
        }
        // The directory is found from its size, since a script before the archive makes its stated offset wrong.
        let directory_bytes = little_endian(&tail[end + 12..end + 16]);
        let directory = (start + end as u64).checked_sub(directory_bytes).ok_or(ErrorKind::InvalidData)?;
        return scan_directory(file, directory);
    }
    Err(ErrorKind::InvalidData.into())
}

fn scan_directory(file: &File, start: u64) -> io::Result<()> {
    let mut reader = BufReader::new(file);
    reader.seek(SeekFrom::Start(start))?;
    let (mut header, mut name) = ([0; ENTRY_BYTES], Vec::new());
    while name != MANIFEST {
        reader.read_exact(&mut header)?;
        if !header.starts_with(ENTRY_SIGNATURE) {
            return Err(ErrorKind::InvalidData.into());
        }
        let [name_bytes, extra_bytes, comment_bytes] = [28, 30, 32].map(|at| little_endian(&header[at..at + 2]));
        name.resize(name_bytes as usize, 0);
        reader.read_exact(&mut name)?;
        reader.seek_relative((extra_bytes + comment_bytes) as i64)?;
    }
    Ok(())
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}
