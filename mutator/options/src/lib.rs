//! The typed settings of one VM.
