//! The inner steps of message digests and checksums, with the processor's instructions. See `Leaf::attempting`.

use crate::crc;
use crate::operands::{Array, KnownField, Object, attempt};

// SAFETY: the type matches the descriptor.
static SHA1_STATE: KnownField<Array<4>> = unsafe { KnownField::new("sun/security/provider/SHA", "state", "[I") };
// SAFETY: as above.
static SHA256_STATE: KnownField<Array<4>> = unsafe { KnownField::new("sun/security/provider/SHA2", "state", "[I") };
// SAFETY: as above.
static SHA512_STATE: KnownField<Array<8>> = unsafe { KnownField::new("sun/security/provider/SHA5", "state", "[J") };
// SAFETY: as above.
static MD5_STATE: KnownField<Array<4>> = unsafe { KnownField::new("sun/security/provider/MD5", "state", "[I") };

fn compress<Word, const BYTES: usize, const WORDS: usize, const BLOCK: usize>(
    state: Option<&mut Array<BYTES>>,
    data: Array<1>,
    start: i32,
    step: fn(&mut [Word; WORDS], &[[u8; BLOCK]]),
) -> i64 {
    attempt(|| {
        step(state?.all()?.first_chunk_mut()?, data.range::<u8>(start, BLOCK as i32)?.as_chunks().0);
        Some(0)
    })
}

pub extern "C" fn sha1(digest: Object, data: Array<1>, start: i32) -> i64 {
    compress(SHA1_STATE.of(digest), data, start, sha1::block_api::compress)
}

pub extern "C" fn sha256(digest: Object, data: Array<1>, start: i32) -> i64 {
    compress(SHA256_STATE.of(digest), data, start, sha2::block_api::compress256)
}

pub extern "C" fn sha512(digest: Object, data: Array<1>, start: i32) -> i64 {
    compress(SHA512_STATE.of(digest), data, start, sha2::block_api::compress512)
}

pub extern "C" fn md5(digest: Object, data: Array<1>, start: i32) -> i64 {
    compress(MD5_STATE.of(digest), data, start, md5::block_api::compress)
}

/// A part of a direct buffer.
///
/// # Safety
/// The class library has checked the range, and keeps the buffer open.
unsafe fn direct<'a>(address: *const u8, start: i32, length: i32) -> Option<&'a [u8]> {
    let length = usize::try_from(length).ok()?;
    // SAFETY: by the caller's promise.
    Some(if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(address.offset(start as isize), length) } })
}

fn update(step: fn(u32, &[u8]) -> u32, sum: u32, data: Option<&[u8]>) -> i64 {
    attempt(|| Some(step(sum, data?).cast_signed()))
}

fn adler(sum: u32, data: &[u8]) -> u32 {
    let mut hasher = simd_adler32::Adler32::from_checksum(sum);
    hasher.write(data);
    hasher.finish()
}

/// Defines a checksum's leaves for arrays and for direct buffers. `$length` reads the last two arguments.
macro_rules! checksums {
    ($($array:ident, $direct:ident: $step:path, $length:expr;)*) => {$(
        pub extern "C" fn $array(sum: u32, data: Array<1>, start: i32, extent: i32) -> i64 {
            update($step, sum, data.range(start, $length(start, extent)).as_deref())
        }

        pub unsafe extern "C" fn $direct(sum: u32, address: *const u8, start: i32, extent: i32) -> i64 {
            // SAFETY: the method is private, and its caller checks the buffer.
            update($step, sum, unsafe { direct(address, start, $length(start, extent)) })
        }
    )*};
}

checksums! {
    adler32, adler32_direct: adler, |_, length| length;
    crc32, crc32_direct: crc::ieee, |_, length| length;
    crc32c, crc32c_direct: crc::castagnoli, |start, end: i32| end.saturating_sub(start);
}
