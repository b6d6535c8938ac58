//! Guards, and what guards and branches have shown on the way to the current block.
//!
//! Invariant: the token of a guard that is dropped is replaced by one that is no easier to reach than its proof.

use craton_layout::profile::Trap;

use super::Builder;
use crate::{Block, Cond, Condition, Inst, Justification, ObjectStamp, Op, RemovedCheck, State, Type, Value};

#[derive(Clone, Copy)]
pub enum Proof {
    Stamps,
    Guard(Value),
    /// The branch that leads to this block.
    Branch(Block),
    /// The stamp of this refinement of the first operand.
    Refinement(Value),
}

impl Builder<'_> {
    /// The outcome of a condition here, if it is known.
    pub fn decide(&mut self, cond: Cond, a: Value, b: Value) -> Option<bool> {
        let condition = self.canonical(Condition::new(cond, a, b));
        self.prove(condition).map(|(holds, _)| holds)
    }

    /// Gives the token for what depends on the check, unless it needs none. Afterwards `refined` knows what a check of
    /// an object has shown. If the condition never holds, the guard stays, and the rest of the block is dead.
    pub fn guard(&mut self, cond: Cond, a: Value, b: Value, trap: Trap, state: State) -> Option<Value> {
        let token = self.emit(Inst::new(Op::Guard(cond, trap), Type::Token, &[a, b]).with_state(state));
        (self[token].ty == Type::Token).then_some(token)
    }

    /// Like `guard` if the condition is known to hold, which saves building a state; otherwise `None`.
    pub fn skip_guard(&mut self, cond: Cond, a: Value, b: Value, trap: Trap) -> Option<Option<Value>> {
        let token = self.fold_guard(&mut Inst::new(Op::Guard(cond, trap), Type::Token, &[a, b]))?;
        Some((self[token].ty == Type::Token).then_some(token))
    }

    /// Whether the latest guard can never pass.
    pub fn guard_fails(&self) -> bool {
        self.guard_fails
    }

    pub(super) fn fold_guard(&mut self, inst: &mut Inst) -> Option<Value> {
        let condition = self.canonical(inst.condition()?);
        inst.set_condition(condition);
        let outcome = self.prove(condition);
        self.guard_fails = matches!(outcome, Some((false, _)));
        let proof = outcome.filter(|&(holds, _)| holds)?.1;
        self.record(condition, proof);
        let token = match proof {
            Proof::Stamps => None,
            Proof::Guard(guard) => Some(guard),
            Proof::Branch(block) => Some(self.anchor_in(block)),
            Proof::Refinement(_) => Some(self.anchor()),
        };
        if !self.is_rebuilding {
            self.refine_by(condition, token);
        }
        Some(token.unwrap_or_else(|| self.null()))
    }

    /// Tells the checker that the condition holds here.
    pub(super) fn record(&mut self, condition: Condition, proof: Proof) {
        let (condition, justification) = match proof {
            Proof::Stamps => (condition, Justification::Stamps),
            Proof::Guard(guard) => (condition, Justification::Guard(guard)),
            Proof::Branch(block) => (condition, Justification::Branch(block)),
            Proof::Refinement(a) => (Condition { a, ..condition }, Justification::Stamps),
        };
        let check = RemovedCheck { value: None, condition, block: self.block, justification };
        self.evidence.removed_checks.push(check);
    }

    fn anchor_in(&mut self, block: Block) -> Value {
        if block == self.block {
            return self.anchor();
        }
        let anchor = self.scopes[block].anchor;
        let anchor = anchor.unwrap_or_else(|| self.insert(block, 0, Inst::new(Op::Anchor, Type::Token, &[])));
        *self.scopes[block].anchor.insert(anchor)
    }

    /// The key of a condition's facts, and the condition in terms of it.
    fn fact_key(&self, condition: Condition) -> ((Value, Value), Cond) {
        let (a, b) = (self.origin(condition.a), self.origin(condition.b));
        match condition.cond.swapped() {
            Some(swapped) if b < a => ((b, a), swapped),
            _ => ((a, b), condition.cond),
        }
    }

    /// For a canonical condition.
    pub(super) fn prove(&self, condition: Condition) -> Option<(bool, Proof)> {
        if let Some(holds) = self.decide_by_stamps(condition) {
            return Some((holds, Proof::Stamps));
        }
        let (key, wanted) = self.fact_key(condition);
        for ((known, guard), block) in self.facts.visible(&key, &self.scopes, self.block) {
            if known.implies(wanted) || known.implies(wanted.negated()) {
                return Some((known.implies(wanted), guard.map_or(Proof::Branch(block), Proof::Guard)));
            }
        }
        let refined = (self[condition.a].ty == Type::Reference).then(|| self.refined(condition.a));
        let a = refined.filter(|&refined| refined != condition.a)?;
        Some((self.decide_by_stamps(Condition { a, ..condition })?, Proof::Refinement(a)))
    }

    /// The condition holds from here on, by a guard or else by the branch before this block.
    pub(super) fn learn(&mut self, condition: Condition, guard: Option<Value>) {
        let (key, cond) = self.fact_key(condition);
        self.facts.insert(key, (cond, guard), self.block);
        if !self.is_rebuilding {
            self.refine_by(condition, guard);
        }
    }

    fn refine_by(&mut self, Condition { cond, a, b }: Condition, token: Option<Value>) {
        let (object, stamp) = match (cond, self.as_class(b)) {
            (Cond::Ne, _) if self.is_null(b) => (a, ObjectStamp::NON_NULL),
            (Cond::Instance, None) => (a, ObjectStamp::NON_NULL),
            (Cond::Instance, Some(class)) => (a, ObjectStamp::instance_of(class).and_non_null()),
            (Cond::Castable, Some(class)) => (a, ObjectStamp::instance_of(class)),
            (Cond::Eq, Some(class)) if self[a].op == Op::ClassOf => (self[a].args[0], ObjectStamp::exactly(class)),
            _ => return,
        };
        self.refine(object, stamp, token);
    }
}
