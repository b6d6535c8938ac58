//! Why saved code is not installed, and why new code is not saved.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    /// No class with the saved content is loaded, be it that the class has changed.
    ClassNotLoaded,
    ClassNotInitialized,
    Unresolved,
    /// A constant has no value yet, or is another object.
    ConstantNotSet,
    /// A name means another class than it did.
    OtherClass,
    OtherValue,
    /// A `Fact` does not hold: a subclass has appeared, or a call site has another target.
    Assumption,
    Redefined,
    /// A later version of the code is installed.
    Superseded,
    /// The program has ended first.
    Untried,
    Damaged,
    NoRoom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// The code holds a value that may be the program's data.
    RunTimeData,
    /// It depends on something that has no name in another run.
    Unrepeatable,
}
