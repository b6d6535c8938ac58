//! The instruction sets that the code may use beyond x86-64-v2, which has SSE4.2 and `popcnt`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub avx: bool,
    pub avx2: bool,
    pub fma: bool,
    /// BMI1, BMI2 and `lzcnt`.
    pub bmi: bool,
}

impl Cpu {
    pub const BASELINE: Cpu = Cpu { avx: false, avx2: false, fma: false, bmi: false };

    pub fn host() -> Cpu {
        Cpu {
            avx: is_x86_feature_detected!("avx"),
            avx2: is_x86_feature_detected!("avx2"),
            fma: is_x86_feature_detected!("fma"),
            bmi: is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt"),
        }
    }
}
