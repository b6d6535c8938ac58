//! Conditions on two values. They are part of guards, branches and selects, so flags never have to be a value.
//!
//! Invariant: every condition has a negation that is also a condition.

use crate::Value;

macro_rules! conditions {
    ($($(#[$doc:meta])* $holds:ident / $fails:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Cond {
            $($(#[$doc])* $holds, $fails,)*
        }

        impl Cond {
            pub const ALL: &[Cond] = &[$(Cond::$holds, Cond::$fails,)*];

            pub fn negated(self) -> Cond {
                match self {
                    $(Cond::$holds => Cond::$fails, Cond::$fails => Cond::$holds,)*
                }
            }
        }
    };
}

conditions! {
    /// Two integers or two references.
    Eq / Ne,
    /// Signed integers.
    Lt / Ge,
    Le / Gt,
    /// Unsigned integers. `Below(index, length)` is the bounds check.
    Below / AboveEq,
    BelowEq / Above,
    /// Floating point. The first of each pair is false if an operand is NaN, so the second is then true.
    FloatEq / FloatNe,
    FloatLt / FloatNotLt,
    FloatLe / FloatNotLe,
    /// (object, class): `instanceof`, which is false for `null`. The class need not be a constant.
    Instance / NotInstance,
    /// (object, class): `checkcast` succeeds, as it does for `null`.
    Castable / NotCastable,
    /// (class, class): the first is the second or a subtype of it.
    Subtype / NotSubtype,
    /// The signed operation on two integers does not overflow.
    AddFits / AddOverflows,
    SubFits / SubOverflows,
    MulFits / MulOverflows,
}

impl Cond {
    /// The condition that means the same with its operands exchanged, if there is one.
    pub fn swapped(self) -> Option<Cond> {
        use Cond::*;
        Some(match self {
            Eq | Ne | FloatEq | FloatNe | AddFits | AddOverflows | MulFits | MulOverflows => self,
            Lt => Gt,
            Gt => Lt,
            Le => Ge,
            Ge => Le,
            Below => Above,
            Above => Below,
            BelowEq => AboveEq,
            AboveEq => BelowEq,
            _ => return None,
        })
    }

    /// Compares integers or references.
    pub fn is_integer_comparison(self) -> bool {
        self as u8 <= Cond::Above as u8
    }

    /// Compares two values of one type. Only such a condition may be that of a `Select`.
    pub fn is_comparison(self) -> bool {
        self as u8 <= Cond::FloatNotLe as u8
    }

    /// The first of its pair.
    pub fn is_positive(self) -> bool {
        (self as u8).is_multiple_of(2)
    }

    /// Whether `other` holds whenever this does, for the same operands.
    pub fn implies(self, other: Cond) -> bool {
        use Cond::*;
        self == other
            || matches!(
                (self, other),
                (Eq, Le | Ge | BelowEq | AboveEq)
                    | (Lt, Le | Ne)
                    | (Gt, Ge | Ne)
                    | (Below, BelowEq | Ne)
                    | (Above, AboveEq | Ne)
                    | (Instance, Castable)
                    | (NotCastable, NotInstance)
            )
    }
}

/// A condition with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub cond: Cond,
    pub a: Value,
    pub b: Value,
}

impl Condition {
    pub fn new(cond: Cond, a: Value, b: Value) -> Condition {
        Condition { cond, a, b }
    }

    pub fn negated(self) -> Condition {
        Condition { cond: self.cond.negated(), ..self }
    }

    /// The condition, or its negation.
    pub fn with_outcome(self, holds: bool) -> Condition {
        if holds { self } else { self.negated() }
    }

    pub fn swapped(self) -> Option<Condition> {
        Some(Condition::new(self.cond.swapped()?, self.b, self.a))
    }
}
