//! Starts and ends blocks. A branch whose outcome is known is never built.

use super::Builder;
use crate::{AliasSet, Block, Cond, Condition, Inst, Op, Type, Value};

impl Builder<'_> {
    /// Whether a forward edge leads to it.
    pub fn is_reached(&self, block: Block) -> bool {
        block == Block::ENTRY || self.scopes[block].edges > 0
    }

    /// Continues at the end of `block`, which may have been left unfinished earlier.
    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
        if std::mem::replace(&mut self.scopes[block].is_started, true) {
            return;
        }
        self.assume_writes(self.scopes[block].merged_writes);
        if let Some(condition) = self.scopes[block].condition {
            self.learn(condition, None);
        }
    }

    fn add_edge(&mut self, target: Block, condition: Option<Condition>) {
        if self.scopes[target].is_started {
            return;
        }
        let (from, to) = (&self.scopes[self.block], &self.scopes[target]);
        let is_first = to.edges == 0;
        let (memory, writes) =
            if is_first { (from.memory, AliasSet::EMPTY) } else { self.memory.merge(from.memory, to.memory) };
        let can_restart = is_first && from.can_restart;
        self.scopes.add_forward_edge(self.block, target);
        let to = &mut self.scopes[target];
        (to.memory, to.merged_writes) = (memory, to.merged_writes.union(writes));
        (to.can_restart, to.condition) = (can_restart, condition);
    }

    /// Takes note of the successors of the current block, which has just been ended.
    fn add_edges(&mut self) {
        let block = self.block;
        let last = &self[self.terminator(block)];
        let (op, args) = (last.op, last.args.get(..2).map(|args| (args[0], args[1])));
        for index in 0..self[block].successors.len() {
            let condition = match (op, args) {
                (Op::Branch(cond), Some((a, b))) => Some(Condition::new(cond, a, b).with_outcome(index == 0)),
                _ => None,
            };
            self.add_edge(self[block].successors[index].target, condition);
        }
    }

    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.function.append_jump(self.block, target, args);
        self.add_edges();
    }

    /// Gives new blocks for when the condition holds, with `probability`, and for when it does not. If the outcome is
    /// known, the current block goes on in place of the one, and the other is `None`.
    pub fn branch(&mut self, cond: Cond, a: Value, b: Value, probability: f32) -> (Option<Block>, Option<Block>) {
        let condition = self.canonical(Condition::new(cond, a, b));
        if let Some((holds, _)) = self.prove(condition) {
            return (holds.then_some(self.block), (!holds).then_some(self.block));
        }
        let (taken, other) = self.function.append_branch(self.block, condition, probability);
        self.add_edges();
        (Some(taken), Some(other))
    }

    /// `cases` holds keys with indices into `probabilities`, where 0 is the default. Gives a new block for each index.
    pub fn switch(&mut self, key: Value, mut cases: Vec<(i32, u32)>, probabilities: &[f32]) -> Vec<Block> {
        cases.sort_unstable();
        let table = self.switch_tables.push(cases);
        self.function.append(self.block, Inst::new(Op::Switch(table), Type::Void, &[key]));
        let blocks =
            probabilities.iter().map(|&probability| self.function.add_successor(self.block, probability)).collect();
        self.add_edges();
        blocks
    }

    /// Ends the block with the `Call` or `Runtime` that was just emitted. Gives new blocks for its return and for its
    /// landing pad, which has to start with `Op::Exception`.
    pub fn catch(&mut self, probability: f32) -> (Block, Block) {
        let [normal, pad] =
            [1.0 - probability, probability].map(|share| self.function.add_successor(self.block, share));
        self.add_edges();
        (normal, pad)
    }

    /// Like `reinsert`, for the last instruction of a block that still has its successors.
    pub fn reinsert_terminator(&mut self, value: Value) {
        self.resolve_inputs(value);
        let block = self.block;
        let only_successor = match self[value].op {
            Op::Branch(cond) => {
                let condition = self.canonical(Condition::new(cond, self[value].args[0], self[value].args[1]));
                self[value].set_condition(condition);
                self.prove(condition).map(|(holds, proof)| {
                    self.record(condition.with_outcome(holds), proof);
                    usize::from(!holds)
                })
            }
            Op::Switch(table) => self.as_integer(self[value].args[0]).map(|key| self.switch_successor(table, key)),
            _ => None,
        };
        self.place(value, None);
        if let Some(index) = only_successor {
            self.keep_successor(block, index);
        }
        self.add_edges();
    }
}
