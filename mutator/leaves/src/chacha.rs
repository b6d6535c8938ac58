//! The key stream of ChaCha20, several blocks at a time. See `Leaf::attempting`.

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};

use crate::operands::{Array, attempt};

const BLOCK: u32 = 64;
/// The caller takes any number of blocks. More would be wasted on short messages.
const BLOCKS: u32 = 8;

/// `state` has the constants, the key, the counter and the nonce. Gives the length of the stream that it has made.
pub extern "C" fn key_stream(state: Array<4>, stream: Array<1>) -> i64 {
    attempt(|| {
        let (counter, state) = (*state.all::<u32>()?.get(12)?, state.all::<u8>()?.first_chunk::<64>()?);
        // The library refuses a counter that wraps around.
        counter.checked_add(BLOCKS + 1)?;
        let stream = stream.range::<u8>(0, (BLOCKS * BLOCK) as i32)?;
        let mut cipher = ChaCha20::new_from_slices(&state[16..48], &state[52..]).ok()?;
        cipher.seek(u64::from(counter) * u64::from(BLOCK));
        cipher.write_keystream(stream);
        Some(stream.len() as i32)
    })
}
