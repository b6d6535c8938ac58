//! Chooses machine instructions for the IR, in one pass over the blocks.
//!
//! Every IR instruction is translated. A user may repeat the work of an operand (a load, a shift) inside its own
//! instruction, and `cleanup` then drops the unused original.
//!
//! Invariant: the upper half of a register that holds a reference or an `int` is zero, unless it `is_dirty`.

mod bulk;
mod bulk_masked;
mod bulk_sse;
mod call;
mod condition;
mod control;
mod early_returns;
mod float;
mod integer;
mod memory;
mod object;
mod operands;
mod subtype;
mod vector;
pub mod vector_plan;

use cranelift_entity::EntityRef;
use craton_abi::code::Target;
use craton_assembler::Symbol;
use craton_ir::{Binary, Function, Op, State, Type, Value, Writes};
use craton_layout::profile::Trap;
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Cpu;
use crate::emitter::Emitter;
use crate::machine::{Block, Clobbers, Code, Inst, Role, StateUse};
use crate::operand::Resolve;

/// A block is cold if it runs less often than this, for each run of the header of its loop or of the entry.
const COLD_SHARE: f32 = 0.02;

/// Registers that hold an object constant, a reference's address, or an `Int` with a clean upper half.
type Derived = SmallVec<[(Value, Type, VReg); 4]>;

/// The instruction that is being put together.
#[derive(Default)]
struct Draft {
    operands: SmallVec<[Operand; 8]>,
    reads_heap: bool,
    probe: Option<VReg>,
    clobbers: Option<Clobbers>,
    /// With the position at which its values are used.
    state: Option<(Option<State>, Option<Trap>, OperandPos)>,
}

struct Selector<'a> {
    f: &'a Function,
    cpu: Cpu,
    code: Code,
    draft: Draft,
    block: craton_ir::Block,
    /// By value: how often it is used, up to 2. A use in a frame state counts as 2.
    uses: Vec<u8>,
    /// Memory may have changed, or objects moved, whenever this has.
    epoch: u32,
    /// By value: the epoch of a load.
    epochs: Vec<u32>,
    /// What has been derived since the last call or merge, here and at the start of each block.
    derived: Derived,
    derived_at_starts: Vec<Derived>,
    symbols: FxHashMap<Target, Symbol>,
    /// By block: it runs before the stack check, and it starts with one.
    is_early: Vec<bool>,
    checks_stack: Vec<bool>,
    /// By virtual register: the last instruction, counted from 1, whose state has it.
    state_marks: Vec<u32>,
}

pub fn run(f: &Function, cpu: Cpu) -> Result<Code, String> {
    let count = f.values.len();
    let code = Code {
        registers: vec![None; count],
        insts: Vec::with_capacity(count),
        operands: Vec::with_capacity(4 * count),
        ..Code::default()
    };
    // The room beneath the stack's floor is enough for a method that calls no Java code.
    let mut insts = f.layout.iter().flat_map(|&block| &f[block].insts);
    let needs_check = f.entry_state.is_some() && insts.any(|&value| matches!(f[value].op, Op::Call(_)));
    let is_early = if needs_check { early_returns::run(f) } else { vec![false; f.blocks.len()] };
    let mut checks_stack = vec![false; f.blocks.len()];
    checks_stack[craton_ir::Block::ENTRY.index()] = needs_check;
    let mut selector = Selector {
        f,
        cpu,
        code,
        draft: Draft::default(),
        block: craton_ir::Block::ENTRY,
        uses: count_uses(f),
        epoch: 0,
        epochs: vec![0; count],
        derived: Derived::new(),
        derived_at_starts: vec![Derived::new(); f.blocks.len()],
        symbols: FxHashMap::default(),
        is_early,
        checks_stack,
        state_marks: Vec::new(),
    };
    let mut numbers = vec![regalloc2::Block::invalid(); f.blocks.len()];
    f.layout.iter().enumerate().for_each(|(number, block)| numbers[block.index()] = regalloc2::Block::new(number));
    for &block in &f.layout {
        selector.select_block(block, &numbers)?;
    }
    let mut code = selector.code;
    for index in 0..code.blocks.len() {
        for successor in code.blocks[index].successors.clone() {
            code.blocks[successor.index()].predecessors.push(regalloc2::Block::new(index));
        }
    }
    mark_loops_and_cold_blocks(&mut code.blocks);
    Ok(code)
}

