//! Packs the tables that describe the frames of compiled code into two strings of bytes.
//!
//! Numbers are stored as differences, in as few bytes as they need, and whatever repeats is stored once.
//!
//! Invariant: each site unpacks to the same roots and the same scopes, though not at the same indices. Unpacking takes
//! memory in proportion to its input, whatever that holds.

mod dictionary;
mod roots;
mod scopes;

use craton_abi::code::{BaselineMaps, OptimizedMaps, Tier};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Debug, Default)]
pub struct Packed {
    /// What the collector needs: each safepoint, and the places that hold references there.
    pub roots: Box<[u8]>,
    /// What stack traces, exceptions and deoptimization need. Baseline code has none beyond its bytecode.
    pub debug: Box<[u8]>,
}

/// The bytes are not what `pack` gave.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

/// Moves the sites of the code, and all that they index, out of `tier`.
pub fn pack(tier: &mut Tier) -> Packed {
    match tier {
        Tier::Baseline(maps) => Packed { roots: pack_calls(maps), debug: Box::default() },
        Tier::Optimized(maps) => {
            let packed = Packed { roots: encode(&roots::pack(maps)), debug: encode(&scopes::pack(maps)) };
            (maps.sites, maps.references, maps.scopes, maps.values) = Default::default();
            packed
        }
    }
}

/// Undoes `pack`.
pub fn unpack(packed: &Packed, tier: &mut Tier) -> Result<(), Malformed> {
    match tier {
        Tier::Baseline(maps) => unpack_calls(&packed.roots, maps),
        Tier::Optimized(maps) => unpack_sites(packed, maps),
    }
}

fn unpack_sites(packed: &Packed, maps: &mut OptimizedMaps) -> Result<(), Malformed> {
    roots::unpack(decode(&packed.roots)?, maps)?;
    scopes::unpack(decode(&packed.debug)?, maps)
}

fn pack_calls(maps: &mut BaselineMaps) -> Box<[u8]> {
    let mut last = (0, 0);
    let steps = std::mem::take(&mut maps.calls).into_iter().map(|call: (u32, u16)| {
        let (offset, bci) = std::mem::replace(&mut last, call);
        (call.0.wrapping_sub(offset), call.1.wrapping_sub(bci) as i16)
    });
    encode(&steps.collect::<Vec<_>>())
}

fn unpack_calls(bytes: &[u8], maps: &mut BaselineMaps) -> Result<(), Malformed> {
    let mut last = (0u32, 0u16);
    let calls = decode::<Vec<(u32, i16)>>(bytes)?.into_iter().map(|(bytes, bcis)| {
        last = (last.0.wrapping_add(bytes), last.1.wrapping_add_signed(bcis));
        last
    });
    maps.calls = calls.collect();
    Ok(())
}

fn encode(value: &impl Serialize) -> Box<[u8]> {
    postcard::to_stdvec(value).expect("plain data can be encoded").into()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    postcard::from_bytes(bytes).map_err(|_| Malformed)
}
