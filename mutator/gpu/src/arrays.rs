//! The arrays of one call: roots for all of them, pins for the large ones, and the rows of matrices.
//!
//! Invariant: the argument slots are no roots and identities are addresses, so no safepoint comes before `find_rows`
//! has returned.

use craton_gpu_protocol::{FIRST_PARAMETER_SLOT, Kernel, Parameter, ROW_ENTRY_SHIFT};
use craton_layout::address_map::OLD_SPACE;
use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{ObjRef, Shape};
use craton_runtime::{Handle, Thread, vm};
use rustc_hash::FxHashMap;

use crate::plan::{Actual, Array, Commit, Plan, Region, TWO_NAMES};

/// A smaller array is staged sooner than the broker pins it.
const MIN_PINNED_BYTES: usize = 256 << 10;
/// Each takes a handle.
const MAX_ROWS: usize = 1 << 20;

#[derive(Default)]
pub struct Arrays {
    /// By parameter.
    handles: Vec<Option<Handle>>,
    /// By parameter.
    rows: FxHashMap<usize, Vec<Row>>,
    pinned: Vec<ObjRef>,
}

pub struct Row {
    pub index: usize,
    pub array: Handle,
    /// In bytes from the start of the region.
    pub offset: usize,
}

pub fn bytes_of(array: Handle) -> usize {
    (array.length() as usize) << array.class().element_shift
}

fn has_elements(array: Handle, size_shift: u8) -> bool {
    array.class().shape == Shape::PrimitiveArray && array.class().element_shift == size_shift
}

impl Arrays {
    /// Reads the arguments of the runtime call. The error says why the CPU has to run the loop.
    pub fn read(thread: &Thread, kernel: &Kernel) -> Result<(Self, Vec<Actual>), &'static str> {
        let (mut arrays, mut actuals) = (Self::default(), Vec::new());
        for (parameter, slot) in kernel.parameters.iter().zip(&thread.block.overflow_arguments[FIRST_PARAMETER_SLOT..])
        {
            let Some(usage) = parameter.array_use() else {
                arrays.handles.push(None);
                actuals.push(Actual::Bits(slot.get()));
                continue;
            };
            let (identity, size_shift) = (slot.get() as u32, usage.element.size_shift());
            let handle = thread.handle(ObjRef::from_compressed(identity)).ok_or("an array is null")?;
            let (heap_offset, row_bytes) = match parameter {
                Parameter::Array(_) if has_elements(handle, size_shift) => (arrays.pin(handle), 0),
                Parameter::Matrix(_) if handle.class().shape == Shape::ReferenceArray => {
                    let middle = (handle.length() > 0).then(|| thread.element(handle, handle.length() / 2)).flatten();
                    (None, middle.filter(|&row| has_elements(row, size_shift)).map_or(0, bytes_of))
                }
                _ => return Err("an array has another type"),
            };
            arrays.handles.push(Some(handle));
            actuals.push(Actual::Array(Array { identity, length: handle.length(), heap_offset, row_bytes }));
        }
        Ok((arrays, actuals))
    }

    fn pin(&mut self, array: Handle) -> Option<usize> {
        (bytes_of(array) >= MIN_PINNED_BYTES && vm().heap.pin(array.raw())).then(|| {
            self.pinned.push(array.raw());
            array.raw().address() + ARRAY_DATA_OFFSET as usize - OLD_SPACE.start
        })
    }

    pub fn of(&self, region: &Region) -> Handle {
        self.handles[region.parameter].expect("a region is that of an array")
    }

    /// The region is that of a matrix.
    pub fn rows_of(&self, region: &Region) -> &[Row] {
        &self.rows[&region.parameter]
    }

    /// Gives each matrix its true size. A row that is `null` is left out, so a kernel that uses it aborts.
    pub fn find_rows(&mut self, thread: &Thread, plan: &mut Plan) -> Result<(), &'static str> {
        let wanted: usize = plan.regions.iter().filter_map(|region| Some(region.rows.as_ref()?.0.len())).sum();
        if wanted > MAX_ROWS {
            return Err("its matrices have too many rows");
        }
        let mut written = FxHashMap::default();
        for region in &mut plan.regions {
            let (whole, is_written) = (self.of(region), region.commit != Commit::Nothing);
            let mut note = |array: Handle| match written.insert(array.raw().address(), is_written) {
                Some(was_written) if was_written || is_written => Err(TWO_NAMES),
                _ => Ok(()),
            };
            let Some((indices, size_shift)) = region.rows.clone() else {
                note(whole)?;
                continue;
            };
            let (mut rows, mut words) = (Vec::new(), whole.length() as usize);
            for index in indices {
                if let Some(array) = thread.element(whole, index as u32).filter(|&row| has_elements(row, size_shift)) {
                    note(array)?;
                    rows.push(Row { index, array, offset: words << ROW_ENTRY_SHIFT });
                    words += bytes_of(array).div_ceil(1 << ROW_ENTRY_SHIFT);
                }
            }
            u32::try_from(words).map_err(|_| "a matrix is too large")?;
            region.elements = 0..words;
            self.rows.insert(region.parameter, rows);
        }
        plan.lay_out_staging();
        Ok(())
    }
}

impl Drop for Arrays {
    fn drop(&mut self) {
        self.pinned.iter().for_each(|&array| vm().heap.unpin(array));
    }
}
