//! The part of a loop that vector code covers: the blocks that remain once rare edges make a round give up.

use cranelift_entity::EntitySet;
use craton_ir::{Block, Function, Loop, Op, Order, Value};
use rustc_hash::FxHashMap;

use crate::Graph;

/// A rarer edge is left to scalar code. It takes only one lane to make a round give up.
pub const RARE: f32 = 0.003;
/// The same if the round only searches, and so can skip to that lane: what it saves has to exceed its latency.
pub const RARE_IN_SEARCH: f32 = 0.1;
/// The same for an invariant condition, with which all lanes agree.
const RARE_INVARIANT: f32 = 0.3;

pub struct Region<'a> {
    pub graph: &'a Graph,
    pub this: Loop,
    /// In the order of the graph.
    pub blocks: Vec<Block>,
    pub latch: Block,
    /// For a branch that only one side of is covered: that side.
    pub kept_sides: FxHashMap<Block, usize>,
    /// Stores to an invariant place, of which only the last counts, as the loop passes what it stores to a parameter.
    /// They are no part of `values`.
    pub postponed: Vec<Value>,
    /// It is for rounds, which can give up, and so may rely on checks of their own.
    pub can_give_up: bool,
    covered: EntitySet<Block>,
}

impl<'a> Region<'a> {
    pub fn new(function: &Function, graph: &'a Graph, this: Loop, rare: f32) -> Option<Region<'a>> {
        let header = graph.header(this);
        let mut region = Region {
            graph,
            this,
            blocks: Vec::new(),
            latch: header,
            kept_sides: FxHashMap::default(),
            postponed: Vec::new(),
            can_give_up: true,
            covered: EntitySet::new(),
        };
        region.covered.insert(header);
        for &block in graph.loops.blocks(this) {
            if !region.covered.contains(block) {
                continue;
            }
            function[block].insts.iter().all(|&value| is_coverable(function[value].op)).then_some(())?;
            region.blocks.push(block);
            let kept =
                (0..function[block].successors.len()).filter(|&side| !region.is_rare(function, block, side, rare));
            let kept: Vec<usize> = kept.collect();
            if kept.len() < function[block].successors.len() {
                region.kept_sides.insert(block, *kept.first()?);
            }
            kept.into_iter().for_each(|side| _ = region.covered.insert(function[block].successors[side].target));
        }
        region.latch = region.only_latch(this)?;
        let stores: Vec<Value> =
            region.values(function).filter(|&value| matches!(function[value].op, Op::Store(_))).collect();
        for (position, &last) in stores.iter().enumerate() {
            if region.inner_loop(function[last].block).is_none() && region.mirror_of(function, this, last).is_some() {
                let place = |store: Value| (function[store].op, function[store].args.split_last().map(|parts| parts.1));
                let alike = |stores: &[Value]| {
                    stores.iter().copied().filter(|&store| place(store) == place(last)).collect::<Vec<_>>()
                };
                if alike(&stores[position + 1..]).is_empty() {
                    region.postponed.extend(alike(&stores));
                }
            }
        }
        let has_latch =
            |&block: &Block| graph.loops.of_header(block).is_none_or(|inner| region.only_latch(inner).is_some());
        region.blocks.iter().all(has_latch).then_some(region)
    }

    /// All of a loop that has one latch.
    pub fn whole(graph: &'a Graph, this: Loop) -> Option<Region<'a>> {
        let &[latch] = graph.latches(this) else { return None };
        let (blocks, mut covered) = (graph.loops.blocks(this).to_vec(), EntitySet::new());
        blocks.iter().for_each(|&block| _ = covered.insert(block));
        Some(Region {
            graph,
            this,
            blocks,
            latch,
            kept_sides: FxHashMap::default(),
            postponed: Vec::new(),
            can_give_up: false,
            covered,
        })
    }

    fn is_rare(&self, function: &Function, block: Block, side: usize, rare: f32) -> bool {
        let (graph, edge) = (self.graph, function[block].successors[side]);
        let leaves = |this: Loop| function.successors(block).any(|target| !graph.loops.contains(this, target));
        if graph
            .loops
            .enclosing(block)
            .take_while(|&around| Some(around) != graph.loops.all[self.this].parent)
            .any(leaves)
        {
            return !graph.loops.contains(self.this, edge.target);
        }
        let is_invariant =
            function[function.terminator(block)].args.iter().all(|&operand| self.is_invariant(function, operand));
        edge.probability < if is_invariant { RARE_INVARIANT } else { rare }
    }

    pub fn only_latch(&self, this: Loop) -> Option<Block> {
        let mut latches = self.graph.latches(this).iter().copied().filter(|&latch| self.covered.contains(latch));
        latches.next().filter(|_| latches.next().is_none())
    }

    /// If each iteration of `around` makes the store, to one place: the parameter that gets the same value.
    pub fn mirror_of(&self, function: &Function, around: Loop, store: Value) -> Option<Value> {
        let (latch, (&stored, place)) = (self.only_latch(around)?, function[store].args.split_last()?);
        let is_steady = place.iter().all(|&operand| self.graph.is_invariant(function, around, operand))
            && self.graph.cfg.dominates(function[store].block, latch);
        let index =
            function[function.terminator(latch)].args.iter().position(|&next| next == stored).filter(|_| is_steady)?;
        Some(function[self.graph.header(around)].params[index])
    }

    /// If the region is one path that only reads memory: its last check.
    pub fn last_check_of_search(&self, function: &Function) -> Option<Value> {
        let is_straight =
            |&block: &Block| function[block].successors.len() == 1 || self.kept_sides.contains_key(&block);
        let only_reads = self.values(function).all(|value| !matches!(function[value].op, Op::Store(_)));
        let checks = self.values(function).filter(|&value| matches!(function[value].op, Op::Guard(..) | Op::Branch(_)));
        checks.last().filter(|_| only_reads && self.blocks.iter().all(is_straight))
    }

    /// Whether a check that can differ between iterations may still stop one that has got as far as `value`.
    pub fn may_leave_after(&self, function: &Function, value: Value) -> bool {
        let inner = self.inner_loop(function[value].block);
        let precedes =
            |&other: &Value| other != value && (inner.is_none() || self.inner_loop(function[other].block) != inner);
        self.values(function).skip_while(precedes).any(|other| {
            let inst = &function[other];
            let is_check = match inst.op {
                Op::Branch(_) => self.kept_sides.contains_key(&inst.block),
                op => matches!(op, Op::Guard(..)),
            };
            is_check && !inst.args.iter().all(|&operand| self.is_invariant(function, operand))
        })
    }

    pub fn header(&self) -> Block {
        self.graph.header(self.this)
    }

    pub fn is_invariant(&self, function: &Function, value: Value) -> bool {
        self.graph.is_invariant(function, self.this, value)
    }

    /// The inner loop that the block is in.
    pub fn inner_loop(&self, block: Block) -> Option<Loop> {
        self.graph
            .loops
            .innermost(block)
            .filter(|&inner| inner != self.this && self.graph.loops.contains(self.this, block))
    }

    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.graph.cfg.predecessors(block).iter().copied().filter(|&from| self.covered.contains(from))
    }

    /// The covered blocks outside an inner loop that its branches lead to, each with the block of the branch.
    pub fn exits(&self, inner: Loop) -> Vec<(Block, Block)> {
        let outside = self.blocks.iter().copied().filter(|&block| !self.graph.loops.contains(inner, block));
        let edges = outside.flat_map(|block| self.predecessors(block).map(move |from| (from, block)));
        edges.filter(|edge| self.graph.loops.contains(inner, edge.0)).collect()
    }

    /// What the covered edges pass for a parameter.
    pub fn inputs(&self, function: &Function, param: Value) -> Vec<Value> {
        let block = function[param].block;
        let index = function[block].params.iter().position(|&other| other == param).expect("it is a parameter");
        self.predecessors(block).map(|from| function.incoming(from, index)).collect()
    }

    /// The value, past the parameters of merges that have only one covered edge.
    pub fn resolve(&self, function: &Function, value: Value) -> Value {
        if function[value].op != Op::Param
            || function[value].block == self.header()
            || self.is_invariant(function, value)
        {
            return value;
        }
        match self.inputs(function, value)[..] {
            [only] => self.resolve(function, only),
            _ => value,
        }
    }

    /// Parameters and instructions, in order.
    pub fn values<'f>(&'f self, function: &'f Function) -> impl Iterator<Item = Value> {
        let all = self.blocks.iter().flat_map(|&block| function[block].params.iter().chain(&function[block].insts));
        all.copied().filter(|value| !self.postponed.contains(value))
    }
}

fn is_coverable(op: Op) -> bool {
    match op {
        Op::Load(access) | Op::Store(access) => access.order == Order::Plain && access.barriers == Default::default(),
        Op::Guard(..) | Op::Anchor | Op::Checkpoint | Op::LoopHead(_) | Op::KeepAlive | Op::Jump | Op::Branch(_) => {
            true
        }
        Op::Leaf(_) => false,
        _ => op.is_pure(),
    }
}
