//! What is wrong with a method.

use craton_bytecode::Kind;

use crate::types::Type;

/// Boxed, which keeps results in registers.
pub(crate) type Checked<T = ()> = Result<T, Box<Fault>>;

#[derive(Debug)]
pub(crate) enum Fault {
    /// The hierarchy holds the error.
    Loading,
    /// In the words of HotSpot's type checker, as are the next two.
    Rule(String),
    /// A malformed table; the method's name is added to the message.
    Table(String),
    StackMapFormat(&'static str),
    /// An operand of the wrong type; without `expected`, one that the instruction itself refuses.
    Operand {
        found: Type,
        expected: Option<Type>,
    },
    Local {
        index: usize,
        found: Type,
        kind: Kind,
    },
}

/// Fails with a [`Fault::Rule`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return $crate::fault::broken(format_args!($($message)+));
        }
    }};
}
pub(crate) use require;

#[cold]
pub(crate) fn broken<T>(rule: impl std::fmt::Display) -> Checked<T> {
    Fault::Rule(rule.to_string()).raise()
}

impl Fault {
    #[cold]
    #[inline(never)]
    pub fn raise<T>(self) -> Checked<T> {
        Err(Box::new(self))
    }
}
