//! The quadratic loops of `BigInteger`, on 64-bit limbs instead of its 32-bit digits. See `Leaf::attempting`.
//!
//! Invariant: Java's digits come most significant first, and limbs least significant first.

use craton_abi::calls::Leaf;
use smallvec::{SmallVec, smallvec};

use crate::operands::Array;

/// Enough for the products of RSA with 4096 bits.
type Limbs = SmallVec<[u64; 130]>;

/// Larger work is left to Java code, which stops for safepoints.
const MAX_DIGIT_PRODUCTS: usize = 1 << 20;

fn read(digits: &[u32]) -> Limbs {
    digits.rchunks(2).map(|pair| pair.iter().fold(0, |limb, &digit| limb << 32 | u64::from(digit))).collect()
}

fn write(digits: &mut [u32], limbs: &[u64]) {
    let halves = limbs.iter().flat_map(|&limb| [limb as u32, (limb >> 32) as u32]);
    digits.iter_mut().rev().zip(halves).for_each(|(digit, half)| *digit = half);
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

/// Puts `x * y / 2^(32 * length)` modulo `modulus` in the first `length` digits of `result`. `inverse` times the modulus
/// is -1 in the lowest limb.
pub extern "C" fn montgomery_multiply(
    x: Array<4>,
    y: Array<4>,
    modulus: Array<4>,
    length: i32,
    inverse: u64,
    result: Array<4>,
) -> i64 {
    give(result, || {
        let [x, y, modulus] = [read(x.range(0, length)?), read(y.range(0, length)?), read(modulus.range(0, length)?)];
        (length % 2 == 0 && inverse.wrapping_mul(*modulus.first()?) == u64::MAX).then_some(())?;
        let (digits, mut limbs, mut overflows) = (result.range(0, length)?, product(&x, &y), false);
        for index in 0..modulus.len() {
            let factor = limbs[index].wrapping_mul(inverse);
            let carry = add_product(&mut limbs[index..], &modulus, factor);
            let top = &mut limbs[index + modulus.len()];
            (*top, overflows) = top.carrying_add(carry, overflows);
        }
        let upper = &mut limbs[modulus.len()..];
        while overflows || upper.iter().rev().ge(modulus.iter().rev()) {
            let mut borrow = false;
            upper
                .iter_mut()
                .zip(&modulus)
                .for_each(|(limb, &other)| (*limb, borrow) = limb.borrowing_sub(other, borrow));
            overflows &= !borrow;
        }
        write(digits, upper);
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
