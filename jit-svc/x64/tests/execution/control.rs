//! Adds random branches, switches, loops and early returns.

use craton_ir::{Binary, Block, Cond, Edge, Op, Stamp, Type, Value};

use crate::generator::{Generator, TYPES};

impl Generator {
    pub fn enter(&mut self, block: Block) {
        self.block = block;
        self.f[block].frequency = self.pick(&[0.001, 0.5, 1.0, 1.0, 30.0]);
        self.f.layout.push(block);
    }

    fn fork(&mut self, op: Op, args: &[Value], count: usize) -> Vec<Block> {
        self.add(op, Type::Void, args);
        let targets: Vec<Block> = (0..count).map(|_| self.f.add_block()).collect();
        let edges = targets.iter().map(|&target| Edge { target, probability: self.pick(&[0.01, 0.3, 0.7]) }).collect();
        self.f[self.block].successors = edges;
        targets
    }

    pub fn early_return(&mut self) {
        let (cond, args) = self.condition(Cond::FloatNotLe);
        let (arms, outer) = (self.fork(Op::Branch(cond), &args, 2), self.values.len());
        self.enter(arms[0]);
        self.statements(1, usize::MAX - 1);
        let result = self.value(Type::Long);
        self.add(Op::Return, Type::Void, &[result]);
        self.values.truncate(outer);
        self.enter(arms[1]);
    }

    fn merge_block(&mut self, extra: &[Type]) -> Block {
        let block = self.f.add_block();
        let types: Vec<Type> = (0..self.below(7)).map(|_| self.pick(&TYPES)).collect();
        extra.iter().chain(&types).for_each(|&ty| _ = self.f.add_param(block, ty, Stamp::Any));
        block
    }

    fn jump(&mut self, target: Block, first: &[Value]) {
        let mut args = first.to_vec();
        for index in first.len()..self.f[target].params.len() {
            args.push(self.value(self.f[self.f[target].params[index]].ty));
        }
        self.add(Op::Jump, Type::Void, &args);
        self.f[self.block].successors.push(Edge { target, probability: 1.0 });
    }

    fn enter_merge(&mut self, block: Block) {
        self.enter(block);
        self.values.extend(&self.f[block].params);
    }

    pub fn alternatives(&mut self, op: Op, args: &[Value], count: usize, depth: usize) {
        let (arms, merge, outer) = (self.fork(op, args, count), self.merge_block(&[]), self.values.len());
        for arm in arms {
            self.enter(arm);
            let count = self.below(4);
            self.statements(count, depth + 1);
            self.jump(merge, &[]);
            self.values.truncate(outer);
        }
        self.enter_merge(merge);
    }

    pub fn switch(&mut self, depth: usize) {
        let (arms, spread, mut key) = (2 + self.below(5), self.pick(&[1, 2, 40]), -3);
        let mut case = |_| {
            key += 1 + self.below(spread) as i32;
            (key, self.below(arms) as u32)
        };
        let cases = (0..12).map(&mut case).collect();
        let (table, key) = (self.f.switch_tables.push(cases), self.masked(Type::Int, 16 * spread as i64 - 1));
        self.alternatives(Op::Switch(table), &[key], arms, depth);
    }

    pub fn counted_loop(&mut self, depth: usize) {
        let (header, [zero, one, limit]) =
            (self.merge_block(&[Type::Int, Type::Double]), [0, 1, 3].map(|value| self.f.int(value)));
        self.jump(header, &[zero]);
        self.enter_merge(header);
        let (counter, outer) = (self.f[header].params[0], self.values.len());
        let targets = self.fork(Op::Branch(Cond::Lt), &[counter, limit], 2);
        self.enter(targets[0]);
        self.statements(8, depth + 1);
        let next = self.add(Op::Binary(Binary::Add), Type::Int, &[counter, one]);
        let (op, other) = (self.pick(&[Binary::Min, Binary::Max]), self.value(Type::Double));
        let extreme = self.add(Op::Binary(op), Type::Double, &[self.f[header].params[1], other]);
        self.jump(header, &[next, extreme]);
        self.values.truncate(outer);
        self.enter(targets[1]);
    }
}
