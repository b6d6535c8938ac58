//! Bytecode decoding and analysis.
