//! The calling convention, frames and the format of compiled code.
