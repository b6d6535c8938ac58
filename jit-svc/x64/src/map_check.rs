//! Checks stack maps by running the code abstractly, forwards, as if every safepoint moved every object.
//!
//! Each place holds a valid reference, a valid wide reference, or something else. A safepoint spoils every reference
//! that its map does not list. The maps are right if they list only valid references, each once, and every operand that
//! should be a reference is a valid one, on all paths.

use craton_abi::code::Location;
use regalloc2::{Allocation, OperandKind, RegClass};

use crate::allocate::Assignment;
use crate::liveness::References;
use crate::machine::{Clobbers, Code, Content};

const GENERAL: usize = 0;
const FLOAT: usize = 16;
const SLOTS: usize = 32;

fn cell(place: Allocation) -> usize {
    match place.as_reg() {
        Some(register) if register.class() == RegClass::Int => GENERAL + register.hw_enc(),
        Some(register) => FLOAT + register.hw_enc(),
        None => SLOTS + place.index(),
    }
}

pub fn run(code: &Code, assignment: &Assignment, references: &References) -> Result<(), String> {
    let count = SLOTS + assignment.slots;
    let mut at_starts = vec![Content::Number; count * code.blocks.len()];
    let (mut is_reached, mut is_stale) = (vec![false; code.blocks.len()], vec![false; code.blocks.len()]);
    (is_reached[0], is_stale[0]) = (true, true);
    let (mut cells, mut spare) = (vec![Content::Number; count], vec![Content::Number; count]);
    // Knowledge only shrinks, so what fails before the fixed point also fails at it.
    let mut first = 0;
    while let Some(index) = (first..code.blocks.len()).find(|&index| is_stale[index]) {
        (is_stale[index], first) = (false, index);
        let block = &code.blocks[index];
        cells.copy_from_slice(&at_starts[index * count..][..count]);
        for inst in block.insts.clone() {
            step(code, assignment, references, inst, [&mut cells, &mut spare])
                .map_err(|fault| format!("wrong stack map at instruction {inst} of block {index}: {fault}"))?;
        }
        for successor in block.successors.iter().map(|successor| successor.index()) {
            let known = &mut at_starts[successor * count..][..count];
            if !std::mem::replace(&mut is_reached[successor], true) {
                known.copy_from_slice(&cells);
                is_stale[successor] = true;
                continue;
            }
            for (old, _) in known.iter_mut().zip(&cells).filter(|(old, new)| **old != Content::Number && *old != *new) {
                (*old, is_stale[successor], first) = (Content::Number, true, first.min(successor));
            }
        }
    }
    Ok(())
}

fn step(
    code: &Code,
    assignment: &Assignment,
    references: &References,
    index: usize,
    [cells, after]: [&mut Vec<Content>; 2],
) -> Result<(), String> {
    for step in assignment.moves_before(index) {
        let words = if step.to.is_stack() { code.contents[step.value.vreg()].slots() as usize } else { 1 };
        let content = cells[cell(step.from)];
        cells[cell(step.to)..][..words].fill(content);
    }
    let inst = &code.insts[index];
    let operands = || code.operands(inst).iter().copied().zip(assignment.places[inst.operands.clone()].iter().copied());
    let check = |(operand, place): (regalloc2::Operand, Allocation), cells: &[Content]| {
        let content = code.content(operand);
        let is_valid = !matches!(content, Content::Reference | Content::Wide) || cells[cell(place)] == content;
        if is_valid { Ok(()) } else { Err(format!("{place} does not hold a valid {content:?}")) }
    };
    operands().filter(|(operand, _)| operand.kind() == OperandKind::Use).try_for_each(|used| check(used, cells))?;
    let results = || operands().filter(|(operand, _)| operand.kind() == OperandKind::Def);
    if let Some(state) = inst.state.as_ref().filter(|_| inst.is_safepoint()) {
        results().for_each(|(_, place)| cells[cell(place)] = Content::Number);
        if inst.clobbers == Clobbers::Everything {
            cells[..SLOTS].fill(Content::Number);
        }
        after.fill(Content::Number);
        for &location in references.at(index) {
            let (at, content) = match location {
                Location::Register(number) => (GENERAL + usize::from(number), Content::Reference),
                Location::WideRegister(number) => (GENERAL + usize::from(number), Content::Wide),
                Location::Stack(slot) => (SLOTS + usize::from(slot), Content::Reference),
                Location::WideStack(slot) => (SLOTS + usize::from(slot), Content::Wide),
            };
            if std::mem::replace(&mut cells[at], Content::Number) != content {
                return Err(format!("{location:?} is listed twice, or holds something else"));
            }
            after[at] = content;
        }
        std::mem::swap(cells, after);
        operands().skip(state.operands.start).take(state.operands.len()).try_for_each(|used| check(used, cells))?;
    }
    results().for_each(|(operand, place)| cells[cell(place)] = code.content(operand));
    Ok(())
}

#[cfg(test)]
mod tests {
    use craton_abi::code::{Location, Slot};
    use craton_ir::{Block, FrameState, Function, Inst, Op, Stamp, Type};
    use craton_layout::Ptr;

    use crate::{Cpu, allocate, liveness, select};

    /// Checks a function that has a number and a reference across a poll, after `spoil` has changed its map.
    fn check(spoil: impl FnOnce(&mut Vec<Location>)) -> Result<(), String> {
        // SAFETY: nothing reads the method.
        let method = unsafe { Ptr::from_address(8) }.unwrap();
        let mut f = Function::new(method, None);
        let [number, object] = [Type::Int, Type::Reference].map(|ty| f.add_param(Block::ENTRY, ty, Stamp::Any));
        let values = vec![(Slot::Local(0), number)];
        let state =
            FrameState { method, bci: 0, stack_depth: 0, in_call: false, caller: None, values, objects: Vec::new() };
        let state = f.add_state(state);
        f.append(Block::ENTRY, Inst::new(Op::Poll, Type::Void, &[]).with_state(state));
        f.append(Block::ENTRY, Inst::new(Op::Return, Type::Void, &[object]));
        f.layout = vec![Block::ENTRY];
        let code = select::run(&f, Cpu::BASELINE)?;
        let assignment = allocate::run(&code, true)?;
        let mut references = liveness::run(&code, &assignment);
        assert_eq!(references.locations, [Location::Register(6)]);
        spoil(&mut references.locations);
        references.ranges[1] = 0..references.locations.len();
        super::run(&code, &assignment, &references)
    }

    #[test]
    fn planted_faults_are_found() {
        assert_eq!(check(|_| {}), Ok(()));
        assert!(check(Vec::clear).is_err());
        assert!(check(|map| map.push(Location::Register(7))).is_err());
        assert!(check(|map| map.push(Location::Register(6))).is_err());
        assert!(check(|map| map[0] = Location::WideRegister(6)).is_err());
    }
}
