//! Loop vectorization: runs several iterations of a counted loop at once, one in each lane. The loop may have branches
//! and inner loops, also ones whose length differs between the lanes; masks then say which lanes take part.
//!
//! The vector loop is put at the top of the scalar one, which stays as it is. A *round* of iterations either runs
//! whole, or gives up before its first store: when too few iterations are left, a guard might fail, a lane takes a
//! rare path, arrays overlap, or a safepoint is wanted. One scalar iteration then runs, and the vector loop is tried
//! again. So vector code needs no frame state, and exceptions are exact. A round that only searches gives up at the
//! first lane that finds something.

mod control;
mod dependence;
mod division;
mod emitter;
mod expansions;
pub mod region;
pub mod shapes;

use craton_ir::{
    Binary, Block, Cond, Condition, Function, Inst, Loop, Op, Stamp, Type, Unary, Value, VectorOp, VectorUnit,
};

use crate::loops::counted::Counted;
use crate::loops::entry::is_repeatable;
use crate::size::loop_size;
use crate::{Graph, tidy};
use emitter::{Emitter, Lowered};
use region::{RARE, RARE_IN_SEARCH, Region};
use shapes::{Role, Shapes};

const MAX_SIZE: usize = 200;
const MIN_LANES: u32 = 4;
/// Iterations for each call of the function.
const MIN_FREQUENCY: f32 = 8.0;
/// The rounds that an innermost loop has to average, to make up for the scalar iterations at its end.
const MIN_ROUNDS: f32 = 3.0;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let Some(unit) = function.vector_unit else { return false };
    let mut done: Vec<Loop> = Vec::new();
    let mut entrances = Vec::new();
    for this in graph.loops.all.keys() {
        if !done.iter().any(|&inner| graph.loops.contains(this, graph.header(inner)))
            && let Some(entrance) =
                [RARE, RARE_IN_SEARCH].into_iter().find_map(|rare| vectorize(function, graph, this, unit, rare))
        {
            done.push(this);
            entrances.push(entrance);
        }
    }
    // Only now, as the graph has to stay true until all loops have been looked at.
    done.iter().zip(entrances).for_each(|(&this, entrance)| connect(function, graph, this, entrance));
    if !done.is_empty() {
        *graph = tidy::run(function);
    }
    !done.is_empty()
}

/// The new header of the scalar loop, to which nothing leads yet.
struct Entrance {
    header: Block,
    counted: Counted,
    lanes: u32,
}

fn vectorize(function: &mut Function, graph: &Graph, this: Loop, unit: VectorUnit, rare: f32) -> Option<Entrance> {
    let (header, data) = (graph.header(this), &graph.loops.all[this]);
    let is_flat = graph.loops.blocks(this).iter().all(|&block| graph.loops.depth(block) <= data.depth + 1);
    if function[header].frequency < MIN_FREQUENCY || !is_flat || loop_size(function, graph, this) > MAX_SIZE {
        return None;
    }
    let counted = Counted::of(function, graph, this)
        .filter(|counted| counted.test == header && counted.stride(function).is_some())?;
    function[header].insts.iter().all(|&value| is_repeatable(function[value].op)).then_some(())?;
    let region = Region::new(function, graph, this, rare)?;
    let shapes = Shapes::new(function, &region).filter(|shapes| rare == RARE || shapes.search.is_some())?;
    let trips = function[header].frequency / function[graph.preheader(this)].frequency;
    let most = (trips / if data.is_innermost { MIN_ROUNDS } else { 1.0 }) as u32;
    let lanes = 1 << (unit.bytes / shapes.widest).min(most).checked_ilog2()?;
    if lanes < MIN_LANES {
        return None;
    }
    let header = build(Emitter::new(function, &region, &shapes, unit, lanes), &counted, trips)?;
    Some(Entrance { header, counted, lanes })
}

