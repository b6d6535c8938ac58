//! Encodes the allocated instructions, then their slow paths, exits and constants, and completes the maps.

use craton_abi::calls::RuntimeCall;
use craton_abi::code::{CompiledMethod, Location, OptimizedMaps, Relocation, Site, Target, Tier};
use craton_abi::registers::RSP;
use craton_assembler::packed::{VMOVUPS, VMOVUPS_STORE};
use craton_assembler::vector::{MOVAPS, Scalar};
use craton_assembler::{Assembler, Label, Mem, Rm, Size, Symbol};
use craton_ir::{FrameState, Function};
use craton_layout::profile::Trap;
use regalloc2::RegClass;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::allocate::{Assignment, Move};
use crate::emitter::Emitter;
use crate::liveness::References;
use crate::machine::{Code, Content, Inst, Literal, StateUse};
use crate::operand::place_of;
use crate::scopes::Scopes;
use crate::{Cpu, layout};

/// The most padding that is put before a loop.
const LOOP_PADDING: u8 = 48;
/// The smallest frame that keeps calls aligned.
const MINIMAL_FRAME: u32 = 8;

struct Driver<'a> {
    function: &'a Function,
    code: &'a Code,
    assignment: &'a Assignment,
    references: &'a References,
    emitter: Emitter,
    /// In the blocks that are not early.
    frame_bytes: u32,
    scopes: Scopes<'a>,
    /// What `Emitter::site` indexes: a site without its offsets, and its landing pad.
    sites: Vec<(Site, Option<Label>)>,
    /// Guards share an exit if they have the same scope, trap and frame.
    exits: FxHashMap<(Option<u32>, Option<Trap>, u32), Label>,
    exit_sites: Vec<(Label, usize, u32)>,
    null_faults: Vec<(Label, Label)>,
}

/// An inlined level of a recursion still takes stack. Otherwise a runaway recursion would go ten times as deep as on
/// HotSpot before it overflows, and whatever is quadratic in its depth would take a hundred times as long.
fn frame_for_recursion(function: &Function) -> u32 {
    const BYTES_PER_LEVEL: u32 = 16;
    let levels = |innermost: &FrameState| {
        let states = std::iter::successors(Some(innermost), |state| state.caller.map(|caller| &function[caller]));
        states.filter(|state| state.method == function.method).count() as u32
    };
    BYTES_PER_LEVEL * function.states.values().map(levels).max().unwrap_or(0).saturating_sub(1)
}

pub fn run(
    function: &Function,
    code: &Code,
    assignment: &Assignment,
    references: &References,
    cpu: Cpu,
) -> Result<CompiledMethod, String> {
    let frame_size = (8 * assignment.slots as u32).max(frame_for_recursion(function)) | MINIMAL_FRAME;
    let frame_bytes = if assignment.slots > 0 || code.makes_calls { frame_size } else { 0 };
    let uses_slot = |inst: usize| {
        assignment.moves_before(inst).iter().any(|step| step.from.is_stack() || step.to.is_stack())
            || assignment.places[code.insts[inst].operands.clone()].iter().any(|place| place.is_stack())
    };
    let mut early = code.blocks.iter().filter(|block| block.is_early).flat_map(|block| block.insts.clone());
    let frame_at_entry = if code.blocks[0].is_early && !early.any(uses_slot) { 0 } else { frame_bytes };
    let mut driver = Driver {
        function,
        code,
        assignment,
        references,
        emitter: Emitter::new(Assembler::new(cpu.avx), Symbol::new(code.symbols.len()), frame_size, frame_at_entry),
        frame_bytes,
        scopes: Scopes::new(function, code),
        sites: Vec::new(),
        exits: FxHashMap::default(),
        exit_sites: Vec::new(),
        null_faults: Vec::new(),
    };
    driver.emitter.bindings.literals = code.literals.iter().map(|_| driver.emitter.label()).collect();
    driver.blocks();
    driver.tail();
    driver.finish()
}

