//! AES with the processor's instructions, on the round keys that `AESCrypt` has expanded. See `Leaf::attempting`.
//!
//! Invariant: each function declines on a processor without those instructions, and before it writes anything.

use std::arch::x86_64::{
    __m128i, _mm_aesdec_si128, _mm_aesdeclast_si128, _mm_aesenc_si128, _mm_aesenclast_si128, _mm_set_epi32,
    _mm_xor_si128,
};

use crate::operands::{Array, KnownField, Object, attempt};

pub const BLOCK: usize = 16;

// SAFETY: the type matches the descriptor.
static ROUND_KEYS: KnownField<Array<4>> = unsafe { KnownField::new("com/sun/crypto/provider/AESCrypt", "K", "[I") };

pub type Block = [u8; BLOCK];

/// Four big-endian words for each round, and one more. Its existence shows that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Keys<'a>(&'a [[i32; 4]]);

impl Keys<'_> {
    pub fn of(cipher: Object) -> Option<Self> {
        let keys = ROUND_KEYS.of(cipher)?.all::<i32>()?.as_chunks().0;
        (matches!(keys.len(), 11 | 13 | 15) && is_x86_feature_detected!("aes") && is_x86_feature_detected!("ssse3"))
            .then_some(Keys(keys))
    }

    /// Runs `work` where the rounds can be inlined into it, which keeps its blocks in registers.
    #[inline(always)]
    pub fn inlined(self, work: impl FnOnce()) {
        #[target_feature(enable = "aes,ssse3")]
        fn with_instructions(work: impl FnOnce()) {
            work()
        }
        // SAFETY: `of` has checked the features.
        unsafe { with_instructions(work) }
    }

    /// For decryption the JDK has moved the last key to the front.
    #[inline(always)]
    pub fn apply<const N: usize, const DECRYPTS: bool>(self, blocks: [Block; N]) -> [Block; N] {
        let (first, last) = if DECRYPTS { (1, 0) } else { (0, self.0.len() - 1) };
        let middle = &self.0[first + 1..][..self.0.len() - 2];
        // SAFETY: `of` has checked the features, and a vector is 16 bytes with no invalid values.
        unsafe {
            let blocks = blocks.map(|block| std::mem::transmute::<Block, __m128i>(block));
            rounds::<N, DECRYPTS>(blocks, &self.0[first], middle, &self.0[last]).map(|block| std::mem::transmute(block))
        }
    }
}

#[inline]
#[target_feature(enable = "aes,ssse3")]
fn rounds<const N: usize, const DECRYPTS: bool>(
    mut blocks: [__m128i; N],
    first: &[i32; 4],
    middle: &[[i32; 4]],
    last: &[i32; 4],
) -> [__m128i; N] {
    let load = |&[a, b, c, d]: &[i32; 4]| _mm_set_epi32(d.swap_bytes(), c.swap_bytes(), b.swap_bytes(), a.swap_bytes());
    let key = load(first);
    for block in &mut blocks {
        *block = _mm_xor_si128(*block, key);
    }
    for words in middle {
        let key = load(words);
        for block in &mut blocks {
            *block = if DECRYPTS { _mm_aesdec_si128(*block, key) } else { _mm_aesenc_si128(*block, key) };
        }
    }
    let key = load(last);
    for block in &mut blocks {
        *block = if DECRYPTS { _mm_aesdeclast_si128(*block, key) } else { _mm_aesenclast_si128(*block, key) };
    }
    blocks
}

#[inline(always)]
pub fn xor(first: Block, second: Block) -> Block {
    use std::mem::transmute;
    // SAFETY: every x86-64 processor has SSE2, and a vector is 16 bytes with no invalid values.
    unsafe { transmute(_mm_xor_si128(transmute::<Block, __m128i>(first), transmute::<Block, __m128i>(second))) }
}

pub fn block_at<'a>(array: Array<1>, start: i32) -> Option<&'a mut Block> {
    array.range::<u8>(start, BLOCK as i32)?.first_chunk_mut()
}

pub extern "C" fn one_block<const DECRYPTS: bool>(
    cipher: Object,
    from: Array<1>,
    start: i32,
    to: Array<1>,
    at: i32,
) -> i64 {
    attempt(|| {
        let [block] = Keys::of(cipher)?.apply::<1, DECRYPTS>([*block_at(from, start)?]);
        *block_at(to, at)? = block;
        Some(0)
    })
}