fn count_uses(f: &Function) -> Vec<u8> {
    let mut uses = vec![0u8; f.values.len()];
    let mut is_counted = vec![false; f.states.len()];
    for inst in f.layout.iter().flat_map(|&block| &f[block].insts).map(|&value| &f[value]) {
        inst.args.iter().for_each(|arg| uses[arg.index()] = 2.min(uses[arg.index()] + 1));
        for state in inst.state.into_iter().flat_map(|state| f.scopes(state)) {
            if std::mem::replace(&mut is_counted[state.index()], true) {
                break;
            }
            f[state].own_values().for_each(|value| uses[value.index()] = 2);
        }
    }
    uses
}

fn mark_loops_and_cold_blocks(blocks: &mut [Block]) {
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for index in 0..blocks.len() {
        loops.retain(|&(_, last)| last >= index);
        let last = blocks[index].predecessors.iter().map(|predecessor| predecessor.index()).max();
        loops.extend(last.filter(|&last| last >= index).map(|last| (index, last)));
        let reference = blocks[loops.last().map_or(0, |&(header, _)| header)].frequency.max(blocks[0].frequency);
        blocks[index].is_cold = blocks[index].frequency < COLD_SHARE * reference;
        blocks[index].innermost_loop = loops.last().copied();
    }
}