impl Driver<'_> {
    fn blocks(&mut self) {
        let layout = layout::run(self.code, self.assignment);
        let labels: Vec<Label> = self.code.blocks.iter().map(|_| self.emitter.label()).collect();
        let arrivals: Vec<Label> = layout.destinations.iter().map(|&destination| labels[destination]).collect();
        let mut open_loop = None;
        for (position, &index) in layout.order.iter().enumerate() {
            let e = &mut self.emitter;
            if let Some(bottom) = layout.loop_ends[index] {
                let end = e.label();
                e.fit_lines(end, LOOP_PADDING);
                open_loop = Some((bottom, end));
            }
            e.bind(labels[index]);
            let next = layout.order.get(position + 1).map(|&next| labels[next]);
            if layout.copies_successor[index] {
                let copied = layout.destinations[self.code.blocks[index].successors[0].index()];
                self.block(index, &arrivals, Some(labels[copied]));
                self.block(copied, &arrivals, next);
            } else {
                self.block(index, &arrivals, next);
            }
            if let Some((_, end)) = open_loop.take_if(|&mut (bottom, _)| bottom == index) {
                self.emitter.bind(end);
            }
        }
    }

    /// `arrivals` has the label that a jump to each block goes to.
    fn block(&mut self, index: usize, arrivals: &[Label], next: Option<Label>) {
        let block = &self.code.blocks[index];
        self.emitter.next = next;
        self.emitter.frame_bytes = if block.is_early { self.emitter.frame_at_entry } else { self.frame_bytes };
        self.emitter.successors.clear();
        self.emitter.successors.extend(block.successors.iter().map(|successor| arrivals[successor.index()]));
        for inst in block.insts.clone() {
            let landing_pad = self.emitter.successors.get(1).copied().filter(|_| inst + 1 == block.insts.end);
            self.inst(inst, landing_pad);
        }
    }

    fn inst(&mut self, index: usize, landing_pad: Option<Label>) {
        self.assignment.moves_before(index).iter().for_each(|&step| encode_move(&mut self.emitter, self.code, step));
        let inst = &self.code.insts[index];
        if let Some(state) = &inst.null_exit {
            let fault = (self.emitter.here(), self.exit(inst, state));
            self.null_faults.push(fault);
        }
        self.emitter.site = None;
        if let Some(state) = &inst.state {
            if inst.is_safepoint() {
                let scope = self.scope(inst, state);
                self.emitter.site = Some(self.add_site(state, scope, self.references.at(index), landing_pad));
            } else {
                self.emitter.exit = self.exit(inst, state);
            }
        }
        let allocations = &mut self.emitter.bindings.allocations;
        allocations.clear();
        allocations.extend_from_slice(&self.assignment.places[inst.operands.start..][..inst.own_operands()]);
        (inst.encode)(&mut self.emitter);
    }

    fn scope(&mut self, inst: &Inst, state: &StateUse) -> Option<u32> {
        let operands = &self.code.operands(inst)[state.operands.clone()];
        let places = &self.assignment.places[inst.operands.clone()][state.operands.clone()];
        Some(self.scopes.describe(state.state?, operands, places))
    }

    fn add_site(&mut self, state: &StateUse, scope: Option<u32>, references: &[Location], pad: Option<Label>) -> usize {
        let references = self.scopes.references(references);
        let in_call = state.state.is_some_and(|state| self.function[state].in_call);
        self.sites.push((Site { offset: 0, references, scope, in_call, trap: state.trap, landing_pad: None }, pad));
        self.sites.len() - 1
    }

    fn exit(&mut self, inst: &Inst, state: &StateUse) -> Label {
        let scope = self.scope(inst, state);
        let key = (scope, state.trap, self.emitter.frame_bytes);
        if let Some(&label) = self.exits.get(&key) {
            return label;
        }
        let operands = state.operands.clone().map(|operand| inst.operands.start + operand);
        let references = operands.filter(|&at| self.code.content(self.code.operands[at]) == Content::Reference);
        let location = |at: usize| match self.assignment.places[at].as_reg() {
            Some(register) => Location::Register(register.hw_enc() as u8),
            None => Location::Stack(self.assignment.places[at].index() as u16),
        };
        let mut locations = SmallVec::<[Location; 16]>::new();
        for location in references.map(location) {
            if !locations.contains(&location) {
                locations.push(location);
            }
        }
        let exit = (self.emitter.label(), self.add_site(state, scope, &locations, None), self.emitter.frame_bytes);
        self.exit_sites.push(exit);
        self.exits.insert(key, exit.0);
        exit.0
    }

    fn tail(&mut self) {
        let e = &mut self.emitter;
        e.encode_slow_paths();
        for &(label, site, frame_bytes) in &self.exit_sites {
            e.bind(label);
            (e.site, e.frame_bytes) = (Some(site), frame_bytes);
            if self.code.has_vectors {
                e.clear_upper_halves();
            }
            e.leave_by(RuntimeCall::Deoptimize);
        }
        // The last return address must lie inside the code.
        e.trap();
        for (label, targets) in std::mem::take(&mut e.tables) {
            e.align(4, u8::MAX);
            e.bind(label);
            targets.into_iter().for_each(|target| e.assembler.address_of(target, e.code_symbol));
        }
        let mut literals: Vec<_> = self.code.literals.iter().zip(e.bindings.literals.clone()).collect();
        literals.sort_by_key(|(literal, _)| std::cmp::Reverse(literal.0.len()));
        for (Literal(words), label) in literals {
            e.align(8 * words.len() as u8, u8::MAX);
            e.bind(label);
            words.iter().for_each(|word| e.data(&word.to_le_bytes()));
        }
    }

    fn finish(self) -> Result<CompiledMethod, String> {
        let done = self.emitter.assembler.finish();
        let site = |&(label, index): &(Label, usize)| {
            let (site, landing_pad) = &self.sites[index];
            Site { offset: done.offset(label), landing_pad: landing_pad.map(|pad| done.offset(pad)), ..site.clone() }
        };
        let maps = OptimizedMaps {
            frame_size: self.emitter.frame_size,
            osr_bci: self.function.osr_bci,
            sites: self.emitter.returns.iter().map(site).collect(),
            null_faults: self
                .null_faults
                .iter()
                .map(|&(access, exit)| (done.offset(access), done.offset(exit)))
                .collect(),
            ..self.scopes.finish()?
        };
        let relocation = |&(offset, symbol): &(u32, Symbol)| Relocation {
            offset,
            target: self.code.symbols.get(symbol.index()).copied().unwrap_or(Target::Code),
        };
        Ok(CompiledMethod {
            method: self.function.method,
            relocations: done.relocations.iter().map(relocation).collect(),
            code: done.code,
            facts: self.function.facts.clone(),
            tier: Tier::Optimized(maps),
        })
    }
}

