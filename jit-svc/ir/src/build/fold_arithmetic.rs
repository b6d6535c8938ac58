//! Algebraic identities.
//!
//! Invariant: a rule keeps the type and every bit of the result, wherever its operands are available, and what it
//! builds is simpler than what it matches, so folding ends.

use super::Builder;
use crate::arithmetic::{self, wrap};
use crate::ranges::mask_covering;
use crate::{Binary, Const, Inst, Op, Range, Type, Unary, Value, ranges};

const ALIGNMENT_DEPTH: u32 = 2;

impl Builder<'_> {
    pub(super) fn fold_arithmetic(&mut self, inst: &mut Inst) -> Option<Value> {
        let (ty, from) = (inst.ty, self[inst.args[0]].ty);
        let bits = |index: usize| self.as_constant(*inst.args.get(index)?)?.bits();
        let result = match (inst.op, bits(0), bits(1)) {
            (Op::Binary(op), Some(a), Some(b)) => arithmetic::binary(op, ty, a, b)?,
            (Op::Unary(op), Some(a), _) => arithmetic::unary(op, from, ty, a),
            (Op::Compare(unordered), Some(a), Some(b)) => {
                arithmetic::compare(from, a, b).map_or(unordered.into(), |ordering| ordering as i64)
            }
            (Op::Binary(op), ..) => return self.fold_binary(inst, op),
            (Op::Unary(op), ..) => return self.fold_unary(op, ty, inst.args[0]),
            _ => return None,
        };
        Some(self.constant(Const::number(ty, result)))
    }

    fn fold_binary(&mut self, inst: &mut Inst, op: Binary) -> Option<Value> {
        let rank = |value: Value| (self.as_constant(value).is_some(), value);
        // The order of floating-point operands decides which NaN comes out, so it changes only for a constant.
        let is_out_of_order = match inst.ty.is_float() {
            true => rank(inst.args[0]).0 && matches!(op, Binary::Add | Binary::Mul),
            false => rank(inst.args[0]) > rank(inst.args[1]),
        };
        if op.is_commutative() && is_out_of_order {
            inst.args.swap(0, 1);
        }
        let (a, b) = (inst.args[0], inst.args[1]);
        if inst.ty.is_float() {
            return self.fold_float(op, inst.ty, a, b);
        }
        if op.is_division() && !self.range(b).contains(0) {
            inst.after = None;
        }
        let by_constant = self.as_integer(b).and_then(|constant| self.fold_with_constant(op, inst.ty, a, constant));
        by_constant.or_else(|| self.fold_integers(op, inst.ty, a, b))
    }

    fn fold_float(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Option<Value> {
        let constant = arithmetic::to_float(ty, self.as_constant(b)?.bits()?);
        let is_power_of_two = constant.to_bits() << 12 == 0 && (1e-30..1e30).contains(&constant.abs());
        match op {
            Binary::Mul if constant == 1.0 => Some(a),
            Binary::Mul if constant == 2.0 => Some(self.binary(Binary::Add, a, a)),
            Binary::Div if is_power_of_two => {
                let reciprocal = self.constant(Const::number(ty, arithmetic::from_float(ty, 1.0 / constant)));
                Some(self.binary(Binary::Mul, a, reciprocal))
            }
            _ => None,
        }
    }

    fn fold_with_constant(&mut self, op: Binary, ty: Type, a: Value, constant: i64) -> Option<Value> {
        use Binary::*;
        let range = self.range(a);
        let last_bit = i64::from(ty.bits() - 1);
        let power = (constant > 0 && constant.count_ones() == 1).then(|| i64::from(constant.trailing_zeros()));
        let inner = self.as_binary_with(a, op);
        Some(match (op, constant) {
            (Add | Sub | Or | Xor | Shl | Shr | UnsignedShr | RotateLeft, 0)
            | (Mul | Div | UnsignedDiv, 1)
            | (And, -1) => a,
            (Mul | And, 0) | (Rem, 1 | -1) => self.integer(ty, 0),
            (Or, -1) => self.integer(ty, -1),
            (Mul | Div, -1) => self.unary(Unary::Neg, a),
            (Sub, _) => self.binary_with(Add, a, constant.wrapping_neg()),
            _ if op.is_shift() && constant & last_bit != constant => self.binary_with(op, a, constant & last_bit),
            (Add | Mul | And | Or | Xor | Min | Max, _) if let Some((x, first)) = inner => {
                self.binary_with(op, x, arithmetic::binary(op, ty, first, constant)?)
            }
            (Shl | Shr | UnsignedShr, _)
                if let Some((x, first)) = inner
                    && first + constant <= last_bit =>
            {
                self.binary_with(op, x, first + constant)
            }
            (Add, _)
                if let Some((minuend, x)) = self.as_binary(a, Sub)
                    && let Some(first) = self.as_integer(minuend) =>
            {
                let sum = self.integer(ty, first.wrapping_add(constant));
                self.binary(Sub, sum, x)
            }
            (Mul, _) => self.binary_with(Shl, a, power?),
            (Rem, _) if range.min >= 0 && range.max < constant => a,
            (Div | UnsignedDiv, _) if range.min >= 0 || op == UnsignedDiv => self.binary_with(UnsignedShr, a, power?),
            (Rem | UnsignedRem, _) if power.is_some() && (range.min >= 0 || op == UnsignedRem) => {
                self.binary_with(And, a, constant - 1)
            }
            (And, _) => return self.fold_mask(a, constant),
            _ => return None,
        })
    }

    fn fold_mask(&mut self, a: Value, mask: i64) -> Option<Value> {
        let range = self.range(a);
        if range.min >= 0 && mask_covering(range.max) & !mask == 0 {
            return Some(a);
        }
        let is_aligned = |value: Value| mask > 0 && mask.ilog2() < self.low_zeros(value, ALIGNMENT_DEPTH);
        if is_aligned(a) {
            let ty = self[a].ty;
            return Some(self.integer(ty, 0));
        }
        // A test of alignment thereby loses the part that varies.
        if let Some((x, y)) = self.as_binary(a, Binary::Add)
            && let Some((rest, _)) = [(x, y), (y, x)].into_iter().find(|pair| is_aligned(pair.1))
        {
            return Some(self.binary_with(Binary::And, rest, mask));
        }
        let x = *self[a].args.first()?;
        let kept_bits = match self[a].op {
            Op::Unary(Unary::ToByte) => 0xff,
            Op::Unary(Unary::ToChar | Unary::ToShort) => 0xffff,
            Op::Unary(Unary::Convert) if self[x].ty == Type::Int && mask == u32::MAX.into() => {
                return Some(self.unary(Unary::ZeroExtend, x));
            }
            _ => return None,
        };
        (mask & !kept_bits == 0).then(|| self.binary_with(Binary::And, x, mask))
    }

    /// How many of the lowest bits are known to be zero.
    fn low_zeros(&self, value: Value, depth: u32) -> u32 {
        let inst = &self[value];
        let of = |index: usize| depth.checked_sub(1).map_or(0, |depth| self.low_zeros(inst.args[index], depth));
        match inst.op {
            Op::Const(_) => self.as_integer(value).map_or(0, i64::trailing_zeros),
            Op::Binary(Binary::Shl) => self.as_integer(inst.args[1]).map_or(0, |count| count as u32 % inst.ty.bits()),
            Op::Binary(Binary::Mul) => of(1),
            Op::Binary(Binary::Add) => of(0).min(of(1)),
            Op::Unary(Unary::Convert) if self[inst.args[0]].ty.is_integer() => of(0),
            _ => 0,
        }
    }

    fn fold_integers(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let (first, second) = (self.range(a), self.range(b));
        let last_bit = i64::from(ty.bits() - 1);
        Some(match op {
            Sub | Xor if a == b => self.integer(ty, 0),
            And | Or | Min | Max if a == b => a,
            Min | Max if first.max <= second.min => [b, a][usize::from(op == Min)],
            Min | Max if second.max <= first.min => [a, b][usize::from(op == Min)],
            Sub if self.as_integer(a) == Some(0) => self.unary(Unary::Neg, b),
            Add | Sub if let Some(x) = self.as_unary(b, Unary::Neg) => {
                self.binary(if op == Add { Sub } else { Add }, a, x)
            }
            Add if let Some((x, y)) = self.as_binary(a, Sub)
                && y == b =>
            {
                x
            }
            Add if let Some((x, y)) = self.as_binary(b, Sub)
                && y == a =>
            {
                x
            }
            Sub if let Some((x, y)) = self.as_binary(a, Add)
                && (x == b || y == b) =>
            {
                if x == b {
                    y
                } else {
                    x
                }
            }
            Sub if let Some((x, y)) = self.as_binary(b, Sub)
                && x == a =>
            {
                y
            }
            Sub => {
                let ((x, minuend), (y, subtrahend)) = (self.split_constant(a), self.split_constant(b));
                return (x == y).then(|| self.integer(ty, minuend.wrapping_sub(subtrahend)));
            }
            _ if op.is_shift() => self
                .as_binary_with(b, And)
                .filter(|mask| mask.1 & last_bit == last_bit)
                .map(|(count, _)| self.binary(op, a, count))?,
            Or | Xor | Add => {
                return self
                    .as_rotation(ty, a, b)
                    .or_else(|| self.as_rotation(ty, b, a))
                    .or_else(|| self.as_variable_rotation(op, a, b));
            }
            _ => return None,
        })
    }

    /// `x << n` joined with `x >>> (bits - n)`, for a constant `n`.
    fn as_rotation(&mut self, ty: Type, left: Value, right: Value) -> Option<Value> {
        let ((x, up), (y, down)) =
            (self.as_binary_with(left, Binary::Shl)?, self.as_binary_with(right, Binary::UnsignedShr)?);
        (x == y && up + down == i64::from(ty.bits())).then(|| self.binary_with(Binary::RotateLeft, x, up))
    }

    /// `x << n | x >>> -n`, with the negation on either side.
    fn as_variable_rotation(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let shifts = |left, right| self.as_binary(left, Binary::Shl).zip(self.as_binary(right, Binary::UnsignedShr));
        let ((x, up), (y, down)) = shifts(a, b).or_else(|| shifts(b, a))?;
        let are_opposite = self.as_unary(up, Unary::Neg) == Some(down) || self.as_unary(down, Unary::Neg) == Some(up);
        (op == Binary::Or && x == y && are_opposite).then(|| self.binary(Binary::RotateLeft, x, up))
    }

    fn fold_unary(&mut self, op: Unary, ty: Type, a: Value) -> Option<Value> {
        use Unary::*;
        let (from, range) = (self[a].ty, self.range(a));
        let inner = if let Op::Unary(inner) = self[a].op { Some((inner, self[a].args[0])) } else { None };
        let is_unchanged = || {
            let limits = ranges::of_inst(&Inst::new(Op::Unary(op), ty, &[a]), |_| (from, Range::full(from)));
            range.is_within(limits)
        };
        Some(match (op, inner) {
            (Neg, Some((Neg, x))) | (ReverseBytes, Some((ReverseBytes, x))) | (Reinterpret, Some((Reinterpret, x))) => {
                x
            }
            (Abs, _) if ty.is_integer() && range.min >= 0 => a,
            (ToByte | ToChar | ToShort, _) if is_unchanged() => a,
            (ToByte, Some((ToChar | ToShort, x))) | (ToChar, Some((ToShort, x))) | (ToShort, Some((ToChar, x))) => {
                self.unary(op, x)
            }
            (Convert, Some((Convert | ZeroExtend, x))) if from == Type::Long && ty == Type::Int && self[x].ty == ty => {
                x
            }
            (Convert, Some((Convert, x)))
                if ty == Type::Long
                    && self[x].ty == ty
                    && self.range(x).is_within(Range::full(from))
                    && from == Type::Int =>
            {
                x
            }
            // A square root that is rounded to `double` and then to `float` is correctly rounded.
            (Convert, Some((Sqrt, x))) if ty == Type::Float => {
                let single = self.as_unary(x, Convert).filter(|&single| self[single].ty == ty)?;
                self.unary(Sqrt, single)
            }
            (Convert, _) if from == Type::Long && ty == Type::Int => {
                let (x, constant) = self.as_binary_with(a, Binary::Add)?;
                let narrow = self.as_unary(x, Convert).filter(|&narrow| self[narrow].ty == ty)?;
                self.binary_with(Binary::Add, narrow, wrap(ty, constant))
            }
            _ => return None,
        })
    }
}
