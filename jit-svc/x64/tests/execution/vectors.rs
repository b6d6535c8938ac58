//! Adds random stretches of vector code, with enough live vectors to make some spill.

use craton_ir::{Access, Alias, Binary, Cond, Inst, Lanes, Op, Type, Unary, Value, VectorOp};
use craton_layout::BasicType::{self, Boolean, Byte, Char, Double, Float, Int, Long, Short};

use crate::generator::Generator;

const ELEMENTS: [BasicType; 4] = [Int, Long, Float, Double];

impl Generator {
    fn try_add(&mut self, op: Op, ty: Type, args: &[Value]) {
        let types: Vec<Type> = args.iter().map(|&arg| self.f[arg].ty).collect();
        if self.cpu.vector_unit().is_some_and(|unit| (unit.supports)(&Inst::new(op, ty, args), &types)) {
            self.add(op, ty, args);
        }
    }

    pub fn vectors(&mut self) {
        let Some(unit) = self.cpu.vector_unit() else { return };
        let count = if unit.bytes == 64 { self.pick(&[4, 8]) } else { 4 };
        let vector = |element| Type::Vector(Lanes { element, count });
        let object = self.object();
        for element in ELEMENTS {
            let scalar = self.value(element.into());
            self.add(Op::Vector(VectorOp::Splat), vector(element), &[scalar]);
        }
        for _ in 0..self.pick(&[8, 60]) {
            let (element, other) = (self.pick(&ELEMENTS), self.pick(&ELEMENTS));
            self.vector_statement(object, [vector(element), vector(other)]);
        }
        // Floating point is only compared, as the bits of a NaN are not specified.
        for value in self.values.clone() {
            let Some(Lanes { element, .. }) = self.f[value].ty.lanes() else { continue };
            let access = Access::new(Alias::Any, element, 8 * self.below(20) as i32);
            match element {
                Int | Long => self.try_add(Op::Store(access), Type::Void, &[object, value]),
                _ => {
                    let other = self.value(vector(element));
                    self.try_add(Op::Vector(VectorOp::LaneBits(Cond::FloatLt)), Type::Int, &[value, other]);
                }
            }
        }
        self.add(Op::Vector(VectorOp::End), Type::Void, &[]);
        self.values.retain(|&value| self.f[value].ty.lanes().is_none());
    }

    fn splat(&mut self, ty: Type, constant: i64) -> Value {
        let constant = self.f.integer(ty.scalar(), constant);
        self.add(Op::Vector(VectorOp::Splat), ty, &[constant])
    }

    /// A vector of one scalar, with another in some lanes.
    fn pack(&mut self, whole: Lanes) {
        let mut lanes = Lanes { count: 16 >> whole.element.size_shift(), ..whole };
        let [first, second] = [(); 2].map(|()| self.value(lanes.element.into()));
        let mut lower = self.add(Op::Vector(VectorOp::Splat), Type::Vector(lanes), &[first]);
        let lane = 1 + self.below(usize::from(lanes.count) - 1) as u8;
        let mut upper = self.add(Op::Vector(VectorOp::Insert(lane)), Type::Vector(lanes), &[lower, second]);
        while lanes != whole {
            lanes.count *= 2;
            let join = |halves: [Value; 2]| self.add(Op::Vector(VectorOp::Join), Type::Vector(lanes), &halves);
            [lower, upper] = [[lower, upper], [upper, upper]].map(join);
        }
        self.values.retain(|&value| self.f[value].ty.lanes().is_none_or(|other| other.count == whole.count));
    }

    fn vector_statement(&mut self, object: Value, [ty, other]: [Type; 2]) {
        use Binary::{Add, And, Div, Max, Min, Mul, Or, Shl, Shr, Sub, UnsignedShr, Xor};
        let (element, is_float) = (ty.lanes().unwrap().element, ty.scalar().is_float());
        let [a, b, c] = [(); 3].map(|()| self.value(ty));
        let conditions =
            if is_float { Cond::FloatEq as usize..=Cond::FloatNotLe as usize } else { 0..=Cond::Above as usize };
        let cond = self.pick(&Cond::ALL[conditions]);
        let stored = if element == Int { self.pick(&[Int, Boolean, Byte, Char, Short]) } else { element };
        let access = Access::new(Alias::Any, stored, self.below(150) as i32);
        let (op, ty, args) = match (self.below(17), is_float) {
            (0..3, true) => (Op::Binary(self.pick(&[Add, Sub, Mul, Div])), ty, vec![a, b]),
            (0..3, false) => (Op::Binary(self.pick(&[Add, Sub, Mul, Min, Max, And, Or, Xor])), ty, vec![a, b]),
            (3, true) => (Op::Fma, ty, vec![a, b, c]),
            (3, false) => (Op::Binary(self.pick(&[Shl, Shr, UnsignedShr])), ty, vec![a, self.value(Type::Int)]),
            (4, _) if ty != other => (Op::Unary(Unary::Convert), other, vec![a]),
            (4 | 5, true) => {
                (Op::Unary(self.pick(&[Unary::Neg, Unary::Abs, Unary::Sqrt, Unary::Floor, Unary::Rint])), ty, vec![a])
            }
            (4, false) if element == Int => {
                (Op::Unary(self.pick(&[Unary::ToByte, Unary::ToChar, Unary::ToShort])), ty, vec![a])
            }
            (4 | 5, false) => {
                (Op::Unary(self.pick(&[Unary::Neg, Unary::Abs, Unary::ReverseBytes, Unary::BitCount])), ty, vec![a])
            }
            (6, _) => (Op::Select(cond), other, vec![a, b, self.value(other), self.value(other)]),
            (7, _) => (Op::Vector(VectorOp::LaneBits(cond)), Type::Int, vec![a, b]),
            (8, false) => {
                (Op::Vector(VectorOp::Reduce(self.pick(&[Add, Min, Max, And, Or, Xor]))), ty.scalar(), vec![a])
            }
            (8, true) if element == Double && other.scalar().is_integer() => {
                (Op::Vector(VectorOp::Truncate), other, vec![a])
            }
            (9, false) => (Op::Vector(VectorOp::LaneNumbers), ty, vec![]),
            (10, false) => (Op::Store(access), Type::Void, vec![object, a]),
            (11, _) => {
                let lane = self.below(ty.lanes().unwrap().count.into()) as u8;
                (Op::Vector(VectorOp::Extract(lane)), ty.scalar(), vec![a])
            }
            (12, _) => return self.pack(ty.lanes().unwrap()),
            (13, true) => (Op::Select(Cond::FloatLt), ty, self.pick(&[[a, b, a, b], [a, b, b, a]]).to_vec()),
            (13, false) => {
                let last_bit = self.splat(ty, i64::from(ty.scalar().bits()) - 1);
                let counts = self.add(Op::Binary(And), ty, &[b, last_bit]);
                (Op::Binary(self.pick(&[Shl, Shr, UnsignedShr])), ty, vec![a, counts])
            }
            (14 | 15, _) if other.scalar().is_integer() => {
                let operands = [self.value(other), self.value(other), self.splat(other, -1), self.splat(other, 0)];
                let (mask, index) = (self.add(Op::Select(Cond::Lt), other, &operands), self.f.long(0));
                match is_float || self.below(2) == 0 {
                    true => (Op::Vector(VectorOp::LoadWhere(access)), ty, vec![object, index, mask]),
                    false => (Op::Vector(VectorOp::StoreWhere(access)), Type::Void, vec![object, index, mask, a]),
                }
            }
            _ => (Op::Load(access), ty, vec![object]),
        };
        self.try_add(op, ty, &args);
    }
}
