//! Finds the direction and range of each loop counter, and removes the guards and branches that the prover decides.
//!
//! Invariant: a guard becomes an anchor in its own place, so what depends on it stays below all the facts of its
//! proof. The range of a counter includes the whole stamp of its first value, so it holds for a peeled copy too.

use craton_ir::{Binary, Block, Cond, Condition, Function, Inst, Justification, Loop, Op, Range, Type, Value, ranges};

use crate::prover::{Place, Prover, Trend};
use crate::{Graph, tidy};

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let mut prover = Prover::new(function, graph);
    for this in graph.loops.all.keys().rev() {
        for index in 0..function[graph.header(this)].params.len() {
            study_counter(function, graph, &mut prover, this, index);
        }
    }
    let (mut guards, mut branches, mut naturals) = (Vec::new(), Vec::new(), Vec::new());
    for &block in &graph.cfg.order {
        for (index, &value) in function[block].insts.iter().enumerate() {
            let (inst, place) = (&function[value], Place { block, index });
            match (inst.op, inst.condition()) {
                (Op::Guard(..), Some(condition)) if prover.holds(condition, place) => guards.push(value),
                (Op::Branch(_), Some(condition)) => {
                    branches.extend(
                        [true, false]
                            .iter()
                            .position(|&holds| prover.holds(condition.with_outcome(holds), place))
                            .map(|side| (block, side)),
                    );
                }
                (Op::Binary(Binary::Div | Binary::Rem), _) if is_natural_here(function, &prover, inst, place) => {
                    naturals.push(value)
                }
                _ => {}
            }
        }
    }
    let ranges = prover.ranges;
    let has_changed = !(ranges.is_empty() && guards.is_empty() && branches.is_empty() && naturals.is_empty());
    ranges.into_iter().for_each(|(param, range)| function[param].stamp = range.into());
    guards.into_iter().for_each(|guard| dissolve_guard(function, guard));
    for value in naturals {
        let (dividend, zero) = (function[value].args[0], function.zero(function[value].ty));
        record_before(function, value, Condition::new(Cond::Ge, dividend, zero));
        let op = if function[value].op == Op::Binary(Binary::Div) { Binary::UnsignedDiv } else { Binary::UnsignedRem };
        function[value].op = Op::Binary(op);
    }
    if !branches.is_empty() {
        for (block, side) in branches {
            let branch = function.terminator(block);
            let condition = function[branch].condition().expect("a branch has a condition");
            record_before(function, branch, condition.with_outcome(side == 0));
            function.keep_successor(block, side);
        }
        *graph = tidy::run(function);
    }
    has_changed
}

fn dissolve_guard(function: &mut Function, guard: Value) {
    function[guard] = Inst { block: function[guard].block, ..Inst::new(Op::Anchor, Type::Token, &[]) };
}

/// Marks for the checker the place at which a condition is known to hold.
fn record_before(function: &mut Function, user: Value, condition: Condition) {
    let block = function[user].block;
    let position = function[block].insts.iter().position(|&value| value == user).expect("it is in its block");
    let anchor = function.insert(block, position, Inst::new(Op::Anchor, Type::Token, &[]));
    function.record_removal(anchor, condition, Justification::Inequalities);
}

/// A division by a power of two whose dividend is not negative here, though its stamp does not say so.
fn is_natural_here(function: &Function, prover: &Prover<'_>, inst: &Inst, place: Place) -> bool {
    let is_shift = function.as_integer(inst.args[1]).is_some_and(|divisor| divisor > 0 && divisor.count_ones() == 1);
    is_shift && prover.range(inst.args[0], place).min >= 0
}

fn study_counter(function: &Function, graph: &Graph, prover: &mut Prover<'_>, this: Loop, index: usize) {
    let param = function[graph.header(this)].params[index];
    if !function[param].ty.is_integer() {
        return;
    }
    let first = function.incoming(graph.preheader(this), index);
    let known = |prover: &Prover<'_>, value: Value| prover.ranges.get(&value).copied().unwrap_or(function.range(value));
    // The stamps of values that derive from outer counters are not up to date yet.
    let derived = ranges::of_inst(&function[first], |operand| (function[operand].ty, known(prover, operand)));
    let start = known(prover, first).intersection(derived);
    let full = Range::full(function[param].ty);
    for rises in [true, false] {
        let mut walk = Walk { function, graph, prover, this, param, rises, budget: 24 };
        if graph.latches(this).iter().all(|&latch| walk.keeps_direction(function.incoming(latch, index), latch)) {
            prover.trends.insert(param, Trend { first, rises });
            let half_open = if rises { Range::new(start.min, full.max) } else { Range::new(full.min, start.max) };
            prover.ranges.insert(param, half_open.intersection(function.range(param)));
            break;
        }
    }
    let next =
        graph.latches(this).iter().map(|&latch| prover.range(function.incoming(latch, index), prover.end_of(latch)));
    let range = next.fold(start, Range::union).intersection(known(prover, param));
    if range == function.range(param) {
        prover.ranges.remove(&param);
    } else {
        prover.ranges.insert(param, range);
    }
}

/// Follows the next value of a parameter back to the parameter.
struct Walk<'a> {
    function: &'a Function,
    graph: &'a Graph,
    prover: &'a Prover<'a>,
    this: Loop,
    param: Value,
    rises: bool,
    budget: u32,
}

impl Walk<'_> {
    /// Whether the value, as it is at the end of the block, has not moved against the direction.
    fn keeps_direction(&mut self, value: Value, block: Block) -> bool {
        let (function, inst) = (self.function, &self.function[value]);
        if value == self.param {
            return true;
        }
        if self.budget == 0 || self.graph.is_invariant(function, self.this, value) {
            return false;
        }
        self.budget -= 1;
        match inst.op {
            Op::Binary(Binary::Add) => self.is_step(inst, 0, block) || self.is_step(inst, 1, block),
            Op::Binary(Binary::Sub) => self.is_step(inst, 0, block),
            Op::Select(_) => inst.args[2..].iter().all(|&choice| self.keeps_direction(choice, block)),
            Op::Param if !self.graph.cfg.is_loop_header(inst.block) => {
                let index =
                    function[inst.block].params.iter().position(|&param| param == value).expect("it is a parameter");
                self.graph
                    .cfg
                    .predecessors(inst.block)
                    .iter()
                    .all(|&from| self.keeps_direction(function.incoming(from, index), from))
            }
            _ => false,
        }
    }

    fn is_step(&mut self, inst: &Inst, side: usize, block: Block) -> bool {
        if !self.keeps_direction(inst.args[side], block) {
            return false;
        }
        let [base, step] = [side, 1 - side].map(|index| self.prover.range(inst.args[index], self.prover.end_of(block)));
        let Op::Binary(op) = inst.op else { return false };
        let is_forward = if self.rises == (op == Binary::Add) { step.min >= 0 } else { step.max <= 0 };
        is_forward && ranges::binary(op, inst.ty, base, step).is_some()
    }
}
