//! Translates single instructions to their form for a whole round.

use craton_ir::{
    Args, Binary, Block, Cond, Condition, Function, Inst, Lanes, Loop, Op, Range, Stamp, Type, Unary, Value, VectorOp,
    VectorUnit,
};
use craton_layout::BasicType;
use rustc_hash::FxHashMap;

use super::dependence::Hazard;
use super::region::Region;
use super::shapes::Shapes;
use super::spread::Spread;
use super::{ACTIVE, cost};

#[derive(Clone, Copy)]
pub enum Lowered {
    /// The value in the first iteration of a round, and what each iteration adds.
    Scalar(Value, i64),
    Vector(Value),
    /// A scalar for each iteration, at this index of `Emitter::scalars`.
    Each(usize),
}

/// One way to build the rounds of a loop.
#[derive(Clone, Copy)]
pub struct Plan {
    pub lanes: u32,
    /// `Byte` or `Short`, if only that much of each `Int` is computed.
    pub narrow: Option<BasicType>,
    pub spread: Spread,
}

/// A vector whose active lanes are not zero, or `None` if all are active.
pub type Mask = Option<Value>;

/// The probability with which a round gives up at one check.
const GIVING_UP: f32 = 0.0001;
pub const MIN_VECTOR_BYTES: u32 = 16;
const MAX_CHECKED_STRIDE: i64 = 1 << 10;

pub struct Emitter<'a> {
    pub function: &'a mut Function,
    pub region: &'a Region<'a>,
    pub shapes: &'a Shapes,
    pub plan: Plan,
    pub lanes: u32,
    /// 1 if the first lane has the first iteration, and -1 if the last lane has, as in a loop that counts down.
    pub direction: i64,
    /// Each round has been seen to fit within the limit of the loop, on which checks that are gone may have relied.
    pub is_within_limit: bool,
    /// The block before the vector loop, the one being filled, and the one to which a round gives up, with the number
    /// of iterations that it has done after all.
    pub setup: Block,
    pub block: Block,
    pub exit: Block,
    pub values: FxHashMap<Value, Lowered>,
    /// The loop's parameters, as they are before the first round.
    pub firsts: FxHashMap<Value, Value>,
    /// Those that each round has to check.
    pub hazards: Vec<Hazard>,
    /// The stores that go to a field of another object in each lane, which the round has to check.
    pub needs_distinct_objects: Vec<Value>,
    pub scalars: Vec<Vec<Value>>,
    pub waiting_stores: Vec<(Op, Args)>,
    pub has_stored: bool,
    /// The inner loop that is being built, with the block before it and its first block.
    pub inner_loop: Option<(Loop, [Block; 2])>,
    pub is_supported: bool,
    pub needed_spread: Spread,
    /// The frequency of the original of the block, and the sum of what has been emitted, weighted by that.
    pub frequency: f32,
    pub cost: f32,
    unit: VectorUnit,
    /// Blocks from this one on belong to the vector code.
    first_block: Block,
}

