//! The polynomial hash of strings and of `Arrays.hashCode`.

use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{BasicType, ObjRef};

const FACTOR: i32 = 31;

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

/// Hashes all whole chunks of `N` elements, one lane for each position, and gives the rest.
#[inline(always)]
fn hash_chunks<const N: usize, T: Copy + Into<i32>>(hash: i32, elements: &[T]) -> (i32, &[T]) {
    let (chunks, rest) = elements.as_chunks::<N>();
    if chunks.is_empty() {
        return (hash, rest);
    }
    let step = const { FACTOR.wrapping_pow(N as u32) };
    let (mut hash, mut lanes) = (hash, [0i32; N]);
    for chunk in chunks {
        hash = hash.wrapping_mul(step);
        lanes = std::array::from_fn(|lane| lanes[lane].wrapping_mul(step).wrapping_add(chunk[lane].into()));
    }
    let terms = lanes.into_iter().zip(const { weights::<N>() }).map(|(lane, weight)| lane.wrapping_mul(weight));
    (terms.fold(hash, i32::wrapping_add), rest)
}

#[inline(always)]
fn hash<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    let (hash, rest) = hash_chunks::<32, T>(initial, elements);
    let (hash, rest) = hash_chunks::<8, T>(hash, rest);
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
    #[test]
    fn every_length_hashes_as_the_plain_loop_does() {
        let elements: Vec<i16> = (0..100).map(|index: i16| index.wrapping_mul(7919)).collect();
        for length in 0..=elements.len() {
            let plain =
                elements[..length].iter().fold(1i32, |hash, &next| hash.wrapping_mul(31).wrapping_add(next.into()));
            assert_eq!(super::hash(1, &elements[..length]), plain);
        }
    }
}
