//! CRC-32 and CRC-32C. Carry-less multiplication first folds long input into one vector that has the same CRC.

use std::arch::x86_64::{
    __m128i, __m512i, _mm_clmulepi64_si128, _mm_crc32_u8, _mm_crc32_u64, _mm_xor_si128, _mm512_clmulepi64_epi128,
    _mm512_xor_si512,
};
use std::mem::transmute;

/// The polynomials, with the highest power in the lowest bit.
const IEEE: u32 = 0xedb8_8320;
const CASTAGNOLI: u32 = 0x82f6_3b78;
/// Independent vectors, which hide the latency of a multiplication.
const LANES: usize = 4;

/// What the two halves of 128 bits are multiplied by to move them `bytes` further on.
const fn multipliers(polynomial: u32, bytes: usize) -> [u64; 2] {
    const fn power_of_x(polynomial: u32, mut exponent: usize) -> u64 {
        let mut remainder = 1 << 31;
        while exponent > 0 {
            remainder = (remainder >> 1) ^ ((remainder & 1) * polynomial);
            exponent -= 1;
        }
        (remainder as u64) << 1
    }
    [power_of_x(polynomial, 8 * bytes + 32), power_of_x(polynomial, 8 * bytes - 32)]
}

/// Defines a function that takes the register and at least `LANES` vectors of input. It gives what stands for the
/// whole vectors, given a register of zero, and the rest of the input.
macro_rules! fold {
    ($name:ident, $features:literal, $vector:ty, $bytes:literal, $multiply:ident, $xor:ident) => {
        #[target_feature(enable = $features)]
        fn $name<const POLYNOMIAL: u32>(register: u32, data: &[u8]) -> ([u8; $bytes], &[u8]) {
            // SAFETY: a vector is any bytes of its size.
            let load = |bytes| unsafe { transmute::<[u8; $bytes], $vector>(bytes) };
            // SAFETY: as above.
            let repeat = |pair| unsafe { transmute::<[[u64; 2]; $bytes / 16], $vector>([pair; _]) };
            let far = repeat(const { multipliers(POLYNOMIAL, LANES * $bytes) });
            let near = repeat(const { multipliers(POLYNOMIAL, $bytes) });
            let step = |sum, by, next| $xor($xor($multiply::<0>(sum, by), next), $multiply::<0x11>(sum, by));

            let (vectors, rest) = data.as_chunks::<$bytes>();
            let (groups, singles) = vectors.as_chunks::<LANES>();
            let mut start = [0; $bytes];
            start[..4].copy_from_slice(&register.to_le_bytes());
            let [a, b, c, d] = groups[0];
            let mut sums = [$xor(load(a), load(start)), load(b), load(c), load(d)];
            for group in &groups[1..] {
                for lane in 0..LANES {
                    sums[lane] = step(sums[lane], far, load(group[lane]));
                }
            }
            let mut sum = sums[0];
            for &next in &sums[1..] {
                sum = step(sum, near, next);
            }
            for &next in singles {
                sum = step(sum, near, load(next));
            }
            // SAFETY: as above.
            (unsafe { transmute::<$vector, [u8; $bytes]>(sum) }, rest)
        }
    };
}

fold!(fold_narrow, "pclmulqdq", __m128i, 16, _mm_clmulepi64_si128, _mm_xor_si128);
fold!(fold_wide, "avx512f,vpclmulqdq", __m512i, 64, _mm512_clmulepi64_epi128, _mm512_xor_si512);

fn update<const POLYNOMIAL: u32>(register: u32, data: &[u8], short: impl Fn(u32, &[u8]) -> u32) -> u32 {
    if data.len() >= 2 * LANES * 64 && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("vpclmulqdq") {
        // SAFETY: the processor has the features, and all that have these have `pclmulqdq`.
        let (folded, rest) = unsafe {
            let (folded, rest) = fold_wide::<POLYNOMIAL>(register, data);
            (fold_narrow::<POLYNOMIAL>(0, &folded).0, rest)
        };
        short(short(0, &folded), rest)
    } else if data.len() >= 4 * LANES * 16 && is_x86_feature_detected!("pclmulqdq") {
        // SAFETY: the processor has the feature.
        let (folded, rest) = unsafe { fold_narrow::<POLYNOMIAL>(register, data) };
        short(short(0, &folded), rest)
    } else {
        short(register, data)
    }
}

fn ieee_short(register: u32, data: &[u8]) -> u32 {
    if data.is_empty() {
        return register;
    }
    let mut hasher = crc32fast::Hasher::new_with_initial(!register);
    hasher.update(data);
    !hasher.finalize()
}

fn castagnoli_short(register: u32, data: &[u8]) -> u32 {
    #[target_feature(enable = "sse4.2")]
    fn run(register: u32, data: &[u8]) -> u32 {
        let (words, tail) = data.as_chunks();
        let register = words.iter().fold(register.into(), |sum, &word| _mm_crc32_u64(sum, u64::from_le_bytes(word)));
        tail.iter().fold(register as u32, |sum, &byte| _mm_crc32_u8(sum, byte))
    }
    // SAFETY: the VM starts only with AVX2, which implies the feature.
    unsafe { run(register, data) }
}

/// `CRC32` keeps the finished sum, which is the inverse of the register.
pub fn ieee(sum: u32, data: &[u8]) -> u32 {
    !update::<IEEE>(!sum, data, ieee_short)
}

/// `CRC32C` keeps the register.
pub fn castagnoli(register: u32, data: &[u8]) -> u32 {
    update::<CASTAGNOLI>(register, data, castagnoli_short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_changes_no_sum() {
        let data: Vec<u8> = (0..1500u32).map(|index| (index.wrapping_mul(0x9e37_79b9) >> 20) as u8).collect();
        for part in (0..data.len()).map(|length| &data[..length]) {
            assert_eq!(ieee(77, part), !ieee_short(!77, part));
            assert_eq!(castagnoli(77, part), castagnoli_short(77, part));
        }
    }
}