impl<'a> Emitter<'a> {
    pub fn new(
        function: &'a mut Function,
        region: &'a Region<'a>,
        shapes: &'a Shapes,
        unit: VectorUnit,
        plan: Plan,
    ) -> Emitter<'a> {
        let exit = function.add_block();
        function.add_param(exit, Type::Int, Stamp::Any);
        let (values, firsts, hazards) = Default::default();
        Emitter {
            function,
            region,
            shapes,
            plan,
            lanes: plan.lanes,
            direction: 1,
            is_within_limit: true,
            setup: exit,
            block: exit,
            exit,
            values,
            firsts,
            hazards,
            needs_distinct_objects: Vec::new(),
            scalars: Vec::new(),
            waiting_stores: Vec::new(),
            has_stored: false,
            inner_loop: None,
            is_supported: true,
            needed_spread: Spread::Nowhere,
            frequency: 0.0,
            cost: 0.0,
            unit,
            first_block: exit,
        }
    }

    pub fn vector_type(&self, ty: Type) -> Type {
        let element = match ty {
            Type::Long => BasicType::Long,
            Type::Float => BasicType::Float,
            Type::Double => BasicType::Double,
            _ => BasicType::Int,
        };
        Type::Vector(Lanes { element, count: self.lanes as u8 })
    }

    pub fn supports(&self, op: Op, ty: Type, args: &[Value]) -> bool {
        let types: Vec<Type> = args.iter().map(|&operand| self.function[operand].ty).collect();
        let sizes = || types.iter().chain([&ty]).filter_map(|ty| ty.lanes()).map(Lanes::bytes);
        sizes().next().is_none()
            || sizes().all(|bytes| (MIN_VECTOR_BYTES..=self.unit.bytes).contains(&bytes))
                && (self.unit.supports)(&Inst::new(op, ty, args), &types)
    }

    /// Appends an instruction. If it is pure and harmless, it goes before the loops in which it does not change.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let inst = Inst::new(op, ty, args);
        self.is_supported = self.is_supported && self.supports(op, ty, args);
        let is_early = |&operand: &Value| {
            let block = self.function[operand].block;
            block < self.first_block || block == self.setup || self.firsts.values().any(|&first| first == operand)
        };
        let is_harmless = match op {
            Op::Binary(op) => !op.is_division() || ty.scalar().is_float(),
            _ => op.is_pure() && matches!(op, Op::Unary(_) | Op::Test(_) | Op::Select(_) | Op::Vector(_)),
        };
        if is_harmless && self.block != self.exit && args.iter().all(is_early) {
            return self.function.append(self.setup, inst);
        }
        match self.inner_loop {
            Some((_, [before, top]))
                if is_harmless && args.iter().all(|&operand| self.function[operand].block < top) =>
            {
                self.cost += cost::of(op) * self.function[self.region.header()].frequency;
                self.function.insert_before_terminator(before, inst)
            }
            _ => {
                self.cost += cost::of(op) * self.frequency;
                self.function.append(self.block, inst)
            }
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.function[a].ty, &[a, b])
    }

    pub fn binary_with(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let ty = self.function[a].ty;
        let b = match ty {
            _ if op.is_shift() => self.function.int(constant as i32),
            Type::Vector(_) => self.splat_integer(ty.scalar(), constant),
            _ if constant == 0 && op == Binary::Add => return a,
            _ => self.function.integer(ty, constant),
        };
        self.binary(op, a, b)
    }

    pub fn splat(&mut self, scalar: Value) -> Value {
        self.emit(Op::Vector(VectorOp::Splat), self.vector_type(self.function[scalar].ty), &[scalar])
    }

    pub fn splat_integer(&mut self, ty: Type, constant: i64) -> Value {
        let constant = self.function.integer(ty, constant);
        self.splat(constant)
    }

    pub fn in_first_lane(&mut self, first: Value, stride: i64) -> Value {
        let distance = if self.direction < 0 { stride.wrapping_mul(i64::from(self.lanes) - 1) } else { 0 };
        if distance == 0 { first } else { self.binary_with(Binary::Add, first, distance) }
    }

    /// `first`, `first + stride` and so on, by iteration.
    pub fn series(&mut self, first: Value, stride: i64) -> Value {
        let (first, stride) = (self.in_first_lane(first, stride), stride.wrapping_mul(self.direction));
        let splat = self.splat(first);
        if stride == 0 {
            return splat;
        }
        let numbers = self.emit(Op::Vector(VectorOp::LaneNumbers), self.function[splat].ty, &[]);
        let offsets = if stride == 1 { numbers } else { self.binary_with(Binary::Mul, numbers, stride) };
        self.binary(Binary::Add, splat, offsets)
    }

    pub fn lowered(&self, value: Value) -> Lowered {
        self.values.get(&value).copied().unwrap_or(Lowered::Scalar(value, 0))
    }

    /// In the first iteration, unless it has only a vector.
    pub fn scalar(&self, value: Value) -> Option<Value> {
        if let Lowered::Scalar(first, _) = self.lowered(value) { Some(first) } else { None }
    }

    /// If all lanes have the same value.
    pub fn uniform(&self, value: Value) -> Option<Value> {
        if let Lowered::Scalar(same, 0) = self.lowered(value) { Some(same) } else { None }
    }

    pub fn vector(&mut self, value: Value) -> Option<Value> {
        match self.lowered(value) {
            _ if self.function[value].ty == Type::Reference => None,
            Lowered::Scalar(first, stride) => Some(self.series(first, stride)),
            Lowered::Vector(vector) => self.plan.narrow.is_none().then_some(vector),
            Lowered::Each(index) => self.pack(index),
        }
    }

    /// The low bits of an `Int`, in lanes of bytes or shorts.
    pub fn narrow_vector(&mut self, value: Value, lanes: Lanes) -> Option<Value> {
        match self.lowered(value) {
            Lowered::Scalar(same, 0) => Some(self.emit(Op::Vector(VectorOp::Splat), Type::Vector(lanes), &[same])),
            Lowered::Vector(vector) => (self.function[vector].ty == Type::Vector(lanes)).then_some(vector),
            _ => None,
        }
    }

    /// Lanes of a mask are as wide as the widest others.
    pub fn mask_of_all(&mut self, is_active: bool) -> Value {
        self.splat_integer(if self.shapes.widest == 8 { Type::Long } else { Type::Int }, -i64::from(is_active))
    }

    /// The lanes of `mask` in which the condition holds.
    pub fn restrict(&mut self, mask: Mask, Condition { cond, a, b }: Condition) -> Option<Value> {
        cond.is_comparison().then_some(())?;
        let mask = mask.unwrap_or_else(|| self.mask_of_all(true));
        let operands = [self.vector(a)?, self.vector(b)?, mask, self.mask_of_all(false)];
        Some(self.emit(Op::Select(cond), self.function[mask].ty, &operands))
    }

    /// `active` in the lanes of the mask, and `others` elsewhere.
    pub fn blend(&mut self, mask: Mask, active: Value, others: Value) -> Value {
        let Some(mask) = mask else { return active };
        let none = self.mask_of_all(false);
        self.emit(Op::Select(ACTIVE), self.function[active].ty, &[mask, none, active, others])
    }

    /// Holds if the comparison of two vectors does in no lane.
    pub fn nowhere(&mut self, cond: Cond, a: Value, b: Value) -> Condition {
        let bits = self.emit(Op::Vector(VectorOp::LaneBits(cond)), Type::Int, &[a, b]);
        Condition::new(Cond::Eq, bits, self.function.int(0))
    }

    /// For a condition on values of the vector code.
    pub fn give_up_unless_scalar(&mut self, condition: Condition, probability: f32) -> Option<()> {
        let (holds, fails) = self.function.append_branch(self.block, condition, 1.0 - probability);
        let none = self.function.int(0);
        self.function.append_jump(fails, self.exit, &[none]);
        self.block = holds;
        self.cost += self.frequency;
        (!self.has_stored).then_some(())
    }

    pub fn check(&mut self, condition: Condition) -> Option<()> {
        self.give_up_unless_scalar(condition, GIVING_UP)
    }

    /// Gives up from the first lane on in which the condition fails.
    fn search(&mut self, Condition { cond, a, b }: Condition, probability: f32) -> Option<()> {
        let (a, b, block) = (self.vector(a)?, self.vector(b)?, self.block);
        let passes = self.nowhere(cond.negated(), a, b);
        self.give_up_unless_scalar(passes, (probability * self.lanes as f32).min(0.5))?;
        let found = self.function[block].successors[1].target;
        let unused_bits = self.function.int(self.lanes as i32 - 32);
        let mut emit =
            |op, args: &[Value]| self.function.insert_before_terminator(found, Inst::new(op, Type::Int, args));
        let first = if self.direction > 0 {
            emit(Op::Unary(Unary::TrailingZeros), &[passes.a])
        } else {
            let zeros = emit(Op::Unary(Unary::LeadingZeros), &[passes.a]);
            emit(Op::Binary(Binary::Add), &[zeros, unused_bits])
        };
        let jump = self.function.terminator(found);
        self.function[jump].args[0] = first;
        Some(())
    }

    /// For a guard or branch of the scalar loop, whose condition has to have this outcome in the lanes of the mask.
    pub fn give_up_unless(&mut self, check: Value, outcome: bool, mask: Mask) -> Option<()> {
        let condition = self.function[check].condition()?.with_outcome(outcome);
        let Condition { cond, a, b } = condition;
        match (self.lowered(a), self.uniform(b), mask) {
            (Lowered::Scalar(a, 0), Some(b), _) => self.check(Condition::new(cond, a, b)),
            (Lowered::Scalar(first, stride), Some(length), None)
                if cond == Cond::Below && stride.unsigned_abs() <= MAX_CHECKED_STRIDE as u64 =>
            {
                let length =
                    if self.function.range(b).min >= 0 { length } else { self.binary_with(Binary::Max, length, 0) };
                let last = self.binary_with(Binary::Add, first, stride * (i64::from(self.lanes) - 1));
                [first, last].into_iter().try_for_each(|index| self.check(Condition::new(cond, index, length)))
            }
            (.., None) if [a, b].iter().any(|&operand| matches!(self.lowered(operand), Lowered::Each(_))) => {
                self.check_each(condition)
            }
            (.., None) if cond.is_comparison() && self.shapes.search == Some(check) => {
                let edges = &self.function[self.function[check].block].successors;
                let is_branch = matches!(self.function[check].op, Op::Branch(_));
                self.search(
                    condition,
                    if is_branch { edges[usize::from(outcome)].probability } else { 0.0 } + GIVING_UP,
                )
            }
            (.., None) if cond.is_comparison() => {
                let (a, b) = (self.vector(a)?, self.vector(b)?);
                let passes = self.nowhere(cond.negated(), a, b);
                self.check(passes)
            }
            _ => {
                let (failing, none) = (self.restrict(mask, condition.negated())?, self.mask_of_all(false));
                let passes = self.nowhere(ACTIVE, failing, none);
                self.check(passes)
            }
        }
    }

    /// Any but a terminator.
    pub fn translate(&mut self, value: Value, mask: Mask) -> Option<()> {
        let inst = self.function[value].clone();
        let reads = matches!(inst.op, Op::Load(_) | Op::ClassOf | Op::ArrayLength);
        let lowered = match (inst.op, self.shapes.own_stride(value)) {
            // No object dies in a round, which has no safepoint.
            (Op::Anchor | Op::Checkpoint | Op::LoopHead(_) | Op::KeepAlive, _) => return Some(()),
            (Op::Guard(..), _) => return self.give_up_unless(value, true, mask),
            (Op::Store(_), _) if self.region.postponed.contains(&value) => return Some(()),
            (Op::Store(_), _) => {
                // One in an inner loop is made after it.
                return if self.inner_loop.is_some() { Some(()) } else { self.store(value, *inst.args.last()?, mask) };
            }
            (_, Some(_)) if reads && mask.is_some() && !self.is_safe_anyway(&inst) => return None,
            (Op::Binary(op), Some(_)) if op.is_division() && inst.after.is_some() && mask.is_some() => return None,
            (op, Some(stride)) => {
                let args: Args = inst.args.iter().map(|&operand| self.scalar(operand)).collect::<Option<_>>()?;
                self.prepare_load(value)?;
                if op == Op::Unary(Unary::Convert) && inst.ty == Type::Long && stride != 0 {
                    self.check_extension(inst.args[0], stride)?;
                }
                Lowered::Scalar(self.emit(op, inst.ty, &args), stride)
            }
            (Op::Load(_), None) => self.load(value, mask)?,
            (_, None) if reads => self.spread(&inst, mask)?,
            (Op::Refine, None) => self.lowered(inst.args[0]),
            (_, None) => Lowered::Vector(match self.plan.narrow {
                Some(element) => self.compute_narrow(&inst, Lanes { element, count: self.lanes as u8 })?,
                None => self.advance_polynomial(value).or_else(|| self.compute(&inst))?,
            }),
        };
        self.values.insert(value, lowered);
        self.check_array(value)
    }

    /// An `Int` must not wrap around in this round or on the way to the next, for its extension to keep its stride.
    fn check_extension(&mut self, narrow: Value, stride: i64) -> Option<()> {
        let (full, reach) = (Range::full(Type::Int), stride * i64::from(self.lanes));
        let (cond, bound) = if stride > 0 { (Cond::Le, full.max - reach) } else { (Cond::Ge, full.min - reach) };
        let range = self.function.range(narrow);
        // Wrapping around would take it from one end of the full range to the other.
        if range.max - range.min < full.max - full.min - reach.abs() {
            return Some(());
        }
        let condition = Condition::new(cond, self.scalar(narrow)?, self.function.int(bound as i32));
        self.check(condition)
    }

    /// For the operations whose low bits depend only on the low bits of their operands.
    fn compute_narrow(&mut self, inst: &Inst, lanes: Lanes) -> Option<Value> {
        use Binary::{Add, And, Mul, Or, Sub, Xor};
        let first = self.narrow_vector(*inst.args.first().filter(|_| inst.ty == Type::Int)?, lanes)?;
        match inst.op {
            Op::Unary(Unary::ToChar | Unary::ToShort) => Some(first),
            Op::Unary(Unary::ToByte) if lanes.element == BasicType::Byte => Some(first),
            Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor)) => {
                let second = self.narrow_vector(inst.args[1], lanes)?;
                Some(self.binary(op, first, second))
            }
            _ => None,
        }
    }

    fn compute(&mut self, inst: &Inst) -> Option<Value> {
        let ty = self.vector_type(inst.ty);
        let (op, extra): (Op, Args) = match inst.op {
            Op::Binary(op) if op.is_division() && inst.ty.is_integer() => {
                return self.divide(op, inst.args[0], inst.args[1]);
            }
            Op::Binary(op) if op.is_shift() => {
                let vector = self.vector(inst.args[0])?;
                return self.shift(op, vector, inst.args[1]);
            }
            Op::Binary(op @ (Binary::Min | Binary::Max)) if inst.ty.is_float() => {
                return self.extreme(op, [inst.args[0], inst.args[1]]);
            }
            Op::Unary(Unary::BitCount) => return self.vector(inst.args[0]).map(|vector| self.bit_count(vector)),
            Op::Unary(Unary::Convert) if inst.ty.is_integer() && self.function[inst.args[0]].ty.is_float() => {
                return self.vector(inst.args[0]).map(|vector| self.cast_to_integer(vector, inst.ty));
            }
            Op::Test(cond) if cond.is_comparison() => {
                (Op::Select(cond), [1, 0].into_iter().map(|bit| self.splat_integer(Type::Int, bit)).collect())
            }
            Op::Binary(_) | Op::Unary(_) | Op::Fma | Op::Select(_) => (inst.op, Args::new()),
            _ => return None,
        };
        let mut operands: Args = inst.args.iter().map(|&operand| self.vector(operand)).collect::<Option<_>>()?;
        operands.extend(extra);
        Some(self.emit(op, ty, &operands))
    }
}
