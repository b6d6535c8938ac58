//! The inner steps of message digests and CRCs, with the processor's instructions. See `Leaf::attempting`.

use std::arch::x86_64::{_mm_crc32_u8, _mm_crc32_u64};

use crate::operands::{Array, KnownField, Object, attempt};

// SAFETY: the type matches the descriptor.
static SHA1_STATE: KnownField<Array<4>> = unsafe { KnownField::new("sun/security/provider/SHA", "state", "[I") };
// SAFETY: as above.
static SHA256_STATE: KnownField<Array<4>> = unsafe { KnownField::new("sun/security/provider/SHA2", "state", "[I") };
// SAFETY: as above.
static SHA512_STATE: KnownField<Array<8>> = unsafe { KnownField::new("sun/security/provider/SHA5", "state", "[J") };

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

pub extern "C" fn crc32(crc: u32, data: Array<1>, start: i32, length: i32) -> i64 {
    attempt(|| {
        let mut hasher = crc32fast::Hasher::new_with_initial(crc);
        hasher.update(data.range(start, length)?);
        Some(hasher.finalize().cast_signed())
    })
}

/// Unlike `CRC32`, the class keeps its sum inverted, as the instruction does.
pub extern "C" fn crc32c(crc: u32, data: Array<1>, start: i32, end: i32) -> i64 {
    #[target_feature(enable = "sse4.2")]
    fn update(crc: u32, data: &[u8]) -> u32 {
        let (words, tail) = data.as_chunks();
        let crc = words.iter().fold(u64::from(crc), |crc, &word| _mm_crc32_u64(crc, u64::from_le_bytes(word)));
        tail.iter().fold(crc as u32, |crc, &byte| _mm_crc32_u8(crc, byte))
    }
    attempt(|| {
        let data = data.range(start, end.checked_sub(start)?).filter(|_| is_x86_feature_detected!("sse4.2"))?;
        // SAFETY: the processor has the feature.
        Some(unsafe { update(crc, data) }.cast_signed())
    })
}
