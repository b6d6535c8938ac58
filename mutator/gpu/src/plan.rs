//! Works out, from a kernel's record and one call's arguments, what goes to the device and what comes back.
//!
//! Staging starts with 8-byte cells, the abort flag and then the reductions. It goes on with a region for each distinct
//! array that passes through it, and a second copy of each region that is compared.

use std::ops::Range;

use craton_gpu_protocol::{ArrayUse, Index, Kernel, Parameter, ROW_ENTRY_SHIFT};

pub const CELL_BYTES: usize = 8;
pub const TWO_NAMES: &str = "its iterations depend on each other through one array with two names";
const REGION_ALIGNMENT: usize = 256;
/// Neighbouring tiles share at most this many elements.
const MAX_OVERLAP: i64 = 1 << 16;
/// Finding and checking a row takes about as long as moving this much.
const ROW_OVERHEAD_BYTES: usize = 200;

/// The arguments of one call, by parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actual {
    Bits(u64),
    Array(Array),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Array {
    /// Parameters that agree in this are one array.
    pub identity: u32,
    pub length: u32,
    /// Where element 0 lies in the old space, if the array is pinned there.
    pub heap_offset: Option<usize>,
    /// Of a matrix: the size of one row, as a guess for the others.
    pub row_bytes: usize,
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

/// Each iteration keeps to the `width` elements from its place on the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub line: Line,
    pub width: i64,
}

/// Where the device gets a region from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Nowhere,
    Staging,
    /// With the offset of the region's first element.
    Heap(usize),
}

/// Some elements of an array. The region of a matrix is instead its table and then its rows, in words.
#[derive(Debug)]
pub struct Region {
    /// A parameter that names the array.
    pub parameter: usize,
    pub size_shift: u8,
    pub elements: Range<usize>,
    /// Of the first element, in staging.
    pub offset: usize,
    pub source: Source,
    pub commit: Commit,
    /// If the region can travel in tiles.
    pub window: Option<Window>,
    /// Of a matrix: the rows in use, and the size of their elements.
    pub rows: Option<(Range<usize>, u8)>,
}

impl Region {
    pub fn bytes(&self) -> usize {
        self.elements.len() << self.size_shift
    }
}

/// A parameter of the kernel's entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Bits(u64),
    Cell(usize),
    /// The address of element 0 of the array of the region with this index.
    Region(usize),
}

#[derive(Debug)]
pub struct Plan {
    pub iterations: Range<i32>,
    pub team_threads: u32,
    pub regions: Vec<Region>,
    /// The parameter and the first value of each cell after the abort flag.
    pub reductions: Vec<(usize, u64)>,
    pub operands: Vec<Operand>,
    pub staging_bytes: usize,
}

impl Plan {
    /// The error says why the CPU has to run the loop. `iterations` is not empty. The size of a matrix is a guess.
    pub fn new(kernel: &Kernel, iterations: Range<i32>, actuals: &[Actual]) -> Result<Self, &'static str> {
        let (team_threads, (regions, reductions, operands)) = (kernel.team_threads, Default::default());
        let mut plan = Self { iterations, team_threads, regions, reductions, operands, staging_bytes: 0 };
        for (parameter, pair) in kernel.parameters.iter().zip(actuals).enumerate() {
            match pair {
                (kind, &Actual::Array(array)) => {
                    let is_same =
                        |other: &usize| matches!(actuals[*other], Actual::Array(it) if it.identity == array.identity);
                    let known = plan.regions.iter().position(|region| is_same(&region.parameter));
                    plan.operands.push(Operand::Region(known.unwrap_or(plan.regions.len())));
                    plan.operands.push(Operand::Bits(array.length.into()));
                    if known.is_none() {
                        let uses =
                            (0..actuals.len()).filter(is_same).filter_map(|it| kernel.parameters[it].array_use());
                        let region = plan.region(parameter, array, &uses.collect::<Vec<_>>(), actuals)?;
                        let is_matrix = matches!(kind, Parameter::Matrix(_));
                        plan.regions.push(if is_matrix { as_matrix(region, array) } else { region });
                    }
                }
                (Parameter::Reduction, &Actual::Bits(bits)) => {
                    plan.reductions.push((parameter, bits));
                    plan.operands.push(Operand::Cell(plan.reductions.len()));
                }
                (_, &Actual::Bits(bits)) => plan.operands.push(Operand::Bits(bits)),
            }
        }
        plan.lay_out_staging();
        Ok(plan)
    }

    /// Again after a region has changed its size.
    pub fn lay_out_staging(&mut self) {
        self.staging_bytes = CELL_BYTES * (1 + self.reductions.len());
        for region in self.regions.iter_mut().filter(|it| it.source == Source::Staging || it.commit != Commit::Nothing)
        {
            let bytes = region.bytes();
            region.offset = append(&mut self.staging_bytes, bytes);
            if let Commit::Changed { result } = &mut region.commit {
                *result = append(&mut self.staging_bytes, bytes);
            }
        }
    }

    fn region(
        &self,
        parameter: usize,
        array: Array,
        uses: &[&ArrayUse],
        actuals: &[Actual],
    ) -> Result<Region, &'static str> {
        let resolve = |index: &Index| line_of(*index, &self.iterations, actuals);
        let reads: Vec<_> = uses.iter().flat_map(|array| &array.reads).map(resolve).collect();
        let writes: Vec<_> = uses.iter().flat_map(|array| &array.writes).map(resolve).collect();
        let accesses = || reads.iter().chain(&writes).copied();

        let window = accesses().collect::<Option<Vec<Line>>>().and_then(|lines| window_of(&lines));
        let has_own_element = window.is_some_and(|window| window.width == 1) && self.team_threads == 1;
        let users = uses.iter().filter(|array| !array.reads.is_empty() || !array.writes.is_empty()).count();
        if users > 1 && !writes.is_empty() && !has_own_element {
            return Err(TWO_NAMES);
        }
        let overlap = if writes.is_empty() { MAX_OVERLAP } else { 0 };
        let window = window.filter(|window| window.width <= window.line.scale.abs() + overlap);

        let whole = 0..i64::from(array.length);
        let hulls = accesses().map(|line| line.map_or(whole.clone(), |line| line.hull(&self.iterations)));
        let hull = hulls.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let elements = clamp(hull, &(0..array.length as usize));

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
        let size_shift = uses[0].element.size_shift();
        let source = match array.heap_offset {
            // The comparison needs what the device has seen, which another thread may change in the heap.
            _ if matches!(commit, Commit::Changed { .. }) => Source::Staging,
            _ if reads.is_empty() => Source::Nowhere,
            Some(offset) => Source::Heap(offset + (elements.start << size_shift)),
            None => Source::Staging,
        };
        Ok(Region { parameter, size_shift, elements, offset: 0, source, commit, window, rows: None })
    }

    /// In both directions together.
    pub fn moved_bytes(&self) -> usize {
        let trips = |it: &Region| usize::from(it.source != Source::Nowhere) + usize::from(it.commit != Commit::Nothing);
        self.regions.iter().map(|region| region.bytes() * trips(region)).sum()
    }
}

