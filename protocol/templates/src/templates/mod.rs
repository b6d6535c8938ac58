//! The meaning of every instruction, by family, for any `Tier`.
//!
//! Invariant: a runtime call that returns is made with the operand stack flushed, as it was before the instruction.
//! A check that can only throw needs no flush, as its stub clears the operand stack.

pub mod arithmetic;
mod arrays;
pub mod checks;
pub mod control;
pub mod fields;
mod floats;
mod invokes;
mod objects;
mod values;

use craton_bytecode::Instruction;
use craton_layout::Kind;

use crate::emitter::{Emitter, Tier};

pub fn emit<T: Tier>(e: &mut Emitter<T>, instruction: Instruction<'_>) {
    use Kind::{Double, Float};
    e.begin_instruction();
    match instruction {
        Instruction::Nop => {}
        Instruction::Const(constant) => values::constant(e, constant),
        Instruction::Ldc(index) => values::pool_constant(e, Kind::Int, index),
        Instruction::Ldc2(index) => values::pool_constant(e, Kind::Long, index),
        Instruction::Load(kind, index) => values::load_local(e, kind, index),
        Instruction::Store(kind, index) => values::store_local(e, kind, index),
        Instruction::Increment(index, amount) => values::increment(e, index, amount),
        Instruction::Stack(operation) => values::shuffle(e, operation),

        Instruction::Binary(kind @ (Float | Double), operation) => floats::binary(e, kind, operation),
        Instruction::Binary(kind, operation) => arithmetic::binary(e, kind, operation),
        Instruction::Negate(kind @ (Float | Double)) => floats::negate(e, kind),
        Instruction::Negate(kind) => arithmetic::negate(e, kind),
        Instruction::Convert(from, to) => match (from, to.kind()) {
            (Float | Double, Some(to)) | (_, Some(to @ (Float | Double))) => floats::convert(e, from, to),
            _ => arithmetic::convert(e, from, to),
        },
        Instruction::Compare(Kind::Long, _) => arithmetic::compare_longs(e),
        Instruction::Compare(kind, unordered) => floats::compare(e, kind, unordered),

        Instruction::IfZero(kind, condition, target) => control::branch_on_zero(e, kind, condition, target),
        Instruction::If(kind, condition, target) => control::branch_on_pair(e, kind, condition, target),
        Instruction::Goto(target) => control::goto(e, target),
        Instruction::Jsr(target) => control::call_subroutine(e, target),
        Instruction::Ret(index) => control::leave_subroutine(e, index),
        Instruction::Switch(switch) => control::switch(e, switch),
        Instruction::Return(kind) => control::leave(e, kind),
        Instruction::Throw => control::throw(e),

        Instruction::GetStatic(index) => fields::get_static(e, index),
        Instruction::PutStatic(index) => fields::put_static(e, index),
        Instruction::GetField(index) => fields::get_field(e, index),
        Instruction::PutField(index) => fields::put_field(e, index),
        Instruction::Invoke(kind, index) => invokes::invoke(e, kind, index),

        Instruction::ArrayLoad(element) => arrays::load(e, element),
        Instruction::ArrayStore(element) => arrays::store(e, element),
        Instruction::ArrayLength => arrays::length(e),
        Instruction::NewArray(element) => arrays::new_primitive(e, element),
        Instruction::NewReferenceArray(index) => arrays::new_reference(e, index),
        Instruction::NewMultiArray(index, dimensions) => arrays::new_multi(e, index, dimensions),

        Instruction::New(index) => objects::new(e, index),
        Instruction::CheckCast(index) => objects::check_cast(e, index),
        Instruction::InstanceOf(index) => objects::instance_of(e, index),
        Instruction::MonitorEnter => objects::monitor(e, craton_abi::calls::Stub::Lock),
        Instruction::MonitorExit => objects::monitor(e, craton_abi::calls::Stub::Unlock),
    }
}
