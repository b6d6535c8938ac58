//! Works out, from a kernel's record and one call's arguments, what goes to the device and what comes back.
//!
//! Staging starts with 8-byte cells, the abort flag and then the reductions. It goes on with a region for each distinct
//! array, and ends with second copies of the regions that are compared.

use std::ops::Range;

use craton_gpu_protocol::{ArrayUse, Index, Kernel, Parameter};

pub const CELL_BYTES: usize = 8;
const REGION_ALIGNMENT: usize = 256;

/// The arguments of one call, by parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Of the first element, in staging.
    pub offset: usize,
    pub is_uploaded: bool,
    pub commit: Commit,
    /// The only access, if each iteration has an element of its own.
    pub own_element: Option<Line>,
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
    pub regions: Vec<Region>,
    /// The parameter and the first value of each cell after the abort flag.
    pub reductions: Vec<(usize, u64)>,
    pub operands: Vec<Operand>,
    pub staging_bytes: usize,
}

impl Plan {
    /// The error says why the CPU has to run the loop. `iterations` is not empty.
    pub fn new(kernel: &Kernel, iterations: Range<i32>, actuals: &[Actual]) -> Result<Self, &'static str> {
        let staging_bytes = CELL_BYTES * (1 + actuals.len());
        let mut plan = Self { iterations, regions: vec![], reductions: vec![], operands: vec![], staging_bytes };
        for (parameter, pair) in kernel.parameters.iter().zip(actuals).enumerate() {
            match pair {
                (_, &Actual::Array { identity, length }) => {
                    let is_same = |other: &usize| actuals[*other] == Actual::Array { identity, length };
                    let known = plan.regions.iter().position(|region| is_same(&region.parameter));
                    plan.operands.push(Operand::Region(known.unwrap_or(plan.regions.len())));
                    plan.operands.push(Operand::Bits(length.into()));
                    if known.is_none() {
                        let uses = (0..actuals.len()).filter(is_same).filter_map(|it| match &kernel.parameters[it] {
                            Parameter::Array(array) => Some(array),
                            _ => None,
                        });
                        plan.add_region(parameter, length, &uses.collect::<Vec<_>>(), actuals)?;
                    }
                }
                (Parameter::Reduction, &Actual::Bits(bits)) => {
                    plan.reductions.push((parameter, bits));
                    plan.operands.push(Operand::Cell(plan.reductions.len()));
                }
                (_, &Actual::Bits(bits)) => plan.operands.push(Operand::Bits(bits)),
            }
        }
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
        let offset = append(&mut self.staging_bytes, elements.len() << size_shift);
        self.regions.push(Region { parameter, size_shift, elements, offset, is_uploaded, commit, own_element });
        Ok(())
    }

    /// In both directions together.
    pub fn moved_bytes(&self) -> usize {
        let trips = |region: &Region| usize::from(region.is_uploaded) + usize::from(region.commit != Commit::Nothing);
        self.regions.iter().map(|region| region.bytes() * trips(region)).sum()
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
