//! Allocation from the thread's buffer, and the lock protocol of `ThreadBlock::lock_top`.

use std::mem::offset_of;

use craton_abi::calls::RuntimeCall;
use craton_abi::registers::{RAX, THREAD};
use craton_abi::thread::LOCK_STACK_SLOTS;
use craton_assembler::{Alu, Cc, Label, Mem, Reg, Rm, Shift, Size};
use craton_ir::{Type, Value};
use craton_layout::object::{
    ARRAY_DATA_OFFSET, ARRAY_LENGTH_OFFSET, CLASS_OFFSET, FAST_LOCKED, LOCK_MASK, REFERENCE_SHIFT, STATUS_OFFSET,
    UNLOCKED, array_size,
};
use craton_layout::{BasicType, Class};
use regalloc2::OperandPos;

use super::Selector;
use crate::emitter::{Emitter, thread_field, thread_offset};
use crate::machine::Role;
use crate::operand::{Place, R, Source};

const _: () = assert!(UNLOCKED == 0);

/// Takes `object..end` from the buffer, and writes the class and any length. If there is no room, it passes those to
/// the runtime instead. `find_end` is short, as this has the form of a `craton_abi::allocation_site`.
fn claim(
    e: &mut Emitter,
    [object, end]: [Reg; 2],
    class: Source<Rm>,
    length: Option<Source<Rm>>,
    find_end: impl FnOnce(&mut Emitter),
) {
    let site = e.here();
    e.mov(Size::Qword, object, thread_field!(heap.top));
    find_end(e);
    let (full, back) = e.detour(move |e, _| {
        e.lea_label(end, site);
        e.store(Size::Dword, thread_field!(heap.site), end);
        let call = if length.is_some() { RuntimeCall::NewArray } else { RuntimeCall::NewInstance };
        let arguments: Vec<_> = [class].into_iter().chain(length).collect();
        e.call_runtime(call, &arguments);
        e.mov(Size::Dword, object, thread_field!(result));
    });
    e.alu(Alu::Cmp, Size::Qword, end, thread_field!(heap.end));
    e.jump_if(Cc::Above, full);
    e.store(Size::Qword, thread_field!(heap.top), end);
    e.put(Size::Dword, Mem::at(object, CLASS_OFFSET as i32), class);
    length.into_iter().for_each(|length| e.put(Size::Dword, Mem::at(object, ARRAY_LENGTH_OFFSET as i32), length));
    e.shift_imm(Shift::Logical, Size::Qword, object, REFERENCE_SHIFT as u8);
    e.bind(back);
}

/// The entry of the lock stack that is `distance` above the one with the index in `top`.
fn lock_entry(top: Reg, distance: i32) -> Mem {
    Mem::at(THREAD, thread_offset!(lock_stack) + 4 * distance).indexed(top, 2)
}

/// Changes the object's lock bits atomically, or goes to `failed`. It overwrites `rax` and `new`.
fn change_lock_bits(e: &mut Emitter, object: Reg, new: Reg, [from, to]: [u32; 2], failed: Label) {
    let status = Mem::scaled(object, REFERENCE_SHIFT as u8, STATUS_OFFSET as i32);
    e.mov(Size::Dword, RAX, status);
    e.alu_imm(Alu::And, Size::Dword, RAX, !LOCK_MASK as i32);
    e.lea(Size::Dword, new, Mem::at(RAX, to as i32));
    if from != 0 {
        e.alu_imm(Alu::Or, Size::Dword, RAX, from as i32);
    }
    e.lock();
    e.compare_exchange(Size::Dword, status, new);
    e.jump_if(Cc::NotEqual, failed);
}

