//! Turns the branches of a region into masks, so that its blocks run one after another. An inner loop runs until no
//! lane is left in it.

use std::mem::offset_of;

use craton_abi::thread::ThreadBlock;
use craton_ir::{Access, Alias, Binary, Block, Cond, Condition, Loop, Op, Order, Stamp, Type, Value};
use craton_layout::BasicType;

use super::ACTIVE;
use super::emitter::{Emitter, Lowered, Mask};
use crate::loops::counted::Counted;
use crate::loops::polls::is_brief;

/// The edges that have been passed, and whose targets have not been reached yet.
type Edges = Vec<(Block, Block, Mask)>;

/// A vector that an inner loop keeps up to date for after it.
struct Carried {
    param: Value,
    current: Value,
}

impl Emitter<'_> {
    pub fn run_body(&mut self) -> Option<()> {
        let (region, mut edges) = (self.region, Edges::new());
        for &block in &region.blocks {
            match region.inner_loop(block) {
                None => {
                    let mask = if block == region.header() { None } else { self.enter(block, &mut edges, Some(None))? };
                    self.run_block(block, mask, &mut edges)?;
                }
                Some(inner) if block == region.graph.header(inner) => self.run_loop(inner, &mut edges)?,
                Some(_) => {}
            }
        }
        self.make_stores();
        Some(())
    }

    pub fn poll_unless_brief(&mut self, this: Loop) -> Option<()> {
        if self.region.graph.loops.all[this].is_innermost && is_brief(self.function, self.region.graph, None, this) {
            return Some(());
        }
        let access = Access {
            order: Order::Opaque,
            ..Access::new(Alias::Native, BasicType::Long, offset_of!(ThreadBlock, stack_limit) as i32)
        };
        let thread = self.emit(Op::Thread, Type::Long, &[]);
        let (limit, stop) = (self.emit(Op::Load(access), Type::Long, &[thread]), self.function.long(-1));
        self.check(Condition::new(Cond::Ne, limit, stop))
    }

    /// Joins the edges into a block, and gives its mask. `whole` is the mask of all the edges together, if known.
    fn enter(&mut self, block: Block, edges: &mut Edges, whole: Option<Mask>) -> Option<Mask> {
        let incoming: Edges = edges.extract_if(.., |edge| edge.1 == block).collect();
        let (&(first, _, first_mask), others) = incoming.split_first()?;
        for (index, param) in self.function[block].params.clone().into_iter().enumerate() {
            let mut merged = self.lowered(self.function.incoming(first, index));
            let is_same =
                others.iter().all(|edge| self.function.incoming(edge.0, index) == self.function.incoming(first, index));
            if !others.is_empty() {
                let mut vector = self.vector(self.function.incoming(first, index))?;
                for &(from, _, mask) in others.iter().filter(|_| !is_same) {
                    let other = self.vector(self.function.incoming(from, index))?;
                    vector = self.blend(mask, other, vector);
                }
                merged = Lowered::Vector(vector);
            }
            self.values.insert(param, merged);
        }
        let mut union =
            || others.iter().try_fold(first_mask?, |union, edge| Some(self.binary(Binary::Or, union, edge.2?)));
        Some(whole.filter(|_| edges.is_empty()).unwrap_or_else(&mut union))
    }

    fn run_block(&mut self, block: Block, mask: Mask, edges: &mut Edges) -> Option<()> {
        self.frequency = self.function[block].frequency;
        let insts = self.function[block].insts.clone();
        let (&terminator, others) = insts.split_last()?;
        others.iter().try_for_each(|&value| self.translate(value, mask))?;
        let targets: Vec<Block> = self.function.successors(block).collect();
        match (self.function[terminator].condition(), self.region.kept_sides.get(&block)) {
            (None, _) => edges.push((block, targets[0], mask)),
            (Some(_), Some(&side)) => {
                if block != self.region.header() || !self.is_within_limit {
                    self.give_up_unless(terminator, side == 0, mask)?;
                }
                edges.push((block, targets[side], mask));
            }
            (Some(condition), None) => {
                for (side, target) in targets.into_iter().enumerate() {
                    edges.push((block, target, Some(self.restrict(mask, condition.with_outcome(side == 0))?)));
                }
            }
        }
        Some(())
    }

    fn run_loop(&mut self, inner: Loop, outer_edges: &mut Edges) -> Option<()> {
        let region = self.region;
        let (header, preheader) = (region.graph.header(inner), region.graph.preheader(inner));
        let entering = outer_edges.remove(outer_edges.iter().position(|edge| edge.1 == header)?).2;
        let stores = self.stores_after(inner)?;
        self.make_stores();
        let (before, top) = (self.block, self.function.add_block());
        let firsts = self.loop_arguments(header, preheader)?;
        for (param, &first) in self.function[header].params.clone().into_iter().zip(&firsts) {
            let new = self.function.add_param(top, self.function[first].ty, Stamp::Any);
            self.values.insert(
                param,
                if self.shapes.own_stride(param).is_some() { Lowered::Scalar(new, 0) } else { Lowered::Vector(new) },
            );
        }
        self.function.append_jump(before, top, &firsts);
        (self.block, self.inner_loop) = (top, Some((inner, [before, top])));
        self.frequency = self.function[header].frequency;
        self.poll_unless_brief(inner)?;
        match self.shapes.divergent.contains(&inner) {
            true if stores.is_empty() => self.run_divergent_loop(inner, [before, top], entering, outer_edges)?,
            false if entering.is_none() => self.run_uniform_loop(inner, top, outer_edges)?,
            _ => return None,
        }
        (self.inner_loop, self.frequency) = (None, self.function[preheader].frequency);
        stores.into_iter().try_for_each(|(store, param)| self.store(store, param, None))
    }

    /// The stores of an inner loop, each with the parameter that holds what it has stored last. They are made once, after
    /// the loop, which therefore has to make an iteration.
    fn stores_after(&mut self, inner: Loop) -> Option<Vec<(Value, Value)>> {
        let (function, region) = (&*self.function, self.region);
        let is_inner_store = |&value: &Value| {
            matches!(function[value].op, Op::Store(_)) && region.inner_loop(function[value].block) == Some(inner)
        };
        let with_param = |store: Value| Some((store, region.mirror_of(function, inner, store)?));
        let stores: Vec<_> = region.values(function).filter(is_inner_store).map(with_param).collect::<Option<_>>()?;
        if !stores.is_empty() {
            let header = region.graph.header(inner);
            let is_in_header = stores.iter().any(|store| function[store.0].block == header);
            let counted =
                Counted::of(function, region.graph, inner).filter(|counted| counted.test == header && !is_in_header)?;
            matches!(region.exits(inner)[..], [(from, _)] if from == header).then_some(())?;
            let (first, limit) = (self.uniform(counted.counter.first)?, self.uniform(counted.limit)?);
            let tested = self.binary_with(Binary::Add, first, counted.offset);
            self.check(Condition::new(counted.cond, tested, limit))?;
        }
        Some(stores)
    }

    fn loop_arguments(&mut self, header: Block, from: Block) -> Option<Vec<Value>> {
        let params = self.function[header].params.clone().into_iter().enumerate();
        let argument = |(index, param)| match (self.function.incoming(from, index), self.shapes.own_stride(param)) {
            (argument, Some(_)) => self.uniform(argument),
            (argument, None) => self.vector(argument),
        };
        params.map(argument).collect()
    }

    fn blocks_of(&self, inner: Loop) -> Vec<Block> {
        self.region.blocks.iter().copied().filter(|&block| self.region.graph.loops.contains(inner, block)).collect()
    }

    /// All lanes leave together, so the test stays a branch.
    fn run_uniform_loop(&mut self, inner: Loop, top: Block, outer_edges: &mut Edges) -> Option<()> {
        let (header, mut edges) = (self.region.graph.header(inner), Edges::new());
        let (test, exit) = self.region.exits(inner)[0];
        let mut after = None;
        for block in self.blocks_of(inner) {
            let mask = if block == header { None } else { self.enter(block, &mut edges, Some(None))? };
            if block != test {
                self.run_block(block, mask, &mut edges)?;
                continue;
            }
            let insts = self.function[block].insts.clone();
            let (&branch, others) = insts.split_last().filter(|_| mask.is_none())?;
            others.iter().try_for_each(|&value| self.translate(value, None))?;
            let stays = usize::from(self.function[block].successors[0].target == exit);
            let Condition { cond, a, b } = self.function[branch].condition()?.with_outcome(stays == 0);
            let (edge, condition) =
                (self.function[block].successors[stays], Condition::new(cond, self.uniform(a)?, self.uniform(b)?));
            let (body, done) = self.function.append_branch(self.block, condition, edge.probability);
            (self.block, after) = (body, Some(done));
            edges.push((block, edge.target, None));
        }
        let nexts = self.loop_arguments(header, self.region.only_latch(inner)?)?;
        self.function.append_jump(self.block, top, &nexts);
        self.block = after?;
        outer_edges.push((test, exit, None));
        Some(())
    }

    fn run_divergent_loop(
        &mut self,
        inner: Loop,
        [before, top]: [Block; 2],
        entering: Mask,
        outer_edges: &mut Edges,
    ) -> Option<()> {
        let (region, none) = (self.region, self.mask_of_all(false));
        let (header, exits, results) = (region.graph.header(inner), region.exits(inner), self.results_of(inner));
        let mut firsts = vec![entering.unwrap_or_else(|| self.mask_of_all(true))];
        firsts.extend(exits.iter().map(|_| none));
        for &result in &results {
            let zero =
                Some(self.function[result].ty).filter(|&ty| ty != Type::Reference).map(|ty| self.function.zero(ty))?;
            firsts.push(self.splat(zero));
        }
        let mut carry = |first: Value| {
            self.function.push_jump_argument(before, first);
            let param = self.function.add_param(top, self.function[first].ty, Stamp::Any);
            Carried { param, current: param }
        };
        let mut carried: Vec<Carried> = firsts.into_iter().map(&mut carry).collect();
        let mut edges = Edges::new();
        for block in self.blocks_of(inner) {
            let mask = if block == header { Some(carried[0].param) } else { self.enter(block, &mut edges, None)? };
            self.run_block(block, mask, &mut edges)?;
            // Each lane keeps the value from the last time that it came here.
            for (&result, kept) in results.iter().zip(&mut carried[1 + exits.len()..]) {
                if self.function[result].block == block {
                    let vector = self.vector(result)?;
                    kept.current = self.blend(mask, vector, kept.param);
                }
            }
        }
        for (from, target, mask) in edges {
            match exits.iter().position(|&exit| exit == (from, target)) {
                Some(index) => carried[1 + index].current = self.binary(Binary::Or, carried[1 + index].param, mask?),
                None => carried[0].current = mask?,
            }
        }
        let mut nexts = self.loop_arguments(header, region.only_latch(inner)?)?;
        nexts.extend(carried.iter().map(|kept| kept.current));
        let is_over = self.nowhere(ACTIVE, carried[0].current, none);
        let share = self.function[region.graph.preheader(inner)].frequency / self.function[header].frequency;
        let (done, again) = self.function.append_branch(self.block, is_over, share.min(0.5));
        self.function.append_jump(again, top, &nexts);
        self.block = done;
        outer_edges
            .extend(exits.iter().zip(&carried[1..]).map(|(&(from, target), kept)| (from, target, Some(kept.current))));
        self.values.extend(
            results
                .iter()
                .zip(&carried[1 + exits.len()..])
                .map(|(&result, kept)| (result, Lowered::Vector(kept.current))),
        );
        Some(())
    }

    /// The values of an inner loop that are used after it.
    fn results_of(&self, inner: Loop) -> Vec<Value> {
        let (function, graph) = (&*self.function, self.region.graph);
        let users = self.region.values(function).filter(|&user| graph.is_invariant(function, inner, user));
        let mut results: Vec<Value> = users
            .flat_map(|user| function[user].args.iter().copied())
            .filter(|&used| !graph.is_invariant(function, inner, used))
            .collect();
        results.sort_unstable();
        results.dedup();
        results
    }
}
