//! The hyperbolic tangent, without a branch on its argument.
//!
//! The argument is a number of steps and a small rest, and `tanh(a + r) = tanh a + (1 - tanh² a) tanh r / (1 + tanh a
//! tanh r)`. The leading terms are summed exactly, so the error is within 0.51 units in the last place.

use crate::wide::{ROUNDER, Wide};

const STEP: f64 = 1.0 / 16.0;
/// From here on, the result rounds to 1.
const LIMIT: f64 = 19.125;
const STEPS: usize = (LIMIT / STEP) as usize + 1;

#[derive(Clone, Copy)]
struct Step {
    value: Wide,
    slope: Wide,
}

/// By the series of `exp(2x) - 1`, for `x` up to 1.
const fn wide_tanh(x: f64) -> Wide {
    let (mut term, mut sum, mut power) = (Wide::ONE, Wide(0.0, 0.0), 1.0);
    while power < 40.0 {
        term = term.times(Wide(2.0 * x, 0.0)).over(Wide(power, 0.0));
        sum = sum.plus(term);
        power += 1.0;
    }
    sum.over(sum.plus(Wide(2.0, 0.0)))
}

/// The tangent of a sum, from those of its parts.
const fn of_sum(first: Wide, second: Wide) -> Wide {
    first.plus(second).over(Wide::ONE.plus(first.times(second)))
}

static TANGENTS: [Step; STEPS] = {
    let (mut tangents, mut step) = ([Step { value: Wide(0.0, 0.0), slope: Wide::ONE }; STEPS], 1);
    let of_step = wide_tanh(STEP);
    while step < STEPS {
        let value = of_sum(tangents[step - 1].value, of_step);
        tangents[step] = Step { value, slope: Wide::ONE.plus(value.times(value).negated()) };
        step += 1;
    }
    tangents
};

#[target_feature(enable = "fma")]
pub extern "C" fn tanh(x: f64) -> f64 {
    if x.is_nan() {
        return x + x;
    }
    let size = x.abs().min(LIMIT);
    let rounded = size.mul_add(1.0 / STEP, ROUNDER);
    let Step { value: Wide(value, value_low), slope: Wide(slope, slope_low) } =
        TANGENTS[rounded.to_bits() as u32 as usize];
    let rest = (rounded - ROUNDER).mul_add(-STEP, size);

    let square = rest * rest;
    let series = square.mul_add(square.mul_add(-1382.0 / 155_925.0, 62.0 / 2835.0), -17.0 / 315.0);
    let beyond_rest = rest * square * square.mul_add(square.mul_add(series, 2.0 / 15.0), -1.0 / 3.0);
    let product = value * (rest + beyond_rest);
    let curve = product.mul_add(-rest, beyond_rest) / (1.0 + product);

    let leading = slope.mul_add(rest, value);
    let lost = slope.mul_add(rest, value - leading);
    (leading + slope.mul_add(curve, slope_low.mul_add(rest, value_low) + lost)).copysign(x)
}

#[cfg(test)]
mod tests {
    use super::{of_sum, wide_tanh};

    fn tanh(x: f64) -> f64 {
        // SAFETY: the VM and its tests need x86-64-v3, which has FMA.
        unsafe { super::tanh(x) }
    }

    #[test]
    fn special_arguments_are_exact() {
        for x in [0.0, -0.0, f64::from_bits(1), -f64::MIN_POSITIVE, 1e-9] {
            assert_eq!(tanh(x).to_bits(), x.to_bits());
        }
        assert_eq!([19.06, 19.07, f64::MAX, f64::NEG_INFINITY].map(tanh), [1f64.next_down(), 1.0, 1.0, -1.0]);
        assert!(tanh(f64::NAN).is_nan());
    }

    #[test]
    fn results_are_rounded_almost_perfectly() {
        for x in (1..30_000).flat_map(|i| [f64::from(i) * 7.13e-6, f64::from(i) * 7.13e-4]) {
            let exact = (0..5).fold(wide_tanh(x / 32.0), |half, _| of_sum(half, half));
            assert!(exact.units_from(tanh(x)) <= 0.51, "{x}");
            assert!(tanh(x) <= 1.0 && tanh(-x) == -tanh(x), "{x}");
            assert!(tanh(x).to_bits().abs_diff(x.tanh().to_bits()) <= 3, "{x}");
        }
    }
}
