//! Drops instructions whose work has moved into their users, and lets accesses stand in for null checks.
//!
//! Invariant: a null check moves only past instructions that have no effect and cannot fault.

use regalloc2::OperandKind;

use crate::machine::{Code, Role, StateUse};

pub fn run(code: &mut Code) {
    let mut is_kept = find_needed(code);
    merge_null_checks(code, &mut is_kept);
    let mut start = 0;
    for block in &mut code.blocks {
        let end = start + is_kept[block.insts.clone()].iter().filter(|&&kept| kept).count();
        block.insts = start..end;
        start = end;
    }
    let mut is_kept = is_kept.into_iter();
    code.insts.retain(|_| is_kept.next() == Some(true));
}

fn find_needed(code: &Code) -> Vec<bool> {
    let mut is_used = vec![false; code.contents.len()];
    for argument in code.blocks.iter().flat_map(|block| &block.arguments) {
        is_used[argument.vreg()] = true;
    }
    let mut is_needed = vec![false; code.insts.len()];
    for (index, inst) in code.insts.iter().enumerate().rev() {
        let of_kind = |kind| code.operands(inst).iter().filter(move |operand| operand.kind() == kind);
        is_needed[index] = !matches!(inst.role, Role::Pure | Role::Load)
            || of_kind(OperandKind::Def).any(|result| is_used[result.vreg().vreg()]);
        if is_needed[index] {
            of_kind(OperandKind::Use).for_each(|input| is_used[input.vreg().vreg()] = true);
        }
    }
    is_needed
}

fn merge_null_checks(code: &mut Code, is_kept: &mut [bool]) {
    // Every block ends with an instruction that is not pure, so nothing stays pending across blocks.
    let mut pending: Option<usize> = None;
    for index in 0..code.insts.len() {
        if !is_kept[index] || code.insts[index].role == Role::Pure {
            continue;
        }
        if let Some(guard) = pending
            && code.insts[index].probe == Some(code.operands(&code.insts[guard])[0].vreg())
        {
            move_exit(code, guard, index);
            is_kept[guard] = false;
        }
        pending = (code.insts[index].role == Role::NullGuard).then_some(index);
    }
}

fn move_exit(code: &mut Code, guard: usize, access: usize) {
    let exit = code.insts[guard].state.clone().expect("a guard has a state");
    let first = code.insts[guard].operands.start;
    let access = &mut code.insts[access];
    if let Some(own) = access.state.as_ref().filter(|own| own.state == exit.state) {
        access.null_exit = Some(StateUse { operands: own.operands.clone(), ..exit });
        return;
    }
    let (start, own_count) = (code.operands.len(), access.operands.len());
    code.operands.extend_from_within(access.operands.clone());
    code.operands.extend_from_within(first + exit.operands.start..first + exit.operands.end);
    access.operands = start..code.operands.len();
    access.null_exit = Some(StateUse { operands: own_count..access.operands.len(), ..exit });
}
