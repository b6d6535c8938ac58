//! Assigns registers and spill slots, with `regalloc2`.

use std::cell::RefCell;

use craton_abi::registers::{RAX, RBP, RBX, RCX, RDI, RDX, RSI};
use regalloc2::checker::Checker;
use regalloc2::{
    Algorithm, Allocation, Block, Ctx, Edit, Inst, InstPosition, InstRange, MachineEnv, Operand, OperandConstraint,
    OperandKind, PReg, PRegSet, RegClass, RegallocOptions, VReg,
};

use crate::machine::{Clobbers, Code, Role};

/// A larger frame could reach past the room that the stack has beneath its floor.
const MAX_SLOTS: usize = 2048;

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: Allocation,
    pub to: Allocation,
}

pub struct Assignment {
    /// Parallel to `Code::operands`.
    pub places: Vec<Allocation>,
    pub moves: Vec<Move>,
    /// For each instruction and for the end, how many of `moves` come before it.
    pub move_ends: Vec<u32>,
    pub slots: usize,
}

impl Assignment {
    pub fn moves_before(&self, inst: usize) -> &[Move] {
        let start = inst.checked_sub(1).map_or(0, |previous| self.move_ends[previous]);
        &self.moves[start as usize..self.move_ends[inst] as usize]
    }
}

fn set_of(class: RegClass, registers: impl IntoIterator<Item = u8>) -> PRegSet {
    registers.into_iter().map(|register| PReg::new(register.into(), class)).collect()
}

struct Input<'a> {
    code: &'a Code,
    c_clobbers: PRegSet,
    all_registers: PRegSet,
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
        let mut clobbers = match self.code.insts[inst.index()].clobbers {
            Clobbers::Nothing => return PRegSet::empty(),
            Clobbers::C => self.c_clobbers,
            Clobbers::Everything => self.all_registers,
        };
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

    fn is_block_cold(&self, block: Block) -> bool {
        self.code.blocks[block.index()].is_cold
    }
}

thread_local! {
    static CONTEXT: RefCell<Ctx> = RefCell::default();
}

pub fn run(code: &Code, verify: bool) -> Result<Assignment, String> {
    // The low registers need no prefix.
    let low = [set_of(RegClass::Int, [RAX, RCX, RDX, RBX, RBP, RSI, RDI]), set_of(RegClass::Float, 0..8)];
    let high = [set_of(RegClass::Int, 8..15), set_of(RegClass::Float, 8..16)];
    let machine = MachineEnv {
        preferred_regs_by_class: [low[0], low[1], PRegSet::empty()],
        non_preferred_regs_by_class: [high[0], high[1], PRegSet::empty()],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let c_clobbers = set_of(RegClass::Int, [RAX, RCX, RDX, RSI, RDI, 8, 9, 10, 11]) | low[1] | high[1];
    let input = Input { code, c_clobbers, all_registers: PRegSet::from(&machine) };
    let options = RegallocOptions { verbose_log: false, validate_ssa: verify, algorithm: Algorithm::Ion };
    CONTEXT.with_borrow_mut(|context| {
        let output = regalloc2::run_with_ctx(&input, &machine, &options, context);
        let output = output.map_err(|error| format!("register allocation failed: {error}"))?;
        if verify {
            let mut checker = Checker::new(&input, &machine);
            checker.prepare(output);
            checker.run().map_err(|errors| format!("the register allocation is wrong: {errors:?}"))?;
        }
        if output.num_spillslots > MAX_SLOTS {
            return Err(format!("the frame needs {} slots", output.num_spillslots));
        }
        let mut places = vec![Allocation::none(); code.operands.len()];
        let mut edits = output.edits.iter().peekable();
        let (mut moves, mut move_ends) = (Vec::with_capacity(output.edits.len()), Vec::with_capacity(code.insts.len()));
        for (index, inst) in code.insts.iter().enumerate() {
            places[inst.operands.clone()].copy_from_slice(output.inst_allocs(Inst::new(index)));
            let precedes = |point: regalloc2::ProgPoint| {
                point.inst().index() + usize::from(point.pos() == InstPosition::After) <= index
            };
            while let Some(&(_, Edit::Move { from, to })) = edits.next_if(|edit| precedes(edit.0)) {
                moves.extend((from != to).then_some(Move { from, to }));
            }
            move_ends.push(moves.len() as u32);
        }
        Ok(Assignment { places, moves, move_ends, slots: output.num_spillslots })
    })
}
