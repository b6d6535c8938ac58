//! Why a class file is refused.

use crate::Truncated;

/// Each variant is a Java error; the text is its message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("{0}")]
    ClassFormat(String),
    #[error("{0}")]
    UnsupportedClassVersion(String),
    /// The file holds a module, or another class than the one asked for.
    #[error("{0}")]
    NoClassDefFound(String),
}

impl ParseError {
    /// The internal name of the class to throw.
    pub fn java_class(&self) -> &'static str {
        match self {
            ParseError::ClassFormat(_) => "java/lang/ClassFormatError",
            ParseError::UnsupportedClassVersion(_) => "java/lang/UnsupportedClassVersionError",
            ParseError::NoClassDefFound(_) => "java/lang/NoClassDefFoundError",
        }
    }
}

impl From<Truncated> for ParseError {
    #[cold]
    fn from(_: Truncated) -> Self {
        ParseError::ClassFormat("Truncated class file".into())
    }
}
