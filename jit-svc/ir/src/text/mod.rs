//! The text form of a function, for logs and tests.
//!
//! ```text
//! b0(v0: ref, v1: int):
//!     s0 = Example.get@4 depth=0 L0=v0 L1=v1
//!     v2: token = Guard Ne v0 null trap=Null state=s0
//!     v3: ref = Refine v0 after=v2 non_null
//!     v4: int = Load v3 alias=Example.count type=int offset=8
//!     Branch Lt v4 5 -> b1:0.9 b2:0.1
//! ```
//!
//! A state is defined before its first use. Constants stand in place of their values.

mod parse;
mod print;

pub use parse::{Names, Parsed, parse};

use crate::Type;

const TYPE_NAMES: [(Type, &str); 8] = [
    (Type::Int, "int"),
    (Type::Long, "long"),
    (Type::Float, "float"),
    (Type::Double, "double"),
    (Type::Reference, "ref"),
    (Type::Wide, "wide"),
    (Type::Token, "token"),
    (Type::Void, "void"),
];
