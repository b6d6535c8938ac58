//! The quadratic loops of `BigInteger`, on 64-bit limbs instead of its 32-bit digits. See `Leaf::attempting`.
//!
//! Invariant: Java's digits come most significant first, and limbs least significant first.

use std::ops::Range;

use craton_abi::calls::Leaf;
use smallvec::{SmallVec, smallvec};

use crate::operands::Array;

/// Enough for the products of RSA with 4096 bits.
type Limbs = SmallVec<[u64; 130]>;

/// Larger work is left to Java code, which stops for safepoints.
const MAX_DIGIT_PRODUCTS: usize = 1 << 20;

fn read(digits: &[u32]) -> Limbs {
    let (odd, pairs) = digits.as_rchunks();
    let mut limbs: Limbs = smallvec![odd.first().map_or(0, |&digit| digit.into()); digits.len().div_ceil(2)];
    for (limb, &[high, low]) in limbs.iter_mut().zip(pairs.iter().rev()) {
        *limb = u64::from(high) << 32 | u64::from(low);
    }
    limbs
}

fn write(digits: &mut [u32], limbs: &[u64]) {
    let (odd, pairs) = digits.as_rchunks_mut();
    pairs.iter_mut().rev().zip(limbs).for_each(|(pair, &limb)| *pair = [(limb >> 32) as u32, limb as u32]);
    odd.iter_mut().for_each(|digit| *digit = limbs[pairs.len()] as u32);
}

/// Adds `limbs * factor` to as many limbs of `sum`, and gives the carry.
#[inline]
fn add_product(sum: &mut [u64], limbs: &[u64], factor: u64) -> u64 {
    sum.iter_mut().zip(limbs).fold(0, |carry, (sum, &limb)| {
        let total = u128::from(limb) * u128::from(factor) + u128::from(*sum) + u128::from(carry);
        *sum = total as u64;
        (total >> 64) as u64
    })
}

fn product(x: &[u64], y: &[u64]) -> Limbs {
    let (short, long) = if x.len() < y.len() { (x, y) } else { (y, x) };
    let mut product: Limbs = smallvec![0; x.len() + y.len()];
    for (index, &factor) in short.iter().enumerate() {
        product[index + long.len()] = add_product(&mut product[index..], long, factor);
    }
    product
}

/// The methods return the array that holds their result.
fn give(result: Array<4>, work: impl FnOnce() -> Option<()>) -> i64 {
    work().map_or(Leaf::DECLINED, |()| result.0.into())
}

pub extern "C" fn multiply(x: Array<4>, x_length: i32, y: Array<4>, y_length: i32, result: Array<4>) -> i64 {
    give(result, || {
        let work = usize::try_from(x_length.checked_mul(y_length)?).ok()?;
        (result != x && result != y && (1..=MAX_DIGIT_PRODUCTS).contains(&work)).then_some(())?;
        let (x, y) = (read(x.range(0, x_length)?), read(y.range(0, y_length)?));
        write(result.range(0, x_length + y_length)?, &product(&x, &y));
        Some(())
    })
}

pub extern "C" fn square(x: Array<4>, length: i32, result: Array<4>, result_length: i32) -> i64 {
    // The method adds its partial products at the end of the array.
    let fits = result.all::<u32>().is_some_and(|digits| digits.len() == result_length as usize);
    if fits && length.checked_mul(2) == Some(result_length) {
        multiply(x, length, x, length, result)
    } else {
        Leaf::DECLINED
    }
}

/// The sum of the products of limbs in one column, and of what the columns before it have carried.
#[derive(Clone, Copy, Default)]
struct Column {
    low: u128,
    high: u64,
}

impl Column {
    #[inline]
    fn add(&mut self, term: u128) {
        let overflows;
        (self.low, overflows) = self.low.overflowing_add(term);
        self.high += u64::from(overflows);
    }

    /// Adds the products of `x`, from its first limb, and `y`, from its last.
    #[inline]
    fn add_products(&mut self, x: &[u64], y: &[u64]) {
        x.iter().zip(y.iter().rev()).for_each(|(&x, &y)| self.add(u128::from(x) * u128::from(y)));
    }

    /// As `add_products` of `x` with itself, where each pair comes twice.
    #[inline]
    fn add_square(&mut self, x: &[u64]) {
        let (mut pairs, half) = (Column::default(), x.len() / 2);
        pairs.add_products(&x[..half], x);
        self.add(pairs.low << 1);
        self.high += pairs.high << 1 | (pairs.low >> 127) as u64;
        self.add_products(&x[half..x.len() - half], &x[..x.len() - half]);
    }

    /// Takes out the lowest limb, and leaves the carry.
    #[inline]
    fn finish(&mut self) -> u64 {
        let limb = self.low as u64;
        *self = Column { low: self.low >> 64 | u128::from(self.high) << 64, high: 0 };
        limb
    }
}

/// Divides a product by 2 to the power of the modulus's length in bits, modulo the modulus, whose lowest limb times
/// `inverse` is -1. `add_terms` adds the products of those limbs of the factors that meet in a column.
#[inline]
fn reduce(modulus: &[u64], inverse: u64, add_terms: impl Fn(&mut Column, Range<usize>)) -> Limbs {
    let (length, mut column) = (modulus.len(), Column::default());
    // First the multiple of the modulus that clears the lower half; the result replaces its limbs as they are done with.
    let mut limbs: Limbs = smallvec![0; length];
    let slots = &mut limbs[..];
    for index in 0..length {
        add_terms(&mut column, 0..index + 1);
        column.add_products(&slots[..index], &modulus[..=index]);
        slots[index] = (column.low as u64).wrapping_mul(inverse);
        column.add(u128::from(slots[index]) * u128::from(modulus[0]));
        column.finish();
    }
    for index in 0..length {
        add_terms(&mut column, index + 1..length);
        column.add_products(&slots[index + 1..], modulus);
        slots[index] = column.finish();
    }
    let mut excess = column.finish();
    while excess != 0 || slots.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        slots.iter_mut().zip(modulus).for_each(|(limb, &other)| (*limb, borrow) = limb.borrowing_sub(other, borrow));
        excess -= u64::from(borrow);
    }
    limbs
}

/// Puts `x * y / 2^(32 * length)` modulo `modulus` in the first `length` digits of `result`.
pub extern "C" fn montgomery_multiply(
    x: Array<4>,
    y: Array<4>,
    modulus: Array<4>,
    length: i32,
    inverse: u64,
    result: Array<4>,
) -> i64 {
    give(result, || {
        let (first, modulus) = (&read(x.range(0, length)?)[..], &read(modulus.range(0, length)?)[..]);
        (length % 2 == 0 && inverse.wrapping_mul(*modulus.first()?) == u64::MAX).then_some(())?;
        let limbs = if x == y {
            reduce(modulus, inverse, |column, range| column.add_square(&first[range]))
        } else {
            let second = &read(y.range(0, length)?)[..];
            reduce(modulus, inverse, |column, range| column.add_products(&first[range.clone()], &second[range]))
        };
        write(result.range(0, length)?, &limbs);
        Some(())
    })
}

pub extern "C" fn montgomery_square(
    x: Array<4>,
    modulus: Array<4>,
    length: i32,
    inverse: u64,
    result: Array<4>,
) -> i64 {
    montgomery_multiply(x, x, modulus, length, inverse, result)
}
