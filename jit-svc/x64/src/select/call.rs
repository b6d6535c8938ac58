//! The calling convention: the method's entry and return, and calls of Java, of the runtime and of leaves.

use std::mem::offset_of;

use craton_abi::calls::{Leaf, RuntimeCall};
use craton_abi::code::Target;
use craton_abi::registers::{ARGUMENTS, CALLEE, RAX, RCX, RDI, RDX, RSI, RSP};
use craton_assembler::vector::Scalar;
use craton_assembler::{Alu, Cc, Mem, Reg, Rm, Size, Symbol};
use craton_ir::{Callee, Type, Value};
use craton_layout::SecondarySlot;
use craton_layout::address_map::METHOD_STATE_DELTA;
use craton_layout::object::CLASS_OFFSET;
use regalloc2::{OperandPos, VReg};

use super::Selector;
use super::operands::size_of_type;
use super::subtype::{class_field, first_secondary, search_secondaries};
use crate::emitter::{Emitter, thread_field, thread_offset};
use crate::machine::{Clobbers, Role};
use crate::operand::{Address, R, Source};

const C_ARGUMENTS: [Reg; 6] = [RDI, RSI, RDX, RCX, 8, 9];
/// `rax` or `xmm0`.
const RESULT: Reg = 0;

/// Sets the argument registers that get constants. The allocator never sees those.
type ConstantArguments = Vec<(Reg, Box<dyn Fn(&mut Emitter, Reg)>)>;

/// How a call finds its `Method`.
#[derive(Clone, Copy)]
enum Dispatch {
    /// The method that is being compiled.
    Recursive,
    Direct(Symbol),
    Virtual {
        offset: i32,
    },
    Interface {
        interface: Symbol,
        hash: i32,
        offset: i32,
    },
    InRegister,
}

fn load_from_thread(e: &mut Emitter, ty: Type, to: Reg, from: Mem) {
    if ty.is_float() {
        e.vector2(Scalar::Load.of(ty == Type::Double), to, from)
    } else {
        e.mov(size_of_type(ty), to, from)
    }
}

/// The argument slot of each value.
fn with_slots(types: impl Iterator<Item = (Value, Type)>) -> impl Iterator<Item = (Value, usize)> {
    types.scan(0, |next, (value, ty)| {
        let slot = *next;
        *next += ty.kind().map_or(1, |kind| kind.slots());
        Some((value, slot))
    })
}

fn overflow_offset(slot: usize) -> i32 {
    thread_offset!(overflow_arguments) + 8 * slot as i32
}

