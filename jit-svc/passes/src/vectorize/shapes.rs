//! Works out how each value of a region differs between the lanes of a round.

use craton_ir::{Binary, Block, Function, Loop, Op, Type, Unary, Value, arithmetic};
use rustc_hash::{FxHashMap, FxHashSet};

use super::region::Region;

const MAX_EXTENDED_STRIDE: i64 = 1 << 10;

/// What a parameter of the loop is.
#[derive(Clone, Copy)]
pub enum Role {
    /// Each iteration adds this to it, which may be zero.
    Counter(i64),
    /// Iterations only fold values into it, in any order.
    Reduction(Binary),
}

pub struct Shapes {
    pub roles: FxHashMap<Value, Role>,
    /// The sums that each iteration first multiplies by a constant, with that constant.
    pub polynomials: FxHashMap<Value, i64>,
    /// The inner loops that lanes may leave at different times or places.
    pub divergent: FxHashSet<Loop>,
    /// The check at which a round can skip to the first lane that fails, as the others would have done nothing.
    pub search: Option<Value>,
    /// The bytes of the widest lane.
    pub widest: u32,
    /// The difference between neighbouring lanes, or `None` if there is no rule. A value that is absent has zero.
    strides: FxHashMap<Value, Option<i64>>,
}

impl Shapes {
    pub fn new(function: &Function, region: &Region<'_>) -> Option<Shapes> {
        let mut shapes = Shapes {
            roles: FxHashMap::default(),
            polynomials: FxHashMap::default(),
            divergent: FxHashSet::default(),
            search: None,
            widest: 1,
            strides: FxHashMap::default(),
        };
        for (index, &param) in function[region.header()].params.iter().enumerate() {
            let next = region.resolve(function, function.incoming(region.latch, index));
            let (variable, step) = function.split_constant(next);
            let is_counter = variable.is_some_and(|variable| region.resolve(function, variable) == param);
            shapes.roles.insert(
                param,
                if is_counter {
                    Role::Counter(step)
                } else if let Some(factor) = polynomial(function, region, param, next) {
                    shapes.polynomials.insert(param, factor);
                    Role::Reduction(Binary::Add)
                } else {
                    Role::Reduction(reduction(function, region, param, next)?)
                },
            );
            shapes.strides.insert(param, is_counter.then_some(step));
        }
        // The parameters of inner loops start out the same in all lanes, until that is seen to be wrong.
        while shapes.improve(function, region) {}
        shapes.widest = region.values(function).map(|value| shapes.width(function, value)).max()?;
        let only_counts = shapes.roles.values().all(|role| matches!(role, Role::Counter(_)));
        shapes.search =
            region.last_check_of_search(function).filter(|&check| only_counts && shapes.own_stride(check).is_none());
        Some(shapes)
    }

    /// Of `value`, as `user` sees it.
    pub fn stride(&self, function: &Function, region: &Region<'_>, value: Value, user: Block) -> Option<i64> {
        let left = region.inner_loop(function[value].block).filter(|&inner| !region.graph.loops.contains(inner, user));
        if left.is_some_and(|inner| self.divergent.contains(&inner)) { None } else { self.own_stride(value) }
    }

    pub fn own_stride(&self, value: Value) -> Option<i64> {
        self.strides.get(&value).copied().unwrap_or(Some(0))
    }

    fn improve(&mut self, function: &Function, region: &Region<'_>) -> bool {
        let mut has_changed = false;
        for value in region.values(function) {
            let (block, op) = (function[value].block, function[value].op);
            let stride = match op {
                Op::Param if block == region.header() => continue,
                Op::Param => self.merged_stride(function, region, value),
                _ => self.derived_stride(function, region, value),
            };
            has_changed |= self.own_stride(value) != stride;
            self.strides.insert(value, stride);
            if let Some(inner) = region
                .graph
                .loops
                .of_header(block)
                .filter(|_| matches!(op, Op::LoopHead(_)) && block != region.header())
            {
                let is_uniform = matches!(region.exits(inner)[..], [(from, _)] if self.own_stride(function.terminator(from)) == Some(0));
                has_changed |= !is_uniform && self.divergent.insert(inner);
            }
        }
        has_changed
    }

    fn merged_stride(&self, function: &Function, region: &Region<'_>, param: Value) -> Option<i64> {
        let (block, inputs) = (function[param].block, region.inputs(function, param));
        let mut strides = inputs.iter().map(|&input| self.stride(function, region, input, block));
        match inputs.len() {
            1 => strides.next()?,
            _ => (region.graph.cfg.is_loop_header(block) && strides.all(|stride| stride == Some(0))).then_some(0),
        }
    }

