//! The tests that a loop has to pass before its accesses are looked at, and what they find out.

use craton_abi::calls::Leaf;
use craton_ir::{Alias, Binary, Cond, Condition, Function, Inst, Loop, Op, Order, Type, Unary, Value};
use craton_layout::BasicType;
use craton_passes::{Counted, Graph, Region, Role, Shapes};
use craton_ptx::Refusal;
use rustc_hash::FxHashSet;

/// One warp.
const FEWEST_ITERATIONS: u32 = 32;
/// In CPU cycles. Less than this is over before a launch could be, so the runtime is not even asked.
const LEAST_WORK: u32 = 300_000;
/// A loop that averages fewer iterations would feel even the test before a launch.
const FEWEST_PROFILED_ITERATIONS: f32 = 64.0;

pub const DIFFERENT_OBJECTS: &str = "its iterations use different objects or arrays";

pub struct Candidate<'a> {
    pub region: Region<'a>,
    pub shapes: Shapes,
    pub counted: Counted,
    /// The CPU cycles of one iteration, roughly.
    pub work: u32,
    pub fewest_iterations: u32,
    /// Loops are taken whether or not that pays.
    pub always: bool,
    /// The values in the loop that can be computed before it, for its first iteration.
    predictable: FxHashSet<Value>,
}

