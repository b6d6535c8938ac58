//! Makes objects, and converts between them and Rust's values.

mod allocation;
mod boxes;
mod strings;
