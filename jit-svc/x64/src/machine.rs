//! Machine instructions on virtual registers.
//!
//! Invariant: no instruction leaves anything in the flags for another, so moves may be put between any two. A virtual
//! register that holds the address of the inside of an object is never live across a safepoint.

use std::ops::Range;

use craton_abi::code::Target;
use craton_ir::State;
use craton_layout::profile::Trap;
use regalloc2::{Operand, VReg};
use smallvec::SmallVec;

use crate::emitter::Emitter;

/// What a virtual register holds, as far as the collector cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Number,
    Reference,
    Wide,
    Vector { bytes: u8 },
}

impl Content {
    /// How many spill slots it takes.
    pub fn slots(self) -> u32 {
        if let Content::Vector { bytes } = self { u32::from(bytes) / 8 } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Only computes its results, and cannot fault.
    Pure,
    /// The same, but it reads the heap.
    Load,
    Effect,
    /// Deoptimizes, or else has no effect.
    Guard,
    /// A guard that its first operand is not `null`.
    NullGuard,
    /// Ends a block, and passes its arguments to its successor.
    Jump,
    /// Ends a block that has several successors.
    Branch,
    /// Ends a block that has none.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clobbers {
    Nothing,
    /// What the C calling convention does not preserve.
    C,
    Everything,
}

/// A frame state, whose values that are not constants are these operands of the instruction.
#[derive(Clone, Debug)]
pub struct StateUse {
    pub state: Option<State>,
    pub trap: Option<Trap>,
    pub operands: Range<usize>,
}

pub struct Inst {
    pub role: Role,
    pub clobbers: Clobbers,
    /// In `Code::operands`.
    pub operands: Range<usize>,
    /// Of a guard's exit, or else of the calls that the instruction makes.
    pub state: Option<StateUse>,
    /// The first thing that the instruction does is an access which faults if this reference is `null`.
    pub probe: Option<VReg>,
    /// Where that fault leads, if it stands for a null check.
    pub null_exit: Option<StateUse>,
    pub encode: Box<dyn Fn(&mut Emitter)>,
}

impl Inst {
    /// How many operands come before those of its states.
    pub fn own_operands(&self) -> usize {
        self.state.as_ref().or(self.null_exit.as_ref()).map_or(self.operands.len(), |state| state.operands.start)
    }

    /// The collector may run during the instruction, and the code then go on.
    pub fn is_safepoint(&self) -> bool {
        self.state.is_some() && !matches!(self.role, Role::Guard | Role::NullGuard)
    }
}

#[derive(Default)]
pub struct Block {
    pub insts: Range<usize>,
    pub params: SmallVec<[VReg; 4]>,
    /// For the parameters of its only successor.
    pub arguments: SmallVec<[VReg; 4]>,
    pub successors: SmallVec<[regalloc2::Block; 2]>,
    pub predecessors: SmallVec<[regalloc2::Block; 2]>,
    pub frequency: f32,
    /// It runs rarely, compared with the innermost loop or the method around it.
    pub is_cold: bool,
    /// It lies before the stack check, and should touch no slot.
    pub is_early: bool,
    /// Its header and its last block.
    pub innermost_loop: Option<(usize, usize)>,
}

/// Blocks are in reverse postorder, with the blocks of each loop together, and there is no critical edge.
#[derive(Default)]
pub struct Code {
    pub blocks: Vec<Block>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    /// By virtual register.
    pub contents: Vec<Content>,
    /// By IR value. Several values may share a register.
    pub registers: Vec<Option<VReg>>,
    /// What each `Symbol` stands for.
    pub symbols: Vec<Target>,
    /// Constants that are placed after the code.
    pub literals: Vec<Literal>,
    /// It makes calls other than from slow paths.
    pub makes_calls: bool,
    pub has_vectors: bool,
}

/// Words that are aligned as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Literal(pub SmallVec<[u64; 2]>);

impl Literal {
    pub fn scalar(bits: u64) -> Literal {
        Literal::repeated(bits, 8)
    }

    pub fn repeated(bits: u64, bytes: u32) -> Literal {
        Literal(SmallVec::from_elem(bits, bytes as usize / 8))
    }
}

impl Code {
    pub fn operands(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.operands.clone()]
    }

    pub fn content(&self, operand: Operand) -> Content {
        self.contents[operand.vreg().vreg()]
    }
}
