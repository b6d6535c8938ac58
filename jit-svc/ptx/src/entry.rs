//! The start and the end of a kernel: its parameters, the thread's iteration, aborts and reductions.

use craton_gpu_protocol::{BLOCK_THREADS, ENTRY};
use craton_ir::{Binary, Range, Value};
use rustc_hash::FxHashMap;

use crate::writer::{ABORT, Class, DONE, Register, Writer, define, put};
use crate::{Body, Input, integers};

/// The oldest that have `sm_75`. The driver compiles it for any later device.
const DIRECTIVES: &str = ".version 6.3\n.target sm_75\n.address_size 64\n";
const WARP_THREADS: u32 = 32;

pub struct Frame {
    pub values: FxHashMap<Value, Register>,
    /// The number of the iteration, as a `Long`.
    pub iteration: Register,
    /// The thread's place in its team.
    pub member: Register,
    /// The address of each array, matrix or row, and its length as a `Long`.
    pub arrays: FxHashMap<Value, (Register, Register)>,
    /// By the index of the input.
    pub starts: FxHashMap<usize, Register>,
    abort_flag: Register,
    /// The cell of each reduction, its operation and the thread's share.
    reductions: Vec<(Register, Binary, Register)>,
    parameters: usize,
}

pub fn begin(w: &mut Writer, body: &Body<'_>) -> Frame {
    let [abort_flag, first, end] = [0, 1, 2].map(|index| define!(w, Class::Long, "ld.param.u64", "[p{index}]"));
    let [first, end] = [first, end].map(|bound| narrow(w, bound, Class::Int));
    let [block, thread] = ["%ctaid.x", "%tid.x"].map(|special| define!(w, Class::Int, "mov.u32", "{special}"));
    let team_threads = body.team.map_or(1, |team| team.threads);
    let before = define!(w, Class::Int, "mul.lo.s32", "{block}, {}", BLOCK_THREADS / team_threads);
    let team = define!(w, Class::Int, "shr.u32", "{thread}, {}", team_threads.ilog2());
    let member = define!(w, Class::Int, "and.b32", "{thread}, {}", team_threads - 1);
    let position = integers::binary(w, Binary::Add, before, team);
    let number = integers::binary(w, Binary::Add, first, position);
    let iteration = define!(w, Class::Long, "cvt.u64.u32", "{number}");
    let (values, arrays, starts, reductions) = Default::default();
    let mut frame = Frame { values, iteration, member, arrays, starts, abort_flag, reductions, parameters: 3 };
    body.inputs.iter().enumerate().for_each(|(index, &input)| frame.receive(w, body, index, input, number));
    // Unsigned, as the last block may count past the largest `int`.
    let is_spare = w.compare_unsigned("ge", number, end);
    put!(w, "@{is_spare} bra {DONE}");
    frame
}

impl Frame {
    fn next_parameter(&mut self, w: &mut Writer) -> Register {
        self.parameters += 1;
        define!(w, Class::Long, "ld.param.u64", "[p{}]", self.parameters - 1)
    }

    fn receive(&mut self, w: &mut Writer, body: &Body<'_>, index: usize, input: Input, number: Register) {
        let class = |value: Value| Class::of(body.function[value].ty).expect("a scalar input is a number");
        let slot = self.next_parameter(w);
        match input {
            Input::Uniform(value) => _ = self.values.insert(value, narrow(w, slot, class(value))),
            Input::Start(_) => _ = self.starts.insert(index, narrow(w, slot, Class::Int)),
            Input::Array(array) | Input::Matrix(array) => {
                let length = self.next_parameter(w);
                self.arrays.insert(array, (slot, length));
            }
            Input::Counter(value, step) => {
                let (first, step) = (narrow(w, slot, class(value)), w.constant(class(value), step));
                let steps = if first.class == Class::Long { self.iteration } else { number };
                let distance = integers::binary(w, Binary::Mul, steps, step);
                self.values.insert(value, integers::binary(w, Binary::Add, first, distance));
            }
            Input::Reduction(value, op) => {
                let full = Range::full(body.function[value].ty);
                let neutral = match op {
                    Binary::And => -1,
                    Binary::Min => full.max,
                    Binary::Max => full.min,
                    _ => 0,
                };
                // The back edge assigns the share to the loop's parameter.
                let share = w.constant(class(value), neutral);
                self.values.insert(value, share);
                self.reductions.push((slot, op, share));
            }
        }
    }
}

/// The number in the low bits of a parameter.
fn narrow(w: &mut Writer, slot: Register, class: Class) -> Register {
    let bits = if class.bits() == 32 { define!(w, Class::Int, "cvt.u32.u64", "{slot}") } else { slot };
    if class.is_float() { w.reinterpret(class, bits) } else { bits }
}

pub fn finish(mut w: Writer, frame: &Frame) -> String {
    w.bind(ABORT);
    let one = w.constant(Class::Int, 1);
    put!(w, "st.global.b32 [{}], {one}", frame.abort_flag);
    w.bind(DONE);
    frame.reductions.iter().for_each(|&(cell, op, share)| reduce(&mut w, cell, op, share));
    put!(w, "ret");
    let parameters: Vec<String> = (0..frame.parameters).map(|index| format!("    .param .u64 p{index}")).collect();
    format!("{DIRECTIVES}\n.visible .entry {ENTRY}(\n{}\n)\n{{\n{}}}\n", parameters.join(",\n"), w.finish())
}

/// Blocks are whole warps and no thread has ended, so all lanes take part. The first then has the warp's total.
fn reduce(w: &mut Writer, cell: Register, op: Binary, mut total: Register) {
    for distance in (0..WARP_THREADS.ilog2()).map(|level| 1 << level) {
        let other = shuffle_down(w, total, distance);
        total = integers::binary(w, op, total, other);
    }
    let lane = define!(w, Class::Int, "mov.u32", "%laneid");
    let is_first = w.compare("eq", lane, 0);
    let operation = match op {
        Binary::Add => "add.u",
        Binary::Min => "min.s",
        Binary::Max => "max.s",
        Binary::And => "and.b",
        Binary::Or => "or.b",
        Binary::Xor => "xor.b",
        _ => unreachable!("{op:?} is no reduction"),
    };
    put!(w, "@{is_first} red.global.{operation}{} [{cell}], {total}", total.class.bits());
}

fn shuffle_down(w: &mut Writer, value: Register, distance: u32) -> Register {
    if value.class == Class::Int {
        return define!(w, Class::Int, "shfl.sync.down.b32", "{value}, {distance}, {}, -1", WARP_THREADS - 1);
    }
    let [low, high] = [Class::Int; 2].map(|class| w.register(class));
    put!(w, "mov.b64 {{{low}, {high}}}, {value}");
    let [low, high] = [low, high].map(|half| shuffle_down(w, half, distance));
    define!(w, Class::Long, "mov.b64", "{{{low}, {high}}}")
}
