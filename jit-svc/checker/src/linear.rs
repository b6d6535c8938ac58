//! Integers as linear functions of the number of an iteration.

use craton_ir::{Binary, Op, Unary, Value};

use crate::polynomial::Polynomial;
use crate::ranges::is_polynomial;
use crate::subject::Subject;

/// How many instructions are followed from one value.
const MAX_STEPS: u32 = 200;

/// `start + slope * n` in the iteration or round with the number `n`, but for wrapping around.
#[derive(Clone)]
pub struct Linear {
    pub start: Polynomial,
    pub slope: Polynomial,
}

/// How `Linear::of` is to take a value.
pub enum Reading {
    As(Linear),
    /// By its definition if that is arithmetic, and otherwise as an unknown that stays the same.
    Plain,
    /// By its definition, which has to be arithmetic.
    Varying,
}

impl Linear {
    pub fn fixed(start: impl Into<Polynomial>) -> Linear {
        Linear { start: start.into(), slope: 0.into() }
    }

    /// A form that has the same low `bits` bits as the value.
    pub fn of(
        subject: &Subject<'_>,
        value: Value,
        bits: u32,
        read: &mut dyn FnMut(Value) -> Reading,
    ) -> Option<Linear> {
        Linear::within(subject, subject.function.resolve(value), bits, read, &mut { MAX_STEPS })
    }

    fn within(
        subject: &Subject<'_>,
        value: Value,
        bits: u32,
        read: &mut dyn FnMut(Value) -> Reading,
        steps_left: &mut u32,
    ) -> Option<Linear> {
        let (function, inst) = (subject.function, &subject.function[value]);
        *steps_left = steps_left.checked_sub(1)?;
        if let Some(constant) = function.as_integer(value) {
            return Some(Linear::fixed(i128::from(constant)));
        }
        // The high bits of an extension are no polynomial in anything.
        let is_arithmetic = is_polynomial(subject, value) && function[subject.operand(value, 0)].ty.bits() >= bits;
        match read(value) {
            Reading::As(linear) => return Some(linear),
            Reading::Plain if !is_arithmetic => return Some(Linear::fixed(value)),
            _ => is_arithmetic.then_some(())?,
        }
        let mut operand = |index: usize| Linear::within(subject, subject.operand(value, index), bits, read, steps_left);
        let a = operand(0)?;
        Some(match inst.op {
            Op::Binary(Binary::Add) => operand(1).map(|b| a.plus(&b, 1))?,
            Op::Binary(Binary::Sub) => operand(1).map(|b| a.plus(&b, -1))?,
            Op::Binary(Binary::Mul) => match operand(1)? {
                b if b.slope.as_constant() == Some(0) => a.times(&b.start),
                b if a.slope.as_constant() == Some(0) => b.times(&a.start),
                _ => return None,
            },
            Op::Binary(_) => {
                let count = function.as_integer(subject.operand(value, 1))? & i64::from(inst.ty.bits() - 1);
                a.times(&(1 << count).into())
            }
            Op::Unary(Unary::Neg) => a.times(&(-1).into()),
            _ => a,
        })
    }

    pub fn plus(self, other: &Linear, factor: i128) -> Linear {
        let sum = |own: Polynomial, other| own.plus_multiple(other, factor, &[]);
        Linear { start: sum(self.start, &other.start), slope: sum(self.slope, &other.slope) }
    }

    fn times(&self, factor: &Polynomial) -> Linear {
        Linear { start: &self.start * factor, slope: &self.slope * factor }
    }

    /// The constant by which it always exceeds `other` in so many bits, if there is one.
    pub fn excess_over(&self, other: &Linear, bits: u32) -> Option<i128> {
        self.start.excess_over(&other.start, bits).filter(|_| self.slope.excess_over(&other.slope, bits) == Some(0))
    }
}
