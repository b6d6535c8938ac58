//! Finds the quick ways out of a method, such as the base case of a recursion. A caller can inline just those, and call
//! the method on every other path.
//!
//! Invariant: a path that ends in the call has had no effect, so the method can start again.

use craton_bytecode::{BitSet, Instruction};
use craton_layout::Method;
use craton_oracle::MethodProfile;

use crate::body::Body;

/// In bytes of bytecode, over all the paths that are tried.
const MAX_BYTES: u32 = 64;
/// The share of calls that have to end early for the repeated tests to pay.
const MIN_SHARE: f32 = 0.3;

/// The steps on the quick paths.
pub fn quick_paths(method: &Method, body: &Body, profile: &MethodProfile) -> Option<BitSet> {
    let mut search = Search { method, body, profile, steps: BitSet::new(body.steps.len()), bytes: 0 };
    (!method.is_synchronized() && search.share_leaving(0, true) >= MIN_SHARE).then_some(search.steps)
}

/// How many instructions of `method` call it again, going by name.
pub fn recursive_sites(method: &Method) -> usize {
    let instructions = craton_bytecode::instructions(&method.code).map_while(Result::ok);
    instructions.filter(|at| is_recursive(method, &at.instruction)).count()
}

/// Whether the method neither calls, allocates nor writes.
pub fn is_effect_free(method: &Method) -> bool {
    craton_bytecode::instructions(&method.code).map_while(Result::ok).all(|at| is_repeatable(&at.instruction))
}

fn is_recursive(method: &Method, instruction: &Instruction<'_>) -> bool {
    let &Instruction::Invoke(_, index) = instruction else { return false };
    let member = method.version.pool.member(index);
    member.is_some_and(|member| member.name == method.name.bytes() && member.descriptor == method.descriptor.bytes())
}

fn is_repeatable(instruction: &Instruction<'_>) -> bool {
    use Instruction::{ArrayStore, Invoke, MonitorEnter, MonitorExit, PutField, PutStatic};
    use Instruction::{New, NewArray, NewMultiArray, NewReferenceArray};
    !matches!(instruction, ArrayStore(_) | PutField(_) | PutStatic(_) | Invoke(..) | MonitorEnter | MonitorExit)
        && !matches!(instruction, New(_) | NewArray(_) | NewMultiArray(..) | NewReferenceArray(_))
}

struct Search<'a> {
    method: &'a Method,
    body: &'a Body,
    profile: &'a MethodProfile,
    steps: BitSet,
    bytes: u32,
}

impl Search<'_> {
    /// The share of the executions of a step that return by a quick path. After an effect there is no choice.
    fn share_leaving(&mut self, index: usize, mut may_restart: bool) -> f32 {
        let step = &self.body.steps[index];
        let block = self.body.flow.block(step.block);
        let bytes = block.end - block.start;
        if step.assigned.is_some() || !block.handlers.is_empty() || self.bytes + bytes > MAX_BYTES {
            return 0.0;
        }
        let mut last = Instruction::Nop;
        for at in block.instructions(&self.method.code) {
            if is_recursive(self.method, &at.instruction) {
                return 0.0;
            }
            may_restart &= is_repeatable(&at.instruction);
            last = at.instruction;
        }
        self.bytes += bytes;
        let share = match (last, block.successors.as_slice(), self.profile.cells(block.last)) {
            (Instruction::Return(_), ..) => 1.0,
            (_, &[next], _) => self.share_leaving(step.successor(next), may_restart),
            (Instruction::If(..) | Instruction::IfZero(..), &[next, target], Some(&[taken, not_taken]))
                if may_restart =>
            {
                let total = taken as f32 + not_taken as f32;
                let sides = [(next, not_taken), (target, taken)].into_iter().filter(|side| side.1 > 0);
                sides.map(|(side, count)| count as f32 / total * self.share_leaving(step.successor(side), true)).sum()
            }
            _ => 0.0,
        };
        if share > 0.0 {
            self.steps.set(index, true);
        }
        share
    }
}
