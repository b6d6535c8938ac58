//! Does for each lane by itself what no vector instruction can: loads and stores that are not consecutive, and all that
//! concerns references. Around an inner loop this is unroll-and-jam, with the copies of the arithmetic in one vector.
//!
//! Invariant: the values of `Lowered::Each` are in the order of the iterations, whatever that of the lanes.

use craton_ir::{Args, Binary, Cond, Condition, Inst, Lanes, Op, Type, Unary, Value, VectorOp};

use super::emitter::{Emitter, Lowered, MIN_VECTOR_BYTES, Mask};

/// How deep the arithmetic of an index is repeated for each lane, instead of taking its vector apart.
const MAX_REPEATED: u32 = 4;

/// Where a round may work lane by lane. Each lane needs its own registers for that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    Nowhere,
    OutsideInnerLoops,
    Anywhere,
}

impl Emitter<'_> {
    fn allow_spreading(&mut self, mask: Mask) -> Option<()> {
        mask.is_none().then_some(())?;
        let needed = if self.inner_loop.is_some() { Spread::Anywhere } else { Spread::OutsideInnerLoops };
        self.needed_spread = self.needed_spread.max(needed);
        (needed <= self.plan.spread).then_some(())
    }

    /// A load, once for each lane.
    pub fn spread(&mut self, inst: &Inst, mask: Mask) -> Option<Lowered> {
        self.allow_spreading(mask)?;
        let results = self.repeat(inst, MAX_REPEATED)?;
        self.scalars.push(results);
        Some(Lowered::Each(self.scalars.len() - 1))
    }

    pub fn scatter(&mut self, store: Value, stored: Value, mask: Mask) -> Option<()> {
        self.allow_spreading(mask)?;
        let inst = self.function[store].clone();
        let mut operands = inst.args.clone();
        *operands.last_mut()? = stored;
        let rows = self.operands_by_lane(&operands, MAX_REPEATED)?;
        if self.needs_distinct_objects.contains(&store) {
            for (lane, row) in rows.iter().enumerate() {
                rows[..lane].iter().try_for_each(|other| self.check(Condition::new(Cond::Ne, row[0], other[0])))?;
            }
        }
        self.waiting_stores.extend(rows.into_iter().map(|row| (inst.op, row)));
        Some(())
    }

    /// Gives up unless the condition holds in each lane.
    pub fn check_each(&mut self, Condition { cond, a, b }: Condition) -> Option<()> {
        let rows = self.operands_by_lane(&[a, b], MAX_REPEATED)?;
        rows.into_iter().try_for_each(|row| self.check(Condition::new(cond, row[0], row[1])))
    }

    fn repeat(&mut self, inst: &Inst, depth: u32) -> Option<Vec<Value>> {
        let rows = self.operands_by_lane(&inst.args, depth)?;
        Some(rows.into_iter().map(|row| self.emit(inst.op, inst.ty, &row)).collect())
    }

    fn operands_by_lane(&mut self, operands: &[Value], depth: u32) -> Option<Vec<Args>> {
        let columns: Vec<Vec<Value>> =
            operands.iter().map(|&operand| self.each(operand, depth)).collect::<Option<_>>()?;
        Some((0..self.lanes as usize).map(|lane| columns.iter().map(|column| column[lane]).collect()).collect())
    }

    fn each(&mut self, value: Value, depth: u32) -> Option<Vec<Value>> {
        let (inst, iterations) = (self.function[value].clone(), 0..i64::from(self.lanes));
        Some(match self.lowered(value) {
            Lowered::Each(index) => self.scalars[index].clone(),
            Lowered::Scalar(same, 0) => vec![same; self.lanes as usize],
            Lowered::Scalar(first, stride) => {
                iterations.map(|count| self.binary_with(Binary::Add, first, stride.wrapping_mul(count))).collect()
            }
            Lowered::Vector(_) if self.is_cheap_to_repeat(value, depth) => self.repeat(&inst, depth - 1)?,
            Lowered::Vector(_) => {
                let (vector, last) = (self.vector(value)?, iterations.end - 1);
                let extract = |count: i64| {
                    let lane = if self.direction > 0 { count } else { last - count };
                    self.emit(Op::Vector(VectorOp::Extract(lane as u8)), inst.ty, &[vector])
                };
                iterations.map(extract).collect()
            }
        })
    }

    /// Whether a vector is simple arithmetic on values that are at hand as scalars. Once an inner loop has been left,
    /// its scalars no longer tell what each lane had.
    fn is_cheap_to_repeat(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        let is_at_hand = |&operand: &Value| {
            self.function[operand].ty.is_integer()
                && (!matches!(self.lowered(operand), Lowered::Vector(_)) || self.is_cheap_to_repeat(operand, depth - 1))
        };
        let is_current = |inner| self.inner_loop.is_some_and(|current| current.0 == inner);
        depth > 0
            && self.region.inner_loop(inst.block).is_none_or(is_current)
            && matches!(
                inst.op,
                Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl) | Op::Unary(Unary::Convert)
            )
            && inst.ty.is_integer()
            && inst.args.iter().all(is_at_hand)
    }

    /// The vector of a `Lowered::Each`.
    pub fn pack(&mut self, index: usize) -> Option<Value> {
        let mut scalars = self.scalars[index].clone();
        if self.direction < 0 {
            scalars.reverse();
        }
        let element = self.vector_type(self.function[scalars[0]].ty).lanes()?.element;
        Some(self.pack_lanes(&scalars, Lanes { element, count: self.lanes as u8 }))
    }

    fn pack_lanes(&mut self, scalars: &[Value], lanes: Lanes) -> Value {
        let ty = Type::Vector(lanes);
        if lanes.bytes() > MIN_VECTOR_BYTES {
            let halves = <[_; 2]>::from(scalars.split_at(scalars.len() / 2));
            let halves = halves.map(|half| self.pack_lanes(half, Lanes { count: lanes.count / 2, ..lanes }));
            return self.emit(Op::Vector(VectorOp::Join), ty, &halves);
        }
        let first = self.emit(Op::Vector(VectorOp::Splat), ty, &[scalars[0]]);
        let insert = |vector, (lane, &scalar)| self.emit(Op::Vector(VectorOp::Insert(lane)), ty, &[vector, scalar]);
        (1..).zip(&scalars[1..]).fold(first, insert)
    }
}