    fn derived_stride(&self, function: &Function, region: &Region<'_>, value: Value) -> Option<i64> {
        let inst = &function[value];
        let of = |index: usize| self.stride(function, region, inst.args[index], inst.block);
        if (0..inst.args.len()).all(|index| of(index) == Some(0)) {
            return Some(0);
        }
        match inst.op {
            _ if !inst.ty.is_integer() => None,
            Op::Binary(op @ (Binary::Add | Binary::Sub)) => arithmetic::binary(op, inst.ty, of(0)?, of(1)?),
            Op::Binary(op @ (Binary::Mul | Binary::Shl)) => {
                arithmetic::binary(op, inst.ty, of(0)?, function.as_integer(inst.args[1])?)
            }
            Op::Unary(Unary::Convert) if function[inst.args[0]].ty == Type::Long => {
                Some(arithmetic::wrap(inst.ty, of(0)?))
            }
            // For an address. A round checks that the operand does not wrap around.
            Op::Unary(Unary::Convert) if function[inst.args[0]].ty == Type::Int && region.can_give_up => {
                of(0).filter(|stride| stride.abs() <= MAX_EXTENDED_STRIDE)
            }
            Op::Binary(Binary::And) => {
                let (stride, mask) = (of(0)?, function.as_integer(inst.args[1])?);
                (mask > 0 && mask.ilog2() < stride.trailing_zeros()).then_some(0)
            }
            _ => None,
        }
    }

    /// The bytes that a lane may need for the value.
    fn width(&self, function: &Function, value: Value) -> u32 {
        let inst = &function[value];
        let bytes = |value: Value| function[value].ty.bits() / 8;
        match inst.op {
            Op::Store(access) => {
                let stored = inst.args[inst.args.len() - 1];
                if self.own_stride(stored) == Some(0) { access.bytes() as u32 } else { bytes(stored) }
            }
            Op::Jump => 1,
            // The test of the loop itself, and bounds checks, stay scalar.
            Op::Branch(_) | Op::Guard(..) if inst.args.iter().all(|&operand| self.own_stride(operand).is_some()) => 1,
            _ if self.own_stride(value).is_some() => 1,
            Op::Binary(op)
                if op.is_division()
                    && function.as_integer(inst.args[1]).is_none_or(|divisor| divisor.count_ones() != 1) =>
            {
                8
            }
            Op::Load(_) => bytes(value),
            _ => inst.args.iter().copied().chain([value]).map(bytes).max().unwrap_or(4),
        }
    }
}

/// The factor, if all that the loop does with `param` is to multiply it by a constant and add terms, for `next`.
fn polynomial(function: &Function, region: &Region<'_>, param: Value, next: Value) -> Option<i64> {
    let only_user = |value: Value| {
        let mut users =
            region.values(function).flat_map(|user| function[user].args.iter().map(move |&used| (user, used)));
        let mut users = users.by_ref().filter(|pair| pair.1 == value).map(|pair| pair.0);
        users.next().filter(|_| users.next().is_none())
    };
    let mut step = only_user(param).filter(|_| region.can_give_up)?;
    let factor = function.as_binary_with(step, Binary::Mul)?.1;
    while step != next {
        step = only_user(step).filter(|&user| function[user].op == Op::Binary(Binary::Add))?;
    }
    (only_user(next)? == function.terminator(region.latch)).then_some(factor)
}

/// The operation with which the loop folds values into `param`, if it does nothing else with it.
fn reduction(function: &Function, region: &Region<'_>, param: Value, next: Value) -> Option<Binary> {
    let inputs = |value: Value| match function[value].op {
        Op::Param if function[value].block != region.header() => region.inputs(function, value),
        Op::Jump => Vec::new(),
        _ => function[value].args.to_vec(),
    };
    let mut chain = vec![param];
    while let Some(user) = region
        .values(function)
        .find(|value| !chain.contains(value) && inputs(*value).iter().any(|input| chain.contains(input)))
    {
        chain.push(user);
    }
    let mut operation = None;
    for &member in &chain[1..] {
        let is_partial: Vec<bool> = inputs(member).iter().map(|input| chain.contains(input)).collect();
        let op = match (function[member].op, &is_partial[..]) {
            (Op::Param, all) if !all.contains(&false) => continue,
            (Op::Select(_), [false, false, true, true]) => continue,
            (Op::Binary(Binary::Sub), [true, false]) => Binary::Add,
            (Op::Binary(op), [true, false] | [false, true]) => op,
            _ => return None,
        };
        operation.replace(op).is_none_or(|earlier| earlier == op).then_some(())?;
    }
    let is_alone = (0..function[region.header()].params.len())
        .filter(|&index| chain.contains(&function.incoming(region.latch, index)))
        .count()
        == 1;
    use Binary::{Add, And, Max, Min, Or, Xor};
    operation.filter(|op| {
        (matches!(op, Add | And | Max | Min | Or | Xor) && function[param].ty.is_integer()
            || matches!(op, Max | Min) && region.can_give_up)
            && chain.contains(&next)
            && is_alone
    })
}
