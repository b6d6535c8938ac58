//! The instructions that compute with numbers.

use craton_abi::calls::{Leaf, RuntimeCall};
use craton_bytecode::{BinaryOp, Decoded, Unordered};
use craton_ir::{Binary, Cond, Inst, Op, Type, Unary, Value};
use craton_layout::profile::Trap;
use craton_layout::{BasicType, Kind};

use crate::parser::{Flow, Parser};

impl Parser<'_, '_> {
    pub fn binary(&mut self, kind: Kind, operation: BinaryOp) -> Flow {
        use Binary::{Add, And, Div, Mul, Or, Rem, Shl, Shr, Sub, UnsignedShr, Xor};
        let (b, a) = (self.pop(operation.right_kind(kind)), self.pop(kind));
        let (op, ty) =
            ([Add, Sub, Mul, Div, Rem, Shl, Shr, UnsignedShr, And, Or, Xor][operation as usize], kind.into());
        let inst = match (op, ty) {
            (Rem, Type::Float) => Inst::new(Op::Leaf(Leaf::FloatRemainder), ty, &[a, b]),
            (Rem, Type::Double) => Inst::new(Op::Leaf(Leaf::DoubleRemainder), ty, &[a, b]),
            (Div | Rem, Type::Int | Type::Long) => {
                let zero = self.ir.zero(ty);
                let token = self.check(Cond::Ne, [b, zero], Trap::DivideByZero, RuntimeCall::ThrowDivideByZero, &[])?;
                Inst::new(Op::Binary(op), ty, &[a, b]).with_token(token)
            }
            _ => Inst::new(Op::Binary(op), ty, &[a, b]),
        };
        let result = self.ir.emit(inst);
        self.push(result);
        Ok(())
    }

    pub fn increment(&mut self, local: u16, amount: i16) {
        let sum = self.ir.binary_with(Binary::Add, self.scope.frame.local(local), amount.into());
        self.scope.frame.set_local(local, Kind::Int, sum);
    }

    pub fn negate(&mut self, kind: Kind) {
        let operand = self.pop(kind);
        let result = self.ir.unary(Unary::Neg, operand);
        self.push(result);
    }

    pub fn convert(&mut self, from: Kind, to: BasicType) {
        let operand = self.pop(from);
        let converted = self.ir.convert(operand, to.into());
        let result = self.ir.truncate(converted, to);
        self.push(result);
    }

    pub fn compare(&mut self, at: &Decoded<'_>, kind: Kind, unordered: Unordered) -> Flow {
        let (b, a) = (self.pop(kind), self.pop(kind));
        let if_unordered = if unordered == Unordered::Less { -1 } else { 1 };
        let result = self.ir.emit(Inst::new(Op::Compare(if_unordered), Type::Int, &[a, b]));
        self.push_or_jump(at, result)
    }

    /// What a return or a field store makes of `value` (JVMS 6.5, `ireturn` and `putfield`).
    pub fn narrow(&mut self, value: Value, basic_type: BasicType) -> Value {
        match basic_type {
            BasicType::Boolean => self.ir.binary_with(Binary::And, value, 1),
            _ => self.ir.truncate(value, basic_type),
        }
    }
}
