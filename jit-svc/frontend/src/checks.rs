//! Guards, deoptimization, and the checks that Java makes implicitly.
//!
//! Invariant: a check is a guard until it has failed once; from then on it is a branch to a throw.

use craton_abi::calls::RuntimeCall;
use craton_ir::{Cond, Inst, Op, Type, Value};
use craton_layout::Kind;
use craton_layout::profile::Trap;

use crate::branches::UNLIKELY;
use crate::parser::{Dead, Flow, Parser};

/// Proof that a check has passed, unless none is needed.
pub type Token = Option<Value>;

impl Parser<'_, '_> {
    pub fn deoptimize(&mut self, trap: Option<Trap>) -> Dead {
        let state = self.state_before();
        self.ir.emit(Inst::new(Op::Deoptimize(trap), Type::Void, &[]).with_state(state));
        Dead
    }

    /// Leaves the instruction to the interpreter. If it has been there before, resolution fails, and new code would be
    /// no better.
    pub fn unresolved(&mut self) -> Dead {
        self.deoptimize((!self.has_trapped(Trap::Unresolved)).then_some(Trap::Unresolved))
    }

    /// The caller has seen to it that `trap` is not recorded here.
    pub fn guard(&mut self, cond: Cond, a: Value, b: Value, trap: Trap) -> Flow<Token> {
        if let Some(token) = self.ir.skip_guard(cond, a, b, trap) {
            return Ok(token);
        }
        if self.ir.decide(cond, a, b) == Some(false) {
            return Err(self.deoptimize(Some(trap)));
        }
        let state = self.state_before();
        Ok(self.ir.guard(cond, a, b, trap, state))
    }

    /// Unless the condition holds, makes the runtime call `throw` with `details`.
    pub fn check(
        &mut self,
        cond: Cond,
        [a, b]: [Value; 2],
        trap: Trap,
        throw: RuntimeCall,
        details: &[Value],
    ) -> Flow<Token> {
        if !self.has_trapped(trap) || self.ir.decide(cond, a, b) == Some(true) {
            return self.guard(cond, a, b, trap);
        }
        self.branch_off(cond.negated(), [a, b], UNLIKELY, |parser| parser.fail_check(throw, details))?;
        Ok(Some(self.ir.anchor()))
    }

    /// `object` as the base of an access.
    pub fn non_null(&mut self, object: Value) -> Flow<Value> {
        let object = self.ir.refined(object);
        if self.ir.object_stamp(object).non_null {
            return Ok(object);
        }
        let null = self.ir.null();
        let token = self.check(Cond::Ne, [object, null], Trap::Null, RuntimeCall::ThrowNullPointer, &[])?;
        Ok(self.ir.refine(object, craton_ir::ObjectStamp::NON_NULL, token))
    }

    pub fn pop_non_null(&mut self) -> Flow<Value> {
        let object = self.pop(Kind::Reference);
        self.non_null(object)
    }
}
