//! Keeps a round from reordering two accesses to one place, of which one is a store.
//!
//! Where a store goes to consecutive elements, the distance to each other access that may overlap it must lie outside a
//! window, unless the arrays differ. That is checked before the vector loop if the distance never changes, and otherwise
//! by each round. Any other store needs an array of its own, or places that no other lane touches.

use craton_ir::{Access, Alias, Args, Binary, Cond, Condition, Op, Range, Type, Unary, Value};

use super::emitter::Emitter;

#[derive(Clone, Copy)]
pub struct Hazard {
    store: Value,
    other: Value,
    /// With none, the two must be in different arrays.
    window: Option<Window>,
}

/// The position of `other` less that of `store`, in the first iteration, must not be one of the `count` numbers from `low`.
#[derive(Clone, Copy)]
struct Window {
    low: i64,
    count: i64,
    /// Positions are `Long` offsets in bytes, not `Int` indices.
    is_in_bytes: bool,
}

/// Gives the value of one of the loop's parameters, at some iteration.
type ParamValue<'f, 'e> = &'f dyn Fn(&Emitter<'e>, Value) -> Option<Value>;

fn have_one_layout(a: Access, b: Access) -> bool {
    (a.alias, a.offset, a.scale, a.bytes()) == (b.alias, b.offset, b.scale, b.bytes())
}

impl<'e> Emitter<'e> {
    /// The limit of the vector loop, or one that ends it at once if invariant accesses overlap.
    pub fn limit_unless_overlapping(&mut self, cond: Cond, mut limit: Value) -> Option<Value> {
        let (ty, full) = (self.function[limit].ty, Range::full(self.function[limit].ty));
        let never = self.function.integer(ty, if cond == Cond::Lt { full.min } else { full.max });
        for hazard in self.find_hazards()? {
            let base = self.base_of(hazard.other);
            match self.is_always_clear(hazard) {
                Some(Condition { cond, a, b }) => limit = self.emit(Op::Select(cond), ty, &[a, b, limit, never]),
                None if hazard.window.is_none() && self.function[base].op == Op::Param => return None,
                None if matches!(self.function[hazard.other].op, Op::Load(_)) => self.hazards.push(hazard),
                None => return None,
            }
        }
        Some(limit)
    }

    fn base_of(&self, access: Value) -> Value {
        self.function.origin(self.function[access].args[0])
    }

    /// The condition for all rounds, if the hazard does not change from one to the next.
    fn is_always_clear(&mut self, hazard: Hazard) -> Option<Condition> {
        let base = self.base_of(hazard.other);
        (self.function[base].ty != Type::Reference || self.region.is_invariant(self.function, base)).then_some(())?;
        let Some(window) = hazard.window else {
            return Some(Condition::new(Cond::Ne, base, self.base_of(hazard.store)));
        };
        self.is_consecutive(hazard.other).then_some(())?;
        let at_start: ParamValue<'_, 'e> = &|emitter, param| Some(emitter.firsts[&param]);
        let position = self.position(hazard.other, window, &mut |emitter, value| emitter.recompute(value, at_start))?;
        self.is_clear(hazard.store, window, [base, position], at_start)
    }

    fn find_hazards(&mut self) -> Option<Vec<Hazard>> {
        let function = &*self.function;
        let accesses: Vec<(Value, Access)> =
            self.region.values(function).filter_map(|value| Some((value, function[value].op.access()?))).collect();
        let is_store: Vec<bool> = accesses.iter().map(|access| matches!(function[access.0].op, Op::Store(_))).collect();
        for written in self.region.postponed.iter().filter_map(|&store| function[store].op.access()) {
            accesses.iter().all(|other| !other.1.alias.overlaps(written.alias)).then_some(())?;
        }
        let mut hazards = Vec::new();
        for (position, &(store, written)) in accesses.iter().enumerate().filter(|it| is_store[it.0]) {
            for (other_position, &(other, access)) in accesses.iter().enumerate() {
                if access.alias.overlaps(written.alias) && !(is_store[other_position] && other_position <= position) {
                    (access.alias == written.alias && access.alias != Alias::Any).then_some(())?;
                    hazards
                        .extend(self.hazard_between([(store, written), (other, access)], other_position < position)?);
                }
            }
        }
        Some(hazards)
    }