impl Selector<'_> {
    fn clean_direct(&mut self, value: Value) -> Source {
        self.immediate(value).map_or_else(|| Source::Place(Place::Operand(self.clean_input(value))), Source::Imm)
    }

    pub(super) fn new_instance(&mut self, value: Value) {
        let class = self.f[value].args[0];
        let bytes = self.f.as_class(class).map(|class| class.allocation_size as i32);
        let operands = (self.clean_direct(class), self.early_output(value), self.temporary(Type::Long));
        self.with_state(value, None);
        self.add(Role::Effect, operands, move |e, (class, object, end)| {
            claim(e, [object, end], class, None, |e| match (bytes, class) {
                (Some(bytes), _) => e.lea(Size::Qword, end, Mem::at(object, bytes)),
                (None, Source::Place(Rm::Reg(class))) => {
                    e.mov(Size::Dword, end, Mem::at(class, offset_of!(Class, allocation_size) as i32));
                    e.alu(Alu::Add, Size::Qword, end, object);
                }
                _ => unreachable!("a class is a constant or in a register"),
            });
        });
    }

    pub(super) fn new_array(&mut self, value: Value, element: BasicType) {
        let [class, length] = [0, 1].map(|index| self.clean_direct(self.f[value].args[index]));
        let operands = (class, length, self.early_output(value), self.temporary(Type::Long));
        let shift = element.size_shift();
        self.with_state(value, None);
        // A negative length counts as at least 2 GiB, which no buffer has.
        self.add(Role::Effect, operands, move |e, (class, length, object, end)| {
            claim(e, [object, end], class, Some(length), |e| match length {
                Source::Imm(length) => {
                    let bytes = i32::try_from(array_size(shift, length.value as u32)).unwrap_or(i32::MAX);
                    e.lea(Size::Qword, end, Mem::at(object, bytes));
                }
                Source::Place(Rm::Reg(length)) => {
                    e.lea(Size::Qword, end, Mem::at(object, ARRAY_DATA_OFFSET as i32 + 7).indexed(length, shift));
                    e.alu_imm(Alu::And, Size::Qword, end, -8);
                }
                Source::Place(_) => unreachable!("a length is a constant or in a register"),
            });
        });
    }

    /// The object, and two temporaries besides `rax`.
    fn lock_operands(&mut self, value: Value) -> [R; 3] {
        let status = self.fresh(Type::Int);
        self.fixed_output(status, RAX, OperandPos::Early);
        self.with_state(value, None);
        [self.input(self.f[value].args[0]), self.temporary(Type::Int), self.temporary(Type::Int)]
    }

    pub(super) fn lock(&mut self, value: Value) {
        let operands = self.lock_operands(value);
        self.add(Role::Effect, operands, |e, [object, top, new]| {
            let (slow, back) =
                e.detour(move |e, _| e.call_runtime(RuntimeCall::MonitorEnter, &[Source::Place(object.into())]));
            let owned = e.label();
            e.mov(Size::Dword, top, thread_field!(lock_top));
            e.alu_imm(Alu::Cmp, Size::Dword, top, LOCK_STACK_SLOTS as i32 - 1);
            e.jump_if(Cc::AboveEqual, slow);
            e.alu(Alu::Cmp, Size::Dword, object, lock_entry(top, 0));
            e.jump_if(Cc::Equal, owned);
            change_lock_bits(e, object, new, [UNLOCKED, FAST_LOCKED], slow);
            e.bind(owned);
            e.store(Size::Dword, lock_entry(top, 1), object);
            e.alu_imm(Alu::Add, Size::Dword, top, 1);
            e.store(Size::Dword, thread_field!(lock_top), top);
            e.bind(back);
        });
    }

    pub(super) fn unlock(&mut self, value: Value) {
        let operands = self.lock_operands(value);
        self.add(Role::Effect, operands, |e, [object, top, new]| {
            let (slow, back) =
                e.detour(move |e, _| e.call_runtime(RuntimeCall::MonitorExit, &[Source::Place(object.into())]));
            let released = e.label();
            e.mov(Size::Dword, top, thread_field!(lock_top));
            e.alu(Alu::Cmp, Size::Dword, object, lock_entry(top, 0));
            e.jump_if(Cc::NotEqual, slow);
            e.alu(Alu::Cmp, Size::Dword, object, lock_entry(top, -1));
            e.jump_if(Cc::Equal, released);
            change_lock_bits(e, object, new, [FAST_LOCKED, UNLOCKED], slow);
            e.bind(released);
            e.alu_imm(Alu::Sub, Size::Dword, top, 1);
            e.store(Size::Dword, thread_field!(lock_top), top);
            e.bind(back);
        });
    }
}
