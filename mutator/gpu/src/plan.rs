//! Works out, from a kernel's record and one call's arguments, what goes to the device and what comes back.
//!
//! The block starts with 8-byte cells, the abort flag and then the reductions, and goes on with a region for each
//! distinct array. Staging repeats that layout, followed by second copies of the regions that are compared.

use std::ops::Range;

use craton_gpu_protocol::{Argument, ArrayUse, Chunk, Index, Kernel, Parameter, Transfer, Transfers};

pub const CELL_BYTES: usize = 8;
const REGION_ALIGNMENT: usize = 256;
const CHUNK_BYTES: usize = 2 << 20;
const MAX_CHUNKS: usize = 64;

/// The arguments of one call, by parameter.
#[derive(Clone, Copy, Debug)]
pub enum Actual {
    Bits(u64),
    /// Parameters with equal `identity` are one array.
    Array {
        identity: u32,
        length: u32,
    },
}

/// The element `scale * i + offset`, where that overflows in no iteration `i`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub scale: i64,
    offset: i64,
}

impl Line {
    pub fn at(self, iteration: i32) -> i64 {
        self.scale * i64::from(iteration) + self.offset
    }

    /// From the lowest element to the highest.
    pub fn hull(self, iterations: &Range<i32>) -> Range<i64> {
        let (first, last) = (self.at(iterations.start), self.at(iterations.end - 1));
        first.min(last)..first.max(last) + 1
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Commit {
    Nothing,
    /// Exactly these elements have been written.
    Lines(Vec<Line>),
    /// Those that differ between the region and the copy at this place in staging.
    Changed {
        result: usize,
    },
}

#[derive(Debug)]
pub struct Region {
    /// A parameter that names the array.
    pub parameter: usize,
    pub size_shift: u8,
    pub elements: Range<usize>,
    /// Of the first element, in the block and in staging.
    pub offset: usize,
    pub is_uploaded: bool,
    pub commit: Commit,
    /// The only access, if each iteration has an element of its own.
    own_element: Option<Line>,
}

impl Region {
    pub fn bytes(&self) -> usize {
        self.elements.len() << self.size_shift
    }

    fn add_transfers(&self, elements: &Range<usize>, to: &mut Transfers) {
        if elements.is_empty() {
            return;
        }
        let skipped = (elements.start - self.elements.start) << self.size_shift;
        let (block, bytes) = (self.offset + skipped, elements.len() << self.size_shift);
        to.uploads.extend(self.is_uploaded.then_some(Transfer { staging: block, block, bytes }));
        match self.commit {
            Commit::Nothing => {}
            Commit::Lines(_) => to.downloads.push(Transfer { staging: block, block, bytes }),
            Commit::Changed { result } => to.downloads.push(Transfer { staging: result + skipped, block, bytes }),
        }
    }
}

#[derive(Debug)]
pub struct Plan {
    pub iterations: Range<i32>,
    pub regions: Vec<Region>,
    /// The parameter and the first value of each cell after the abort flag.
    pub reductions: Vec<(usize, u64)>,
    pub arguments: Vec<Argument>,
    pub block_bytes: usize,
    pub staging_bytes: usize,
}

impl Plan {
    /// The error says why the CPU has to run the loop. `iterations` is not empty.
    pub fn new(kernel: &Kernel, iterations: Range<i32>, actuals: &[Actual]) -> Result<Self, &'static str> {
        let block_bytes = CELL_BYTES * (1 + actuals.len());
        let mut plan =
            Self { iterations, regions: vec![], reductions: vec![], arguments: vec![], block_bytes, staging_bytes: 0 };
        for (parameter, pair) in kernel.parameters.iter().zip(actuals).enumerate() {
            match pair {
                (_, &Actual::Array { identity, length }) => {
                    let is_same =
                        |other: &usize| matches!(actuals[*other], Actual::Array { identity: it, .. } if it == identity);
                    if !plan.regions.iter().any(|region| is_same(&region.parameter)) {
                        let uses = (0..actuals.len()).filter(is_same).filter_map(|it| match &kernel.parameters[it] {
                            Parameter::Array(array) => Some(array),
                            _ => None,
                        });
                        plan.add_region(parameter, length, &uses.collect::<Vec<_>>(), actuals)?;
                    }
                    let region = plan.regions.iter().find(|region| is_same(&region.parameter)).expect("it was added");
                    let element_zero = region.offset as i64 - (region.elements.start << region.size_shift) as i64;
                    plan.arguments.extend([Argument::Address(element_zero), Argument::Bits(length.into())]);
                }
                (Parameter::Reduction, &Actual::Bits(bits)) => {
                    plan.reductions.push((parameter, bits));
                    plan.arguments.push(Argument::Address((CELL_BYTES * plan.reductions.len()) as i64));
                }
                (_, &Actual::Bits(bits)) => plan.arguments.push(Argument::Bits(bits)),
            }
        }
        plan.staging_bytes = plan.block_bytes;
        for region in &mut plan.regions {
            let bytes = region.bytes();
            if let Commit::Changed { result } = &mut region.commit {
                *result = append(&mut plan.staging_bytes, bytes);
            }
        }
        Ok(plan)
    }

    fn add_region(
        &mut self,
        parameter: usize,
        length: u32,
        uses: &[&ArrayUse],
        actuals: &[Actual],
    ) -> Result<(), &'static str> {
        let resolve = |index: &Index| line_of(*index, &self.iterations, actuals);
        let reads: Vec<_> = uses.iter().flat_map(|array| &array.reads).map(resolve).collect();
        let writes: Vec<_> = uses.iter().flat_map(|array| &array.writes).map(resolve).collect();
        let accesses = || reads.iter().chain(&writes).copied();

        let first = accesses().next().flatten();
        let own_element = first.filter(|line| line.scale != 0 && accesses().all(|other| other == first));
        let users = uses.iter().filter(|array| !array.reads.is_empty() || !array.writes.is_empty()).count();
        if users > 1 && !writes.is_empty() && own_element.is_none() {
            return Err("its iterations depend on each other through one array with two names");
        }

        let whole = 0..i64::from(length);
        let hulls = accesses().map(|line| line.map_or(whole.clone(), |line| line.hull(&self.iterations)));
        let hull = hulls.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let elements = clamp(hull, &(0..length as usize));

        let is_certain = uses.iter().all(|array| array.always_writes || array.writes.is_empty());
        let commit = match writes.iter().copied().collect::<Option<Vec<Line>>>() {
            _ if writes.is_empty() => Commit::Nothing,
            Some(mut lines) if is_certain => {
                if lines.iter().map(|line| line.hull(&self.iterations)).any(|it| it.start < 0 || it.end > whole.end) {
                    return Err("it writes beyond an array");
                }
                lines.dedup();
                Commit::Lines(lines)
            }
            _ => Commit::Changed { result: 0 },
        };
        let is_uploaded = !reads.is_empty() || matches!(commit, Commit::Changed { .. });
        let size_shift = uses[0].element.size_shift();
        let offset = append(&mut self.block_bytes, elements.len() << size_shift);
        self.regions.push(Region { parameter, size_shift, elements, offset, is_uploaded, commit, own_element });
        Ok(())
    }