impl Selector<'_> {
    fn argument_register(&self, value: Value, slot: usize) -> Option<Reg> {
        ARGUMENTS.get(slot).map(|&general| if self.ty(value).is_float() { slot as Reg } else { general })
    }

    pub(super) fn entry(&mut self) {
        let f = self.f;
        let params = || with_slots(f[craton_ir::Block::ENTRY].params.iter().map(|&param| (param, f[param].ty)));
        for (param, slot) in params() {
            if let Some(number) = self.argument_register(param, slot) {
                let register = self.own_register(param);
                self.fixed_output(register, number, OperandPos::Late);
            }
        }
        self.add(Role::Effect, (), |e, ()| e.adjust_stack(Alu::Sub, e.frame_bytes));
        for (param, slot) in params().filter(|&(_, slot)| slot >= ARGUMENTS.len()) {
            let (ty, operands) = (self.ty(param), (self.output(param), Address::at(R::THREAD, overflow_offset(slot))));
            self.pure(operands, move |e, (to, from)| load_from_thread(e, ty, to, from));
        }
    }

    pub(super) fn check_stack(&mut self) {
        self.draft.state = Some((self.f.entry_state, None, OperandPos::Early));
        self.add(Role::Effect, (), |e, ()| {
            let (below, back) = e.detour(|e, _| {
                let poll = e.label();
                e.alu(Alu::Cmp, Size::Qword, RSP, thread_field!(stack_floor));
                e.jump_if(Cc::AboveEqual, poll);
                e.adjust_stack(Alu::Add, e.frame_bytes);
                e.jump_to(Mem::absolute(RuntimeCall::StackOverflow.slot() as i32));
                e.bind(poll);
                e.call_runtime(RuntimeCall::Poll, &[]);
            });
            e.adjust_stack(Alu::Sub, e.frame_bytes - e.frame_at_entry);
            e.alu(Alu::Cmp, Size::Qword, RSP, thread_field!(stack_limit));
            e.jump_if(Cc::Below, below);
            e.bind(back);
        });
    }

    pub(super) fn return_from(&mut self, result: Option<Value>) {
        let mut constants = ConstantArguments::new();
        result.into_iter().for_each(|result| self.pass(result, RESULT, &mut constants));
        self.add(Role::End, (), move |e, ()| {
            constants.iter().for_each(|(register, load)| load(e, *register));
            e.adjust_stack(Alu::Add, e.frame_bytes);
            e.ret();
        });
    }

    fn pass(&mut self, value: Value, number: Reg, constants: &mut ConstantArguments) {
        if self.f.as_constant(value).is_some() {
            constants.push((number, Box::new(self.constant_loader(value))));
        } else {
            let register = self.own_register(value);
            self.fixed_input(register, number);
        }
    }

    fn pass_in_thread(&mut self, value: Value, offset: i32) {
        let ty = self.ty(value);
        let operands = (Address::at(R::THREAD, offset), self.stored_source(value));
        self.add(Role::Effect, operands, move |e, (to, source)| match source {
            Source::Place(Rm::Reg(from)) if ty.is_float() => e.vector2(Scalar::Store.of(true), from, to),
            // A reference must be zero-extended, and a mirror's would be sign-extended as a wide immediate.
            Source::Imm(immediate) if immediate.symbol.is_some() => {
                e.store_imm(Size::Qword, to, 0);
                e.store_imm(Size::Dword, to, immediate);
            }
            _ => e.put(Size::Qword, to, source),
        });
    }

    fn result_in_register(&mut self, value: Value) {
        if self.ty(value) != Type::Void {
            let result = self.own_register(value);
            self.fixed_output(result, RESULT, OperandPos::Late);
        }
    }

    /// A call that ends its block has a landing pad.
    fn role_of_call(&self, value: Value) -> Role {
        if self.f.terminator(self.block) == value { Role::Branch } else { Role::Effect }
    }

    fn dispatch(&mut self, callee: Callee) -> Dispatch {
        match callee {
            Callee::Direct(method) if method == self.f.method && self.f.osr_bci.is_none() => Dispatch::Recursive,
            Callee::Direct(method) => Dispatch::Direct(self.symbol(Target::Method(method))),
            Callee::Virtual(method) => Dispatch::Virtual { offset: method.table_offset as i32 },
            Callee::Interface(method) => Dispatch::Interface {
                interface: self.symbol(Target::Class(method.class)),
                hash: method.class.secondary_hash as i32,
                offset: method.table_offset as i32,
            },
            Callee::Indirect => Dispatch::InRegister,
        }
    }

    pub(super) fn call(&mut self, value: Value, callee: Callee) {
        let f = self.f;
        let (args, method) = f[value].args.split_at(f[value].args.len() - usize::from(callee == Callee::Indirect));
        let args = || with_slots(args.iter().map(|&arg| (arg, f[arg].ty)));
        args()
            .filter(|&(_, slot)| slot >= ARGUMENTS.len())
            .for_each(|(arg, slot)| self.pass_in_thread(arg, overflow_offset(slot)));
        let dispatch = self.dispatch(callee);
        let mut constants = ConstantArguments::new();
        for (arg, slot) in args() {
            let Some(number) = self.argument_register(arg, slot) else { break };
            if slot == 0 && matches!(callee, Callee::Virtual(_) | Callee::Interface(_)) {
                let receiver = self.register(arg);
                self.fixed_input(receiver, number);
                self.probe(receiver, CLASS_OFFSET as i32);
            } else {
                self.pass(arg, number, &mut constants);
            }
        }
        if let [method] = *method {
            let method = self.clean_register(method);
            self.fixed_input(method, CALLEE);
        }
        self.result_in_register(value);
        self.draft.clobbers = Some(Clobbers::Everything);
        self.draft.state = Some((f[value].state, None, OperandPos::Late));
        let role = self.role_of_call(value);
        self.add(role, (), move |e, ()| {
            dispatch.find_method(e);
            constants.iter().for_each(|(register, load)| load(e, *register));
            match dispatch {
                // No frame of invalidated code runs on, so a call from this code finds this code valid.
                Dispatch::Recursive => e.assembler.call_label(e.entry),
                _ => e.call(Mem::at(CALLEE, METHOD_STATE_DELTA as i32)),
            }
            e.mark_return();
            if role == Role::Branch {
                e.continue_at(e.successors[0]);
            }
        });
    }

    pub(super) fn runtime_call(&mut self, value: Value, call: RuntimeCall) {
        let inst = &self.f[value];
        (0..).zip(&inst.args).for_each(|(index, &arg)| self.pass_in_thread(arg, thread_offset!(arguments) + 8 * index));
        let (ty, role) = (inst.ty, self.role_of_call(value));
        let result = (ty != Type::Void).then(|| self.early_output(value));
        self.code.makes_calls |= role == Role::Branch;
        self.with_state(value, None);
        self.add(role, result, move |e, result| {
            e.call_runtime(call, &[]);
            result.into_iter().for_each(|to| load_from_thread(e, ty, to, thread_field!(result)));
            if role == Role::Branch {
                e.continue_at(e.successors[0]);
            }
        });
    }

    pub(super) fn exception(&mut self, value: Value) {
        let to = self.output(value);
        self.pure(to, |e, to| e.mov(Size::Dword, to, thread_field!(result)));
    }

    pub(super) fn leaf(&mut self, value: Value, leaf: Leaf) {
        let args: Vec<VReg> = self.f[value].args.iter().map(|&arg| self.register(arg)).collect();
        self.result_in_register(value);
        self.call_leaf(leaf, &args);
    }

    pub(super) fn call_leaf(&mut self, leaf: Leaf, args: &[VReg]) {
        let (mut general, mut float) = (C_ARGUMENTS.into_iter(), 0..8);
        for &arg in args {
            let number = if arg.class() == regalloc2::RegClass::Int { general.next() } else { float.next() };
            self.fixed_input(arg, number.expect("the arguments of a leaf fit in registers"));
        }
        self.draft.clobbers = Some(Clobbers::C);
        self.add(Role::Effect, (), move |e, ()| e.call(Mem::absolute(leaf.slot() as i32)));
    }
}

impl Dispatch {
    fn find_method(self, e: &mut Emitter) {
        let receiver = ARGUMENTS[0];
        match self {
            Dispatch::Recursive | Dispatch::InRegister => {}
            Dispatch::Direct(method) => e.mov_imm32(CALLEE, method),
            Dispatch::Virtual { offset } => {
                e.mov(Size::Dword, CALLEE, class_field(receiver));
                e.mov(Size::Dword, CALLEE, Mem::at(CALLEE, offset));
            }
            Dispatch::Interface { interface, hash, offset } => {
                let interface = Source::Imm(interface.into());
                let missing = e.out_of_line(move |e| {
                    e.call_runtime(
                        RuntimeCall::ThrowIncompatibleReceiver,
                        &[Source::Place(receiver.into()), interface],
                    );
                    e.trap();
                });
                e.mov(Size::Dword, CALLEE, class_field(receiver));
                e.mov_imm32(RAX, hash);
                first_secondary(e, RAX, CALLEE);
                search_secondaries(e, RAX, interface, missing);
                e.mov(Size::Dword, RAX, Mem::at(RAX, offset_of!(SecondarySlot, methods) as i32));
                e.mov(Size::Dword, CALLEE, Mem::at(RAX, offset));
            }
        }
    }
}
