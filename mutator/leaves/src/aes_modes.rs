//! The modes of AES that work on many blocks. See `Leaf::attempting`.
//!
//! Invariant: each function declines before it writes anything.

use crate::aes::{BLOCK, Block, Keys, block_at, xor};
use crate::operands::{Array, KnownField, MAX_UNSPLIT_BYTES, Object, attempt};

/// So many blocks go through the rounds together, which hides the latency of a round.
const BATCH: usize = 8;
const COUNTER_MODE: &str = "com/sun/crypto/provider/CounterMode";

// SAFETY: the types match the descriptors, here and in the next four.
static CIPHER: KnownField<Object> = unsafe {
    KnownField::new(
        "com/sun/crypto/provider/FeedbackCipher",
        "embeddedCipher",
        "Lcom/sun/crypto/provider/SymmetricCipher;",
    )
};
// SAFETY: as above.
static COUNTER: KnownField<Array<1>> = unsafe { KnownField::new(COUNTER_MODE, "counter", "[B") };
// SAFETY: as above.
static KEY_STREAM: KnownField<Array<1>> = unsafe { KnownField::new(COUNTER_MODE, "encryptedCounter", "[B") };
// SAFETY: as above.
static USED: KnownField<i32> = unsafe { KnownField::new(COUNTER_MODE, "used", "I") };
// SAFETY: as above.
static PREVIOUS: KnownField<Array<1>> =
    unsafe { KnownField::new("com/sun/crypto/provider/CipherBlockChaining", "r", "[B") };

/// Copies the input to the place of the output, where it is then worked on.
fn moved<'a>(from: Array<1>, start: i32, length: i32, to: Array<1>, at: i32) -> Option<&'a mut [u8]> {
    let input = from.range::<u8>(start, length)?.as_ptr();
    let output = to.range::<u8>(at, length)?.as_mut_ptr();
    // The methods work forwards, so they would read what they have just written.
    (from != to || at <= start || at - start >= length).then_some(())?;
    // SAFETY: both ranges have been checked.
    unsafe { output.copy_from(input, length as usize) };
    to.range(at, length)
}

/// As `moved`, for whole blocks, and not too many.
fn moved_blocks<'a>(from: Array<1>, start: i32, length: i32, to: Array<1>, at: i32) -> Option<&'a mut [Block]> {
    (length % BLOCK as i32 == 0 && length <= MAX_UNSPLIT_BYTES).then_some(())?;
    Some(moved(from, start, length, to, at)?.as_chunks_mut().0)
}

pub extern "C" fn code_book<const DECRYPTS: bool>(
    mode: Object,
    from: Array<1>,
    start: i32,
    length: i32,
    to: Array<1>,
    at: i32,
) -> i64 {
    attempt(|| {
        let keys = Keys::of(*CIPHER.of(mode)?)?;
        let (batches, rest) = moved_blocks(from, start, length, to, at)?.as_chunks_mut();
        keys.inlined(|| {
            for batch in batches {
                *batch = keys.apply::<BATCH, DECRYPTS>(*batch);
            }
        });
        rest.iter_mut().for_each(|block| [*block] = keys.apply::<1, DECRYPTS>([*block]));
        Some(length)
    })
}

pub extern "C" fn encrypt_chain(mode: Object, from: Array<1>, start: i32, length: i32, to: Array<1>, at: i32) -> i64 {
    attempt(|| {
        let (keys, previous) = (Keys::of(*CIPHER.of(mode)?)?, block_at(*PREVIOUS.of(mode)?, 0)?);
        let blocks = moved_blocks(from, start, length, to, at)?;
        keys.inlined(|| {
            let mut sealed = *previous;
            for block in blocks {
                [sealed] = keys.apply::<1, false>([xor(sealed, *block)]);
                *block = sealed;
            }
            *previous = sealed;
        });
        Some(length)
    })
}

pub extern "C" fn decrypt_chain(mode: Object, from: Array<1>, start: i32, length: i32, to: Array<1>, at: i32) -> i64 {
    #[inline(always)]
    fn decrypt<const N: usize>(keys: Keys<'_>, previous: &mut Block, blocks: &mut [Block; N]) {
        for (opened, block) in keys.apply::<N, true>(*blocks).into_iter().zip(blocks) {
            (*block, *previous) = (xor(opened, *previous), *block);
        }
    }
    attempt(|| {
        let (keys, previous) = (Keys::of(*CIPHER.of(mode)?)?, block_at(*PREVIOUS.of(mode)?, 0)?);
        // The method reads a block again after it has written that block's output.
        (from != to || at.abs_diff(start) >= BLOCK as u32).then_some(())?;
        let (batches, rest) = moved_blocks(from, start, length, to, at)?.as_chunks_mut();
        keys.inlined(|| {
            for batch in batches {
                decrypt::<BATCH>(keys, previous, batch);
            }
        });
        rest.iter_mut().for_each(|block| decrypt(keys, previous, std::array::from_mut(block)));
        Some(length)
    })
}

pub extern "C" fn counter_mode(mode: Object, from: Array<1>, start: i32, length: i32, to: Array<1>, at: i32) -> i64 {
    attempt(|| {
        let keys = Keys::of(*CIPHER.of(mode)?)?;
        let (counter, stream, used) =
            (block_at(*COUNTER.of(mode)?, 0)?, block_at(*KEY_STREAM.of(mode)?, 0)?, USED.of(mode)?);
        let spare = stream.get(usize::try_from(*used).ok()?..)?;
        let (head, rest) = moved(from, start, length, to, at)?.split_at_mut(spare.len().min(length as usize));
        add_stream(head, spare);
        *used += head.len() as i32;
        let mut next = u128::from_be_bytes(*counter);
        for chunk in rest.chunks_mut(BATCH * BLOCK) {
            let batch =
                keys.apply::<BATCH, false>(std::array::from_fn(|index| next.wrapping_add(index as u128).to_be_bytes()));
            add_stream(chunk, batch.as_flattened());
            let last = (chunk.len() - 1) / BLOCK;
            (*stream, *used) = (batch[last], (chunk.len() - last * BLOCK) as i32);
            next = next.wrapping_add(last as u128 + 1);
        }
        *counter = next.to_be_bytes();
        Some(length)
    })
}

#[inline]
fn add_stream(data: &mut [u8], stream: &[u8]) {
    data.iter_mut().zip(stream).for_each(|(byte, key)| *byte ^= key);
}
