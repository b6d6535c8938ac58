//! Remainders and transcendental functions. They are glibc's where those are within the error that
//! `java.lang.Math` allows.

use crate::sine::HUGE_ANGLE;

/// A `double` holds every integer below this.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[target_feature(enable = "fma")]
pub extern "C" fn float_remainder(dividend: f32, divisor: f32) -> f32 {
    double_remainder(dividend.into(), divisor.into()) as f32
}

#[target_feature(enable = "fma")]
pub extern "C" fn double_remainder(dividend: f64, divisor: f64) -> f64 {
    let (size, modulus) = (dividend.abs(), divisor.abs());
    let quotient = (size / modulus).trunc();
    if quotient < EXACT_INTEGERS && modulus < f64::INFINITY {
        // The division may have rounded up to the next integer. Either way, a `double` holds the rest exactly.
        let rest = quotient.mul_add(-modulus, size);
        return (if rest < 0.0 { rest + modulus } else { rest }).copysign(dividend);
    }
    // In HotSpot, a dividend that is NaN loses its sign.
    if dividend.is_nan() { (dividend + 0.0).abs() } else { dividend % divisor }
}

macro_rules! unary {
    ($($name:ident => $method:ident),*) => {$(
        pub extern "C" fn $name(x: f64) -> f64 {
            x.$method()
        }
    )*};
}

/// glibc reduces huge angles with too few digits for those close to a multiple of pi.
pub extern "C" fn tan(x: f64) -> f64 {
    if x.abs() < HUGE_ANGLE { x.tan() } else { libm::tan(x) }
}

unary!(exp => exp, log => ln, log10 => log10);

pub extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 {
        return base * base;
    }
    // HotSpot gives exactly the square root, and C not always.
    if exponent == 0.5 && base > 0.0 {
        return base.sqrt();
    }
    // C gives 1 for these, and Java NaN.
    if base.abs() == 1.0 && !exponent.is_finite() {
        return f64::NAN;
    }
    // C gives NaN for a signalling NaN to the power of zero.
    if exponent == 0.0 { 1.0 } else { base.powf(exponent) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pow_has_the_special_cases_of_java() {
        for (base, exponent) in [(1.0, f64::NAN), (1.0, f64::INFINITY), (-1.0, f64::NEG_INFINITY), (-2.0, 0.5)] {
            assert!(pow(base, exponent).is_nan());
        }
        assert_eq!(pow(f64::from_bits(0x7ff0_0000_0000_0001), -0.0), 1.0);
        assert_eq!(pow(-0.0, -3.0), f64::NEG_INFINITY);
        assert_eq!(pow(0.0013831258644536654, 0.5), 0.03719040016528009);
        assert_eq!(pow(3.0, 30.0), 205_891_132_094_649.0);
    }

    #[test]
    fn huge_angles_are_reduced_exactly() {
        assert!((tan(7.340960437735089e288).abs() / 2.533928040331252e-16 - 1.0).abs() < 4e-16);
    }

    fn remainder(dividend: f64, divisor: f64) -> f64 {
        // SAFETY: the VM and its tests need x86-64-v3, which has FMA.
        unsafe { double_remainder(dividend, divisor) }
    }

    #[test]
    fn a_remainder_has_the_sign_of_the_dividend() {
        // SAFETY: as above.
        assert_eq!(unsafe { float_remainder(-7.5, 2.0) }, -1.5);
        assert_eq!(remainder(-4.0, 2.0).to_bits(), (-0.0f64).to_bits());
        assert_eq!(remainder(3.0, f64::INFINITY), 3.0);
        assert!(
            [remainder(1.0, 0.0), remainder(0.0, 0.0), remainder(f64::INFINITY, 2.0), remainder(1.0, f64::NAN)]
                .into_iter()
                .all(f64::is_nan)
        );
    }

    #[test]
    fn remainders_close_to_a_multiple_are_those_of_the_c_library() {
        for index in 1..200_000u64 {
            let bits = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            // Divisors of every size, subnormal ones too, and quotients of up to 56 bits.
            let divisor = f64::from_bits(bits >> (index % 3 * 7));
            let multiple = divisor * (bits.rotate_left(23) >> (8 + index % 56)) as f64;
            for dividend in [multiple.next_down(), multiple, -multiple.next_up(), multiple * 1.3] {
                let (ours, theirs) = (remainder(dividend, divisor), dividend % divisor);
                assert!(
                    ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan(),
                    "{dividend:e} % {divisor:e}"
                );
            }
        }
    }
}
