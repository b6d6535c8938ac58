//! The hash of Galois/Counter Mode (NIST SP 800-38D), by carry-less multiplication. See `Leaf::attempting`.
//!
//! Invariant: an element of the field is its block read as a big-endian number, so its coefficients are mirrored.

use std::arch::x86_64::{__m128i, _mm_clmulepi64_si128, _mm_setzero_si128, _mm_xor_si128};

use crate::operands::{Array, attempt};

/// So many blocks share one reduction.
const BATCH: usize = 8;

pub extern "C" fn process_blocks(data: Array<1>, start: i32, count: i32, state: Array<8>, key: Array<8>) -> i64 {
    attempt(|| {
        is_x86_feature_detected!("pclmulqdq").then_some(())?;
        let blocks = data.range::<u8>(start, count.checked_mul(16)?)?.as_chunks().0;
        let element = |words: &[u64; 2]| u128::from(words[0]) << 64 | u128::from(words[1]);
        let key = element(key.all()?.first_chunk()?);
        let state = state.all()?.first_chunk_mut()?;
        // SAFETY: the processor has the feature.
        let sum = unsafe { absorb(element(state), key, blocks) };
        *state = [(sum >> 64) as u64, sum as u64];
        Some(0)
    })
}

#[target_feature(enable = "pclmulqdq")]
fn absorb(mut sum: u128, key: u128, blocks: &[[u8; 16]]) -> u128 {
    let (batches, rest) = blocks.as_chunks::<BATCH>();
    if !batches.is_empty() {
        let mut powers = [key; BATCH];
        for index in (0..BATCH - 1).rev() {
            powers[index] = dot_product([powers[index + 1]], [key]);
        }
        for batch in batches {
            let mut terms = batch.map(u128::from_be_bytes);
            terms[0] ^= sum;
            sum = dot_product(terms, powers);
        }
    }
    for &block in rest {
        sum = dot_product([sum ^ u128::from_be_bytes(block)], [key]);
    }
    sum
}

#[inline]
#[target_feature(enable = "pclmulqdq")]
fn dot_product<const N: usize>(left: [u128; N], right: [u128; N]) -> u128 {
    let [mut low, mut middle, mut high] = [_mm_setzero_si128(); 3];
    for (a, b) in left.into_iter().zip(right) {
        // SAFETY: both types are 16 bytes with no invalid values.
        let [a, b] = unsafe { std::mem::transmute::<[u128; 2], [__m128i; 2]>([a, b]) };
        low = _mm_xor_si128(low, _mm_clmulepi64_si128::<0x00>(a, b));
        middle = _mm_xor_si128(
            middle,
            _mm_xor_si128(_mm_clmulepi64_si128::<0x01>(a, b), _mm_clmulepi64_si128::<0x10>(a, b)),
        );
        high = _mm_xor_si128(high, _mm_clmulepi64_si128::<0x11>(a, b));
    }
    // SAFETY: as above.
    let [low, middle, high] = unsafe { std::mem::transmute::<[__m128i; 3], [u128; 3]>([low, middle, high]) };
    reduce(low ^ middle << 64, high ^ middle >> 64)
}

/// Modulo x^128 + x^7 + x^2 + x + 1.
#[inline]
fn reduce(low: u128, high: u128) -> u128 {
    // The product of two mirrored polynomials has 255 bits, so it lies one place too low.
    let (low, high) = (low << 1, high << 1 | low >> 127);
    let excess = low ^ low << 127 ^ low << 126 ^ low << 121;
    high ^ excess ^ excess >> 1 ^ excess >> 2 ^ excess >> 7
}
