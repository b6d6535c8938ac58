//! The inner loops of `java.util.Base64`. See `Leaf::attempting`.
//!
//! The methods' argument `isURL`, which comes too late to be passed, is always the receiver's field.

use base64_simd::{Base64, Out, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use crate::operands::{Array, KnownField, Object, attempt};

// SAFETY: the type matches the descriptor.
static ENCODES_URLS: KnownField<u8> = unsafe { KnownField::new("java/util/Base64$Encoder", "isURL", "Z") };
// SAFETY: as above.
static DECODES_URLS: KnownField<u8> = unsafe { KnownField::new("java/util/Base64$Decoder", "isURL", "Z") };

/// With its last two digits.
fn alphabet(is_url: u8) -> (&'static Base64, [u8; 2]) {
    if is_url == 0 { (&STANDARD_NO_PAD, *b"+/") } else { (&URL_SAFE_NO_PAD, *b"-_") }
}

pub extern "C" fn encode_block(this: Object, from: Array<1>, start: i32, end: i32, to: Array<1>, at: i32) -> i64 {
    attempt(|| {
        let length = end.checked_sub(start).filter(|length| length % 3 == 0 && from != to)?;
        let (bytes, text) = (from.range::<u8>(start, length)?, to.range::<u8>(at, (length / 3).checked_mul(4)?)?);
        let _ = alphabet(*ENCODES_URLS.of(this)?).0.encode(bytes, Out::from_slice(text));
        Some(0)
    })
}

/// Decodes groups of four digits up to the first byte that is none, and counts the bytes that they give.
pub extern "C" fn decode_block(this: Object, from: Array<1>, start: i32, end: i32, to: Array<1>, at: i32) -> i64 {
    attempt(|| {
        let (codec, last_digits) = alphabet(*DECODES_URLS.of(this)?);
        let text = from.range::<u8>(start, end.checked_sub(start).filter(|_| from != to)?)?;
        // SAFETY: the VM starts only with AVX2.
        let groups = unsafe { count_digits(text, last_digits) } / 4;
        let bytes = to.range::<u8>(at, 3 * groups as i32)?;
        Some(codec.decode(&text[..4 * groups], Out::from_slice(bytes)).ok()?.len() as i32)
    })
}

#[target_feature(enable = "avx2")]
fn count_digits(text: &[u8], [plus, slash]: [u8; 2]) -> usize {
    const CHUNK: usize = 32;
    let is_digit = |byte: u8| {
        ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == plus) | (byte == slash)
    };
    let is_clean = |chunk: &&[u8; CHUNK]| chunk.iter().fold(true, |all, &byte| all & is_digit(byte));
    let clean = CHUNK * text.as_chunks().0.iter().take_while(is_clean).count();
    clean + text[clean..].iter().take_while(|&&byte| is_digit(byte)).count()
}