    /// In both directions together.
    pub fn moved_bytes(&self) -> usize {
        let trips = |region: &Region| usize::from(region.is_uploaded) + usize::from(region.commit != Commit::Nothing);
        self.regions.iter().map(|region| region.bytes() * trips(region)).sum()
    }

    /// The transfers around all chunks, and the chunks. An array travels with the chunks if none of them shares an
    /// element of it with another.
    pub fn schedule(&self) -> (Transfers, Vec<Chunk>) {
        let cells = Transfer { staging: 0, block: 0, bytes: CELL_BYTES * (1 + self.reductions.len()) };
        let mut common = Transfers { uploads: vec![cells], downloads: vec![cells] };
        let (divisible, whole): (Vec<_>, Vec<_>) = self.regions.iter().partition(|it| it.own_element.is_some());
        whole.iter().for_each(|region| region.add_transfers(&region.elements, &mut common));

        let count = (divisible.iter().map(|it| it.bytes()).sum::<usize>() / CHUNK_BYTES).clamp(1, MAX_CHUNKS);
        let step = self.iterations.len().div_ceil(count);
        let chunk = |first: i32| {
            let iterations = first..first.saturating_add_unsigned(step as u32).min(self.iterations.end);
            let mut transfers = Transfers::default();
            for (region, line) in divisible.iter().filter_map(|region| Some((region, region.own_element?))) {
                region.add_transfers(&clamp(line.hull(&iterations), &region.elements), &mut transfers);
            }
            Chunk { iterations, transfers }
        };
        (common, self.iterations.clone().step_by(step).map(chunk).collect())
    }
}

