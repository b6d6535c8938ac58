//! Keeps a round from reordering two accesses to one element, of which one is a store.
//!
//! Stores go to consecutive elements of invariant arrays. For each other access that may overlap one, the distance
//! between their indices must lie outside a window, unless the arrays differ. That is checked before the vector loop
//! if the distance never changes, and otherwise by each round.

use craton_ir::{Access, Alias, Args, Binary, Cond, Condition, Op, Range, Type, Value};

use super::emitter::Emitter;

#[derive(Clone, Copy)]
pub struct Hazard {
    store: Value,
    other: Value,
    /// The index of `other` less that of `store`, in the first iteration, must not be one of the `count` numbers from `low`.
    low: i64,
    count: i64,
}

impl Emitter<'_> {
    /// The limit of the vector loop, or one that ends it at once if invariant accesses overlap.
    pub fn limit_unless_overlapping(&mut self, cond: Cond, mut limit: Value) -> Option<Value> {
        let (ty, full) = (self.function[limit].ty, Range::full(self.function[limit].ty));
        let never = self.function.integer(ty, if cond == Cond::Lt { full.min } else { full.max });
        for hazard in self.find_hazards()? {
            let inst = self.function[hazard.other].clone();
            let is_steady = self.region.is_invariant(self.function, inst.args[0])
                && self.shapes.own_stride(inst.args[1]) != Some(0);
            match self.at_start(inst.args[1]).filter(|_| is_steady) {
                Some(index) => {
                    let stored_index = self.at_start(self.function[hazard.store].args[1])?;
                    let Condition { cond, a, b } = self.is_clear(hazard, inst.args[0], index, stored_index);
                    limit = self.emit(Op::Select(cond), ty, &[a, b, limit, never]);
                }
                None if matches!(inst.op, Op::Load(_)) => self.hazards.push(hazard),
                None => return None,
            }
        }
        Some(limit)
    }

    fn find_hazards(&self) -> Option<Vec<Hazard>> {
        let function = &*self.function;
        let access_of = |value: Value| match function[value].op {
            Op::Load(access) | Op::Store(access) => Some((value, access)),
            _ => None,
        };
        let accesses: Vec<(Value, Access)> = self.region.values(function).filter_map(access_of).collect();
        let is_store = |value: Value| matches!(function[value].op, Op::Store(_));
        let mut hazards = Vec::new();
        for (position, &(store, written)) in accesses.iter().enumerate().filter(|(_, access)| is_store(access.0)) {
            let is_simple = matches!(written.alias, Alias::Element(_))
                && self.region.is_invariant(function, function[store].args[0])
                && self.region.inner_loop(function[store].block).is_none();
            is_simple.then_some(())?;
            for (other_position, &(other, access)) in accesses.iter().enumerate() {
                if !access.alias.overlaps(written.alias) || is_store(other) && other_position <= position {
                    continue;
                }
                let indices = [function[store].index()?, function[other].index()?];
                let is_alike = (access.alias, access.offset, access.scale, access.bytes())
                    == (written.alias, written.offset, written.scale, written.bytes());
                (is_alike && indices.iter().all(|&index| function[index].ty == Type::Int)).then_some(())?;
                let others = i64::from(self.lanes) - 1;
                let (low, count) = match self.shapes.own_stride(indices[1])? {
                    0 => (if self.direction > 0 { 0 } else { -others }, others + 1),
                    _ if indices[0] == indices[1] => continue,
                    _ if (other_position < position) == (self.direction > 0) => (-others, others),
                    _ => (1, others),
                };
                let [(stored_variable, stored_offset), (variable, offset)] =
                    indices.map(|index| function.split_constant(index));
                let is_same_array =
                    function.origin(function[store].args[0]) == function.origin(function[other].args[0]);
                if is_same_array
                    && variable == stored_variable
                    && (low..low + count).contains(&(offset - stored_offset))
                {
                    return None;
                }
                hazards.push(Hazard { store, other, low, count });
            }
        }
        Some(hazards)
    }

    /// Before the load is made.
    pub fn check_hazards(&mut self, load: Value) -> Option<()> {
        for hazard in self.hazards.clone().into_iter().filter(|hazard| hazard.other == load) {
            let (base, index) = (self.uniform(self.function[load].args[0])?, self.scalar(self.function[load].args[1])?);
            let stored_index =
                self.recompute(self.function[hazard.store].args[1], &|emitter, param| emitter.scalar(param))?;
            let is_clear = self.is_clear(hazard, base, index, stored_index);
            self.check(is_clear)?;
        }
        Some(())
    }

    fn is_clear(&mut self, hazard: Hazard, base: Value, index: Value, stored_index: Value) -> Condition {
        let shifted = self.binary_with(Binary::Add, index, -hazard.low);
        let distance = self.binary(Binary::Sub, shifted, stored_index);
        let operands =
            [base, self.function[hazard.store].args[0], self.function.int(hazard.count as i32), self.function.int(0)];
        Condition::new(Cond::AboveEq, distance, self.emit(Op::Select(Cond::Eq), Type::Int, &operands))
    }

    /// The value in the first iteration of the first round.
    fn at_start(&mut self, value: Value) -> Option<Value> {
        self.recompute(value, &|emitter, param| Some(emitter.firsts[&param]))
    }

    /// For a value that is arithmetic on invariants and the loop's parameters.
    fn recompute(&mut self, value: Value, of_param: &dyn Fn(&Self, Value) -> Option<Value>) -> Option<Value> {
        let inst = self.function[value].clone();
        match inst.op {
            _ if self.region.is_invariant(self.function, value) => Some(value),
            Op::Param if inst.block == self.region.header() => of_param(self, value),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl) | Op::Unary(_) => {
                let operands: Args =
                    inst.args.iter().map(|&operand| self.recompute(operand, of_param)).collect::<Option<_>>()?;
                Some(self.emit(inst.op, inst.ty, &operands))
            }
            _ => None,
        }
    }
}
