//! What an instruction can use to encode itself: the assembler, its successors, its site and the out-of-line area.

use std::ops::{Deref, DerefMut};

use craton_abi::calls::RuntimeCall;
use craton_abi::registers::{RSP, THREAD};
use craton_assembler::{Alu, Assembler, Label, Mem, Rm, Size, Symbol};

use crate::operand::{Bindings, Source};

/// The displacement of a field of the `ThreadBlock`.
macro_rules! thread_offset {
    ($($field:tt)*) => { std::mem::offset_of!(craton_abi::thread::ThreadBlock, $($field)*) as i32 };
}

/// A field of the `ThreadBlock`.
macro_rules! thread_field {
    ($($field:tt)*) => {
        craton_assembler::Mem::at(craton_abi::registers::THREAD, $crate::emitter::thread_offset!($($field)*))
    };
}
pub(crate) use {thread_field, thread_offset};

/// Code that is encoded after the blocks.
struct SlowPath {
    label: Label,
    site: Option<usize>,
    frame_bytes: u32,
    encode: Box<dyn FnOnce(&mut Emitter)>,
}

pub struct Emitter {
    pub assembler: Assembler,
    pub bindings: Bindings,
    /// Offset 0, and the symbol for its address.
    pub entry: Label,
    pub code_symbol: Symbol,
    /// The size of the frame at every site, and how much of it exists at present and after the entry: all or nothing.
    /// Code without a frame makes one while it calls the runtime.
    pub frame_size: u32,
    pub frame_bytes: u32,
    pub frame_at_entry: u32,
    /// Those of the current block, and the block that follows it in the code.
    pub successors: Vec<Label>,
    pub next: Option<Label>,
    /// Where the current guard goes when it fails.
    pub exit: Label,
    /// The client's number for what the calls of the current instruction have in common.
    pub site: Option<usize>,
    /// Each return address, with the `site` of its call.
    pub returns: Vec<(Label, usize)>,
    /// Jump tables, which are placed after the code.
    pub tables: Vec<(Label, Vec<Label>)>,
    slow_paths: Vec<SlowPath>,
}

impl Deref for Emitter {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.assembler
    }
}

impl DerefMut for Emitter {
    fn deref_mut(&mut self) -> &mut Assembler {
        &mut self.assembler
    }
}

impl Emitter {
    pub fn new(mut assembler: Assembler, code_symbol: Symbol, frame_size: u32, frame_at_entry: u32) -> Emitter {
        let entry = assembler.here();
        Emitter {
            assembler,
            bindings: Bindings::default(),
            entry,
            code_symbol,
            frame_size,
            frame_bytes: frame_at_entry,
            frame_at_entry,
            successors: Vec::new(),
            next: None,
            exit: entry,
            site: None,
            returns: Vec::new(),
            tables: Vec::new(),
            slow_paths: Vec::new(),
        }
    }

    /// The label of code that is placed away from the current instruction, and has its site.
    pub fn out_of_line(&mut self, encode: impl FnOnce(&mut Emitter) + 'static) -> Label {
        let label = self.label();
        self.slow_paths.push(SlowPath {
            label,
            site: self.site,
            frame_bytes: self.frame_bytes,
            encode: Box::new(encode),
        });
        label
    }

    /// The start of such code, and the label that it continues at, which the caller binds.
    pub fn detour(&mut self, encode: impl FnOnce(&mut Emitter, Label) + 'static) -> (Label, Label) {
        let back = self.label();
        let start = self.out_of_line(move |e| {
            encode(e, back);
            e.jump(back);
        });
        (start, back)
    }

    pub fn encode_slow_paths(&mut self) {
        while !self.slow_paths.is_empty() {
            for path in std::mem::take(&mut self.slow_paths) {
                self.bind(path.label);
                (self.site, self.frame_bytes) = (path.site, path.frame_bytes);
                (path.encode)(self);
            }
        }
    }

    /// Ends a block.
    pub fn continue_at(&mut self, target: Label) {
        if self.next != Some(target) {
            self.jump(target);
        }
    }

    pub fn adjust_stack(&mut self, op: Alu, bytes: u32) {
        if bytes != 0 {
            self.alu_imm(op, Size::Qword, RSP, bytes as i32);
        }
    }

    /// Follows a call.
    pub fn mark_return(&mut self) {
        let entry = (self.here(), self.site.expect("an instruction that calls has a state"));
        self.returns.push(entry);
    }

    fn missing_frame(&self) -> u32 {
        self.frame_size - self.frame_bytes
    }

    /// Makes a runtime call that does not return.
    pub fn leave_by(&mut self, call: RuntimeCall) {
        self.adjust_stack(Alu::Sub, self.missing_frame());
        self.call(Mem::absolute(call.slot() as i32));
        self.mark_return();
    }

    pub fn call_runtime(&mut self, call: RuntimeCall, arguments: &[Source<Rm>]) {
        for (index, &argument) in (0..).zip(arguments) {
            self.put(Size::Dword, Mem::at(THREAD, thread_offset!(arguments) + 8 * index), argument);
        }
        self.leave_by(call);
        self.adjust_stack(Alu::Add, self.missing_frame());
    }

    /// Stores a register or an immediate.
    pub fn put(&mut self, size: Size, to: Mem, value: Source<Rm>) {
        match value {
            Source::Imm(immediate) => self.store_imm(size, to, immediate),
            Source::Place(Rm::Reg(register)) => self.store(size, to, register),
            Source::Place(_) => unreachable!("no instruction copies from memory to memory"),
        }
    }

    /// `left op= right`, of which at most one is in memory.
    pub fn operate(&mut self, op: Alu, size: Size, left: impl Into<Rm>, right: Source<Rm>) {
        match (left.into(), right) {
            (left, Source::Imm(immediate)) => self.alu_imm(op, size, left, immediate),
            (Rm::Reg(left), Source::Place(right)) => self.alu(op, size, left, right),
            (left, Source::Place(Rm::Reg(right))) => self.alu_into(op, size, left, right),
            _ => unreachable!("no instruction has two operands in memory"),
        }
    }

    pub fn clear(&mut self, register: u8) {
        self.alu(Alu::Xor, Size::Dword, register, register);
    }
}