    /// `None` if no check would help, and `Some(None)` if none is needed.
    fn hazard_between(&mut self, pair: [(Value, Access); 2], is_other_first: bool) -> Option<Option<Hazard>> {
        let [(store, written), (other, access)] = pair;
        let function = &*self.function;
        let (base, is_alike) = (self.base_of(store), have_one_layout(written, access));
        let is_same_base = base == self.base_of(other);
        let indices = [store, other].map(|value| function[value].index());
        let is_own_array = matches!(written.alias, Alias::Element(_)) && self.region.is_invariant(function, base);
        let apart = (is_own_array && !is_same_base).then_some(Some(Hazard { store, other, window: None }));
        // The store of an inner loop is made only after it.
        let inner = [store, other].map(|value| self.region.inner_loop(function[value].block));
        if inner[0].is_some() && inner[0] == inner[1] {
            return apart;
        }
        let distance = match indices.map(|index| index.map(|index| function.split_constant(index))) {
            [None, None] => Some(0),
            [Some(stored), Some(loaded)] if stored.0 == loaded.0 => loaded.1.checked_sub(stored.1),
            _ => None,
        };
        let distance = distance.filter(|_| is_alike);
        if !self.is_consecutive(store) {
            let step = self.step_of(store).map_or(0, i64::saturating_abs);
            let reach = distance.and_then(|distance| distance.checked_abs()?.checked_mul(1 << written.scale));
            // Both lie within what one iteration steps over.
            if is_same_base && reach.is_some_and(|reach| reach <= step - written.bytes()) {
                return Some(None);
            }
            if is_same_base
                && is_alike
                && self.step_of(store).is_none()
                && indices == [None, None]
                && matches!(written.alias, Alias::Field(_))
            {
                self.needs_distinct_objects.push(store);
                return Some(None);
            }
            return apart;
        }

        let is_uniform_load = matches!(function[other].op, Op::Load(_)) && self.step_of(other) == Some(0);
        let is_in_step = self.is_consecutive(other) && access.bytes() == written.bytes();
        let is_native = function[base].ty == Type::Long && function[self.base_of(other)].ty == Type::Long;
        if !(is_uniform_load || is_in_step) || !(is_own_array || is_native) {
            return apart;
        }
        if is_in_step && distance == Some(0) && (is_same_base || !is_native) {
            return Some(None);
        }
        let others = i64::from(self.lanes) - 1;
        let (low, count) = match is_uniform_load {
            true => (if self.direction > 0 { 0 } else { -others }, others + 1),
            false if is_other_first == (self.direction > 0) => (-others, others),
            false => (1, others),
        };
        let are_elements = is_alike
            && !is_native
            && 1 << written.scale == written.bytes()
            && indices.iter().all(|index| index.is_some_and(|index| function[index].ty == Type::Int));
        let window = match are_elements {
            true if is_same_base && distance.is_some_and(|distance| (low..low + count).contains(&distance)) => {
                return None;
            }
            true => Window { low, count, is_in_bytes: false },
            false => {
                let reach = access.bytes() - 1;
                Window { low: low * written.bytes() - reach, count: count * written.bytes() + reach, is_in_bytes: true }
            }
        };
        Some(Some(Hazard { store, other, window: Some(window) }))
    }

    /// Before the load is made.
    pub fn check_hazards(&mut self, load: Value) -> Option<()> {
        for hazard in self.hazards.clone().into_iter().filter(|hazard| hazard.other == load) {
            let Some(window) = hazard.window else { continue };
            let base = self.scalar(self.function[load].args[0])?;
            let position = self.position(load, window, &mut |emitter, value| emitter.scalar(value))?;
            let is_clear =
                self.is_clear(hazard.store, window, [base, position], &|emitter, param| emitter.scalar(param))?;
            self.check(is_clear)?;
        }
        Some(())
    }

    /// Once a reference has been loaded: it must not be an array that a store needs for itself.
    pub fn check_array(&mut self, array: Value) -> Option<()> {
        for hazard in self.hazards.clone() {
            if hazard.window.is_none() && self.base_of(hazard.other) == array {
                let differs = Condition::new(Cond::Ne, array, self.base_of(hazard.store));
                match self.uniform(array) {
                    Some(a) => self.check(Condition { a, ..differs })?,
                    None => self.check_each(differs)?,
                }
            }
        }
        Some(())
    }

    /// Of an access, in the unit of the window. `operand` gives the values of its base and index.
    fn position(
        &mut self,
        value: Value,
        window: Window,
        operand: &mut dyn FnMut(&mut Self, Value) -> Option<Value>,
    ) -> Option<Value> {
        let inst = self.function[value].clone();
        if !window.is_in_bytes {
            return operand(self, inst.index()?);
        }
        let access = inst.op.access()?;
        let mut position = self.function.long(access.offset.into());
        if let Some(index) = inst.index() {
            let mut index = operand(self, index)?;
            if self.function[index].ty == Type::Int {
                index = self.emit(Op::Unary(Unary::Convert), Type::Long, &[index]);
            }
            let bytes = self.binary_with(Binary::Shl, index, access.scale.into());
            position = self.binary(Binary::Add, bytes, position);
        }
        if self.function[inst.args[0]].ty == Type::Long {
            let address = operand(self, inst.args[0])?;
            position = self.binary(Binary::Add, address, position);
        }
        Some(position)
    }

    fn is_clear(
        &mut self,
        store: Value,
        window: Window,
        other: [Value; 2],
        of_param: ParamValue<'_, 'e>,
    ) -> Option<Condition> {
        let [base, position] = other;
        let stored_position = self.position(store, window, &mut |emitter, value| emitter.recompute(value, of_param))?;
        let shifted = self.binary_with(Binary::Add, position, -window.low);
        let distance = self.binary(Binary::Sub, shifted, stored_position);
        let ty = self.function[distance].ty;
        let mut count = self.function.integer(ty, window.count);
        if self.function[base].ty == Type::Reference {
            let operands = [base, self.base_of(store), count, self.function.zero(ty)];
            count = self.emit(Op::Select(Cond::Eq), ty, &operands);
        }
        Some(Condition::new(Cond::AboveEq, distance, count))
    }

    /// For a value that is arithmetic on invariants and the loop's parameters.
    fn recompute(&mut self, value: Value, of_param: ParamValue<'_, 'e>) -> Option<Value> {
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
