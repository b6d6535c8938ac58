//! Changes to a function. There are no use lists: a replaced value forwards to its replacement, and one sweep at the
//! end of a pass updates all uses.

use cranelift_entity::EntityRef;
use smallvec::smallvec;

use crate::{Block, Condition, Edge, Function, Inst, Op, State, Type, Value};

impl Function {
    /// Every use of `old` is to become one of `new`, by `apply_replacements`, which also takes `old` from its block.
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert_ne!(old, self.resolve(new));
        let inst = &mut self[old];
        (inst.op, inst.args, inst.after, inst.state) = (Op::Replaced, smallvec![new], None, None);
    }

    /// Marks an instruction for `apply_replacements` to take out. It is unused, or a token that is no longer needed.
    pub fn remove(&mut self, old: Value) {
        let nothing = self.null();
        self.replace(old, nothing);
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while matches!(self[value].op, Op::Replaced) {
            value = self[value].args[0];
        }
        value
    }

    /// Updates the operands and the token of one instruction.
    #[inline]
    pub fn resolve_inputs(&mut self, value: Value) {
        for index in 0..self[value].args.len() {
            self[value].args[index] = self.resolve(self[value].args[index]);
        }
        if let Some(token) = self[value].after {
            self[value].after = Some(self.resolve(token)).filter(|&token| self[token].ty == Type::Token);
        }
    }

    pub fn apply_replacements(&mut self) {
        for block in self.blocks.keys() {
            let mut insts = std::mem::take(&mut self[block].insts);
            insts.retain(|&value| {
                self.resolve_inputs(value);
                !matches!(self[value].op, Op::Replaced)
            });
            self[block].insts = insts;
        }
        for value in self.states.values_mut().flat_map(|state| state.own_values_mut()) {
            while matches!(self.values[*value].op, Op::Replaced) {
                *value = self.values[*value].args[0];
            }
        }
    }

    pub fn insert(&mut self, block: Block, position: usize, inst: Inst) -> Value {
        let value = self.values.push(Inst { block, ..inst });
        self[block].insts.insert(position, value);
        value
    }

    pub fn insert_before_terminator(&mut self, block: Block, inst: Inst) -> Value {
        self.insert(block, self[block].insts.len() - 1, inst)
    }

    /// Ends a block that has no terminator.
    pub fn append_jump(&mut self, block: Block, target: Block, args: &[Value]) {
        self.append(block, Inst::new(Op::Jump, Type::Void, args));
        self[block].successors = smallvec![Edge { target, probability: 1.0 }];
    }

    /// Ends a block that has no terminator, and gives its two new successors.
    pub fn append_branch(&mut self, block: Block, condition: Condition, probability: f32) -> (Block, Block) {
        self.append(block, Inst::new(Op::Branch(condition.cond), Type::Void, &[condition.a, condition.b]));
        let [taken, other] = [probability, 1.0 - probability].map(|probability| self.add_successor(block, probability));
        (taken, other)
    }

    /// Turns the branch or switch at the end of the block into a jump.
    pub fn keep_successor(&mut self, block: Block, index: usize) {
        let terminator = self.terminator(block);
        if self[terminator].op != Op::Jump {
            self[terminator] = Inst { block, ..Inst::new(Op::Jump, Type::Void, &[]) };
            let edge = self[block].successors[index];
            self[block].successors = smallvec![Edge { probability: 1.0, ..edge }];
        }
    }

    pub fn add_successor(&mut self, block: Block, probability: f32) -> Block {
        let target = self.add_block();
        self[target].frequency = self[block].frequency * probability;
        self[block].successors.push(Edge { target, probability });
        target
    }

    /// Moves the instructions from `position` on, and the successors, to a new block.
    pub fn split_block(&mut self, block: Block, position: usize) -> Block {
        let rest = self.add_block();
        let insts = self[block].insts.split_off(position);
        insts.iter().for_each(|&value| self[value].block = rest);
        self[rest].insts = insts;
        self[rest].successors = std::mem::take(&mut self[block].successors);
        self[rest].frequency = self[block].frequency;
        rest
    }

    /// What the `Jump` at the end of `predecessor` passes for the parameter at `index`.
    pub fn incoming(&self, predecessor: Block, index: usize) -> Value {
        self[self.terminator(predecessor)].args[index]
    }

    pub fn push_jump_argument(&mut self, predecessor: Block, argument: Value) {
        let jump = self.terminator(predecessor);
        self[jump].args.push(argument);
    }

    /// `state` with each value mapped. It shares the outer scopes in which nothing changes.
    pub fn map_state(&mut self, state: State, map: &mut impl FnMut(Value) -> Value) -> State {
        let caller = self[state].caller.map(|caller| self.map_state(caller, map));
        self.derive_state(state, caller, map)
    }

    /// `state` with this caller and its own values mapped: itself, if that changes nothing.
    pub fn derive_state(&mut self, state: State, caller: Option<State>, map: &mut impl FnMut(Value) -> Value) -> State {
        if caller == self[state].caller && self[state].own_values().all(|value| map(value) == value) {
            return state;
        }
        let mut copy = self[state].clone();
        copy.caller = caller;
        copy.own_values_mut().for_each(|value| *value = map(*value));
        self.add_state(copy)
    }

    /// A table with an entry for each value so far.
    pub fn value_table<T: Clone>(&self, default: T) -> cranelift_entity::SecondaryMap<Value, T> {
        let mut table = cranelift_entity::SecondaryMap::with_default(default);
        table.resize(self.values.next_key().index());
        table
    }
}
