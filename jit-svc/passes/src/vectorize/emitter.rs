//! Translates single instructions to their form for a whole round.
//!
//! Invariant: memory is accessed only where all lanes take part, so each access is one that the scalar loop could make.

use craton_ir::{
    Args, Binary, Block, Cond, Condition, Function, Inst, Lanes, Op, Stamp, Type, Unary, Value, VectorOp, VectorUnit,
};
use craton_layout::BasicType;
use rustc_hash::FxHashMap;

use super::ACTIVE;
use super::dependence::Hazard;
use super::region::Region;
use super::shapes::Shapes;

#[derive(Clone, Copy)]
pub enum Lowered {
    /// The value in the first iteration of a round, and what each iteration adds.
    Scalar(Value, i64),
    Vector(Value),
}

/// A vector whose active lanes are not zero, or `None` if all are active.
pub type Mask = Option<Value>;

/// The probability with which a round gives up at one check.
const GIVING_UP: f32 = 0.0001;
const MIN_VECTOR_BYTES: u32 = 16;

pub struct Emitter<'a> {
    pub function: &'a mut Function,
    pub region: &'a Region<'a>,
    pub shapes: &'a Shapes,
    pub lanes: u32,
    /// 1 if the first lane has the first iteration, and -1 if the last lane has, as in a loop that counts down.
    pub direction: i64,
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
    pub is_supported: bool,
    has_stored: bool,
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
        lanes: u32,
    ) -> Emitter<'a> {
        let exit = function.add_block();
        function.add_param(exit, Type::Int, Stamp::Any);
        let (values, firsts, hazards) = Default::default();
        Emitter {
            function,
            region,
            shapes,
            lanes,
            direction: 1,
            setup: exit,
            block: exit,
            exit,
            values,
            firsts,
            hazards,
            is_supported: true,
            has_stored: false,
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

    /// Appends an instruction, before the loop if it is pure, harmless and the same in all rounds.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let inst = Inst::new(op, ty, args);
        let types: Vec<Type> = args.iter().map(|&operand| self.function[operand].ty).collect();
        let sizes = || types.iter().chain([&ty]).filter_map(|ty| ty.lanes()).map(Lanes::bytes);
        if sizes().next().is_some() {
            let fits = sizes().all(|bytes| (MIN_VECTOR_BYTES..=self.unit.bytes).contains(&bytes));
            self.is_supported = self.is_supported && fits && (self.unit.supports)(&inst, &types);
        }
        let is_early = |&operand: &Value| {
            let block = self.function[operand].block;
            block < self.first_block || block == self.setup || self.firsts.values().any(|&first| first == operand)
        };
        let is_harmless = match op {
            Op::Binary(op) => !op.is_division() || ty.scalar().is_float(),
            _ => matches!(op, Op::Unary(_) | Op::Test(_) | Op::Select(_) | Op::Vector(_)),
        };
        let block =
            if is_harmless && self.block != self.exit && args.iter().all(is_early) { self.setup } else { self.block };
        self.function.append(block, inst)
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

    fn in_first_lane(&mut self, first: Value, stride: i64) -> Value {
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
        (self.function[value].ty != Type::Reference).then(|| match self.lowered(value) {
            Lowered::Scalar(first, stride) => self.series(first, stride),
            Lowered::Vector(vector) => vector,
        })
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
        let first = Inst::new(Op::Unary(Unary::TrailingZeros), Type::Int, &[passes.a]);
        let (first, jump) = (self.function.insert(found, 0, first), self.function.terminator(found));
        self.function[jump].args[0] = first;
        Some(())
    }

    /// For a guard or branch of the scalar loop, whose condition has to have this outcome in the lanes of the mask.
    pub fn give_up_unless(&mut self, check: Value, outcome: bool, mask: Mask) -> Option<()> {
        let condition = self.function[check].condition()?.with_outcome(outcome);
        let Condition { cond, a, b } = condition;
        match (self.lowered(a), self.uniform(b), mask) {
            (Lowered::Scalar(a, 0), Some(b), _) => self.check(Condition::new(cond, a, b)),
            (Lowered::Scalar(first, stride @ -8..=8), Some(length), None)
                if cond == Cond::Below && self.function.range(b).min >= 0 =>
            {
                let last = self.binary_with(Binary::Add, first, stride * (i64::from(self.lanes) - 1));
                [first, last].into_iter().try_for_each(|index| self.check(Condition::new(cond, index, length)))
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
        let lowered = match (inst.op, self.shapes.own_stride(value)) {
            (Op::Anchor | Op::Checkpoint | Op::LoopHead(_), _) => return Some(()),
            (Op::Guard(..), _) => return self.give_up_unless(value, true, mask),
            (Op::Load(_) | Op::Store(_) | Op::ClassOf | Op::ArrayLength, _) if mask.is_some() => return None,
            (Op::Binary(op), Some(_)) if op.is_division() && inst.after.is_some() && mask.is_some() => return None,
            (Op::KeepAlive, _) if self.region.is_invariant(self.function, inst.args[0]) => return Some(()),
            (Op::Store(_), _) => return self.store(&inst),
            (op, Some(stride)) => {
                let args: Args = inst.args.iter().map(|&operand| self.scalar(operand)).collect::<Option<_>>()?;
                self.check_hazards(value)?;
                Lowered::Scalar(self.emit(op, inst.ty, &args), stride)
            }
            (Op::Load(_), None) => {
                let address = self.address(&inst)?;
                self.check_hazards(value)?;
                Lowered::Vector(self.emit(inst.op, self.vector_type(inst.ty), &address))
            }
            (_, None) => Lowered::Vector(self.compute(&inst)?),
        };
        (inst.ty != Type::Reference || matches!(lowered, Lowered::Scalar(..)))
            .then(|| _ = self.values.insert(value, lowered))
    }

    fn compute(&mut self, inst: &Inst) -> Option<Value> {
        let ty = self.vector_type(inst.ty);
        let (op, extra): (Op, Args) = match inst.op {
            Op::Binary(op) if op.is_division() && inst.ty.is_integer() => {
                return self.divide(op, inst.args[0], inst.args[1]);
            }
            Op::Binary(op) if op.is_shift() => {
                let (vector, count) = (self.vector(inst.args[0])?, self.uniform(inst.args[1])?);
                return Some(if op == Binary::RotateLeft {
                    self.rotate_left(vector, count)
                } else {
                    self.binary(op, vector, count)
                });
            }
            Op::Unary(Unary::BitCount) => return self.vector(inst.args[0]).map(|vector| self.bit_count(vector)),
            Op::Unary(Unary::Convert) if inst.ty == Type::Int && self.function[inst.args[0]].ty.is_float() => {
                return self.vector(inst.args[0]).map(|vector| self.cast_to_int(vector));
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

    /// Of consecutive elements.
    fn address(&mut self, inst: &Inst) -> Option<[Value; 2]> {
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let Lowered::Scalar(first, stride) = self.lowered(inst.index()?) else { return None };
        let index = (stride == self.direction).then(|| self.in_first_lane(first, stride))?;
        let is_primitive = access.basic_type != BasicType::Reference;
        (is_primitive && access.scale == access.basic_type.size_shift()).then_some([self.uniform(inst.args[0])?, index])
    }

    fn store(&mut self, inst: &Inst) -> Option<()> {
        let (Op::Store(access), [base, index]) = (inst.op, self.address(inst)?) else { return None };
        let narrow = [BasicType::Byte, BasicType::Short]
            .get(usize::from(access.scale))
            .map(|&element| Lanes { element, count: self.lanes as u8 });
        let stored = match (self.uniform(inst.args[2]), narrow.filter(|lanes| lanes.bytes() >= MIN_VECTOR_BYTES)) {
            (Some(same), Some(lanes)) => self.emit(Op::Vector(VectorOp::Splat), Type::Vector(lanes), &[same]),
            _ => self.vector(inst.args[2])?,
        };
        self.emit(inst.op, Type::Void, &[base, index, stored]);
        self.has_stored = true;
        Some(())
    }
}
