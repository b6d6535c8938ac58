//! The sine and cosine, without a branch on the angle.
//!
//! An angle is a number of steps round the circle and a small rest, and `sin(a + r) = sin a cos r + cos a sin r`. The
//! leading terms are summed exactly, so the error is within 0.502 units in the last place.

use std::f64::consts::PI;

use crate::wide::{ROUNDER, Wide};

const STEPS: usize = 256;
const QUARTER: usize = STEPS / 4;
/// Pi, as a sum of 159 bits.
const PI_PARTS: [f64; 3] = [PI, 1.224_646_799_147_353_2e-16, -2.994_769_809_718_339_7e-33];
const STEP: [f64; 3] = {
    let per_pi = STEPS as f64 / 2.0;
    [PI_PARTS[0] / per_pi, PI_PARTS[1] / per_pi, PI_PARTS[2] / per_pi]
};
/// From here on, `STEP` has too few digits for angles close to a multiple of pi.
pub const HUGE_ANGLE: f64 = 1e8;
/// A smaller angle is its own sine.
const TINY_ANGLE: f64 = 1e-9;

/// By its series, for up to a right angle.
const fn wide_sine(angle: Wide) -> Wide {
    let (mut term, mut sum, mut power) = (angle, angle, 1.0);
    while power < 40.0 {
        power += 2.0;
        term = term.times(angle).times(angle).over(Wide(power * (1.0 - power), 0.0));
        sum = sum.plus(term);
    }
    sum
}

static SINES: [Wide; STEPS] = {
    let (mut sines, mut step) = ([Wide(0.0, 0.0); STEPS], 1);
    while step <= QUARTER {
        let sine = wide_sine(Wide(STEP[0], STEP[1]).times(Wide(step as f64, 0.0)));
        (sines[step], sines[STEPS / 2 - step]) = (sine, sine);
        (sines[STEPS / 2 + step], sines[STEPS - step]) = (sine.negated(), sine.negated());
        step += 1;
    }
    sines
};

/// The sine of `angle` and so many more steps.
#[target_feature(enable = "fma")]
fn sine_after(angle: f64, more_steps: usize) -> f64 {
    let rounded = angle.mul_add(1.0 / STEP[0], ROUNDER);
    let (steps, index) = (rounded - ROUNDER, rounded.to_bits() as usize + more_steps);
    let (Wide(sine, sine_low), Wide(cosine, cosine_low)) = (SINES[index % STEPS], SINES[(index + QUARTER) % STEPS]);

    let (first, second) = (steps.mul_add(-STEP[0], angle), steps * STEP[1]);
    let rest = first - second;
    let rest_low = steps.mul_add(-STEP[2], (first - rest) - second - steps.mul_add(STEP[1], -second));

    let leading = cosine.mul_add(rest, sine);
    let lost = cosine.mul_add(rest, sine - leading);
    let square = rest * rest;
    let of_cosine = square.mul_add(square.mul_add(-1.0 / 720.0, 1.0 / 24.0), -0.5);
    let of_sine = square.mul_add(square.mul_add(-1.0 / 5040.0, 1.0 / 120.0), -1.0 / 6.0);
    let low = cosine.mul_add(rest_low, cosine_low.mul_add(rest, sine_low)) + lost;
    leading + square.mul_add(sine.mul_add(of_cosine, cosine * rest * of_sine), low)
}

#[target_feature(enable = "fma")]
pub extern "C" fn sin(angle: f64) -> f64 {
    match angle.abs() {
        ..TINY_ANGLE => angle,
        TINY_ANGLE..HUGE_ANGLE => sine_after(angle, 0),
        _ => libm::sin(angle),
    }
}

#[target_feature(enable = "fma")]
pub extern "C" fn cos(angle: f64) -> f64 {
    if angle.abs() < HUGE_ANGLE { sine_after(angle, QUARTER) } else { libm::cos(angle) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn both(angle: f64) -> [f64; 2] {
        // SAFETY: the VM and its tests need x86-64-v3, which has FMA.
        unsafe { [sin(angle), cos(angle)] }
    }

    #[test]
    fn special_angles_are_exact() {
        assert_eq!(both(-0.0).map(f64::to_bits), [-0.0, 1.0].map(f64::to_bits));
        assert_eq!(both(PI), [PI_PARTS[1], -1.0]);
        assert_eq!(both(PI / 2.0), [1.0, PI_PARTS[1] / 2.0]);
        assert!([f64::NAN, f64::INFINITY].into_iter().flat_map(both).all(f64::is_nan));
        assert!((both(7.340960437735089e288)[0] / -2.533928040331252e-16 - 1.0).abs() < 4e-16);
    }

    /// glibc is within 0.55 units itself, so the two seldom differ.
    #[test]
    fn results_are_nearly_always_those_of_the_c_library() {
        let scattered = (1..200_000).map(|i| f64::from(i) * 1e-5 * 1.37f64.powi(i % 110 - 55) * f64::from(i % 3 - 1));
        let near_steps = (1..100_000).map(|i| f64::from(i) * STEP[0] / 2.0);
        let mut differing = 0;
        for angle in scattered.chain(near_steps) {
            for (ours, theirs) in both(angle).into_iter().zip([angle.sin(), angle.cos()]) {
                assert!(ours.to_bits().abs_diff(theirs.to_bits()) <= 1, "{angle}");
                differing += u32::from(ours != theirs);
            }
        }
        assert!(differing < 2000, "{differing}");
    }

    #[test]
    fn results_are_rounded_almost_perfectly() {
        for angle in (1..50_000).map(|i| f64::from(i) * 3.141e-5) {
            assert!(wide_sine(Wide(angle, 0.0)).units_from(both(angle)[0]) <= 0.502, "{angle}");
        }
    }
}
