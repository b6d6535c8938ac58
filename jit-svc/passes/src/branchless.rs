//! If-conversion of a branch in a loop whose sides load, check and store: both sides run, selects choose their results,
//! and each store is made only if its side is taken. That pays where the data decides the branch, as in sorting,
//! filtering and searching.
//!
//! The new code is a copy. If one of its checks fails, it gives up before its first store and goes on to the original
//! branch. So it needs no frame state, and a check that fails only for the side that is not taken does no harm.
//!
//! Invariant: a load is made only after checks of the copy itself have shown it to be safe on either side.

use cranelift_entity::EntitySet;
use craton_ir::{
    Access, Alias, Args, Barriers, Block, Cond, Condition, Function, Inst, Loop, Op, Order, Stamp, Type, Value,
};
use craton_layout::profile::Trap;
use rustc_hash::FxHashMap;

use crate::loops::counted::Counter;
use crate::selects::{MAX_BIAS, can_select, is_speculable};
use crate::size::size;
use crate::{Graph, tidy};

/// Executions of the branch for each call of the function.
const MIN_FREQUENCY: f32 = 1.5;
/// Of one side, in blocks and in the measure of `size`.
const MAX_BLOCKS: usize = 5;
const MAX_SIZE: usize = 24;
/// An edge that a side takes less often than this is left to the original code.
const RARE: f32 = 0.15;
/// In simple instructions. It is about two thirds of the real cost, as some even branches follow a pattern.
const MISPREDICTION: f32 = 48.0;
const GIVING_UP: f32 = 0.0001;
const MAX_DEPTH: u32 = 6;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let mut used = EntitySet::<Block>::new();
    let mut conversions = Vec::new();
    for &block in &graph.loops.order {
        let Some(fork) = Fork::at(function, graph, block) else { continue };
        if fork.blocks().any(|block| used.contains(block)) {
            continue;
        }
        if let Some(copy) = Converter::new(function, &fork).run(graph) {
            function.remark(graph.header(fork.this), "a branch on its data is replaced by selects");
            fork.blocks().for_each(|block| _ = used.insert(block));
            conversions.push((block, copy));
        }
    }
    // Only now, as the graph has to stay true until all branches have been looked at.
    for &(block, [entrance, give_up]) in &conversions {
        let original = function.split_block(block, function[block].insts.len() - 1);
        function.append_jump(block, entrance, &[]);
        function.append_jump(give_up, original, &[]);
    }
    if !conversions.is_empty() {
        *graph = tidy::run(function);
    }
    !conversions.is_empty()
}

/// A branch, and the likely paths from it to the merge at which they meet.
struct Fork {
    block: Block,
    this: Loop,
    condition: Condition,
    sides: [Vec<Block>; 2],
    merge: Block,
}

impl Fork {
    fn at(function: &Function, graph: &Graph, block: Block) -> Option<Fork> {
        let this = graph.loops.innermost(block).filter(|_| function[block].frequency >= MIN_FREQUENCY)?;
        let condition = function[function.terminator(block)].condition().filter(|it| can_select(it.cond))?;
        let edges = &function[block].successors;
        edges.iter().all(|edge| edge.probability <= MAX_BIAS).then_some(())?;
        let mut sides = [0, 1].map(|side| likely_path(function, graph, this, edges[side].target));
        let merge = sides[0].iter().copied().find(|block| sides[1].contains(block))?;
        for side in &mut sides {
            side.truncate(side.iter().position(|&block| block == merge)?);
            (side.iter().map(|&block| size(function, block)).sum::<usize>() <= MAX_SIZE).then_some(())?;
        }
        let is_data = |value: Value| match function[value].op {
            Op::Param => Counter::of(function, graph, this, value).is_none(),
            op => matches!(op, Op::Load(_) | Op::Call(_)),
        };
        let fork = Fork { block, this, condition, sides, merge };
        fork.depends_on(function, graph, &is_data).then_some(fork)
    }

