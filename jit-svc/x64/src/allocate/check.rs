//! Has `regalloc2`'s checker prove that every operand finds its value where the allocator says it is.

use craton_abi::registers::THREAD;
use regalloc2::checker::Checker;
use regalloc2::{
    Block, Edit, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind, Output, PRegSet, ProgPoint,
    RegClass, VReg,
};

use super::Assignment;
use super::registers::{Set, clobbered, members, of_class, physical, place};
use crate::machine::{Code, Role};

fn physical_set(set: Set) -> PRegSet {
    members(set).map(physical).collect()
}

struct Input<'a> {
    code: &'a Code,
}

impl regalloc2::Function for Input<'_> {
    fn num_insts(&self) -> usize {
        self.code.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.code.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let insts = &self.code.blocks[block.index()].insts;
        InstRange::new(Inst::new(insts.start), Inst::new(insts.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.code.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.code.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.code.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.code.insts[inst.index()].role == Role::End
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.code.insts[inst.index()].role, Role::Jump | Role::Branch)
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.code.blocks[block.index()].arguments
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        self.code.operands(&self.code.insts[inst.index()])
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let mut clobbers = physical_set(clobbered(self.code.insts[inst.index()].clobbers));
        for operand in self.inst_operands(inst) {
            if let (OperandKind::Def, OperandConstraint::FixedReg(register)) = (operand.kind(), operand.constraint()) {
                clobbers.remove(register);
            }
        }
        clobbers
    }

    fn num_vregs(&self) -> usize {
        self.code.contents.len()
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}

pub fn run(code: &Code, assignment: &Assignment) -> Result<(), String> {
    let mut output = Output { num_spillslots: assignment.slots, ..Output::default() };
    for (index, inst) in code.insts.iter().enumerate() {
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        output.allocs.extend(&assignment.places[inst.operands.clone()]);
        let mut add = |from, to| output.edits.push((ProgPoint::before(Inst::new(index)), Edit::Move { from, to }));
        for step in assignment.moves_before(index) {
            if step.from.is_stack() && step.to.is_stack() {
                // The checker knows no move between slots, and no value is ever in this register.
                add(step.from, place(THREAD));
                add(place(THREAD), step.to);
            } else {
                add(step.from, step.to);
            }
        }
    }
    let [general, float] = [RegClass::Int, RegClass::Float].map(|class| physical_set(of_class(class)));
    let machine = MachineEnv {
        preferred_regs_by_class: [general, float, PRegSet::empty()],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let input = Input { code };
    let mut checker = Checker::new(&input, &machine);
    checker.prepare(&output);
    checker.run().map_err(|errors| format!("the register allocation is wrong: {errors:?}"))
}
