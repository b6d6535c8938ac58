//! The cube root, without a division or a branch on ordinary numbers.
//!
//! A number is a power of 8 times one from 1 to 8, which is close to the cube of a root from a table. A short series
//! corrects that root, to within 0.52 units in the last place; so the root of a cube is exact.

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const FRACTION: u64 = (1 << FRACTION_BITS) - 1;
/// The exponent of 1, which is a multiple of 3.
const BIAS: u64 = 1023;
/// The table has so many bits of the fraction for its index.
const INDEX_BITS: u32 = 6;
const STEPS: usize = 1 << INDEX_BITS;

#[derive(Clone, Copy)]
struct Step {
    /// It has 17 bits, so its cube is exact.
    root: f64,
    inverse_cube: f64,
}

/// For the middle of each step from 1 to 2, from 2 to 4 and from 4 to 8.
static ROOTS: [Step; 3 * STEPS] = {
    let (mut roots, mut index) = ([Step { root: 1.0, inverse_cube: 1.0 }; 3 * STEPS], 0);
    let (mut root, unit) = (1.0, 1.0 / 65536.0);
    while index < 3 * STEPS {
        let middle = (1 << (index / STEPS)) as f64 * (1.0 + ((index % STEPS) as f64 + 0.5) / STEPS as f64);
        while root * root * root < middle {
            root += unit;
        }
        roots[index] = Step { root, inverse_cube: 1.0 / (root * root * root) };
        index += 1;
    }
    roots
};

#[target_feature(enable = "fma")]
fn of_normal(number: f64) -> f64 {
    let (exponent, fraction) = (number.abs().to_bits() >> FRACTION_BITS, number.to_bits() & FRACTION);
    let reduced = f64::from_bits((BIAS + exponent % 3) << FRACTION_BITS | fraction);
    let scale = f64::from_bits((exponent / 3 + BIAS - BIAS / 3) << FRACTION_BITS).copysign(number);
    let Step { root, inverse_cube } =
        ROOTS[((exponent % 3) << INDEX_BITS | fraction >> (FRACTION_BITS - INDEX_BITS)) as usize];

    // The binomial series of the cube root of `1 + excess`.
    let excess = (root * root).mul_add(-root, reduced) * inverse_cube;
    let square = excess * excess;
    let first = excess.mul_add(-1.0 / 9.0, 1.0 / 3.0);
    let second = excess.mul_add(-10.0 / 243.0, 5.0 / 81.0);
    let third = square.mul_add(374.0 / 19683.0, excess.mul_add(-154.0 / 6561.0, 22.0 / 729.0));
    (root * excess).mul_add(square.mul_add(square.mul_add(third, second), first), root) * scale
}

#[target_feature(enable = "fma")]
pub extern "C" fn cbrt(number: f64) -> f64 {
    const ROOT_OF_SCALE: f64 = (1 << 18) as f64;
    if number.is_normal() {
        of_normal(number)
    } else if number.is_subnormal() {
        of_normal(number * (ROOT_OF_SCALE * ROOT_OF_SCALE * ROOT_OF_SCALE)) / ROOT_OF_SCALE
    } else {
        number + number
    }
}

#[cfg(test)]
mod tests {
    use crate::wide::Wide;

    fn cbrt(number: f64) -> f64 {
        // SAFETY: the VM and its tests need x86-64-v3, which has FMA.
        unsafe { super::cbrt(number) }
    }

    #[test]
    fn special_numbers_are_their_own_roots() {
        for number in [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY] {
            assert_eq!(cbrt(number).to_bits(), number.to_bits());
        }
        assert!(cbrt(f64::NAN).is_nan());
    }

    #[test]
    fn cubes_of_every_size_have_exact_roots() {
        for (root, exponent) in (1..200_000).map(|root| (f64::from(root), root % 682 - 358)) {
            let root = root * 2f64.powi(exponent);
            assert_eq!([cbrt(root * root * root), cbrt(-root * root * root)], [root, -root]);
        }
        assert_eq!([cbrt(f64::from_bits(1)), cbrt(f64::MAX)], [2f64.powi(-358), 5.643803094122362e102]);
    }

    #[test]
    fn results_are_rounded_almost_perfectly() {
        for number in (0..300_000).map(|i| 1.0 + f64::from(i) * 2.3333e-5) {
            let root = Wide(cbrt(number), 0.0);
            let shortfall = Wide(number, 0.0).plus(root.times(root).times(root).negated());
            assert!(Wide(root.0, shortfall.0 / (3.0 * root.0 * root.0)).units_from(root.0) <= 0.52, "{number}");
        }
    }
}
