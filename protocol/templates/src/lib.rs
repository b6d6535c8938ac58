//! One set of bytecode templates, which gives both the interpreter and the baseline compiler, and the stubs that all
//! tiers share.
//!
//! Invariant: what an instruction means is written once, in `templates`. A `Tier` says only where operands come from
//! and how control moves. Generated code needs an x86-64-v3 processor.

// `dynasm!` converts every register number that is not fixed, even from `u8`.
#![allow(clippy::useless_conversion)]

#[macro_use]
mod assembler;
mod baseline;
mod emitter;
mod interpreter;
mod native_call;
mod offsets;
mod special;
mod stubs;
mod templates;

use std::ops::Range;

use craton_layout::Method;

use crate::assembler::Assembler;
pub use crate::baseline::{allocate_profile, compile_baseline};
pub use crate::interpreter::ContinuationExits;
pub use crate::native_call::{NativeCall, NativeRuntime, Operand, Storage, native_entry};
pub use crate::special::special_entry;

/// The stubs and the interpreter, assembled for one address.
pub struct SharedCode {
    pub bytes: Vec<u8>,
    /// The `slot()` of each `RuntimeCall` and `Stub`, with the address that belongs in it.
    pub table: Vec<(u32, u32)>,
    /// What each range of addresses holds, for profilers.
    pub names: Vec<(Range<u32>, &'static str)>,
    entries: interpreter::Entries,
}

impl SharedCode {
    /// The entry of an interpreted, native or abstract method.
    #[inline]
    pub fn entry(&self, method: &Method) -> u32 {
        self.entries.select(method)
    }

    #[inline]
    pub fn continuation_exits(&self) -> ContinuationExits {
        self.entries.1
    }
}

/// Assembles the shared code for the address `base`, which is 64-byte aligned and below 2 GiB.
pub fn generate(base: u32) -> SharedCode {
    let mut assembler = Assembler::new(base, 48 << 10);
    let mut directory = stubs::Directory::default();
    stubs::generate(&mut assembler, &mut directory);
    let (assembler, entries) = interpreter::generate(assembler, &mut directory);
    let names = directory.ranges(assembler.address());
    SharedCode { bytes: assembler.finish().0, table: directory.table, names, entries }
}

/// A processor feature that generated code needs and this machine lacks.
pub fn missing_processor_feature() -> Option<&'static str> {
    let features = [
        ("AVX2", is_x86_feature_detected!("avx2")),
        ("BMI1", is_x86_feature_detected!("bmi1")),
        ("BMI2", is_x86_feature_detected!("bmi2")),
        ("FMA", is_x86_feature_detected!("fma")),
        ("LZCNT", is_x86_feature_detected!("lzcnt")),
        ("MOVBE", is_x86_feature_detected!("movbe")),
    ];
    features.into_iter().find(|&(_, present)| !present).map(|(name, _)| name)
}