/// `None` if the index could be any.
fn line_of(index: Index, iterations: &Range<i32>, actuals: &[Actual]) -> Option<Line> {
    let Index::Linear { scale, offset, plus } = index else { return None };
    let added = match plus.map(|parameter| actuals[usize::from(parameter)]) {
        None => 0,
        Some(Actual::Bits(bits)) => bits as i32,
        Some(Actual::Array { .. }) => return None,
    };
    let line = Line { scale: scale.into(), offset: offset.wrapping_add(added).into() };
    let hull = line.hull(iterations);
    (i32::try_from(hull.start).is_ok() && i32::try_from(hull.end - 1).is_ok()).then_some(line)
}

fn clamp(range: Range<i64>, within: &Range<usize>) -> Range<usize> {
    let clamp = |index: i64| index.clamp(within.start as i64, within.end as i64) as usize;
    clamp(range.start)..clamp(range.end)
}

/// Makes room after `end`, and gives its start.
fn append(end: &mut usize, bytes: usize) -> usize {
    let start = end.next_multiple_of(REGION_ALIGNMENT);
    *end = start + bytes;
    start
}

#[cfg(test)]
mod tests {
    use craton_layout::BasicType;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn at(scale: i32, offset: i32) -> Index {
        Index::Linear { scale, offset, plus: None }
    }

    /// `target[write] = source[read]`, on one array or on two.
    fn copy(read: Index, write: Index, is_aliased: bool, range: Range<i32>, length: u32) -> Result<Plan, &'static str> {
        let array =
            |reads, writes| Parameter::Array(ArrayUse { element: BasicType::Int, reads, writes, always_writes: true });
        let parameters = vec![array(vec![read], vec![]), array(vec![], vec![write])];
        let kernel = Kernel { ptx: String::new(), source: String::new(), parameters, work: 1 };
        let actuals = [1, if is_aliased { 1 } else { 2 }].map(|identity| Actual::Array { identity, length });
        Plan::new(&kernel, range, &actuals)
    }

    #[test]
    fn one_array_may_have_two_names_only_if_each_iteration_keeps_to_its_element() {
        let in_place = copy(at(1, 0), at(1, 0), true, 0..10, 20).unwrap();
        assert_eq!((in_place.regions.len(), in_place.arguments[0]), (1, in_place.arguments[2]));
        for read in [at(1, 1), at(-1, 9), at(0, 3), Index::Any] {
            assert!(copy(read, at(1, 0), true, 0..10, 20).is_err());
            assert!(copy(read, at(1, 0), false, 0..10, 20).is_ok());
        }
    }

    #[test]
    fn only_the_elements_in_use_travel() {
        let plan = copy(at(1, 5), at(2, 1), false, 10..20, 100).unwrap();
        assert_eq!((&plan.regions[0].elements, &plan.regions[1].elements), (&(15..25), &(21..40)));
        assert_eq!(plan.moved_bytes(), 4 * (10 + 19));
    }

    #[test]
    fn an_index_that_overflows_could_be_any() {
        let plan = copy(at(1 << 30, 0), at(1, 0), false, 0..5, 100).unwrap();
        assert_eq!(plan.regions[0].elements, 0..100);
        assert!(copy(at(1, 0), at(1, 96), false, 0..5, 100).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_chunks_cover_the_loop_and_bring_their_own_elements(
            scale in -3..4, offset in 0..1 << 25, first in -100..100, count in 1..1 << 23,
        ) {
            let plan = copy(at(scale, offset), at(1, 100), false, first..first + count, 1 << 24).unwrap();
            let (common, chunks) = plan.schedule();
            let mut next = first;
            for chunk in &chunks {
                prop_assert_eq!(chunk.iterations.start, next);
                next = chunk.iterations.end;
                for i in [chunk.iterations.start, next - 1] {
                    let covers = |transfers: &[Transfer], argument: Argument, element: i32| {
                        let Argument::Address(zero) = argument else { return false };
                        let place = (zero + 4 * i64::from(element)) as usize;
                        transfers.iter().any(|it| it.block <= place && place + 4 <= it.block + it.bytes)
                    };
                    let (read, uploads) = (scale * i + offset, [&common.uploads[..], &chunk.transfers.uploads].concat());
                    prop_assert!(!(0..1 << 24).contains(&read) || covers(&uploads, plan.arguments[0], read));
                    prop_assert!(covers(&chunk.transfers.downloads, plan.arguments[2], i + 100));
                }
            }
            prop_assert_eq!(next, first + count);
        }
    }
}
