//! Typed connections between the mutator and its services.
