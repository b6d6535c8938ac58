//! Searches for substrings, and compares strings of two-byte characters. See `Leaf::attempting`.

use std::arch::x86_64::{
    __m256i, _mm256_and_si256, _mm256_cmpeq_epi8, _mm256_cmpeq_epi16, _mm256_maskz_loadu_epi8, _mm256_movemask_epi8,
    _mm256_set1_epi8, _mm256_set1_epi16,
};

use crate::operands::{Array, attempt};

/// A character of a string: `u8` or `u16`.
pub trait Unit: Copy + Into<u16> + 'static {}

impl Unit for u8 {}
impl Unit for u16 {}

/// The vector that starts `units`.
#[inline(always)]
fn load<T: Unit>(units: &[T]) -> __m256i {
    assert!(size_of_val(units) >= size_of::<__m256i>());
    // SAFETY: the slice is long enough, and a vector is any bytes.
    unsafe { units.as_ptr().cast::<__m256i>().read_unaligned() }
}

/// The lowest bit of each lane of `T` in which both vectors have their character.
#[inline]
#[target_feature(enable = "avx2")]
fn candidates<T: Unit>(vectors: [__m256i; 2], ends: [u16; 2]) -> u32 {
    let equal = |end: usize| match size_of::<T>() {
        1 => _mm256_cmpeq_epi8(vectors[end], _mm256_set1_epi8(ends[end] as i8)),
        _ => _mm256_cmpeq_epi16(vectors[end], _mm256_set1_epi16(ends[end] as i16)),
    };
    _mm256_movemask_epi8(_mm256_and_si256(equal(0), equal(1))) as u32 & lowest_bits::<T>()
}

const fn lowest_bits<T>() -> u32 {
    if size_of::<T>() == 1 { u32::MAX } else { 0x5555_5555 }
}

/// A bit for each byte of `units`, which are shorter than a vector.
fn byte_mask<T>(units: &[T]) -> u32 {
    (1 << size_of_val(units)) - 1
}

/// As `candidates`, for two slices of one length that are shorter than a vector.
#[target_feature(enable = "avx512bw,avx512vl")]
fn few_candidates<T: Unit>(heads: &[T], tails: &[T], ends: [u16; 2]) -> u32 {
    // SAFETY: the mask keeps each load within its slice.
    let load = |units: &[T]| unsafe { _mm256_maskz_loadu_epi8(byte_mask(units), units.as_ptr().cast()) };
    candidates::<T>([load(heads), load(tails)], ends) & byte_mask(heads)
}

/// Compares `wanted`, which is not empty, only where a vector of `text` has both its first and its last character.
#[target_feature(enable = "avx2")]
fn find<T: Unit, W: Unit>(text: &[T], wanted: &[W]) -> Option<usize> {
    let (size, last) = (size_of::<T>(), wanted.len() - 1);
    let (lanes, starts) = (32 / size, text.len().checked_sub(last)?);
    let first_among = |mut candidates: u32, base: usize| {
        while candidates != 0 {
            let at = base + candidates.trailing_zeros() as usize / size;
            if text[at..].iter().zip(wanted).all(|(&a, &b)| a.into() == b.into()) {
                return Some(at);
            }
            candidates &= candidates - 1;
        }
        None
    };
    let (heads, tails, ends) = (&text[..starts], &text[last..], [wanted[0].into(), wanted[last].into()]);
    if starts < lanes {
        let candidates = if is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl") {
            // SAFETY: the processor has these parts of AVX-512.
            unsafe { few_candidates(heads, tails, ends) }
        } else {
            byte_mask(heads) & lowest_bits::<T>()
        };
        return first_among(candidates, 0);
    }
    for index in 0..starts.div_ceil(lanes) {
        // The last vector overlaps the one before it.
        let base = (index * lanes).min(starts - lanes);
        if let Some(at) = first_among(candidates::<T>([load(&heads[base..]), load(&tails[base..])], ends), base) {
            return Some(at);
        }
    }
    None
}

fn index_of<T: Unit, W: Unit>(text: Array<1>, length: i32, wanted: Array<1>, count: i32, from: i32) -> Option<i32> {
    let (text, wanted) = (text.range::<T>(from, length.checked_sub(from)?)?, wanted.range::<W>(0, count)?);
    // SAFETY: the VM starts only with AVX2.
    (!wanted.is_empty()).then(|| unsafe { find(text, wanted) }.map_or(-1, |at| from + at as i32))
}

pub extern "C" fn bytes_from(text: Array<1>, length: i32, wanted: Array<1>, count: i32, from: i32) -> i64 {
    attempt(|| index_of::<u8, u8>(text, length, wanted, count, from))
}

pub extern "C" fn in_chars_from<W: Unit>(text: Array<1>, length: i32, wanted: Array<1>, count: i32, from: i32) -> i64 {
    attempt(|| index_of::<u16, W>(text, length, wanted, count, from))
}

pub extern "C" fn in_chars<W: Unit>(text: Array<1>, wanted: Array<1>) -> i64 {
    attempt(|| index_of::<u16, W>(text, text.all::<u16>()?.len() as i32, wanted, wanted.all::<W>()?.len() as i32, 0))
}

#[target_feature(enable = "avx2")]
fn compare(left: &[u16], right: &[u16]) -> i32 {
    const LANES: usize = 16;
    let is_same =
        |(a, b): &(&[u16; LANES], &[u16; LANES])| _mm256_movemask_epi8(_mm256_cmpeq_epi16(load(*a), load(*b))) == -1;
    let same = LANES * left.as_chunks().0.iter().zip(right.as_chunks().0).take_while(is_same).count();
    let difference = left[same..].iter().zip(&right[same..]).find(|(a, b)| a != b);
    difference.map_or(left.len() as i32 - right.len() as i32, |(&a, &b)| i32::from(a) - i32::from(b))
}

pub extern "C" fn compare_chars(left: Array<1>, right: Array<1>) -> i64 {
    // SAFETY: the VM starts only with AVX2.
    attempt(|| Some(unsafe { compare(left.all()?, right.all()?) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_occurrence_is_found_at_every_position_and_length() {
        let text: Vec<u8> = (0..120u32).map(|index| b'a' + (index.wrapping_mul(0x9e37_79b9) >> 30) as u8).collect();
        let wide: Vec<u16> = text.iter().map(|&byte| byte.into()).collect();
        for (end, start, count) in (0..120).flat_map(|end| (0..110).map(move |start| (end, start, 1 + start % 9))) {
            let wanted = &text[start..start + count];
            let expected = text[..end].windows(count).position(|window| window == wanted);
            // SAFETY: the tests need the processor that the VM does.
            assert_eq!(unsafe { [find(&text[..end], wanted), find(&wide[..end], wanted)] }, [expected; 2]);
        }
    }

    #[test]
    fn no_zero_is_found_past_the_end() {
        // SAFETY: as above.
        let found = unsafe { [find(b"abc", b"\0"), find(&[7u16; 3], b"\0\0"), find(b"ab\0", b"\0")] };
        assert_eq!(found, [None, None, Some(2)]);
    }
}