impl Selector<'_> {
    fn select_block(&mut self, block: craton_ir::Block, numbers: &[regalloc2::Block]) -> Result<(), String> {
        let f = self.f;
        let start = self.code.insts.len();
        let is_early = self.is_early[block.index()];
        let bypassed = early_returns::returning_successor(f, block).filter(|_| is_early);
        let successors = || f.successors(block).filter(|_| bypassed.is_none());
        successors().for_each(|successor| self.checks_stack[successor.index()] = is_early);
        let successors = successors().map(|successor| numbers[successor.index()]).collect();
        self.code.blocks.push(Block { successors, frequency: f[block].frequency, is_early, ..Block::default() });
        self.block = block;
        self.epoch += 1;
        self.derived = std::mem::take(&mut self.derived_at_starts[block.index()]);
        if block == craton_ir::Block::ENTRY {
            self.entry();
        } else {
            self.current_block().params = f[block].params.iter().map(|&param| self.own_register(param)).collect();
        }
        if self.checks_stack[block.index()] && !is_early {
            self.check_stack();
        }
        // The step of a variable comes after its other uses, so that it needs no second register.
        let (&last, body) = f[block].insts.split_last().expect("a block ends with a terminator");
        let is_step = |value: &Value| {
            matches!(f[*value].op, Op::Binary(Binary::Add))
                && f.as_integer(f[*value].args[1]).is_some()
                && f[f[*value].args[0]].op == Op::Param
                && f[last].op == Op::Jump
                && f[last].args.contains(value)
        };
        let steps: SmallVec<[Value; 4]> =
            body.iter().copied().filter(|&value| self.is_used_once(value) && is_step(&value)).collect();
        for &value in
            body.iter().filter(|value| !steps.contains(value)).chain(&steps).chain(bypassed.is_none().then_some(&last))
        {
            self.select(value)?;
            let op = f[value].op;
            if op.is_safepoint() || op.writes() != Writes::Nothing || matches!(op, Op::Leaf(_)) {
                self.epoch += 1;
            }
        }
        if let Some(target) = bypassed {
            let passed = |result| {
                f[target].params.iter().position(|&param| param == result).map_or(result, |at| f[last].args[at])
            };
            self.return_from(f[f.terminator(target)].args.first().copied().map(passed));
        }
        self.current_block().insts = start..self.code.insts.len();
        if f[block].successors.len() > 1 {
            f.successors(block).for_each(|successor| self.derived_at_starts[successor.index()] = self.derived.clone());
        }
        Ok(())
    }

    fn current_block(&mut self) -> &mut Block {
        self.code.blocks.last_mut().expect("a block has been started")
    }

    fn select(&mut self, value: Value) -> Result<(), String> {
        let inst = &self.f[value];
        let args = &inst.args[..];
        let is_float = args.first().is_some_and(|&first| self.f[first].ty.is_float());
        match inst.op {
            _ if self.involves_vectors(value) => return self.vector(value),
            Op::Binary(op) if is_float => self.float_binary(value, op, args[0], args[1]),
            Op::Binary(op) => self.binary(value, op, args[0], args[1]),
            Op::Unary(op) if is_float || inst.ty.is_float() => self.float_unary(value, op, args[0]),
            Op::Unary(op) => self.unary(value, op, args[0]),
            Op::Fma if self.cpu.fma => self.fused_multiply_add(value, args),
            Op::Compare(unordered) if is_float => self.float_compare(value, unordered, args[0], args[1]),
            Op::Compare(_) => self.compare(value, args[0], args[1]),
            Op::Test(cond) => self.test_value(value, cond, args[0], args[1]),
            Op::Select(cond) => self.choose(value, cond, [args[0], args[1]], [args[2], args[3]]),
            Op::Guard(cond, trap) => self.guard(value, cond, trap),
            Op::Poll => self.poll(value),
            Op::Load(access) => self.load(value, access),
            Op::Store(access) => self.store(value, access),
            Op::StoreIf(_, access) => self.store_if(value, access),
            Op::Atomic(atomic, access) => self.atomic(value, atomic, access),
            Op::Bulk(bulk) => self.bulk(value, bulk),
            Op::Fence(order) => self.fence(order),
            Op::ClassOf | Op::ArrayLength => self.load_header(value),
            Op::Widen => self.widen(value, args[0]),
            Op::Thread => self.thread(value),
            Op::New => self.new_instance(value),
            Op::NewArray(element) => self.new_array(value, element),
            Op::Lock => self.lock(value),
            Op::Unlock => self.unlock(value),
            Op::Call(callee) => self.call(value, callee),
            Op::Runtime(call) => self.runtime_call(value, call),
            Op::Leaf(leaf) => self.leaf(value, leaf),
            Op::Exception => self.exception(value),
            Op::Pause => self.add(Role::Effect, (), |e, ()| e.pause()),
            Op::KeepAlive if self.f.as_constant(args[0]).is_some() => {}
            Op::KeepAlive => {
                let object = self.register(args[0]);
                self.draft.operands.push(Operand::any_use(object));
                self.add(Role::Effect, (), |_, ()| {});
            }
            Op::Jump => self.jump(args),
            Op::Branch(cond) => self.branch(cond, args[0], args[1]),
            Op::Switch(table) => self.switch(table, args[0]),
            Op::Return => self.return_from(args.first().copied()),
            Op::Deoptimize(trap) => self.deoptimize(value, trap),
            Op::Unreachable => self.add(Role::End, (), |e, ()| e.trap()),
            op => return Err(format!("the back end has no instruction for {op:?}")),
        }
        Ok(())
    }

    /// Gives the draft the state of `value`, as it is when the instruction starts.
    fn with_state(&mut self, value: Value, trap: Option<Trap>) {
        self.draft.state = Some((self.f[value].state, trap, OperandPos::Early));
    }

    /// Completes the draft. `encode` gets what `operands` resolve to.
    fn add<T: Resolve>(&mut self, role: Role, operands: T, encode: impl Fn(&mut Emitter, T::Output) + 'static) {
        let encode = move |e: &mut Emitter| {
            let operands = operands.resolve(&e.bindings);
            encode(e, operands);
        };
        self.add_boxed(role, Box::new(encode));
    }

    fn pure<T: Resolve>(&mut self, operands: T, encode: impl Fn(&mut Emitter, T::Output) + 'static) {
        self.add(if self.draft.reads_heap { Role::Load } else { Role::Pure }, operands, encode);
    }

    fn add_boxed(&mut self, role: Role, encode: Box<dyn Fn(&mut Emitter)>) {
        let draft = std::mem::take(&mut self.draft);
        let start = self.code.operands.len();
        self.code.operands.extend_from_slice(&draft.operands);
        let state = draft.state.map(|(state, trap, position)| {
            state.into_iter().for_each(|state| self.use_state(state, position));
            StateUse { state, trap, operands: draft.operands.len()..self.code.operands.len() - start }
        });
        let clobbers = draft.clobbers.unwrap_or(Clobbers::Nothing);
        if clobbers != Clobbers::Nothing {
            self.code.makes_calls = true;
            self.derived.clear();
        }
        let operands = start..self.code.operands.len();
        self.code.insts.push(Inst { role, clobbers, operands, state, probe: draft.probe, null_exit: None, encode });
    }

    fn use_state(&mut self, state: State, position: OperandPos) {
        let (f, mark) = (self.f, self.code.insts.len() as u32 + 1);
        for value in f.state_values(state).filter(|&value| !matches!(f[value].op, Op::Const(_) | Op::Virtual)) {
            let register = self.own_register(value);
            if self.state_marks.len() <= register.vreg() {
                self.state_marks.resize(2 * self.code.contents.len(), 0);
            }
            if std::mem::replace(&mut self.state_marks[register.vreg()], mark) != mark {
                self.code.operands.push(Operand::new(register, OperandConstraint::Any, OperandKind::Use, position));
            }
        }
    }

    fn ty(&self, value: Value) -> Type {
        self.f[value].ty
    }
}
