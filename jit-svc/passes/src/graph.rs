//! The analyses of the control-flow graph that all passes share.
//!
//! Invariant: a pass that changes an edge replaces the graph with the one that `tidy::run` gives.

use cranelift_entity::{EntitySet, SecondaryMap};
use craton_ir::{AliasSet, Block, Cfg, Condition, Function, Loop, Loops, Op, Speculations, State, Value};

pub struct Graph {
    pub cfg: Cfg,
    pub loops: Loops,
}

impl Graph {
    pub fn header(&self, this: Loop) -> Block {
        self.loops.all[this].header
    }

    /// The block that enters the loop.
    pub fn preheader(&self, this: Loop) -> Block {
        self.cfg.predecessors(self.header(this))[0]
    }

    /// The blocks that jump back to the header.
    pub fn latches(&self, this: Loop) -> &[Block] {
        &self.cfg.predecessors(self.header(this))[1..]
    }

    /// What the branch that leads to the block has shown.
    pub fn entry_condition(&self, function: &Function, block: Block) -> Option<Condition> {
        let &[from] = self.cfg.predecessors(block) else { return None };
        let side = function.successors(from).position(|successor| successor == block)?;
        Some(function[function.terminator(from)].condition()?.with_outcome(side == 0))
    }

    /// Every iteration that goes round again passes through the block.
    pub fn is_on_every_path(&self, this: Loop, block: Block) -> bool {
        self.latches(this).iter().all(|&latch| self.cfg.dominates(block, latch))
    }

    pub fn is_invariant(&self, function: &Function, this: Loop, value: Value) -> bool {
        !self.loops.contains(this, function[value].block)
    }

    /// The instructions of the reachable blocks, each after the definitions that it uses.
    pub fn insts<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = Value> {
        self.loops.order.iter().flat_map(|&block| function[block].insts.iter().copied())
    }

    /// How many instructions and states use each value.
    pub fn count_uses(&self, function: &Function) -> SecondaryMap<Value, u32> {
        let (mut uses, mut seen) = (function.value_table(0), EntitySet::<State>::new());
        for inst in self.insts(function).map(|value| &function[value]) {
            let scopes = inst.state.into_iter().flat_map(|state| function.scopes(state));
            let unseen = scopes.take_while(|&scope| seen.insert(scope));
            inst.inputs().chain(unseen.flat_map(|scope| function[scope].own_values())).for_each(|used| uses[used] += 1);
        }
        uses
    }

    pub fn loop_insts<'a>(&'a self, function: &'a Function, this: Loop) -> impl Iterator<Item = Value> {
        self.loops.blocks(this).iter().flat_map(|&block| function[block].insts.iter().copied())
    }

    pub fn loop_writes(&self, function: &Function) -> SecondaryMap<Loop, AliasSet> {
        let mut writes = SecondaryMap::<Loop, AliasSet>::new();
        for &block in self.loops.order.iter().filter(|&&block| self.loops.innermost(block).is_some()) {
            let own = function[block].insts.iter().map(|&value| function[value].op.writes().into());
            let own = own.fold(AliasSet::EMPTY, AliasSet::union);
            self.loops.enclosing(block).for_each(|this| writes[this] = writes[this].union(own));
        }
        writes
    }

    /// The loop's `LoopHead`, with what it allows.
    pub fn loop_head(&self, function: &Function, this: Loop) -> Option<(Value, Speculations)> {
        function[self.header(this)].insts.iter().find_map(|&value| match function[value].op {
            Op::LoopHead(allowed) => Some((value, allowed)),
            _ => None,
        })
    }

    /// The state in which the interpreter runs the whole loop instead, for a guard at the end of the preheader.
    pub fn entry_state(&self, function: &mut Function, this: Loop) -> Option<State> {
        let state = function[self.loop_head(function, this)?.0].state?;
        let params = function[self.header(this)].params.clone();
        let arguments = function[function.terminator(self.preheader(this))].args.clone();
        let on_entry =
            |value: Value| params.iter().position(|&param| param == value).map_or(value, |index| arguments[index]);
        let is_available =
            |value: Value| self.is_invariant(function, this, on_entry(value)) || function[value].op == Op::Virtual;
        let is_usable = function.state_values(state).all(is_available);
        is_usable.then(|| function.map_state(state, &mut { on_entry }))
    }
}