    fn blocks(&self) -> impl Iterator<Item = Block> {
        self.sides.iter().flatten().copied().chain([self.block])
    }

    /// Whether the condition is computed from such a value of the loop.
    fn depends_on(&self, function: &Function, graph: &Graph, is_wanted: &dyn Fn(Value) -> bool) -> bool {
        let mut pending = vec![(self.condition.a, 0), (self.condition.b, 0)];
        while let Some((value, depth)) = pending.pop() {
            if depth > MAX_DEPTH || graph.is_invariant(function, self.this, value) {
                continue;
            }
            if is_wanted(value) {
                return true;
            }
            pending.extend(function[value].args.iter().map(|&operand| (operand, depth + 1)));
        }
        false
    }
}

/// It ends at the next loop header, if not earlier.
fn likely_path(function: &Function, graph: &Graph, this: Loop, first: Block) -> Vec<Block> {
    let next = |&block: &Block| {
        let edge = function[block].successors.iter().find(|edge| edge.probability >= 1.0 - RARE);
        edge.map(|edge| edge.target).filter(|_| !graph.cfg.is_loop_header(block))
    };
    let path = std::iter::successors(Some(first), next);
    path.take(MAX_BLOCKS + 1).take_while(|&block| graph.loops.contains(this, block)).collect()
}

/// What is known of the side that is being copied.
struct Side {
    /// The condition under which it is taken, and how often that is.
    taken: Condition,
    probability: f32,
    copies: FxHashMap<Value, Value>,
    stores: Vec<(Access, Args)>,
    /// The guards that the copy checks whichever side is taken.
    checked: Vec<Value>,
}

impl Side {
    fn copy_of(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }
}

/// Builds the copy, in blocks to which nothing leads yet.
struct Converter<'a> {
    function: &'a mut Function,
    fork: &'a Fork,
    block: Block,
    give_up: Block,
    numbers: FxHashMap<(Op, Type, Args), Value>,
    checks: Vec<Condition>,
    /// The values that follow from the operands of the branch. A check of one is likely to fail on the other side.
    related: Vec<Value>,
    /// The instructions that an execution runs in addition, on average.
    cost: f32,
}

