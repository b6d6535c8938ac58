//! Lays a plan out on the device, and cuts it into chunks.
//!
//! An array travels with the chunks if each iteration keeps to a window of it. The device then holds only a tile
//! of it for each lane, so it may be larger than the device's memory. Other arrays are there whole.

use std::ops::Range;

use craton_gpu_protocol::{Argument, BLOCK_THREADS, Chunk, Host, KernelId, LANES, Launch, Transfer, Transfers};

use crate::plan::{CELL_BYTES, Commit, Operand, Plan, Region, Source, Window, append, clamp};

/// Nothing overlaps the first upload and the last download, so a launch is cut into this many chunks, within the bounds
/// on their size. A small copy wastes the bus, and a large one device memory.
const CHUNKS: usize = 24;
const MIN_CHUNK_BYTES: usize = 2 << 20;
const MAX_CHUNK_BYTES: usize = 32 << 20;

/// Some elements of a region, and where the first of them lies in the block.
struct Tile {
    elements: Range<usize>,
    block: usize,
}

impl Tile {
    fn add_transfers(&self, region: &Region, to: &mut Transfers) {
        if self.elements.is_empty() {
            return;
        }
        let skipped = (self.elements.start - region.elements.start) << region.size_shift;
        let bytes = self.elements.len() << region.size_shift;
        let transfer = |host, start: usize| Transfer { host, offset: start + skipped, block: self.block, bytes };
        match region.source {
            Source::Nowhere => {}
            Source::Staging => to.uploads.push(transfer(Host::Staging, region.offset)),
            Source::Heap(offset) => to.uploads.push(transfer(Host::Heap, offset)),
        }
        match region.commit {
            Commit::Nothing => {}
            Commit::Lines(_) => to.downloads.push(transfer(Host::Staging, region.offset)),
            Commit::Changed { result } => to.downloads.push(transfer(Host::Staging, result)),
        }
    }
}

/// With the gap above each window, so that the tiles leave no part of the region out.
fn tile_elements(region: &Region, Window { line, width }: Window, iterations: &Range<i32>) -> Range<usize> {
    let hull = line.hull(iterations);
    clamp(hull.start..hull.end - 1 + width.max(line.scale.abs()), &region.elements)
}

pub fn schedule(plan: &Plan, kernel: KernelId, heap_generation: u64, patience_millis: u32) -> Launch {
    let tiled_bytes: usize = plan.regions.iter().filter(|it| it.window.is_some()).map(Region::bytes).sum();
    let chunk_bytes = (tiled_bytes / CHUNKS).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
    let step = plan.iterations.len().div_ceil((tiled_bytes / chunk_bytes).max(1));
    let lanes = plan.iterations.len().div_ceil(step).min(LANES);

    let mut block_bytes = CELL_BYTES * (1 + plan.reductions.len());
    let cells = Transfer { host: Host::Staging, offset: 0, block: 0, bytes: block_bytes };
    let mut common = Transfers { uploads: vec![cells], downloads: vec![cells] };
    let place = |region: &Region| match region.window {
        Some(Window { line, width }) => {
            let elements = region.elements.len().min(step * line.scale.unsigned_abs() as usize + width as usize);
            (0..lanes).map(|_| append(&mut block_bytes, elements << region.size_shift)).collect()
        }
        None => {
            let tile = Tile { elements: region.elements.clone(), block: append(&mut block_bytes, region.bytes()) };
            tile.add_transfers(region, &mut common);
            vec![tile.block; lanes]
        }
    };
    let places: Vec<Vec<usize>> = plan.regions.iter().map(place).collect();

    let chunk = |(index, first): (usize, i32)| {
        let iterations = first..first.saturating_add_unsigned(step as u32).min(plan.iterations.end);
        let (mut transfers, mut origins) = (Transfers::default(), Vec::new());
        for (region, places) in plan.regions.iter().zip(&places) {
            let mut tile = Tile { elements: region.elements.clone(), block: places[index % LANES] };
            if let Some(window) = region.window {
                tile.elements = tile_elements(region, window, &iterations);
                tile.add_transfers(region, &mut transfers);
            }
            origins.push(tile.block as i64 - (tile.elements.start << region.size_shift) as i64);
        }
        let argument = |operand: &Operand| match *operand {
            Operand::Bits(bits) => Argument::Bits(bits),
            Operand::Cell(cell) => Argument::Address((CELL_BYTES * cell) as i64),
            Operand::Region(region) => Argument::Address(origins[region]),
        };
        let blocks = (iterations.len() as u32).div_ceil(BLOCK_THREADS / plan.team_threads);
        Chunk { iterations, blocks, arguments: plan.operands.iter().map(argument).collect(), transfers }
    };
    let chunks = plan.iterations.clone().step_by(step).enumerate().map(chunk).collect();
    Launch { kernel, block_bytes, transfers: common, chunks, heap_generation, patience_millis }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::plan::Array;
    use crate::plan::tests::{at, combine, copy};

    #[test]
    fn the_device_holds_a_few_chunks_however_large_the_arrays() {
        let plan = copy(at(1, 0), at(1, 0), false, 0..i32::MAX, i32::MAX as u32).unwrap();
        assert!(schedule(&plan, KernelId(0), 0, 0).block_bytes < 2 * LANES * MAX_CHUNK_BYTES);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_chunk_finds_its_elements_and_all_of_the_result_comes_back(
            scale in -3..4, offset in 0..1 << 25, stride in 1..3, first in 0..100, count in 1..1 << 22,
            reach in 0..9,
        ) {
            let arrays = [1, 2].map(|identity| Array { identity, length: 1 << 24, ..Array::default() });
            let reads = vec![at(scale, offset + reach), at(scale, offset)];
            let plan = combine(reads, at(stride, 9), arrays, first..first + count).unwrap();
            let launch = schedule(&plan, KernelId(0), 0, 0);
            prop_assert!(launch.all_transfers().all(|it| it.block + it.bytes <= launch.block_bytes));
            let (mut next, mut returned) = (first, 0);
            for chunk in &launch.chunks {
                prop_assert_eq!(chunk.iterations.start, next);
                next = chunk.iterations.end;
                returned += chunk.transfers.downloads[0].bytes;
                let connects = |transfers: &[Transfer], array: usize, element: i32| {
                    let Argument::Address(zero) = chunk.arguments[2 * array] else { return false };
                    let (region, block) = (&plan.regions[array], (zero + 4 * i64::from(element)) as usize);
                    let staging = region.offset + 4 * (element as usize - region.elements.start);
                    let mut holders = transfers.iter().filter(|it| (it.block..it.block + it.bytes).contains(&block));
                    holders.next().is_some_and(|it| it.offset + block - it.block == staging) && holders.count() == 0
                };
                let uploads = [&launch.transfers.uploads[..], &chunk.transfers.uploads].concat();
                for i in [chunk.iterations.start, next - 1] {
                    for read in [scale * i + offset, scale * i + offset + reach] {
                        prop_assert!(!(0..1 << 24).contains(&read) || connects(&uploads, 0, read));
                    }
                    prop_assert!(connects(&chunk.transfers.downloads, 1, stride * i + 9));
                }
            }
            prop_assert_eq!((next, returned), (first + count, plan.regions[1].bytes()));
        }
    }
}
