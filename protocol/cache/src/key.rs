//! Names things by their content.

use std::ffi::{c_int, c_void};
use std::fmt;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

/// A 128-bit hash. It guards against accidents; the cache's privacy is what guards against intent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u128);

impl Key {
    /// Where one part ends and the next begins matters.
    pub fn of(parts: &[&[u8]]) -> Key {
        parts.iter().fold(Key(0), |key, part| key.and(part))
    }

    /// The key of this one's parts and one more.
    pub fn and(self, part: &[u8]) -> Key {
        let pair = [self.0.to_le_bytes(), xxh3_128_with_seed(part, 0).to_le_bytes()];
        Key(xxh3_128_with_seed(pair.as_flattened(), 1))
    }

    pub fn bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    xxh3_64(bytes) as u32
}

/// Differs between any two builds of the running executable; `None` if it was linked without a build ID.
pub fn build_identity() -> Option<Key> {
    /// The header and name of a note of the type `NT_GNU_BUILD_ID`, after the two lengths.
    const BUILD_ID: &[u8] = b"\x03\0\0\0GNU\0";

    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _size: usize, notes: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, whose notes are mapped, and `notes` is the vector below.
        unsafe {
            let headers = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            for header in headers.iter().filter(|header| header.p_type == libc::PT_NOTE) {
                let start = ((*object).dlpi_addr + header.p_vaddr) as *const u8;
                (*notes.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(start, header.p_memsz as usize));
            }
        }
        // The executable comes first.
        1
    }

    let mut notes: Vec<u8> = Vec::new();
    // SAFETY: `visit` expects such a vector.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut notes).cast()) };
    notes.windows(BUILD_ID.len()).any(|window| window == BUILD_ID).then(|| Key::of(&[&notes]))
}
