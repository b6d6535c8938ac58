//! Turns the body of a loop into a PTX kernel in which each thread runs one iteration.
//!
//! Invariant: every floating-point instruction names its rounding, which keeps `ptxas` from fusing or approximating it.
//! A thread that leaves the loop, fails a guard or would touch an element that is not its own aborts the launch.

mod body;
mod conditions;
mod entry;
mod floats;
mod integers;
mod writer;

use craton_ir::{Binary, Block, Function, Value};
use rustc_hash::FxHashMap;

/// Why a loop stays on the CPU, as a clause for people.
pub type Refusal = String;

/// What the kernel gets for one `craton_gpu_protocol::Parameter`. Iterations are numbered from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// A number that is the same in all iterations.
    Uniform(Value),
    /// The first value of a parameter of the loop, to which each iteration adds the step.
    Counter(Value, i64),
    /// What an `int` is in the first iteration.
    Start(Value),
    Array(Value),
    /// A parameter of the loop into which the iterations fold values.
    Reduction(Value, Binary),
}

/// The iteration `i` may touch only the `width` elements from `start + i * width`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The index of an `Input::Start`.
    pub start: usize,
    /// A positive `int`: a constant or an `Input::Uniform`.
    pub width: Value,
}

/// Where a load or a store goes.
#[derive(Clone, Copy, Debug)]
pub struct Element {
    /// The index of an `Input::Array`.
    pub array: usize,
    /// In elements, added to the instruction's index.
    pub displacement: i32,
    pub rows: Option<Rows>,
}

/// A loop whose references are all the same in each iteration, and are compared only with `null`, which none is.
pub struct Body<'a> {
    pub function: &'a Function,
    /// In reverse postorder, so the header is first.
    pub blocks: &'a [Block],
    pub inputs: &'a [Input],
    pub elements: &'a FxHashMap<Value, Element>,
}

/// The text of a module with one entry, which follows `craton_gpu_protocol::Kernel`.
pub fn compile(body: &Body<'_>) -> Result<String, Refusal> {
    let mut writer = writer::Writer::default();
    let mut frame = entry::begin(&mut writer, body);
    body::emit(&mut writer, body, &mut frame)?;
    Ok(entry::finish(writer, &frame))
}