impl<'a> Converter<'a> {
    fn new(function: &'a mut Function, fork: &'a Fork) -> Converter<'a> {
        let [block, give_up] = [(); 2].map(|()| function.add_block());
        let operands = [fork.condition.a, fork.condition.b].map(|operand| function.origin(operand));
        let related = operands.into_iter().filter(|&operand| function.as_constant(operand).is_none()).collect();
        let (numbers, checks) = Default::default();
        Converter { function, fork, block, give_up, numbers, checks, related, cost: 0.0 }
    }

    /// Gives the first block, and the unfinished one to which the copy gives up.
    fn run(mut self, graph: &Graph) -> Option<[Block; 2]> {
        let entrance = self.block;
        let (first, first_results) = self.copy_side(0)?;
        let (second, second_results) = self.copy_side(1)?;
        let mut results = Args::new();
        for (x, y) in first_results.into_iter().zip(second_results) {
            if x != y && self.follows_pointer(graph, x) && self.follows_pointer(graph, y) {
                return None;
            }
            results.push(self.select([x, y]));
        }
        if first.stores.iter().chain(&second.stores).any(|store| self.decides_next_branch(graph, &store.1)) {
            return None;
        }
        self.make_stores(&first, &second)?;
        self.function.append_jump(self.block, self.fork.merge, &results);
        (self.cost <= MISPREDICTION * first.probability.min(second.probability)).then_some([entrance, self.give_up])
    }

    /// Whether the value is the next node in a search by the keys of nodes. A guess lets the processor fetch that early.
    fn follows_pointer(&self, graph: &Graph, value: Value) -> bool {
        let (function, inst) = (&*self.function, &self.function[value]);
        let is_node = |other: Value| function.origin(other) == function.origin(inst.args[0]);
        inst.ty == Type::Reference
            && matches!(inst.op, Op::Load(_))
            && inst.index().is_none()
            && self.fork.depends_on(function, graph, &is_node)
    }

    /// Whether a store with these operands goes next to an element that the branch tests, as in bubble sort. Each
    /// iteration would then wait for the address of the one before.
    fn decides_next_branch(&self, graph: &Graph, store: &[Value]) -> bool {
        let (function, &[array, index, _]) = (&*self.function, store) else { return false };
        let is_neighbour = |load: Value| {
            let (Op::Load(_), &[base, tested]) = (function[load].op, &function[load].args[..]) else { return false };
            let [stored, tested] = [index, tested].map(|index| function.split_constant(index));
            function.origin(base) == function.origin(array) && stored.0 == tested.0 && stored.1 != tested.1
        };
        self.fork.depends_on(function, graph, &is_neighbour)
    }

    /// Gives what the side passes to the merge, too.
    fn copy_side(&mut self, index: usize) -> Option<(Side, Args)> {
        let fork = self.fork;
        let mut side = Side {
            taken: fork.condition.with_outcome(index == 0),
            probability: self.function[fork.block].successors[index].probability,
            copies: FxHashMap::default(),
            stores: Vec::new(),
            checked: Vec::new(),
        };
        let (blocks, mut passed) = (&fork.sides[index], Args::new());
        for (position, &block) in blocks.iter().enumerate() {
            side.copies.extend(self.function[block].params.iter().copied().zip(passed.drain(..)));
            for value in self.function[block].insts.clone() {
                let mut inst = self.function[value].clone();
                inst.args.iter_mut().for_each(|operand| *operand = side.copy_of(*operand));
                match inst.op {
                    Op::Jump => passed = inst.args,
                    Op::Branch(_) => {
                        let edges = &self.function[block].successors;
                        let stays = usize::from(Some(&edges[0].target) != blocks.get(position + 1));
                        let leaving = edges[1 - stays].probability;
                        self.check_if_taken(&side, inst.condition()?.with_outcome(stays == 0), leaving)?;
                    }
                    _ => self.copy(&mut side, blocks, value, inst)?,
                }
            }
        }
        Some((side, passed))
    }

    /// `inst` is that of `value`, with the copies of its operands.
    fn copy(&mut self, side: &mut Side, blocks: &[Block], value: Value, inst: Inst) -> Option<()> {
        let function = &*self.function;
        let is_related = inst.args.iter().any(|&operand| self.related.contains(&function.origin(operand)));
        let is_covered = |token: Value| side.checked.contains(&token) || !blocks.contains(&function[token].block);
        // What the original knows of its object may rest on the way to it.
        let knows_object =
            || function.object_stamp(inst.args[0]).implies(function.object_stamp(function[value].args[0]));
        match inst.op {
            Op::Anchor | Op::Checkpoint => return Some(()),
            Op::Guard(cond, trap) => {
                let condition = inst.condition()?;
                if is_related || trap == Trap::Unreached && cond.is_comparison() {
                    return self.check_if_taken(side, condition, GIVING_UP);
                }
                side.checked.push(value);
                self.check(condition, GIVING_UP, 1.0 - side.probability);
                return Some(());
            }
            Op::Store(access) if access.order == Order::Plain && !function.is_vector_inst(&inst) => {
                side.stores.push((access, inst.args));
                return Some(());
            }
            Op::Refine => (inst.after.is_some_and(is_covered) && knows_object()).then_some(())?,
            Op::ClassOf | Op::ArrayLength => knows_object().then_some(())?,
            Op::Load(access) => {
                let is_unwritten = side.stores.iter().all(|store| !store.0.alias.overlaps(access.alias));
                let is_plain = access.order == Order::Plain && !access.barriers.log && inst.ty.lanes().is_none();
                (is_unwritten && is_plain && function[inst.args[0]].ty == Type::Reference && knows_object())
                    .then_some(())?;
                match inst.index() {
                    None => (matches!(access.alias, Alias::Field(_)) && inst.after.is_none()).then_some(())?,
                    Some(index) => {
                        let is_element =
                            access == Access::element(access.basic_type) && function[index].ty == Type::Int;
                        (is_element && !is_related).then_some(())?;
                        // A guard of the side has mostly made this very check already.
                        let length = self.emit(Inst::new(Op::ArrayLength, Type::Int, &inst.args[..1]), 0.0);
                        self.check(Condition::new(Cond::Below, index, length), GIVING_UP, 1.0);
                    }
                }
            }
            _ => (is_speculable(&inst) && !function.is_vector_inst(&inst)).then_some(())?,
        }
        let stamp =
            if inst.ty == Type::Reference && !matches!(inst.op, Op::Select(_)) { inst.stamp } else { Stamp::Any };
        let cost = if inst.op == Op::Refine { 0.0 } else { 1.0 - side.probability };
        let copy = self.emit(Inst { after: None, stamp, ..inst }, cost);
        self.related.extend(is_related.then_some(copy));
        side.copies.insert(value, copy);
        Some(())
    }

    /// What both sides compute is computed once.
    fn emit(&mut self, inst: Inst, cost: f32) -> Value {
        let key = (inst.op, inst.ty, inst.args.clone());
        if let Some(&earlier) = self.numbers.get(&key).filter(|&&earlier| self.function[earlier].stamp == inst.stamp) {
            return earlier;
        }
        self.cost += cost;
        let value = self.function.append(self.block, inst);
        self.numbers.insert(key, value);
        value
    }

    fn check(&mut self, condition: Condition, failing: f32, cost: f32) {
        if !self.checks.contains(&condition) {
            let (holds, fails) = self.function.append_branch(self.block, condition, 1.0 - failing);
            self.function.append_jump(fails, self.give_up, &[]);
            self.checks.push(condition);
            (self.block, self.cost) = (holds, self.cost + cost);
        }
    }

    /// Gives up if the side is taken and the condition fails, with one branch that is easy to predict.
    fn check_if_taken(&mut self, side: &Side, condition: Condition, failing: f32) -> Option<()> {
        condition.cond.is_comparison().then_some(())?;
        let Condition { cond, a, b } = condition.negated();
        let (fails, zero) = (self.emit(Inst::new(Op::Test(cond), Type::Int, &[a, b]), 1.0), self.function.int(0));
        let Condition { cond, a, b } = side.taken;
        let matters = self.emit(Inst::new(Op::Select(cond), Type::Int, &[a, b, fails, zero]), 1.0);
        self.check(Condition::new(Cond::Eq, matters, zero), failing * side.probability, 1.0);
        Some(())
    }

    fn select(&mut self, [x, y]: [Value; 2]) -> Value {
        let (Condition { cond, a, b }, ty) = (self.fork.condition, self.function[x].ty);
        if x == y { x } else { self.emit(Inst::new(Op::Select(cond), ty, &[a, b, x, y]), 1.5) }
    }

    /// Where both sides store to one place, one store does for both.
    fn make_stores(&mut self, first: &Side, second: &Side) -> Option<()> {
        for position in 0..first.stores.len().max(second.stores.len()) {
            if let (Some((access, x)), Some((other, y))) = (first.stores.get(position), second.stores.get(position))
                && access == other
                && x[..x.len() - 1] == y[..y.len() - 1]
            {
                let mut operands = x.clone();
                *operands.last_mut()? = self.select([*x.last()?, *y.last()?]);
                self.function.append(self.block, Inst::new(Op::Store(*access), Type::Void, &operands));
                continue;
            }
            for side in [first, second] {
                let Some((access, operands)) = side.stores.get(position) else { continue };
                let (&stored, place) = operands.split_last().filter(|_| access.barriers == Barriers::default())?;
                let mut inst = Inst::new(Op::StoreIf(side.taken.cond, *access), Type::Void, place);
                inst.args.extend([side.taken.a, side.taken.b, stored]);
                self.function.append(self.block, inst);
                self.cost += 4.0 - side.probability;
            }
        }
        Some(())
    }
}
