//! The polynomial hash of strings and of `Arrays.hashCode`.

use std::arch::x86_64::*;

use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{BasicType, ObjRef};

const FACTOR: i32 = 31;
const LANES: usize = 8;

/// `FACTOR` to the powers from `N - 1` down to 0.
const fn weights<const N: usize>() -> [i32; N] {
    let mut weights = [1; N];
    let mut index = N - 1;
    while index > 0 {
        weights[index - 1] = FACTOR.wrapping_mul(weights[index]);
        index -= 1;
    }
    weights
}

trait Element: Copy + Into<i32> {
    /// # Safety
    /// The processor has AVX2.
    unsafe fn widen(elements: &[Self; LANES]) -> __m256i;
}

macro_rules! elements {
    ($($type:ty: $load:ident, $extend:path;)*) => {$(
        impl Element for $type {
            #[inline]
            #[target_feature(enable = "avx2")]
            unsafe fn widen(elements: &[Self; LANES]) -> __m256i {
                // SAFETY: the load is as long as the elements, and needs no alignment.
                $extend(unsafe { $load(elements.as_ptr().cast()) })
            }
        }
    )*};
}

elements! {
    u8: _mm_loadu_si64, _mm256_cvtepu8_epi32;
    i8: _mm_loadu_si64, _mm256_cvtepi8_epi32;
    u16: _mm_loadu_si128, _mm256_cvtepu16_epi32;
    i16: _mm_loadu_si128, _mm256_cvtepi16_epi32;
    i32: _mm256_loadu_si256, std::convert::identity;
}

#[inline]
#[target_feature(enable = "avx2")]
fn widen<T: Element>(elements: &[T; LANES]) -> __m256i {
    // SAFETY: this function needs AVX2 itself.
    unsafe { T::widen(elements) }
}

/// Hashes all whole chunks of `N` elements, which fill so many `VECTORS`, one lane for each position, and gives the
/// rest. The vectors are spelt out, as `rustc` splits an array of lanes into pieces of odd sizes.
#[inline]
#[target_feature(enable = "avx2")]
fn hash_chunks<const N: usize, const VECTORS: usize, T: Element>(mut hash: i32, elements: &[T]) -> (i32, &[T]) {
    const { assert!(N == VECTORS * LANES) };
    let (chunks, rest) = elements.as_chunks::<N>();
    if chunks.is_empty() {
        return (hash, rest);
    }
    let step = const { FACTOR.wrapping_pow(N as u32) };
    let mut sums = [_mm256_setzero_si256(); VECTORS];
    for chunk in chunks {
        hash = hash.wrapping_mul(step);
        for (sum, part) in sums.iter_mut().zip(chunk.as_chunks().0) {
            *sum = _mm256_add_epi32(_mm256_mullo_epi32(*sum, _mm256_set1_epi32(step)), widen(part));
        }
    }
    let mut total = _mm256_setzero_si256();
    for (sum, weights) in sums.into_iter().zip(const { &weights::<N>() }.as_chunks().0) {
        total = _mm256_add_epi32(total, _mm256_mullo_epi32(sum, widen(weights)));
    }
    // SAFETY: any bits are valid integers.
    let lanes: [i32; LANES] = unsafe { std::mem::transmute(total) };
    (lanes.into_iter().fold(hash, i32::wrapping_add), rest)
}

#[inline]
#[target_feature(enable = "avx2")]
fn hash<T: Element>(initial: i32, elements: &[T]) -> i32 {
    let (hash, rest) = hash_chunks::<64, 8, T>(initial, elements);
    let (hash, rest) = hash_chunks::<8, 1, T>(hash, rest);
    rest.iter().fold(hash, |hash, &element| hash.wrapping_mul(FACTOR).wrapping_add(element.into()))
}

/// `ArraysSupport.vectorizedHashCode`, for which `Boolean` stands for unsigned bytes.
///
/// # Safety
/// The array has that many elements of the type, as the method's callers check, and the processor has AVX2.
#[target_feature(enable = "avx2")]
pub unsafe extern "C" fn array_hash_code(array: u32, from: i32, length: i32, initial: i32, element: i32) -> i32 {
    let Some(array) = ObjRef::from_compressed(array).filter(|_| length > 0) else { return initial };
    macro_rules! hash_as {
        ($type:ty) => {
            // SAFETY: by the caller's promise.
            hash(initial, unsafe {
                std::slice::from_raw_parts(
                    array.at::<$type>(ARRAY_DATA_OFFSET as usize).add(from as usize),
                    length as usize,
                )
            })
        };
    }
    match BasicType::from_array_code(element as u8) {
        Some(BasicType::Boolean) => hash_as!(u8),
        Some(BasicType::Byte) => hash_as!(i8),
        Some(BasicType::Char) => hash_as!(u16),
        Some(BasicType::Short) => hash_as!(i16),
        Some(BasicType::Int) => hash_as!(i32),
        _ => unreachable!("the method is private, and its callers pass one of these"),
    }
}

#[cfg(test)]
mod tests {
    use super::{Element, hash};

    fn check_every_length<T: Element>(narrow: fn(i32) -> T) {
        let elements: Vec<T> = (0..200).map(|index: i32| narrow(index.wrapping_mul(0x3779_b9f1))).collect();
        for length in 0..=elements.len() {
            let plain =
                elements[..length].iter().fold(1i32, |hash, &next| hash.wrapping_mul(31).wrapping_add(next.into()));
            // SAFETY: the VM and its tests need x86-64-v3, which has AVX2.
            assert_eq!(unsafe { hash(1, &elements[..length]) }, plain);
        }
    }

    #[test]
    fn every_type_and_length_hashes_as_the_plain_loop_does() {
        check_every_length(|bits| bits as u8);
        check_every_length(|bits| bits as i8);
        check_every_length(|bits| bits as u16);
        check_every_length(|bits| bits as i16);
        check_every_length(|bits| bits);
    }
}
