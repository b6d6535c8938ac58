//! Flattens a nest: finds an inner loop whose iterations are independent too, so that several threads can share it.
//! Neighbouring threads then touch neighbouring elements, and a few rows are enough to fill a device.
//!
//! Invariant: outside that loop, an iteration of the kernel writes nothing, touches no array that is written, and uses
//! nothing that the loop computes.

use craton_gpu_protocol::BLOCK_THREADS;
use craton_ir::{Cond, Function, Value};
use craton_layout::BasicType;
use craton_passes::Role;
use craton_ptx::Team;

use crate::accesses::{Independence, Touch, independence};
use crate::candidate::Candidate;

/// One warp.
const FEWEST_THREADS: u32 = 32;

/// `touches` are those of the outer loop.
pub fn find(function: &Function, outer: &Candidate<'_>, touches: &[Touch]) -> Option<Team> {
    let graph = outer.region.graph;
    let first_write = touches.iter().find(|touch| touch.is_write)?;
    let mut around = graph.loops.enclosing(function[first_write.inst].block);
    let this = around.find(|&inner| graph.loops.all[inner].parent == Some(outer.region.this))?;
    let inner = Candidate::new(function, graph, this, true).ok()?;
    let (header, preheader, counted) = (graph.header(this), graph.preheader(this), inner.counted);

    let trips = function[header].frequency / function[preheader].frequency;
    let threads = (trips as u32).clamp(FEWEST_THREADS, BLOCK_THREADS).next_power_of_two();
    let is_inside = |value: Value| graph.loops.contains(this, function[value].block);
    let mut others = outer.region.values(function).filter(|&value| !is_inside(value));
    // A thread whose turn lies past the end runs the header.
    let is_suitable = (outer.always || 2.0 * trips >= FEWEST_THREADS as f32)
        && (counted.test, counted.offset) == (header, 0)
        && counted.cond != Cond::Ne
        && !touches.iter().any(|touch| touch.is_write && function[touch.inst].block == header)
        && others.all(|value| !function[value].args.iter().any(|&operand| is_inside(operand)));
    is_suitable.then_some(())?;

    // Two rows of one matrix may be the same row.
    let root = |touch: &Touch| match outer.is_row(function, touch.array) {
        true => function.origin(function[touch.array].args[0]),
        false => touch.array,
    };
    for written in touches.iter().filter(|touch| touch.is_write) {
        let rivals = touches.iter().filter(|it| root(it) == root(written) && it.element != BasicType::Reference);
        let seen_from_inside = |touch: &Touch| {
            let access = function[touch.inst].op.access().filter(|_| is_inside(touch.inst))?;
            Touch::new(function, &inner, touch.inst, access).ok()
        };
        let rivals: Vec<Touch> = rivals.map(seen_from_inside).collect::<Option<_>>()?;
        matches!(independence(function, &inner, &rivals), Ok(Independence::Separated(it)) if it.is_empty())
            .then_some(())?;
    }

    let params = &function[header].params;
    let step = |param: &Value| match inner.shapes.roles[param] {
        Role::Counter(step) => Some(step).filter(|_| function[*param].ty.is_integer()),
        Role::Reduction(_) => None,
    };
    let tested = params.iter().position(|&param| param == counted.counter.param)?;
    Some(Team { threads, header, preheader, steps: params.iter().map(step).collect::<Option<_>>()?, tested })
}
