//! Reads the JDK's runtime image, `lib/modules`, in place.
//!
//! The file holds a header, a perfect hash table from names to locations, the locations, their strings, and then the
//! resources. Invariant: opening reads only the header, and a damaged file gives an error or a miss, never a panic.

mod compression;
mod location;

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use location::Location;
use memmap2::Mmap;

const MAGIC: u32 = 0xcafe_dada;
const VERSION: u32 = 0x0001_0000;
const HEADER_SIZE: usize = 28;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("not a runtime image of version 1.0")]
    Format,
    #[error("the runtime image is damaged; install the JDK again")]
    Damaged,
    #[error("the runtime image uses the unknown compression \"{0}\"")]
    Compression(String),
}

pub struct Image {
    file: Mmap,
    /// In seconds, which is all that a container image keeps.
    modified: i64,
    redirects: Range<usize>,
    offsets: Range<usize>,
    locations: Range<usize>,
    /// The resources start where the strings end.
    strings: Range<usize>,
}

impl Image {
    pub fn open(path: impl AsRef<Path>) -> Result<Image, ImageError> {
        let file = File::open(path)?;
        let modified = file.metadata()?.mtime();
        // SAFETY: an installed JDK's image is not changed in place; the JDK's own readers map it too.
        let file = unsafe { Mmap::map(&file)? };
        let header = |index| word(&file, index).ok_or(ImageError::Format);
        if (header(0)?, header(1)?) != (MAGIC, VERSION) {
            return Err(ImageError::Format);
        }
        let table_size = 4 * header(4)? as usize;
        let mut end = HEADER_SIZE;
        let [redirects, offsets, locations, strings] =
            [table_size, table_size, header(5)? as usize, header(6)? as usize].map(|size| {
                end += size;
                end - size..end
            });
        if end > file.len() {
            return Err(ImageError::Damaged);
        }
        Ok(Image { file, modified, redirects, offsets, locations, strings })
    }

    /// What tells this image from another without reading all of it: its length and time, and the head of its index.
    pub fn identity(&self) -> (Vec<u8>, &[u8]) {
        ([self.file.len().to_le_bytes(), self.modified.to_le_bytes()].concat(), &self.file[..self.offsets.end])
    }

    /// The module with classes in `package`, such as `java/lang`.
    pub fn module_of_package(&self, package: &[u8]) -> Option<&str> {
        let dotted: Vec<u8> = package.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let location = self.locate(b"packages", &dotted, b"")?;
        // Each row says whether the package is empty in a module, and then names the module.
        let row = self.stored(&location)?.chunks_exact(8).find(|row| word(row, 0) == Some(0))?;
        str::from_utf8(self.string(word(row, 1)?)?).ok()
    }

    /// The class file of `name`, such as `java/lang/Object`. It is borrowed unless the image is compressed.
    pub fn find_class(&self, module: &str, name: &[u8]) -> Result<Option<Cow<'_, [u8]>>, ImageError> {
        self.locate(module.as_bytes(), name, b".class").map(|location| self.contents(&location)).transpose()
    }

    /// The names of a module's classes, in no particular order. This reads the whole index.
    pub fn class_names<'s>(&'s self, module: &'s str) -> impl Iterator<Item = Vec<u8>> + 's {
        (0..self.offsets.len() / 4).filter_map(move |slot| {
            let [owner, parent, base, extension] = self.name(&self.location(slot)?)?;
            let is_class = owner == module.as_bytes() && extension == b"class" && !parent.is_empty();
            is_class.then(|| [parent, base].join(&b'/'))
        })
    }

    /// The location of `/module/path` followed by `suffix`.
    fn locate(&self, module: &[u8], path: &[u8], suffix: &[u8]) -> Option<Location> {
        let slot_for = |seed: u32| {
            let mix = |hash: u32, &byte: &u8| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte);
            let hash = [b"/", module, b"/", path, suffix].iter().fold(seed, |hash, part| part.iter().fold(hash, mix));
            ((hash & 0x7fff_ffff) as usize).checked_rem(self.offsets.len() / 4)
        };
        let slot = match word(&self.file[self.redirects.clone()], slot_for(HASH_MULTIPLIER)?)? as i32 {
            0 => return None,
            direct @ ..0 => !direct as usize,
            seed => slot_for(seed as u32)?,
        };
        // A name that is absent hashes to the location of some other.
        let location = self.location(slot)?;
        let [owner, parent, base, extension] = self.name(&location)?;
        let rest = if parent.is_empty() { path } else { path.strip_prefix(parent)?.strip_prefix(b"/")? };
        (owner == module && rest == base && suffix.get(1..).unwrap_or_default() == extension).then_some(location)
    }

    fn location(&self, slot: usize) -> Option<Location> {
        let offset = word(&self.file[self.offsets.clone()], slot)?;
        Location::decode(self.file[self.locations.clone()].get(offset as usize..)?)
    }

    /// The module, folder, base name and extension.
    fn name(&self, location: &Location) -> Option<[&[u8]; 4]> {
        let [module, parent, base, extension] = location.name.map(|offset| self.string(offset));
        Some([module?, parent?, base?, extension?])
    }

    fn string(&self, offset: u32) -> Option<&[u8]> {
        self.file[self.strings.clone()].get(offset as usize..)?.split(|&byte| byte == 0).next()
    }

    fn stored(&self, location: &Location) -> Option<&[u8]> {
        self.file[self.strings.end..].get(location.offset..)?.get(..location.stored_size)
    }

    fn contents(&self, location: &Location) -> Result<Cow<'_, [u8]>, ImageError> {
        let stored = self.stored(location).ok_or(ImageError::Damaged)?;
        if location.is_compressed {
            compression::expand(stored, &|offset| self.string(offset))
        } else {
            Ok(Cow::Borrowed(stored))
        }
    }
}

/// An element of an array of `u32`s; an image has the byte order of its platform.
fn word(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).map(|&word| u32::from_ne_bytes(word))
}
