//! Decides whether the iterations of a loop touch different elements of one array.
//!
//! Invariant: an element that one iteration writes is touched by no other, if the `Separation`s hold at the launch and
//! the kernel keeps to the rows. Whether two arrays are one is left to the mutator.

use craton_ir::{Access, Binary, Function, Op, Type, Value};
use craton_layout::BasicType;
use craton_ptx::Refusal;

use crate::candidate::{Candidate, DIFFERENT_OBJECTS};

const CARRIED: &str = "an iteration may touch an element that another writes";

/// An index that starts as `variable + offset`, and to which each iteration adds `stride`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Linear {
    pub variable: Option<Value>,
    pub offset: i32,
    pub stride: i32,
}

/// An access to an element of an array, which may be a row of a matrix.
#[derive(Clone, Copy)]
pub struct Touch {
    pub inst: Value,
    pub array: Value,
    pub element: BasicType,
    pub is_write: bool,
    /// In elements, added to the instruction's index.
    pub displacement: i32,
    pub linear: Option<Linear>,
}

/// Two indices that have to name the same element in each iteration, or to cover ranges that do not meet.
pub type Separation = (Linear, Linear);

pub enum Independence {
    Separated(Vec<Separation>),
    /// Each iteration has a row to itself. Its start is a predictable value.
    Rows {
        start: Value,
        width: Width,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Constant(i32),
    Invariant(Value),
}

impl Touch {
    /// For a load or a store that is not predictable.
    pub fn new(function: &Function, candidate: &Candidate<'_>, inst: Value, access: Access) -> Result<Touch, Refusal> {
        let (element, index) = (access.basic_type, function[inst].index());
        let plain = Access::element(element);
        let (bytes, size) = (access.offset - plain.offset, access.bytes() as i32);
        let is_element = access.alias == plain.alias
            && function[function[inst].args[0]].ty == Type::Reference
            && bytes % size == 0
            && index.is_none_or(|index| access.scale == plain.scale && function[index].ty == Type::Int);
        if !is_element && candidate.is_row(function, function[inst].args[0]) {
            return Err(DIFFERENT_OBJECTS.into());
        } else if !is_element {
            return Err("it touches memory other than the elements of primitive arrays".into());
        }
        let displacement = bytes / size;
        let (variable, constant) = index.map_or((None, 0), |index| function.split_constant(index));
        let stride = variable.map_or(Some(0), |variable| candidate.stride(function, variable));
        let linear = stride.zip(displacement.checked_add(constant as i32));
        Ok(Touch {
            inst,
            array: function.origin(function[inst].args[0]),
            element,
            is_write: matches!(function[inst].op, Op::Store(_)),
            displacement,
            linear: linear.map(|(stride, offset)| Linear { variable, offset, stride }),
        })
    }
}

/// For all the accesses to one array.
pub fn independence(function: &Function, candidate: &Candidate<'_>, all: &[Touch]) -> Result<Independence, Refusal> {
    if all.iter().any(|touch| touch.is_write) && all.iter().any(|touch| touch.linear.is_none()) {
        let mut rows = all.iter().map(|touch| row_in(function, candidate, function[touch.inst].index()?));
        let row = rows.next().flatten().filter(|&first| rows.all(|other| other == Some(first)));
        return row.map(|(start, width)| Independence::Rows { start, width }).ok_or(CARRIED.into());
    }
    let mut separations = Vec::new();
    for written in all.iter().filter(|touch| touch.is_write).filter_map(|touch| touch.linear) {
        if written.stride == 0 {
            return Err("all iterations write the same element".into());
        }
        for other in all.iter().filter_map(|touch| touch.linear) {
            if (other.variable, other.stride) == (written.variable, written.stride) {
                let (distance, stride) =
                    (i64::from(other.offset) - i64::from(written.offset), i64::from(written.stride));
                if distance == 0 || distance % stride != 0 {
                    continue;
                } else if (distance / stride).abs() < candidate.fewest_iterations.into() {
                    return Err(CARRIED.into());
                }
            }
            if !separations.contains(&(written, other)) && !separations.contains(&(other, written)) {
                separations.push((written, other));
            }
        }
    }
    Ok(Independence::Separated(separations))
}

/// The term of a sum that looks like the start of a row, as `i * n` in `i * n + j`. A wrong guess only aborts launches.
fn row_in(function: &Function, candidate: &Candidate<'_>, index: Value) -> Option<(Value, Width)> {
    if candidate.is_predictable(function, index) && function.split_constant(index).1 == 0 {
        return Some((index, width_of(function, candidate, index)?));
    }
    let (a, b) = function.as_binary(index, Binary::Add)?;
    row_in(function, candidate, a).or_else(|| row_in(function, candidate, b))
}

fn width_of(function: &Function, candidate: &Candidate<'_>, start: Value) -> Option<Width> {
    if let Some(stride) = candidate.stride(function, start) {
        return (stride > 1).then_some(Width::Constant(stride));
    }
    let (Op::Binary(op), &[a, b]) = (function[start].op, &function[start].args[..]) else { return None };
    let (moving, fixed) = if candidate.region.is_invariant(function, a) { (b, a) } else { (a, b) };
    match op {
        _ if !candidate.region.is_invariant(function, fixed) => None,
        Binary::Add => width_of(function, candidate, moving),
        Binary::Mul => (candidate.stride(function, moving) == Some(1)).then_some(Width::Invariant(fixed)),
        _ => None,
    }
}
