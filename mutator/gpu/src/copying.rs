//! Copies between the heap and staging.
//!
//! Invariant: a commit reaches no safepoint, and writes no element that the loop leaves alone, since another thread
//! may be using it.

use craton_runtime::{Handle, Primitive, Thread};

use crate::plan::{CELL_BYTES, Commit, Plan, Region};

/// A safepoint waits for no more than this to be staged.
const SLICE_BYTES: usize = 256 << 10;

/// The array of each parameter that is one.
pub type Arrays = [Option<Handle>];

fn array_of(region: &Region, arrays: &Arrays) -> Handle {
    arrays[region.parameter].expect("a region is that of an array")
}

pub fn stage(thread: &Thread, plan: &Plan, arrays: &Arrays, staging: &mut [u8]) {
    let cells = [0].into_iter().chain(plan.reductions.iter().map(|reduction| reduction.1));
    for (place, value) in staging.chunks_exact_mut(CELL_BYTES).zip(cells) {
        place.copy_from_slice(&value.to_le_bytes());
    }
    for region in plan.regions.iter().filter(|region| region.is_uploaded) {
        let start = region.elements.start << region.size_shift;
        for (index, slice) in staging[region.offset..][..region.bytes()].chunks_mut(SLICE_BYTES).enumerate() {
            array_of(region, arrays).read_elements(start + index * SLICE_BYTES, slice);
            thread.poll();
        }
    }
}

/// Cell 0 is the abort flag.
pub fn cell(staging: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(staging.as_chunks().0[index])
}

pub fn commit(plan: &Plan, arrays: &Arrays, staging: &[u8]) {
    for region in &plan.regions {
        let commit_region = [commit_as::<u8>, commit_as::<u16>, commit_as::<u32>, commit_as::<u64>];
        commit_region[usize::from(region.size_shift)](plan, region, array_of(region, arrays), staging);
    }
}

fn commit_as<T: Primitive + PartialEq>(plan: &Plan, region: &Region, array: Handle, staging: &[u8]) {
    let elements_at = |offset: usize| {
        // SAFETY: any bits are a `Primitive`. Regions are aligned, so all the bytes are in the middle part.
        unsafe { staging[offset..][..region.bytes()].align_to::<T>() }.1
    };
    let start = region.elements.start;
    let write = |from: &[T], first: usize, end: usize| array.write_elements(first, &from[first - start..end - start]);
    match &region.commit {
        Commit::Nothing => {}
        Commit::Lines(lines) => {
            let results = elements_at(region.offset);
            for line in lines {
                if line.scale.abs() <= 1 {
                    let hull = line.hull(&plan.iterations);
                    write(results, hull.start as usize, hull.end as usize);
                } else {
                    plan.iterations.clone().map(|i| line.at(i) as usize).for_each(|it| write(results, it, it + 1));
                }
            }
        }
        Commit::Changed { result } => {
            let (before, results) = (elements_at(region.offset), elements_at(*result));
            let mut index = 0;
            while index < results.len() {
                let changed = before[index..].iter().zip(&results[index..]).take_while(|(old, new)| old != new).count();
                if changed > 0 {
                    write(results, start + index, start + index + changed);
                }
                index += changed + 1;
            }
        }
    }
}
