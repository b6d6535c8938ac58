//! Root maps: sites with the same roots share one set, which is stored as the gaps between its places.

use craton_abi::code::{Location, OptimizedMaps, Site};
use serde::{Deserialize, Serialize};

use crate::dictionary::Dictionary;
use crate::{Malformed, Tables};

/// Places are numbered with the registers first. Each place has a narrow and a wide number.
const REGISTERS: u32 = 16;

#[derive(Serialize, Deserialize)]
pub struct RootMaps {
    sets: Vec<Vec<u32>>,
    /// The bytes of code since the site before, and the number of the set.
    sites: Vec<(u32, u32)>,
}

fn number_of(location: Location) -> u32 {
    match location {
        Location::Register(number) => 2 * u32::from(number),
        Location::WideRegister(number) => 2 * u32::from(number) + 1,
        Location::Stack(word) => 2 * (REGISTERS + u32::from(word)),
        Location::WideStack(word) => 2 * (REGISTERS + u32::from(word)) + 1,
    }
}

fn location_of(number: u32) -> Location {
    let (place, is_wide) = (number / 2, number % 2 == 1);
    match (place.checked_sub(REGISTERS), is_wide) {
        (None, false) => Location::Register(place as u8),
        (None, true) => Location::WideRegister(place as u8),
        (Some(word), false) => Location::Stack(word as u16),
        (Some(word), true) => Location::WideStack(word as u16),
    }
}

pub fn pack(maps: &OptimizedMaps) -> RootMaps {
    let (mut sets, mut gaps, mut offset) = (Dictionary::default(), Vec::new(), 0);
    let sites = maps.sites.iter().map(|site| {
        let locations = &maps.references[site.references.start as usize..site.references.end as usize];
        gaps.clear();
        gaps.extend(locations.iter().copied().map(number_of));
        gaps.sort_unstable();
        (1..gaps.len()).rev().for_each(|index| gaps[index] -= gaps[index - 1]);
        (site.offset.wrapping_sub(std::mem::replace(&mut offset, site.offset)), sets.number(&gaps[..]))
    });
    RootMaps { sites: sites.collect(), sets: sets.entries }
}

/// The sites are left without their debug data.
pub fn unpack(packed: RootMaps) -> Result<Tables, Malformed> {
    let (mut references, mut ranges) = (Vec::new(), Vec::with_capacity(packed.sets.len()));
    for gaps in packed.sets {
        let (start, mut number) = (references.len() as u32, 0u32);
        for gap in gaps {
            number = number.wrapping_add(gap);
            references.push(location_of(number));
        }
        ranges.push(start..references.len() as u32);
    }
    let (mut sites, mut offset) = (Vec::with_capacity(packed.sites.len()), 0u32);
    for (bytes, set) in packed.sites {
        offset = offset.wrapping_add(bytes);
        let references = ranges.get(set as usize).ok_or(Malformed)?.clone();
        sites.push(Site { offset, references, scope: None, in_call: false, trap: None, landing_pad: None });
    }
    Ok(Tables { sites: sites.into(), references: references.into(), ..Tables::default() })
}
