//! The loads and stores of a round: of consecutive elements, under a mask, or lane by lane.
//!
//! Invariant: memory is accessed only in lanes that take part, so each access is one that the scalar loop could make.
//! Stores wait until the round ends or a load may need them, as no check can follow the first.

use craton_ir::{Access, Alias, Args, Binary, Cond, Condition, Inst, Lanes, Op, Type, Unary, Value, VectorOp};
use craton_layout::BasicType;

use super::emitter::{Emitter, Lowered, MIN_VECTOR_BYTES, Mask};

impl Emitter<'_> {
    /// The bytes from the place of an access to that of the next iteration, if that is a constant.
    pub fn step_of(&self, value: Value) -> Option<i64> {
        let inst = &self.function[value];
        let stride = |operand: Value| self.shapes.stride(self.function, self.region, operand, inst.block);
        let index = inst.index().map_or(Some(0), stride)?;
        stride(inst.args[0])?.checked_add(index.checked_mul(1 << inst.op.access()?.scale)?)
    }

    pub fn is_consecutive(&self, value: Value) -> bool {
        let access = self.function[value].op.access().filter(|access| access.basic_type != BasicType::Reference);
        access.is_some_and(|access| self.step_of(value) == Some(self.direction * access.bytes()))
    }

    /// The base and index of the first lane of a consecutive access.
    fn address(&mut self, inst: &Inst, mask: Mask) -> Option<[Value; 2]> {
        let zero = self.function.long(0);
        let [base, index] = [inst.args[0], inst.index().unwrap_or(zero)].map(|operand| match self.lowered(operand) {
            Lowered::Scalar(first, stride) => Some(self.in_first_lane(first, stride)),
            _ => None,
        });
        let (base, index) = (base?, index?);
        // The first lane may be one that is switched off for its negative index.
        let needs_sign = mask.is_some() && self.function[index].ty == Type::Int;
        Some([base, if needs_sign { self.emit(Op::Unary(Unary::Convert), Type::Long, &[index]) } else { index }])
    }

    /// Whether a load that is the same in all lanes is safe even if none takes part: its check is made regardless.
    pub fn is_safe_anyway(&self, inst: &Inst) -> bool {
        let is_checked = |token: Value| {
            self.region.is_invariant(self.function, token)
                || matches!(self.function[token].op, Op::Guard(..)) && self.shapes.own_stride(token) == Some(0)
        };
        self.region.is_invariant(self.function, inst.args[0]) && inst.after.is_none_or(is_checked)
    }

    /// Before any load is made.
    pub fn prepare_load(&mut self, load: Value) -> Option<()> {
        let Op::Load(access) = self.function[load].op else { return Some(()) };
        self.check_hazards(load)?;
        if self
            .waiting_stores
            .iter()
            .filter_map(|store| store.0.access())
            .any(|store| store.alias.overlaps(access.alias))
        {
            self.make_stores();
        }
        Some(())
    }

    pub fn make_stores(&mut self) {
        for (op, operands) in std::mem::take(&mut self.waiting_stores) {
            self.emit(op, Type::Void, &operands);
            self.has_stored = true;
        }
    }

    /// One whose place differs between the lanes.
    pub fn load(&mut self, value: Value, mask: Mask) -> Option<Lowered> {
        let inst = self.function[value].clone();
        let access = inst.op.access()?;
        // No length bounds raw memory, so what lies past the iteration that leaves the loop may not be mapped.
        if matches!(access.alias, Alias::Native | Alias::Any) && self.region.may_leave_after(self.function, value) {
            return None;
        }
        self.prepare_load(value)?;
        if !self.is_consecutive(value) {
            return self.spread(&inst, mask);
        }
        let ([base, index], ty) = (self.address(&inst, mask)?, self.lanes_for(access, inst.ty, mask)?);
        if !self.is_within_limit {
            let is_element = access == Access::element(access.basic_type) && self.function[index].ty == Type::Int;
            let length = is_element.then(|| self.emit(Op::ArrayLength, Type::Int, &[base]))?;
            let last = self.binary_with(Binary::Add, index, i64::from(self.lanes) - 1);
            [index, last].into_iter().try_for_each(|end| self.check(Condition::new(Cond::Below, end, length)))?;
        }
        Some(Lowered::Vector(match mask {
            Some(mask) => self.emit(Op::Vector(VectorOp::LoadWhere(access)), ty, &[base, index, mask]),
            None => self.emit(inst.op, ty, &[base, index]),
        }))
    }

    fn lanes_for(&self, access: Access, ty: Type, mask: Mask) -> Option<Type> {
        let Some(element) = self.plan.narrow else { return Some(self.vector_type(ty)) };
        let fits = element.size_shift() == access.basic_type.size_shift() && mask.is_none();
        fits.then_some(Type::Vector(Lanes { element, count: self.lanes as u8 }))
    }

    /// Puts `stored` where the scalar store `value` would.
    pub fn store(&mut self, value: Value, stored: Value, mask: Mask) -> Option<()> {
        let inst = self.function[value].clone();
        let access = inst.op.access()?;
        if !self.is_consecutive(value) {
            return self.scatter(value, stored, mask);
        }
        let [base, index] = self.address(&inst, mask)?;
        self.lanes_for(access, self.function[stored].ty, mask)?;
        let small = [BasicType::Byte, BasicType::Short].get(usize::from(access.basic_type.size_shift()));
        let small = small.map(|&element| Lanes { element, count: self.lanes as u8 });
        let vector = match small.filter(|lanes| lanes.bytes() >= MIN_VECTOR_BYTES && mask.is_none()) {
            Some(lanes) if self.plan.narrow.is_some() || self.uniform(stored).is_some() => {
                self.narrow_vector(stored, lanes)?
            }
            _ => self.vector(stored)?,
        };
        self.waiting_stores.push(match mask {
            Some(mask) => (Op::Vector(VectorOp::StoreWhere(access)), Args::from_slice(&[base, index, mask, vector])),
            None => (inst.op, Args::from_slice(&[base, index, vector])),
        });
        Some(())
    }
}
