//! The topics of `--log=TOPIC,...`.
//!
//! Invariant: a topic's command-line name is its constant's name in lower case, with `-` for `_`.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct LogTopics: u32 {
        /// Each class that is loaded.
        const CLASS = 1 << 0;
        /// Each compilation that is installed or fails.
        const JIT = 1 << 1;
        /// Each deoptimization, with its reason.
        const DEOPT = 1 << 2;
        /// Each pause and major cycle.
        const GC = 1 << 3;
        /// Each exception that is thrown.
        const EXCEPTIONS = 1 << 4;
        /// The optimizing compiler's IR.
        const IR = 1 << 5;
        /// The machine code of compiled methods.
        const ASM = 1 << 6;
        /// Writes `/tmp/perf-PID.map`, which names generated code for `perf`.
        const PERF_MAP = 1 << 7;
        /// Each call that the optimizing compiler inlines or leaves, with its reason.
        const INLINING = 1 << 8;
        /// What the cache gives and refuses.
        const CACHE = 1 << 9;
        /// What the optimizing compiler does to each loop, or why it does not.
        const LOOPS = 1 << 10;
    }
}

impl LogTopics {
    /// Every topic with its command-line name.
    pub fn named() -> impl Iterator<Item = (String, Self)> {
        Self::all().iter_names().map(|(name, topic)| (name.to_lowercase().replace('_', "-"), topic))
    }
}
