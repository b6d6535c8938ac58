//! Packs like operations of straight-line code into vectors: those that lead to stores to adjacent fields or elements,
//! and independent divisions and square roots. Each lane computes what its scalar did, so no result changes.
//!
//! Invariant: a vector has 16 bytes, so it needs no `VectorOp::End`, and it lives within one segment.

mod checks;
mod packs;
mod schedule;
mod segment;

use std::cell::OnceCell;

use cranelift_entity::SecondaryMap;
use craton_ir::{Block, Function, Op, Packing, Value, VectorUnit};

use crate::Graph;
use packs::{Packs, lanes_of};
use segment::{Segment, is_costly, is_plain};

/// Executions of a block for each call of the function.
const MIN_FREQUENCY: f32 = 0.3;
/// The work for a segment grows with the square of its length.
const MAX_SEGMENT: usize = 200;
/// For a segment, in the unit of `vectorize::cost`. Moving values between lanes also adds latency.
const MIN_GAIN: f32 = 2.0;
/// How far operands are followed from a seed. A shallow tree may do where a deep one has too many other users.
const DEPTHS: [u32; 3] = [12, 2, 1];

/// How many instructions and states use each value.
type Uses = SecondaryMap<Value, u32>;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let Some(unit) = function.vector_unit else { return false };
    let uses = OnceCell::new();
    for &block in &graph.cfg.order {
        if function[block].frequency < MIN_FREQUENCY {
            continue;
        }
        let mut start = 0;
        while start < function[block].insts.len() {
            start += pack_run(function, graph, unit, &uses, block, start).max(1);
        }
    }
    false
}

/// Looks at the instructions of the block from `start` on, and gives how many it is done with.
fn pack_run(
    function: &mut Function,
    graph: &Graph,
    unit: VectorUnit,
    uses: &OnceCell<Uses>,
    block: Block,
    start: usize,
) -> usize {
    let rest = &function[block].insts[start..];
    let fits = |&&value: &&Value| is_plain(function, value) || checks::is_check(function, value);
    let run = &rest[..rest.iter().take(MAX_SEGMENT).take_while(fits).count()];
    let is_seed = |&&value: &&Value| {
        is_costly(&function[value]) || matches!(function[value].op, Op::Store(_)) && lanes_of(function, value).is_some()
    };
    if run.iter().filter(is_seed).count() < 2 {
        return run.len();
    }
    let [mut insts, values] = checks::separate(function, run);
    let (length, segment) = (insts.len() + values.len(), Segment::new(function, graph, values));
    let uses = || uses.get_or_init(|| graph.count_uses(function));
    let Some((packs, order)) = choose(Packs::new(function, &segment, unit), uses) else { return length };
    let before = run[..length].iter().map(|&value| (value, function[value].clone())).collect();
    let (extracted, list) = (packs.extracted(uses()), packs.list);
    checks::restate(function, &insts);
    let vectors = schedule::emit(function, block, &list, &extracted, &order, &mut insts);
    function.remark(block, format_args!("{} operations packed", vectors.len()));
    function.evidence.packings.push(Packing { before, vectors });
    let count = insts.len();
    function[block].insts.splice(start..start + length, insts);
    count
}

/// Adds a tree of packs for each seed, if that gains something and leaves an order in which all can run.
fn choose<'a, 'u>(mut packs: Packs<'a>, uses: impl Fn() -> &'u Uses) -> Option<(Packs<'a>, Vec<schedule::Step>)> {
    let (mut gain, mut order) = (0.0, None);
    for seed in packs.segment.seeds(packs.function) {
        let (before, mut needed) = (packs.clone(), gain + 1.0);
        for depth in DEPTHS {
            let mut attempt = before.clone();
            attempt.add(&seed, depth);
            // Counting the uses takes a walk over the function, which most seeds are not worth.
            if attempt.saving() < needed {
                continue;
            }
            let own = attempt.saving() - attempt.extraction(uses());
            if let Some(steps) = (own >= needed).then(|| schedule::order(&attempt)).flatten() {
                (packs, gain, needed, order) = (attempt, own, own + 1.0, Some(steps));
            }
        }
    }
    Some((packs, order.filter(|_| gain >= MIN_GAIN)?))
}
