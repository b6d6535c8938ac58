//! The blocks of the loop: control flow, accesses, and the choice of an emitter for each other instruction.

use craton_abi::calls::Leaf;
use craton_gpu_protocol::ROW_ENTRY_SHIFT;
use craton_ir::{Binary, Block, Cond, Condition, Op, Type, Value};
use craton_layout::BasicType;
use rustc_hash::FxHashSet;

use crate::entry::Frame;
use crate::writer::{ABORT, Class, DONE, Register, Writer, define, put};
use crate::{Body, Input, Refusal, Team, conditions, floats, integers, nans};

struct Emitter<'a> {
    w: &'a mut Writer,
    body: &'a Body<'a>,
    frame: &'a mut Frame,
    visible_nans: FxHashSet<Value>,
}

pub fn emit(w: &mut Writer, body: &Body<'_>, frame: &mut Frame) -> Result<(), Refusal> {
    let function = body.function;
    for &param in body.blocks[1..].iter().flat_map(|&block| &function[block].params) {
        let class = Class::of(function[param].ty).ok_or("it chooses between objects")?;
        frame.values.insert(param, w.register(class));
    }
    let mut emitter = Emitter { w, body, frame, visible_nans: nans::visible(body) };
    for &block in body.blocks {
        emitter.w.bind(&format!("BLOCK{}", block.as_u32()));
        for &value in &function[block].insts {
            if function[value].ty == Type::Reference && body.elements.contains_key(&value) {
                emitter.load_row(value)?;
            } else if function[value].ty != Type::Reference && !body.inputs.contains(&Input::Uniform(value)) {
                let result = emitter.inst(value)?;
                emitter.frame.values.extend(result.map(|result| (value, result)));
            }
        }
    }
    Ok(())
}

