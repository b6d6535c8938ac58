//! Jumps, switches, polls and deoptimization.

use craton_abi::calls::RuntimeCall;
use craton_abi::registers::RSP;
use craton_assembler::{Alu, Cc, Label, Mem, Reg, Size};
use craton_ir::{SwitchTable, Type, Value};
use craton_layout::profile::Trap;

use super::Selector;
use crate::emitter::{Emitter, thread_field};
use crate::machine::Role;

/// A jump table may have this many entries for each run of keys that it replaces.
const TABLE_SPARSENESS: i64 = 8;
const FEWEST_RUNS_IN_TABLE: usize = 4;
/// A run with this share of the remaining executions is tested before the search.
const DOMINANT_SHARE: f32 = 0.6;

/// Consecutive keys with one successor.
#[derive(Clone, Copy)]
struct Run {
    low: i32,
    high: i32,
    successor: usize,
    probability: f32,
}

struct Switch {
    key: Reg,
    temporary: Reg,
    default: Label,
}

impl Switch {
    /// Compares the distance of the key from `low` with that of `high`, and returns the register that has the former.
    fn compare_range(&self, e: &mut Emitter, low: i32, high: i32) -> Reg {
        let distance = if low == 0 { self.key } else { self.temporary };
        if low != 0 {
            e.lea(Size::Dword, distance, Mem::at(self.key, low.wrapping_neg()));
        }
        e.alu_imm(Alu::Cmp, Size::Dword, distance, high.wrapping_sub(low));
        distance
    }

    fn try_run(&self, e: &mut Emitter, run: Run) {
        if run.low == run.high {
            e.alu_imm(Alu::Cmp, Size::Dword, self.key, run.low);
        } else {
            self.compare_range(e, run.low, run.high);
        }
        let target = e.successors[run.successor];
        e.jump_if(if run.low == run.high { Cc::Equal } else { Cc::BelowEqual }, target);
    }

    /// Returns whether the code falls through to the default.
    fn search(&self, e: &mut Emitter, runs: &[Run]) -> bool {
        if runs.len() < FEWEST_RUNS_IN_TABLE {
            let mut runs = runs.to_vec();
            runs.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            runs.into_iter().for_each(|run| self.try_run(e, run));
            return true;
        }
        let (low, high) = (runs[0].low, runs[runs.len() - 1].high);
        if i64::from(high) - i64::from(low) < TABLE_SPARSENESS * runs.len() as i64 {
            self.jump_through_table(e, runs, low, high);
            return false;
        }
        let (lower, upper) = runs.split_at(runs.len() / 2);
        let upper_half = e.label();
        e.alu_imm(Alu::Cmp, Size::Dword, self.key, upper[0].low);
        e.jump_if(Cc::GreaterEqual, upper_half);
        if self.search(e, lower) {
            e.jump(self.default);
        }
        e.bind(upper_half);
        self.search(e, upper)
    }

    fn jump_through_table(&self, e: &mut Emitter, runs: &[Run], low: i32, high: i32) {
        let mut targets = vec![self.default; high.abs_diff(low) as usize + 1];
        for run in runs {
            targets[run.low.abs_diff(low) as usize..=run.high.abs_diff(low) as usize].fill(e.successors[run.successor]);
        }
        let table = e.label();
        e.tables.push((table, targets));
        let index = self.compare_range(e, low, high);
        e.jump_if(Cc::Above, self.default);
        e.assembler.load_entry(self.temporary, index, table, e.code_symbol);
        e.jump_to(self.temporary);
    }
}

impl Selector<'_> {
    pub(super) fn jump(&mut self, args: &[Value]) {
        // Each constant gets a register of its own, which can then be that of the parameter.
        let argument = |&arg: &Value| {
            if self.f.as_constant(arg).is_some() { self.materialize(arg) } else { self.clean_register(arg) }
        };
        let arguments = args.iter().map(argument).collect();
        self.current_block().arguments = arguments;
        self.add(Role::Jump, (), |e, ()| e.continue_at(e.successors[0]));
    }

    fn runs(&self, table: SwitchTable) -> Vec<Run> {
        let edges = &self.f[self.block].successors;
        let mut runs: Vec<Run> = Vec::new();
        let mut counts = vec![0.0; edges.len()];
        for &(key, successor) in self.f.switch_tables[table].iter().filter(|case| case.1 != 0) {
            let successor = successor as usize;
            match runs.last_mut() {
                Some(run) if run.successor == successor && run.high + 1 == key => run.high = key,
                _ => {
                    runs.push(Run { low: key, high: key, successor, probability: edges[successor].probability });
                    counts[successor] += 1.0;
                }
            }
        }
        runs.iter_mut().for_each(|run| run.probability /= counts[run.successor]);
        runs
    }

    pub(super) fn switch(&mut self, table: SwitchTable, key: Value) {
        let mut runs = self.runs(table);
        let (mut first, mut remaining) = (Vec::new(), 1.0);
        while let Some(index) =
            runs.iter().position(|run| run.probability > DOMINANT_SHARE * remaining).filter(|_| first.len() < 2)
        {
            remaining -= runs[index].probability;
            first.push(runs.remove(index));
        }
        let operands = [self.clean_input(key), self.temporary(Type::Int)];
        self.add(Role::Branch, operands, move |e, [key, temporary]| {
            let switch = Switch { key, temporary, default: e.successors[0] };
            first.iter().for_each(|&run| switch.try_run(e, run));
            if switch.search(e, &runs) {
                e.continue_at(switch.default);
            }
        });
    }

    pub(super) fn poll(&mut self, value: Value) {
        self.with_state(value, None);
        self.add(Role::Effect, (), |e, ()| {
            let (wanted, back) = e.detour(|e, _| e.call_runtime(RuntimeCall::Poll, &[]));
            e.alu(Alu::Cmp, Size::Qword, RSP, thread_field!(stack_limit));
            e.jump_if(Cc::Below, wanted);
            e.bind(back);
        });
    }

    pub(super) fn deoptimize(&mut self, value: Value, trap: Option<Trap>) {
        self.with_state(value, trap);
        self.add(Role::End, (), |e, ()| e.leave_by(RuntimeCall::Deoptimize));
    }
}
