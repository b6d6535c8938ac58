//! The messages between the mutator and craton-gc
