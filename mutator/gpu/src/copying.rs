//! Copies between the heap and staging.
//!
//! Invariant: a commit reaches no safepoint, and writes no element that the loop leaves alone, since another thread
//! may be using it.

use std::ops::Range;

use craton_gpu_protocol::ROW_ENTRY_SHIFT;
use craton_runtime::{Handle, Primitive, Thread};

use crate::arrays::{Arrays, bytes_of};
use crate::plan::{CELL_BYTES, Commit, Line, Plan, Region, Source};

/// A safepoint waits for no more than this to be staged.
const SLICE_BYTES: usize = 256 << 10;

pub fn stage(thread: &Thread, plan: &Plan, arrays: &Arrays, staging: &mut [u8]) {
    let cells = [0].into_iter().chain(plan.reductions.iter().map(|reduction| reduction.1));
    for (place, value) in staging.chunks_exact_mut(CELL_BYTES).zip(cells) {
        place.copy_from_slice(&value.to_le_bytes());
    }
    for region in plan.regions.iter().filter(|region| region.source == Source::Staging) {
        let (array, place) = (arrays.of(region), &mut staging[region.offset..][..region.bytes()]);
        if region.rows.is_none() {
            stage_bytes(thread, array, region.elements.start << region.size_shift, place);
            continue;
        }
        // A negative length, for each row that is left out.
        place[..(array.length() as usize) << ROW_ENTRY_SHIFT].fill(0xff);
        for row in arrays.rows_of(region) {
            let entry = u64::from(row.array.length()) << 32 | (row.offset >> ROW_ENTRY_SHIFT) as u64;
            place.as_chunks_mut().0[row.index] = entry.to_le_bytes();
            stage_bytes(thread, row.array, 0, &mut place[row.offset..][..bytes_of(row.array)]);
        }
    }
}

fn stage_bytes(thread: &Thread, array: Handle, start: usize, place: &mut [u8]) {
    for (index, slice) in place.chunks_mut(SLICE_BYTES).enumerate() {
        array.read_elements(start + index * SLICE_BYTES, slice);
        thread.poll();
    }
}

/// Cell 0 is the abort flag.
pub fn cell(staging: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(staging.as_chunks().0[index])
}

pub fn commit(plan: &Plan, arrays: &Arrays, staging: &[u8]) {
    for region in &plan.regions {
        let commit_region = [commit_as::<u8>, commit_as::<u16>, commit_as::<u32>, commit_as::<u64>];
        let size_shift = region.rows.as_ref().map_or(region.size_shift, |rows| rows.1);
        commit_region[usize::from(size_shift)](plan, region, arrays, staging);
    }
}

fn commit_as<T: Primitive + PartialEq>(plan: &Plan, region: &Region, arrays: &Arrays, staging: &[u8]) {
    let elements_at = |offset: usize, bytes: usize| {
        // SAFETY: any bits are a `Primitive`. Regions and rows are aligned, so all the bytes are in the middle part.
        unsafe { staging[offset..][..bytes].align_to::<T>() }.1
    };
    let (array, start) = (arrays.of(region), region.elements.start);
    match region.commit {
        Commit::Nothing => {}
        Commit::Lines(ref lines) => {
            let results = elements_at(region.offset, region.bytes());
            lines.iter().for_each(|&line| commit_line(array, start, results, line, &plan.iterations));
        }
        Commit::Changed { result } if region.rows.is_some() => {
            for row in arrays.rows_of(region) {
                let copies = [region.offset, result].map(|copy| elements_at(copy + row.offset, bytes_of(row.array)));
                commit_changes(row.array, 0, copies);
            }
        }
        Commit::Changed { result } => {
            commit_changes(array, start, [region.offset, result].map(|copy| elements_at(copy, region.bytes())));
        }
    }
}

/// `results` are the elements from `start` on.
fn commit_line<T: Primitive>(array: Handle, start: usize, results: &[T], line: Line, iterations: &Range<i32>) {
    let write = |first: usize, end: usize| array.write_elements(first, &results[first - start..end - start]);
    if line.scale.abs() <= 1 {
        let hull = line.hull(iterations);
        write(hull.start as usize, hull.end as usize);
    } else {
        iterations.clone().map(|i| line.at(i) as usize).for_each(|element| write(element, element + 1));
    }
}

fn commit_changes<T: Primitive + PartialEq>(array: Handle, start: usize, [before, results]: [&[T]; 2]) {
    let mut index = 0;
    while index < results.len() {
        let changed = before[index..].iter().zip(&results[index..]).take_while(|(old, new)| old != new).count();
        if changed > 0 {
            array.write_elements(start + index, &results[index..index + changed]);
        }
        index += changed + 1;
    }
}