impl Emitter<'_> {
    fn operand(&mut self, value: Value) -> Result<Register, Refusal> {
        let function = self.body.function;
        let constant = || Class::of(function[value].ty).zip(function.as_constant(value)?.bits());
        let known = self.frame.values.get(&value).copied();
        known.or_else(|| constant().map(|(class, bits)| self.w.constant(class, bits))).ok_or(TESTS_CLASS.into())
    }

    fn operands<const N: usize>(&mut self, values: &[Value]) -> Result<[Register; N], Refusal> {
        let registers: Vec<Register> = values.iter().map(|&value| self.operand(value)).collect::<Result<_, _>>()?;
        Ok(registers.try_into().expect("the operation has this many operands"))
    }

    fn test(&mut self, value: Value) -> Result<Register, Refusal> {
        let Condition { cond, a, b } = self.body.function[value].condition().expect("it has a condition");
        let [a, b] = match self.body.function[a].ty {
            // An object and `null`.
            Type::Reference if matches!(cond, Cond::Eq | Cond::Ne) => [1, 0].map(|n| self.w.constant(Class::Int, n)),
            _ => self.operands(&[a, b])?,
        };
        conditions::test(self.w, cond, a, b).ok_or(TESTS_CLASS.into())
    }

    fn inst(&mut self, value: Value) -> Result<Option<Register>, Refusal> {
        let inst = &self.body.function[value];
        match inst.op {
            Op::Anchor | Op::Checkpoint | Op::LoopHead(_) | Op::Poll => {}
            Op::Guard(..) => {
                let holds = self.test(value)?;
                put!(self.w, "@!{holds} bra {ABORT}");
            }
            Op::Store(access) => {
                let address = self.address(value, access.basic_type.size_shift())?;
                let stored = self.operand(inst.args[inst.args.len() - 1])?;
                put!(self.w, "st.global.{} [{address}], {stored}", element_type(access.basic_type));
            }
            Op::Jump | Op::Branch(_) | Op::Switch(_) => self.terminator(value)?,
            _ => {
                let result = self.computation(value)?;
                let on_floats = inst.args.iter().all(|&operand| self.body.function[operand].ty.is_float());
                if on_floats && nans::makes_nans(inst.op) && self.visible_nans.contains(&value) {
                    let operands: Result<Vec<_>, _> = inst.args.iter().map(|&operand| self.operand(operand)).collect();
                    nans::settle(self.w, inst.op, result, &operands?);
                }
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    /// A row that is `null` aborts the launch, so no test of the kernel meets one.
    fn load_row(&mut self, value: Value) -> Result<(), Refusal> {
        let entry = self.address(value, ROW_ENTRY_SHIFT)?;
        let entry = define!(self.w, Class::Long, "ld.global.b64", "[{entry}]");
        let length = define!(self.w, Class::Long, "shr.s64", "{entry}, 32");
        let is_absent = self.w.compare("lt", length, 0);
        put!(self.w, "@{is_absent} bra {ABORT}");
        let words = define!(self.w, Class::Long, "and.b64", "{entry}, {}", u32::MAX);
        let offset = define!(self.w, Class::Long, "shl.b64", "{words}, {ROW_ENTRY_SHIFT}");
        let table = self.frame.arrays[&self.body.elements[&value].array].0;
        self.frame.arrays.insert(value, (integers::binary(self.w, Binary::Add, table, offset), length));
        Ok(())
    }

    fn computation(&mut self, value: Value) -> Result<Register, Refusal> {
        let inst = &self.body.function[value];
        let unsupported = || format!("a GPU has no {:?}", inst.op);
        let class = Class::of(inst.ty).ok_or_else(unsupported)?;
        Ok(match inst.op {
            Op::Binary(Binary::CompressBits | Binary::ExpandBits) => return Err(unsupported()),
            Op::Binary(op) => {
                let [a, b] = self.operands(&inst.args)?;
                if class.is_float() { floats::binary(self.w, op, a, b) } else { integers::binary(self.w, op, a, b) }
            }
            Op::Unary(op) => match self.operand(inst.args[0])? {
                a if a.class.is_float() => floats::unary(self.w, op, class, a),
                a => integers::unary(self.w, op, class, a),
            },
            Op::Fma => {
                let ([a, b, c], bits) = (self.operands(&inst.args)?, class.bits());
                define!(self.w, class, "fma.rn.f{bits}", "{a}, {b}, {c}")
            }
            Op::Leaf(Leaf::FloatRemainder | Leaf::DoubleRemainder) => {
                let [a, b] = self.operands(&inst.args)?;
                floats::remainder(self.w, a, b)
            }
            Op::Leaf(leaf) => return Err(format!("a GPU cannot reproduce {leaf:?} exactly")),
            Op::Compare(unordered) => {
                let [a, b] = self.operands(&inst.args)?;
                conditions::three_way(self.w, a, b, unordered)
            }
            Op::Test(_) => {
                let (holds, one) = (self.test(value)?, self.w.constant(class, 1));
                self.w.select(holds, one, 0)
            }
            Op::Select(_) => {
                let (holds, [chosen, other]) = (self.test(value)?, self.operands(&inst.args[2..])?);
                self.w.select(holds, chosen, other)
            }
            Op::Load(access) => {
                let address = self.address(value, access.basic_type.size_shift())?;
                let name = element_type(access.basic_type);
                define!(self.w, class, "ld.global.{name}", "[{address}]")
            }
            Op::ArrayLength => {
                let length = self.frame.arrays[&self.body.function.origin(inst.args[0])].1;
                define!(self.w, class, "cvt.u32.u64", "{length}")
            }
            Op::ClassOf => return Err(TESTS_CLASS.into()),
            _ => return Err(unsupported()),
        })
    }

    /// The index is checked even if the passes have proved it right: their proofs assume that all earlier iterations
    /// have passed their guards.
    fn address(&mut self, value: Value, size_shift: u8) -> Result<Register, Refusal> {
        let element = self.body.elements[&value];
        let (base, length) = self.frame.arrays[&element.array];
        let mut index = self.w.constant(Class::Long, element.displacement.into());
        if let Some(variable) = self.body.function[value].index() {
            let variable = self.operand(variable)?;
            let variable = integers::widen(self.w, variable);
            index = integers::binary(self.w, Binary::Add, variable, index);
        }
        self.abort_unless_below(index, length);
        if let Some(rows) = element.rows {
            let [start, width] =
                [self.frame.starts[&rows.start], self.operand(rows.width)?].map(|int| integers::widen(self.w, int));
            let skipped = integers::binary(self.w, Binary::Mul, self.frame.iteration, width);
            let row = integers::binary(self.w, Binary::Add, start, skipped);
            let column = integers::binary(self.w, Binary::Sub, index, row);
            self.abort_unless_below(column, width);
        }
        let offset = define!(self.w, Class::Long, "shl.b64", "{index}, {size_shift}");
        Ok(integers::binary(self.w, Binary::Add, base, offset))
    }

    fn abort_unless_below(&mut self, index: Register, limit: Register) {
        let is_outside = self.w.compare_unsigned("ge", index, limit);
        put!(self.w, "@{is_outside} bra {ABORT}");
    }

    fn terminator(&mut self, value: Value) -> Result<(), Refusal> {
        let (function, inst) = (self.body.function, &self.body.function[value]);
        let targets: Vec<Block> = function.successors(inst.block).collect();
        let labels: Vec<String> = targets.iter().map(|&target| self.label(target)).collect();
        match inst.op {
            Op::Branch(_) => {
                let holds = self.test(value)?;
                put!(self.w, "@!{holds} bra {}", labels[1]);
            }
            Op::Switch(table) => {
                let key = self.operand(inst.args[0])?;
                for &(case, successor) in &function.switch_tables[table] {
                    let matches = self.w.compare("eq", key, case);
                    put!(self.w, "@{matches} bra {}", labels[successor as usize]);
                }
            }
            _ => {
                // Through copies, as an argument may be another parameter of the target.
                let mut moves = Vec::new();
                let team = self.body.team.filter(|team| team.header == targets[0]);
                for (index, (param, &argument)) in function[targets[0]].params.iter().zip(&inst.args).enumerate() {
                    let mut argument = self.operand(argument)?;
                    if let Some(team) = team {
                        argument = self.skip_turns(team, inst.block, index, argument);
                    }
                    moves.push((self.frame.values[param], self.w.copy(argument)));
                }
                moves.into_iter().for_each(|(to, from)| self.w.assign(to, from));
            }
        }
        put!(self.w, "bra {}", labels[0]);
        Ok(())
    }

    /// Moves a counter of the team's loop past the iterations of the other threads, on the way there from `from`.
    fn skip_turns(&mut self, team: &Team, from: Block, index: usize, counter: Register) -> Register {
        let turns = match counter.class {
            class if from != team.preheader => self.w.constant(class, (team.threads - 1).into()),
            Class::Long => integers::widen(self.w, self.frame.member),
            _ => self.frame.member,
        };
        let step = self.w.constant(counter.class, team.steps[index]);
        let distance = integers::binary(self.w, Binary::Mul, turns, step);
        if index == team.tested {
            // A counter that wraps around would pass the test again.
            let wraps = conditions::test(self.w, Cond::AddOverflows, counter, distance).expect("it is about numbers");
            put!(self.w, "@{wraps} bra {ABORT}");
        }
        integers::binary(self.w, Binary::Add, counter, distance)
    }

    fn label(&self, target: Block) -> String {
        match self.body.blocks.iter().position(|&block| block == target) {
            None => ABORT.into(),
            Some(0) => DONE.into(),
            Some(_) => format!("BLOCK{}", target.as_u32()),
        }
    }
}

const TESTS_CLASS: &str = "it tests the class of an object";

fn element_type(basic_type: BasicType) -> &'static str {
    match basic_type {
        BasicType::Boolean => "u8",
        BasicType::Byte => "s8",
        BasicType::Char => "u16",
        BasicType::Short => "s16",
        _ => Class::of(basic_type.into()).expect("the elements are numbers").name(),
    }
}
