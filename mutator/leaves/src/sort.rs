//! Sorts ranges of primitive arrays for `Arrays.sort`. See `Leaf::attempting`.
//!
//! `DualPivotQuicksort` has moved any NaN out of the range and turned -0.0 into 0.0, so there is only one right result.

use smallvec::SmallVec;

use crate::operands::{Array, attempt};

/// A longer range would put off a safepoint for too long, so the method itself splits it first.
const MAX_LENGTH: usize = 1 << 19;
/// A parallel sort hands longer ranges to other threads.
const MAX_LENGTH_IN_PARALLEL: usize = 1 << 16;
/// The lengths from which a radix sort of 4-byte keys is faster than comparisons.
const MIN_RADIX_LENGTH: usize = 400;

/// The bits of an element.
pub trait Bits: Copy + Ord + radsort::Key {
    /// Turns floating-point numbers into integers of the same order, and back.
    fn flip_if_negative(self) -> Self;
}

impl Bits for i32 {
    fn flip_if_negative(self) -> i32 {
        self ^ (self >> 31 & i32::MAX)
    }
}

impl Bits for i64 {
    fn flip_if_negative(self) -> i64 {
        self ^ (self >> 63 & i64::MAX)
    }
}

fn sort_slice<T: Bits, const IS_FLOAT: bool>(elements: &mut [T]) {
    let key = |&bits: &T| if IS_FLOAT { bits.flip_if_negative() } else { bits };
    if elements.is_sorted_by_key(key) {
        return;
    }
    // The sorts rely on elements that stay as they are, and another thread may write the array.
    let mut keys: SmallVec<[T; 64]> = elements.iter().map(key).collect();
    match size_of::<T>() == 4 && keys.len() >= MIN_RADIX_LENGTH {
        true => radsort::sort(&mut keys),
        false => keys.sort_unstable(),
    }
    elements.iter_mut().zip(&keys).for_each(|(element, sorted)| *element = key(sorted));
}

/// `DualPivotQuicksort.sort(Sorter, T[], int, int, int)`
pub extern "C" fn sort<T: Bits, const BYTES: usize, const IS_FLOAT: bool>(
    sorter: u32,
    array: Array<BYTES>,
    _depth: i32,
    low: i32,
    high: i32,
) -> i64 {
    let most = if sorter == 0 { MAX_LENGTH } else { MAX_LENGTH_IN_PARALLEL };
    attempt(|| {
        sort_slice::<T, IS_FLOAT>(array.range::<T>(low, high.checked_sub(low)?).filter(|range| range.len() <= most)?);
        Some(0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floating_point_bits_sort_as_their_numbers() {
        for length in [0, 1, 7, 65, MIN_RADIX_LENGTH, 1000] {
            let mut numbers: Vec<f32> = (0..length as i32).map(|i| i.wrapping_mul(0x6b43_a9b5) as f32 / 7.0).collect();
            numbers.extend([f32::INFINITY, f32::NEG_INFINITY, -f32::MIN_POSITIVE]);
            let singles = |numbers: &[f32]| numbers.iter().map(|it| it.to_bits() as i32).collect::<Vec<_>>();
            let doubles =
                |numbers: &[f32]| numbers.iter().map(|&it| f64::from(it).to_bits() as i64).collect::<Vec<_>>();
            let (mut narrow, mut wide) = (singles(&numbers), doubles(&numbers));
            sort_slice::<i32, true>(&mut narrow);
            sort_slice::<i64, true>(&mut wide);
            numbers.sort_by(f32::total_cmp);
            assert_eq!((narrow, wide), (singles(&numbers), doubles(&numbers)));
        }
    }
}
