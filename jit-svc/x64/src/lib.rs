//! The optimizing tier's x86-64 back end.
