//! Checks from the code of a vector loop that its rounds keep the order of the accesses to each place.
//!
//! A round makes each access for all its iterations before it makes the next. That matters only if two accesses are to
//! one object, and the distance between them lies in a window. The checker assumes just that, and has to find a branch
//! on the way to the accesses that cannot then be passed.

use craton_ir::{Access, Binary, Cond, Condition, Loop, Op, Order, Rounds, Type, Value, Writes};

use crate::Verdict;
use crate::conditions::always;
use crate::induction::{position, step_of};
use crate::intervals::{Interval, between};
use crate::linear::{Linear, Reading};
use crate::subject::Subject;

/// The iterations of a round for which an instruction accesses memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    /// Each has its own element of a vector.
    Consecutive,
    Only(usize),
    /// All have the same place.
    Shared,
}

struct Touch {
    value: Value,
    access: Access,
    extent: Extent,
    /// In bytes, within the object or in native memory.
    position: Option<Linear>,
}

/// Two accesses are to one object, and `distance` lies in `window`.
struct Conflict {
    bases: [Value; 2],
    distance: Option<Linear>,
    window: Interval,
    /// Of an index, in bytes.
    unit: i128,
}

pub struct Round<'a> {
    pub subject: &'a Subject<'a>,
    pub record: &'a Rounds,
    pub this: Loop,
    /// The first lane has the first iteration.
    pub rises: bool,
}

