//! The commands beside `craton run`, the release archive, and the examples.

mod doctor;
mod examples;
mod java_home;
mod manual;
mod package;
mod watching;