fn encode_move(e: &mut Emitter, code: &Code, Move { value, from, to }: Move) {
    let content = code.contents[value.vreg()];
    match (place_of(to), place_of(from), content, value.class()) {
        (Rm::Mem(to), Rm::Mem(from), ..) => {
            // Both instructions address from `rsp` as it is outside the pair.
            for offset in (0..content.slots() as i32).map(|slot| 8 * slot) {
                e.push(Mem::at(RSP, from.displacement.value + offset));
                e.pop(Mem::at(RSP, to.displacement.value + offset));
            }
        }
        (Rm::Reg(to), from, Content::Vector { bytes }, _) => e.packed2(VMOVUPS.at(bytes.into()), to, from),
        (to, Rm::Reg(from), Content::Vector { bytes }, _) => e.packed2(VMOVUPS_STORE.at(bytes.into()), from, to),
        (Rm::Reg(to), Rm::Reg(from), _, RegClass::Float) => e.vector2(MOVAPS, to, from),
        (Rm::Reg(to), from, _, RegClass::Float) => e.vector2(Scalar::Load.of(true), to, from),
        (to, Rm::Reg(from), _, RegClass::Float) => e.vector2(Scalar::Store.of(true), from, to),
        (Rm::Reg(to), from, ..) => e.mov(Size::Qword, to, from),
        (to, Rm::Reg(from), ..) => e.store(Size::Qword, to, from),
        _ => unreachable!("a move is between registers and slots"),
    }
}