impl Round<'_> {
    /// An error completes the sentence "a round ...".
    pub fn check(&self) -> Verdict {
        self.check_sums()?;
        let touches = self.touches()?;
        let writes = |touch: &Touch| self.subject.function[touch.value].op.writes() != Writes::Nothing;
        for (count, later) in touches.iter().enumerate() {
            for earlier in &touches[..count] {
                let may_conflict =
                    (writes(earlier) || writes(later)) && earlier.access.alias.overlaps(later.access.alias);
                if may_conflict && !self.keeps_order(earlier, later) {
                    return Err(format!("may reorder {} and {}", earlier.value, later.value));
                }
            }
        }
        Ok(())
    }

    fn check_sums(&self) -> Verdict {
        let function = self.subject.function;
        let latches = self.subject.ways_into(self.record.header).map_or(&[][..], |ways| ways.1);
        let mut carried = latches.iter().flat_map(|&latch| &function[function.terminator(latch)].args);
        let rounds_off = |&next: &Value| {
            let is_inexact = matches!(function[next].op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) | Op::Fma);
            is_inexact && function[next].ty.lanes().is_some() && function[next].ty.scalar().is_float()
        };
        if carried.any(rounds_off) { Err("reorders floating-point operations".into()) } else { Ok(()) }
    }

    /// In the order in which the round makes them.
    fn touches(&self) -> Result<Vec<Touch>, String> {
        let (function, loops) = (self.subject.function, self.subject.loops());
        let (mut touches, mut has_stored, mut scalar_stores) = (Vec::new(), false, 0);
        for &block in loops.blocks(self.this) {
            for &value in &function[block].insts {
                let (inst, writes) = (&function[value], function[value].op.writes() != Writes::Nothing);
                let is_plain_store = inst.op.access().is_some() && loops.innermost(block) == Some(self.this);
                if inst.state.is_some() || writes && !is_plain_store {
                    return Err(format!("holds {value}, which may leave it or have an effect"));
                }
                has_stored |= writes;
                // The other loads are polls.
                let Some(access) = inst.op.access().filter(|access| writes || access.order == Order::Plain) else {
                    continue;
                };
                let iteration = || {
                    self.record.loads_by_iteration.iter().find_map(|loads| loads.iter().position(|&load| load == value))
                };
                let extent = match (function.is_vector_inst(inst), writes) {
                    (true, _) => Extent::Consecutive,
                    (false, false) => iteration().map_or(Extent::Shared, Extent::Only),
                    (false, true) => {
                        scalar_stores += 1;
                        Extent::Only((scalar_stores - 1) % self.record.iterations as usize)
                    }
                };
                touches.push(Touch { value, access, extent, position: self.position(value, access) });
            }
            if has_stored && function.successors(block).any(|successor| !loops.contains(self.this, successor)) {
                return Err("may be given up after it has stored".into());
            }
        }
        Ok(touches)
    }

    /// By the number of the round. An extension counts as exact, as the index of an access does not wrap around.
    fn linear(&self, value: Value) -> Option<Linear> {
        let (subject, function, header) = (self.subject, self.subject.function, self.record.header);
        let counter = |param: Value| {
            (function[param].block == header && matches!(function[param].op, Op::Param)).then_some(())?;
            let step = function.as_integer(step_of(subject, self.this, param)?)?;
            let first = self.linear(function.incoming(subject.ways_into(header)?.0, position(subject, param)?))?;
            Some(Linear { start: first.start, slope: i128::from(step).into() })
        };
        Linear::of(subject, value, Type::Int.bits(), &mut |value| counter(value).map_or(Reading::Plain, Reading::As))
    }

    fn position(&self, value: Value, access: Access) -> Option<Linear> {
        let (function, inst) = (self.subject.function, &self.subject.function[value]);
        let address = Some(inst.args[0]).filter(|&base| function[base].ty.is_integer());
        let parts = [(address, 1), (inst.index(), 1 << access.scale)].into_iter();
        let mut parts = parts.filter_map(|(part, factor)| Some((part?, factor)));
        parts.try_fold(Linear::fixed(i128::from(access.offset)), |sum, (part, factor)| {
            Some(sum.plus(&self.linear(part)?, factor))
        })
    }

    fn keeps_order(&self, earlier: &Touch, later: &Touch) -> bool {
        let (subject, function) = (self.subject, self.subject.function);
        let bytes = |touch: &Touch| {
            i128::from(touch.access.bytes())
                * if touch.extent == Extent::Consecutive { self.record.iterations.into() } else { 1 }
        };
        let overlapping = between(1 - bytes(later), bytes(earlier) - 1);
        // Where `earlier` touches for a later iteration what `later` touches for an earlier one.
        let mut window = match (earlier.extent, later.extent) {
            (Extent::Only(first), Extent::Only(second)) if first <= second => return true,
            (Extent::Consecutive, Extent::Consecutive) if bytes(earlier) == bytes(later) => match self.rises {
                true => between(1, overlapping.high),
                false => between(overlapping.low, -1),
            },
            _ => overlapping,
        };
        let bases = [earlier, later].map(|touch| function.origin(function[touch.value].args[0]));
        let is_comparable = function[bases[0]].ty == function[bases[1]].ty;
        let positions = later.position.clone().zip(earlier.position.as_ref()).filter(|_| is_comparable);
        let distance = positions.map(|(to, from)| to.plus(from, -1));
        if let Some(constant) =
            distance.as_ref().and_then(|distance| distance.excess_over(&Linear::fixed(0), u64::BITS))
        {
            window = window.meet(between(constant, constant));
        }
        let conflict = Conflict { bases, distance, window, unit: 1 << later.access.scale };
        // An access in an inner loop needs its own check each time.
        let is_inner = subject.loops().innermost(function[earlier.value].block) != Some(self.this);
        let place = subject.place_of(if is_inner { earlier.value } else { later.value });
        let branches =
            || std::iter::successors(place.map(|place| place.block), |&block| subject.cfg().dominator(block));
        let conditions = || {
            let inside = branches().take_while(|&block| block != self.record.header);
            inside.filter_map(|block| subject.entry_condition(block))
        };
        // Comparing references is quick, and often enough.
        window.is_empty()
            || [true, false].into_iter().any(|references| {
                let mut chosen = conditions().filter(|known| (function[known.a].ty == Type::Reference) == references);
                chosen.any(|known| self.holds(&conflict, known.negated()))
            })
    }

    /// Whenever there is the conflict.
    fn holds(&self, conflict: &Conflict, Condition { cond, a, b }: Condition) -> bool {
        let function = self.subject.function;
        let is_base = |[a, b]: [Value; 2]| [a, b].map(|value| function.origin(value)) == conflict.bases;
        match function[a].ty {
            Type::Reference => cond == Cond::Eq && (is_base([a, b]) || is_base([b, a])),
            ty => ty.is_integer() && always(cond, ty, self.interval(conflict, a), self.interval(conflict, b)),
        }
    }

    fn interval(&self, conflict: &Conflict, value: Value) -> Interval {
        let inst = &self.subject.function[value];
        let (Op::Select(_), Some(condition)) = (inst.op, inst.condition()) else {
            return self.by_distance(conflict, value).unwrap_or_else(|| self.subject.interval(value));
        };
        let choice = |index: usize| self.interval(conflict, inst.args[index]);
        match [true, false].into_iter().find(|&outcome| self.holds(conflict, condition.with_outcome(outcome))) {
            Some(true) => choice(2),
            Some(false) => choice(3),
            None => choice(2).join(choice(3)),
        }
    }

    /// For a value that is the distance or its negation, plus a constant. An `int` counts indices, and a `long` bytes.
    fn by_distance(&self, conflict: &Conflict, value: Value) -> Option<Interval> {
        let (ty, distance) = (self.subject.function[value].ty, conflict.distance.as_ref()?);
        let unit = if ty == Type::Int { conflict.unit } else { 1 };
        let own = Linear::fixed(0).plus(&self.linear(value)?, unit);
        [1, -1].into_iter().find_map(|sign| {
            let excess = own.excess_over(&Linear::fixed(0).plus(distance, sign), ty.bits() + unit.ilog2())?;
            let bytes = conflict.window.combine(between(sign, sign), i128::checked_mul)?.shifted(excess);
            let interval = between((bytes.low + unit - 1).div_euclid(unit), bytes.high.div_euclid(unit));
            interval.is_inside(Interval::of_type(ty)).then_some(interval)
        })
    }
}