impl<'a> Candidate<'a> {
    pub fn new(function: &Function, graph: &'a Graph, this: Loop, always: bool) -> Result<Candidate<'a>, Refusal> {
        if let Some(obstacle) = graph.loop_insts(function, this).find_map(|value| obstacle(&function[value])) {
            return Err(obstacle.into());
        }
        let counted = Counted::of(function, graph, this).filter(|counted| counted.stride(function).is_some());
        let counted = counted.ok_or("it does not count to a fixed limit in constant steps")?;
        let region = Region::whole(graph, this).ok_or("it goes round again from several places")?;
        let shapes = Shapes::new(function, &region).ok_or_else(|| {
            match function[region.header()].params.iter().any(|&param| function[param].ty.is_float()) {
                true => "a floating-point value passes through the iterations, and has to keep its order",
                false => "a variable carries a value from one iteration to the next",
            }
        })?;
        let work = work(function, &region);
        let fewest_iterations = if always { FEWEST_ITERATIONS } else { FEWEST_ITERATIONS.max(LEAST_WORK / work) };
        let predictable = FxHashSet::default();
        let mut candidate = Candidate { region, shapes, counted, work, fewest_iterations, always, predictable };
        candidate.check_exits(function)?;
        candidate.check_length(function, always)?;
        candidate.find_predictable(function)?;
        Ok(candidate)
    }

    /// Any other exit aborts the launch, so it should be a failure.
    fn check_exits(&self, function: &Function) -> Result<(), Refusal> {
        let Region { graph, this, blocks, .. } = &self.region;
        let targets = blocks.iter().filter(|&&block| block != self.counted.test).flat_map(|&b| function.successors(b));
        let mut exits = targets.filter(|&target| !graph.loops.contains(*this, target));
        let fails = |exit| {
            matches!(function[function.terminator(exit)].op, Op::Deoptimize(_) | Op::Unreachable | Op::Runtime(_))
        };
        if exits.all(fails) { Ok(()) } else { Err("it can end early".into()) }
    }

    fn check_length(&self, function: &Function, always: bool) -> Result<(), Refusal> {
        let (first, limit) = (function.range(self.counted.counter.first), function.range(self.counted.limit));
        let span = i128::from(first.max.max(limit.max)) - i128::from(first.min.min(limit.min));
        if span < self.fewest_iterations.into() {
            return Err("it is always too short".into());
        }
        let entries = function[self.region.graph.preheader(self.region.this)].frequency;
        if !always && function[self.region.header()].frequency < FEWEST_PROFILED_ITERATIONS * entries {
            return Err("it has been too short so far".into());
        }
        Ok(())
    }

    /// Also sees to it that every reference is predictable or a row, and is compared with nothing but `null`.
    fn find_predictable(&mut self, function: &Function) -> Result<(), Refusal> {
        for value in self.region.values(function).collect::<Vec<_>>() {
            let inst = &function[value];
            let can_run_early = match inst.op {
                Op::Param => matches!(self.shapes.roles.get(&value), Some(Role::Counter(_))),
                Op::Binary(op) => !op.is_division(),
                Op::Unary(_) | Op::ArrayLength => true,
                // The launch repeats null checks, and a test of a class keeps the loop on the CPU.
                Op::Refine => inst.after.is_some(),
                Op::Load(access) => {
                    matches!(access.alias, Alias::Field(_)) && inst.args.len() == 1 && inst.after.is_none()
                }
                _ => false,
            };
            if can_run_early && inst.args.iter().all(|&operand| self.is_predictable(function, operand)) {
                self.predictable.insert(value);
            } else if inst.ty == Type::Reference && !self.is_row(function, value) {
                return Err(DIFFERENT_OBJECTS.into());
            }
            if let Some(Condition { cond, a, b }) = inst.condition().filter(|it| function[it.a].ty == Type::Reference)
                && !(matches!(cond, Cond::Eq | Cond::Ne) && function.is_null(a) != function.is_null(b))
            {
                return Err("it tests the class or identity of an object".into());
            }
        }
        Ok(())
    }

    pub fn is_predictable(&self, function: &Function, value: Value) -> bool {
        self.region.is_invariant(function, value) || self.predictable.contains(&value)
    }

    /// Whether it is an element of an array of references that all iterations share.
    pub fn is_row(&self, function: &Function, value: Value) -> bool {
        let origin = function.origin(value);
        matches!(function[origin].op, Op::Load(access) if access.alias == Alias::Element(BasicType::Reference))
            && !self.is_predictable(function, origin)
            && self.is_predictable(function, function[origin].args[0])
    }

    /// What each iteration adds to a predictable `int`.
    pub fn stride(&self, function: &Function, value: Value) -> Option<i32> {
        let stride = self.shapes.own_stride(value).filter(|_| self.is_predictable(function, value));
        stride.and_then(|stride| stride.try_into().ok())
    }
}

fn obstacle(inst: &Inst) -> Option<&'static str> {
    Some(match inst.op {
        Op::Call(_) => "it makes a call that is not inlined",
        Op::Runtime(_) | Op::Exception | Op::Thread | Op::Pause | Op::KeepAlive => "it needs the runtime",
        Op::New | Op::NewArray(_) | Op::Box(_) => "it allocates",
        Op::Lock | Op::Unlock | Op::Atomic(..) | Op::Fence(_) => "it synchronizes",
        Op::Load(access) | Op::Store(access) if access.order != Order::Plain || access.barriers.log => {
            if access.order == Order::Plain { "it stores or watches references" } else { "it synchronizes" }
        }
        Op::Store(access) if !matches!(access.alias, Alias::Element(_)) => "it writes to a field or to raw memory",
        Op::Bulk(_) => "it copies, fills or compares whole arrays",
        _ => return None,
    })
}

fn work(function: &Function, region: &Region<'_>) -> u32 {
    let cycles = |inst: &Inst| match inst.op {
        Op::Binary(Binary::Div | Binary::Rem | Binary::UnsignedDiv | Binary::UnsignedRem) => 10.0,
        Op::Unary(Unary::Sqrt) => 10.0,
        Op::Leaf(Leaf::FloatRemainder | Leaf::DoubleRemainder) => 30.0,
        Op::Binary(Binary::Mul) | Op::Fma => 1.0,
        Op::Param | Op::Anchor | Op::Refine | Op::Checkpoint | Op::LoopHead(_) | Op::Jump => 0.0,
        _ => 0.4,
    };
    let insts = region.values(function).map(|value| &function[value]);
    let total: f32 = insts.map(|inst| cycles(inst) * function[inst.block].frequency).sum();
    ((total / function[region.header()].frequency) as u32).max(1)
}
