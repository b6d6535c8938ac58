//! The instruction sets that the code may use beyond x86-64-v2, which has SSE4.2 and `popcnt`.

use craton_ir::VectorUnit;

use crate::select::vector_plan::plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub avx: bool,
    pub avx2: bool,
    /// Its F, VL, DQ and BW parts.
    pub avx512: bool,
    pub fma: bool,
    /// BMI1, BMI2 and `lzcnt`.
    pub bmi: bool,
}

impl Cpu {
    pub const BASELINE: Cpu = Cpu { avx: false, avx2: false, avx512: false, fma: false, bmi: false };

    /// What the vectorizer may use.
    pub fn vector_unit(self) -> Option<VectorUnit> {
        if self.avx512 {
            return Some(VectorUnit { bytes: 64, supports: |inst, types| plan(inst, types, true).is_some() });
        }
        (self.avx2 && self.fma)
            .then_some(VectorUnit { bytes: 32, supports: |inst, types| plan(inst, types, false).is_some() })
    }

    /// Whether the running processor has this later part of AVX-512.
    pub fn counts_bits_in_lanes() -> bool {
        is_x86_feature_detected!("avx512vpopcntdq")
    }

    pub fn host() -> Cpu {
        Cpu {
            avx: is_x86_feature_detected!("avx"),
            avx2: is_x86_feature_detected!("avx2"),
            avx512: is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512bw"),
            fma: is_x86_feature_detected!("fma"),
            bmi: is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt"),
        }
    }
}
