//! The class file parser.
