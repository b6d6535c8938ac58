//! Tests of the passes: small files that say what must go and what must stay, and generated programs that must behave
//! the same before and after.

mod evaluator;
mod files;
mod generator;
mod machine;
mod planted_faults;
mod program;
mod random_programs;
mod translator;
mod world;