/// Builds the new header and the vector loop, which leads on to the old header.
fn build(mut emitter: Emitter<'_>, counted: &Counted, trips: f32) -> Option<Block> {
    let (region, shapes, lanes) = (emitter.region, emitter.shapes, emitter.lanes);
    emitter.direction = if shapes.search.is_none() && counted.stride(emitter.function)? < 0 { -1 } else { 1 };
    let function = &mut *emitter.function;
    let (scalar_header, entrance) = (region.header(), function.add_block());
    let params = function[scalar_header].params.clone();
    let firsts: Vec<Value> =
        params.iter().map(|&param| function.add_param(entrance, function[param].ty, function[param].stamp)).collect();
    emitter.firsts = params.iter().copied().zip(firsts.iter().copied()).collect();
    let mut head = function[region.graph.loop_head(function, region.this)?.0].clone();
    head.state =
        Some(function.map_state(head.state?, &mut |value| emitter.firsts.get(&value).copied().unwrap_or(value)));
    function.append(entrance, head);

    let (cond, limit) = counted.round_limit(function, region.graph.preheader(region.this), lanes.into());
    let offset = function.integer(function[limit].ty, counted.offset);
    let tested = function.append(
        entrance,
        Inst::new(Op::Binary(Binary::Add), function[limit].ty, &[emitter.firsts[&counted.counter.param], offset]),
    );
    let (setup, skip) = function.append_branch(entrance, Condition::new(cond, tested, limit), 2.0 / lanes as f32);
    function.append_jump(skip, scalar_header, &firsts);
    let header = function.add_block();
    (emitter.setup, emitter.block) = (setup, header);

    let mut starts = Vec::new();
    for (&param, &first) in params.iter().zip(&firsts) {
        let (start, lowered) = match shapes.roles[&param] {
            Role::Counter(stride) => (
                first,
                Lowered::Scalar(
                    emitter.function.add_param(header, emitter.function[first].ty, emitter.function[first].stamp),
                    stride,
                ),
            ),
            Role::Reduction(op) => {
                let neutral = if matches!(op, Binary::Add | Binary::Xor) {
                    emitter.function.zero(emitter.function[first].ty)
                } else {
                    first
                };
                let start = emitter.splat(neutral);
                (start, Lowered::Vector(emitter.function.add_param(header, emitter.function[start].ty, Stamp::Any)))
            }
        };
        emitter.values.insert(param, lowered);
        starts.push(start);
    }
    let limit = emitter.limit_unless_overlapping(cond, limit)?;
    let counter = emitter.scalar(counted.counter.param)?;
    let tested = emitter.binary(Binary::Add, counter, offset);
    emitter.give_up_unless_scalar(Condition::new(cond, tested, limit), (lanes as f32 / trips).min(0.5))?;
    emitter.poll_unless_brief(region.this)?;
    emitter.run_body()?;

    let mut nexts = Vec::new();
    for (index, &param) in params.iter().enumerate() {
        nexts.push(match emitter.values[&param] {
            Lowered::Scalar(value, stride) => {
                emitter.binary_with(Binary::Add, value, stride.wrapping_mul(lanes.into()))
            }
            Lowered::Vector(_) => emitter.vector(emitter.function.incoming(region.latch, index))?,
        });
    }
    emitter.function.append_jump(emitter.block, header, &nexts);
    emitter.function.append_jump(setup, header, &starts);
    leave(&mut emitter, &params);
    emitter.is_supported.then_some(entrance)
}

/// Goes on to the scalar iteration that the abandoned round would have started with.
fn leave(emitter: &mut Emitter<'_>, params: &[Value]) {
    emitter.block = emitter.exit;
    let mut result = |param: &Value| match (emitter.values[param], emitter.shapes.roles[param]) {
        (Lowered::Vector(partial), Role::Reduction(op)) => {
            let total = emitter.emit(Op::Vector(VectorOp::Reduce(op)), emitter.function[*param].ty, &[partial]);
            emitter.binary(op, total, emitter.firsts[param])
        }
        (Lowered::Scalar(value, stride), _) if stride != 0 && emitter.shapes.search.is_some() => {
            let (ty, mut skipped) = (emitter.function[value].ty, emitter.function[emitter.exit].params[0]);
            if ty == Type::Long {
                skipped = emitter.emit(Op::Unary(Unary::Convert), ty, &[skipped]);
            }
            let distance = emitter.binary_with(Binary::Mul, skipped, stride);
            emitter.binary(Binary::Add, value, distance)
        }
        (Lowered::Scalar(value, _) | Lowered::Vector(value), _) => value,
    };
    let results: Vec<Value> = params.iter().map(&mut result).collect();
    emitter.function.append(emitter.exit, Inst::new(Op::Vector(VectorOp::End), Type::Void, &[]));
    emitter.function.append_jump(emitter.exit, emitter.region.header(), &results);
}

fn connect(function: &mut Function, graph: &Graph, this: Loop, Entrance { header, counted, lanes }: Entrance) {
    if let Some((head, _)) = graph.loop_head(function, this) {
        function[head].op = Op::Checkpoint;
    }
    graph.cfg.predecessors(graph.header(this)).iter().for_each(|&from| function[from].successors[0].target = header);
    counted.set_exit_probability(function, counted.test, 2.0 / lanes as f32);
}

/// The comparison under which a lane of a mask is active, against zero.
const ACTIVE: Cond = Cond::Ne;
