//! Polynomials in the values of a function, with mathematical integers for coefficients.

use std::ops::{Add, Mul, Sub};

use craton_ir::Value;
use smallvec::SmallVec;

use crate::intervals::{Interval, between};

/// The factors, in order.
pub type Term = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, Default)]
pub struct Polynomial {
    /// In order, with no coefficient of zero.
    pub terms: Vec<(Term, i128)>,
    pub constant: i128,
    /// A coefficient has overflowed, so nothing follows from it.
    is_spoiled: bool,
}

impl From<i128> for Polynomial {
    fn from(constant: i128) -> Polynomial {
        Polynomial { constant, ..Polynomial::default() }
    }
}

impl From<Value> for Polynomial {
    fn from(value: Value) -> Polynomial {
        Polynomial { terms: vec![(Term::from_slice(&[value]), 1)], ..Polynomial::default() }
    }
}

impl Polynomial {
    pub fn as_constant(&self) -> Option<i128> {
        (self.terms.is_empty() && !self.is_spoiled).then_some(self.constant)
    }

    pub fn coefficient(&self, term: &[Value]) -> i128 {
        self.terms.iter().find(|own| own.0[..] == *term).map_or(0, |own| own.1)
    }

    /// The constant by which it exceeds `other` in arithmetic that wraps around at so many bits, if there is one.
    pub fn excess_over(&self, other: &Polynomial, bits: u32) -> Option<i128> {
        let wrap = |number: i128| number << (i128::BITS - bits) >> (i128::BITS - bits);
        let difference = self - other;
        let is_constant = !difference.is_spoiled && difference.terms.iter().all(|term| wrap(term.1) == 0);
        is_constant.then(|| wrap(difference.constant))
    }

    /// `None` if it is too large to say.
    pub fn interval(&self, mut of: impl FnMut(Value) -> Interval) -> Option<Interval> {
        let point = |number: i128| between(number, number);
        let start = (!self.is_spoiled).then_some(point(self.constant))?;
        self.terms.iter().try_fold(start, |sum, (term, coefficient)| {
            let times = |product: Interval, &factor: &Value| product.combine(of(factor), i128::checked_mul);
            sum.combine(term.iter().try_fold(point(*coefficient), times)?, i128::checked_add)
        })
    }

    /// Adds `other` times `factor` and `factors`.
    pub fn plus_multiple(mut self, other: &Polynomial, factor: i128, factors: &[Value]) -> Polynomial {
        self.is_spoiled |= other.is_spoiled;
        let constant = (Term::new(), other.constant);
        for (term, coefficient) in other.terms.iter().chain([&constant]) {
            let mut term = Term::from_slice(term);
            term.extend_from_slice(factors);
            term.sort_unstable();
            let own = match self.terms.binary_search_by(|own| own.0.cmp(&term)) {
                _ if term.is_empty() => &mut self.constant,
                Ok(index) => &mut self.terms[index].1,
                Err(index) => {
                    self.terms.insert(index, (term, 0));
                    &mut self.terms[index].1
                }
            };
            let sum = coefficient.checked_mul(factor).and_then(|product| own.checked_add(product));
            self.is_spoiled |= sum.is_none();
            *own = sum.unwrap_or(0);
        }
        self.terms.retain(|term| term.1 != 0);
        self
    }
}

impl Add for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: &Polynomial) -> Polynomial {
        self.clone().plus_multiple(other, 1, &[])
    }
}

impl Sub for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: &Polynomial) -> Polynomial {
        self.clone().plus_multiple(other, -1, &[])
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: &Polynomial) -> Polynomial {
        let start = Polynomial { is_spoiled: other.is_spoiled, ..Polynomial::default() };
        let start = start.plus_multiple(self, other.constant, &[]);
        other.terms.iter().fold(start, |sum, (term, coefficient)| sum.plus_multiple(self, *coefficient, term))
    }
}

impl Add<i128> for Polynomial {
    type Output = Polynomial;

    fn add(self, constant: i128) -> Polynomial {
        self.plus_multiple(&constant.into(), 1, &[])
    }
}

impl Mul<i128> for &Polynomial {
    type Output = Polynomial;

    fn mul(self, factor: i128) -> Polynomial {
        Polynomial::default().plus_multiple(self, factor, &[])
    }
}
