//! Numbers with twice the digits of a `double`, in which the tables of the functions of `Math` are computed.

/// Adding this rounds to an integer, and leaves that in the low bits.
pub const ROUNDER: f64 = (3u64 << 51) as f64;

/// A number as the sum of its leading digits and the rest.
#[derive(Clone, Copy)]
pub struct Wide(pub f64, pub f64);

impl Wide {
    pub const ONE: Wide = Wide(1.0, 0.0);

    pub const fn negated(self) -> Wide {
        Wide(-self.0, -self.1)
    }

    pub const fn plus(self, other: Wide) -> Wide {
        let sum = self.0 + other.0;
        let from_other = sum - self.0;
        let rest = (self.0 - (sum - from_other)) + (other.0 - from_other) + self.1 + other.1;
        Wide(sum + rest, rest - (sum + rest - sum))
    }

    pub const fn times(self, other: Wide) -> Wide {
        let product = self.0 * other.0;
        Wide(product, self.0.mul_add(other.0, -product) + self.0 * other.1 + self.1 * other.0)
    }

    pub const fn over(self, divisor: Wide) -> Wide {
        let quotient = self.0 / divisor.0;
        Wide(quotient, ((-quotient).mul_add(divisor.0, self.0) + self.1 - quotient * divisor.1) / divisor.0)
    }

    /// The error of `rounded`, in units of its last place.
    #[cfg(test)]
    pub fn units_from(self, rounded: f64) -> f64 {
        ((self.0 - rounded) + self.1).abs() / (rounded.abs().next_up() - rounded.abs())
    }
}
