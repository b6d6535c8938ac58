//! The whole blocks of Poly1305, in words of 64 bits instead of the JDK's five limbs of 26. See `Leaf::attempting`.
//!
//! Invariant: no branch depends on the key or the data, for the limbs that the JDK makes.

use crate::operands::{Array, MAX_UNSPLIT_BYTES, Object, attempt};

const LIMB_BITS: usize = 26;
/// The bits that a key may have set.
const CLAMP: u128 = 0x0fff_fffc_0fff_fffc_0fff_fffc_0fff_ffff;

/// A number modulo `2^130 - 5`, not fully reduced: `high` counts from bit 128, and stays small.
#[derive(Clone, Copy)]
struct Residue {
    low: u128,
    high: u64,
}

impl Residue {
    fn read(limbs: &[u64; 5]) -> Option<Residue> {
        // A limb may hold a carry that has not been passed on.
        (limbs.iter().fold(0, |bits, limb| bits | limb) >> (LIMB_BITS + 1) == 0).then_some(())?;
        let first_four = limbs[..4].iter().rev().fold(0, |sum, &limb| (sum << LIMB_BITS) + u128::from(limb));
        Some(Residue { low: u128::from(limbs[4]) << (4 * LIMB_BITS), high: limbs[4] >> 24 }.plus(first_four))
    }

    fn limbs(self) -> [u64; 5] {
        let mut limbs = std::array::from_fn(|index| (self.low >> (index * LIMB_BITS)) as u64 % (1 << LIMB_BITS));
        limbs[4] |= self.high << 24;
        limbs
    }

    fn plus(self, term: u128) -> Residue {
        let (low, carry) = self.low.overflowing_add(term);
        Residue { low, high: self.high + u64::from(carry) }
    }

    /// The upper word of a clamped key is a multiple of 4, so its products from bit 128 on fold back as 5/4 of them.
    fn times(self, key: u128) -> Residue {
        let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
        let ([word0, word1], [key0, key1]) =
            ([self.low as u64, (self.low >> 64) as u64], [key as u64, (key >> 64) as u64]);
        let folded = key1 + key1 / 4;
        let first = product(word0, key0) + product(word1, folded);
        let second = product(word0, key1) + product(word1, key0) + u128::from(self.high * folded) + (first >> 64);
        let third = self.high * key0 + (second >> 64) as u64;
        Residue { low: second << 64 | u128::from(first as u64), high: third % 4 }.plus((third / 4 * 5).into())
    }
}

pub extern "C" fn process_blocks(
    _this: Object,
    data: Array<1>,
    start: i32,
    length: i32,
    sum: Array<8>,
    key: Array<8>,
) -> i64 {
    attempt(|| {
        (length <= MAX_UNSPLIT_BYTES).then_some(())?;
        let key = Residue::read(key.all()?.first_chunk()?).filter(|key| key.low & !CLAMP == 0 && key.high == 0)?.low;
        let (limbs, blocks) = (sum.all()?.first_chunk_mut()?, data.range::<u8>(start, length)?.as_chunks().0);
        let absorb = |sum: Residue, block: &[u8; 16]| {
            Residue { high: sum.high + 1, ..sum }.plus(u128::from_le_bytes(*block)).times(key)
        };
        *limbs = blocks.iter().fold(Residue::read(limbs)?, absorb).limbs();
        Some(0)
    })
}