/// From a region whose elements are the rows.
fn as_matrix(region: Region, matrix: Array) -> Region {
    let row_words = (region.elements.len() * (matrix.row_bytes + ROW_OVERHEAD_BYTES)) >> ROW_ENTRY_SHIFT;
    Region {
        size_shift: ROW_ENTRY_SHIFT,
        elements: 0..matrix.length as usize + row_words,
        source: Source::Staging,
        commit: if region.commit == Commit::Nothing { Commit::Nothing } else { Commit::Changed { result: 0 } },
        window: None,
        rows: Some((region.elements, region.size_shift)),
        ..region
    }
}

fn window_of(lines: &[Line]) -> Option<Window> {
    let line = *lines.iter().min_by_key(|line| line.offset)?;
    let width = lines.iter().map(|other| other.offset).max()? - line.offset + 1;
    (line.scale != 0 && lines.iter().all(|other| other.scale == line.scale)).then_some(Window { line, width })
}

/// `None` if the index could be any.
fn line_of(index: Index, iterations: &Range<i32>, actuals: &[Actual]) -> Option<Line> {
    let Index::Linear { scale, offset, plus } = index else { return None };
    let added = match plus.map(|parameter| actuals[usize::from(parameter)]) {
        None => 0,
        Some(Actual::Bits(bits)) => bits as i32,
        Some(Actual::Array(_)) => return None,
    };
    let line = Line { scale: scale.into(), offset: offset.wrapping_add(added).into() };
    let hull = line.hull(iterations);
    (i32::try_from(hull.start).is_ok() && i32::try_from(hull.end - 1).is_ok()).then_some(line)
}

pub fn clamp(range: Range<i64>, within: &Range<usize>) -> Range<usize> {
    let clamp = |index: i64| index.clamp(within.start as i64, within.end as i64) as usize;
    clamp(range.start)..clamp(range.end)
}

/// Makes room after `end`, and gives its start.
pub fn append(end: &mut usize, bytes: usize) -> usize {
    let start = end.next_multiple_of(REGION_ALIGNMENT);
    *end = start + bytes;
    start
}

#[cfg(test)]
pub mod tests {
    use craton_gpu_protocol::Digest;
    use craton_layout::BasicType;

    use super::*;

    pub fn at(scale: i32, offset: i32) -> Index {
        Index::Linear { scale, offset, plus: None }
    }

    /// `target[write] = source[read]`, on one array or on two.
    pub fn copy(
        read: Index,
        write: Index,
        is_aliased: bool,
        range: Range<i32>,
        length: u32,
    ) -> Result<Plan, &'static str> {
        let arrays = [1, if is_aliased { 1 } else { 2 }].map(|identity| Array { identity, length, ..Array::default() });
        combine(vec![read], write, arrays, range)
    }

    /// Several elements of the first array make one of the second.
    pub fn combine(
        reads: Vec<Index>,
        write: Index,
        arrays: [Array; 2],
        range: Range<i32>,
    ) -> Result<Plan, &'static str> {
        let array =
            |reads, writes| Parameter::Array(ArrayUse { element: BasicType::Int, reads, writes, always_writes: true });
        let parameters = vec![array(reads, vec![]), array(vec![], vec![write])];
        let (ptx, source) = Default::default();
        let kernel = Kernel { ptx, source, parameters, work: 1, team_threads: 1, digest: Digest(0) };
        Plan::new(&kernel, range, &arrays.map(Actual::Array))
    }

    #[test]
    fn a_pinned_input_takes_no_staging() {
        let arrays = [1, 2].map(|identity| Array { identity, length: 1000, heap_offset: Some(16), row_bytes: 0 });
        let plan = combine(vec![at(1, 5)], at(1, 0), arrays, 0..900).unwrap();
        assert_eq!((plan.regions[0].source, plan.regions[1].source), (Source::Heap(36), Source::Nowhere));
        assert_eq!(plan.staging_bytes, REGION_ALIGNMENT + 4 * 900);
    }

    #[test]
    fn one_array_may_have_two_names_only_if_each_iteration_keeps_to_its_element() {
        let in_place = copy(at(1, 0), at(1, 0), true, 0..10, 20).unwrap();
        assert_eq!((in_place.regions.len(), in_place.operands[2]), (1, Operand::Region(0)));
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
}
