//! Searches for substrings, and compares strings of two-byte characters. See `Leaf::attempting`.

use std::arch::x86_64::{
    __m256i, _mm256_and_si256, _mm256_cmpeq_epi8, _mm256_cmpeq_epi16, _mm256_movemask_epi8, _mm256_set1_epi8,
    _mm256_set1_epi16,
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

/// Compares `wanted`, which is not empty, only where a vector of `text` has both its first and its last character.
#[target_feature(enable = "avx2")]
fn find<T: Unit, W: Unit>(text: &[T], wanted: &[W]) -> Option<usize> {
    let (size, last) = (size_of::<T>(), wanted.len() - 1);
    let (lanes, starts) = (32 / size, text.len().checked_sub(last)?);
    let is_at = |at: usize| text[at..].iter().zip(wanted).all(|(&a, &b)| a.into() == b.into());
    let equal = |at: usize, unit: u16| match size {
        1 => _mm256_cmpeq_epi8(load(&text[at..]), _mm256_set1_epi8(unit as i8)),
        _ => _mm256_cmpeq_epi16(load(&text[at..]), _mm256_set1_epi16(unit as i16)),
    };
    if starts < lanes {
        return (0..starts).find(|&at| is_at(at));
    }
    let (head, tail) = (wanted[0].into(), wanted[last].into());
    // The last vector overlaps the one before it.
    for index in 0..starts.div_ceil(lanes) {
        let base = (index * lanes).min(starts - lanes);
        let both = _mm256_movemask_epi8(_mm256_and_si256(equal(base, head), equal(base + last, tail)));
        let mut candidates = both as u32 & if size == 1 { u32::MAX } else { 0x5555_5555 };
        while candidates != 0 {
            let at = base + candidates.trailing_zeros() as usize / size;
            if is_at(at) {
                return Some(at);
            }
            candidates &= candidates - 1;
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
}
