//! Runs IR, and checks each stamp on the way.

use cranelift_entity::SecondaryMap;
use craton_abi::code::Slot;
use craton_ir::{
    Access, Alias, Binary, Block, Const, Function, Inst, Op, Stamp, State, Type, Value, VectorOp, arithmetic,
};
use craton_layout::{Class, Ptr};

use crate::machine::Machine;
use crate::program::{Ending, Interpreter, LOCALS, Statement};

pub struct Evaluator<'a> {
    function: &'a Function,
    machine: &'a mut Machine,
    values: SecondaryMap<Value, i64>,
    vectors: SecondaryMap<Value, Vec<i64>>,
    /// The code is invalidated at this safepoint, counting down.
    safepoints_left: usize,
}

pub fn run(
    function: &Function,
    program: &[Statement],
    machine: &mut Machine,
    arguments: &[i64],
    safepoints_left: usize,
) -> Ending {
    let mut evaluator =
        Evaluator { function, machine, values: SecondaryMap::new(), vectors: SecondaryMap::new(), safepoints_left };
    match evaluator.run(arguments) {
        Ok(ending) => ending,
        Err(state) => {
            let locals = evaluator.deoptimize(state);
            Interpreter { machine, locals }.run(program, function[state].bci.into())
        }
    }
}

impl Evaluator<'_> {
    fn get(&self, value: Value) -> i64 {
        match self.function.as_constant(value) {
            None => self.values[value],
            Some(Const::Object { id, .. }) => id.0.into(),
            Some(Const::Class(class)) => class.address().into(),
            Some(constant) => constant.bits().unwrap_or(0),
        }
    }

    fn set(&mut self, value: Value, bits: i64) {
        let holds = match self.function[value].stamp {
            Stamp::Any => true,
            Stamp::Range(range) => range.contains(bits),
            Stamp::Object(stamp) if bits == 0 => !stamp.non_null,
            Stamp::Object(stamp) => craton_ir::ObjectStamp::exactly(self.machine.object(bits).class).implies(stamp),
        };
        assert!(holds, "{value} is {bits}, against its stamp");
        self.values[value] = bits;
    }

    /// Fails with the state to continue in.
    fn run(&mut self, arguments: &[i64]) -> Result<Ending, State> {
        let function = self.function;
        let (mut block, mut arguments) = (Block::ENTRY, arguments.to_vec());
        for _ in 0..100_000 {
            function[block].params.iter().zip(&arguments).for_each(|(&param, &bits)| self.set(param, bits));
            let mut successor = 0;
            for &value in &function[block].insts {
                let inst = &function[value];
                if inst.op != Op::Jump && function.is_vector_inst(inst) {
                    self.execute_lanes(value);
                    continue;
                }
                arguments = inst.args.iter().map(|&operand| self.get(operand)).collect();
                let holds = inst
                    .condition()
                    .map(|test| self.machine.holds(test.cond, function[test.a].ty, arguments[0], arguments[1]));
                match inst.op {
                    Op::Return => return Ok(Ending::Returned(arguments[0])),
                    Op::Guard(..) | Op::Deoptimize(_) if holds != Some(true) => {
                        return Err(inst.state.expect("it has a state"));
                    }
                    Op::Jump => {
                        let vectors: Vec<_> = inst.args.iter().map(|&operand| self.vectors[operand].clone()).collect();
                        let params = &function[function[block].successors[0].target].params;
                        params.iter().zip(vectors).for_each(|(&param, vector)| self.vectors[param] = vector);
                    }
                    Op::Branch(_) => successor = usize::from(holds == Some(false)),
                    Op::StoreIf(cond, _) => {
                        let compared = arguments.len() - 3;
                        let ty = function[inst.args[compared]].ty;
                        if self.machine.holds(cond, ty, arguments[compared], arguments[compared + 1]) {
                            self.execute(inst, &arguments, true);
                        }
                    }
                    _ => {
                        let result = self.execute(inst, &arguments, holds == Some(true));
                        self.set(value, result);
                    }
                }
                if inst.op.is_safepoint() && inst.op != Op::Unlock {
                    self.safepoints_left =
                        self.safepoints_left.checked_sub(1).ok_or(inst.state.expect("it has a state"))?;
                }
            }
            block = function[block].successors[successor].target;
        }
        Ok(Ending::TooLong)
    }

    fn execute_lanes(&mut self, value: Value) {
        let (function, inst) = (self.function, &self.function[value]);
        let vector = |index: usize| self.vectors[inst.args[index]].clone();
        match inst.op {
            Op::Vector(VectorOp::Extract(lane)) => return self.set(value, vector(0)[usize::from(lane)]),
            Op::Vector(VectorOp::Join) => return self.vectors[value] = [vector(0), vector(1)].concat(),
            _ => {}
        }
        let count = inst
            .args
            .iter()
            .chain([&value])
            .find_map(|&value| function[value].ty.lanes())
            .map_or(0, |lanes| lanes.count);
        let mut results = Vec::new();
        for lane in 0..usize::from(count) {
            let of = |&operand: &Value| {
                if function[operand].ty.lanes().is_some() { self.vectors[operand][lane] } else { self.get(operand) }
            };
            let mut operands: Vec<i64> = inst.args.iter().map(of).collect();
            let mut holds =
                |cond| self.machine.holds(cond, function[inst.args[0]].ty.scalar(), operands[0], operands[1]);
            results.push(match inst.op {
                Op::Vector(VectorOp::LaneNumbers) => lane as i64,
                Op::Vector(VectorOp::LaneBits(cond)) => i64::from(holds(cond)) << lane,
                Op::Vector(VectorOp::Truncate) => {
                    i32::try_from(f64::from_bits(operands[0] as u64) as i64).unwrap_or(i32::MIN).into()
                }
                Op::Vector(VectorOp::Insert(place)) => operands[usize::from(lane == usize::from(place))],
                Op::Vector(VectorOp::LoadWhere(_) | VectorOp::StoreWhere(_)) if operands[2] == 0 => 0,
                Op::Vector(VectorOp::LoadWhere(access)) => {
                    self.machine.load(operands[0], access, operands[1] + lane as i64)
                }
                Op::Vector(VectorOp::StoreWhere(access)) => {
                    self.machine.store(operands[0], access, operands[1] + lane as i64, operands[3]);
                    0
                }
                Op::Vector(_) => operands[0],
                Op::Select(cond) => operands[if holds(cond) { 2 } else { 3 }],
                _ => {
                    inst.index().into_iter().for_each(|_| operands[1] += lane as i64);
                    self.execute(inst, &operands, false)
                }
            });
        }
        let op = if let Op::Vector(VectorOp::Reduce(op)) = inst.op { op } else { Binary::Or };
        match inst.ty {
            Type::Vector(_) => self.vectors[value] = results,
            ty => self.set(
                value,
                results.into_iter().reduce(|a, b| arithmetic::binary(op, ty, a, b).unwrap_or(0)).unwrap_or(0),
            ),
        }
    }

    fn execute(&mut self, inst: &Inst, operands: &[i64], holds: bool) -> i64 {
        let operand_type = || self.function[inst.args[0]].ty.scalar();
        let ty = inst.ty.scalar();
        let index = inst.index().map_or(0, |index| {
            assert!(self.function[index].ty == Type::Long || operands[1] >= 0, "a negative index");
            operands[1]
        });
        // SAFETY: the first operand of an allocation is the address of a class.
        let class = || unsafe { Ptr::<Class>::from_address(operands[0] as u32) }.expect("a class is not null");
        match inst.op {
            Op::Binary(op) => {
                return arithmetic::binary(op, ty, operands[0], operands[1]).expect("no division by zero");
            }
            Op::Unary(op) => return arithmetic::unary(op, operand_type(), ty, operands[0]),
            Op::Compare(_) => return operands[0].cmp(&operands[1]) as i64,
            Op::Test(_) => return holds.into(),
            Op::Select(_) => return operands[if holds { 2 } else { 3 }],
            Op::Refine | Op::Widen => return operands[0],
            // The stack limit, which sometimes asks for a safepoint.
            Op::Load(access) if access.alias == Alias::Native => return -i64::from(self.safepoints_left < 4),
            Op::Load(access) => return self.machine.load(operands[0], access, index),
            Op::ClassOf => return self.machine.object(operands[0]).class.address().into(),
            Op::ArrayLength => return self.machine.object(operands[0]).length,
            Op::New | Op::NewArray(_) => return self.machine.allocate(class(), operands.get(1).copied().unwrap_or(0)),
            Op::Box(_) => return self.machine.box_of(operands[0]),
            Op::Store(access) | Op::StoreIf(_, access) => {
                self.machine.store(operands[0], access, index, operands[operands.len() - 1])
            }
            Op::Lock => self.machine.object(operands[0]).locks += 1,
            Op::Unlock => self.machine.object(operands[0]).locks -= 1,
            Op::Call(_) => self.machine.call(operands[0]),
            Op::Guard(..)
            | Op::Anchor
            | Op::Checkpoint
            | Op::LoopHead(_)
            | Op::Poll
            | Op::Thread
            | Op::Vector(VectorOp::End) => {}
            op => panic!("no program needs {op:?}"),
        }
        0
    }

    fn deoptimize(&mut self, state: State) -> [i64; LOCALS] {
        let state = &self.function[state];
        for object in &state.objects {
            self.values[object.identity] = match object.is_cached_box {
                true => self.machine.box_of(self.get(object.fields[0].2)),
                false => self.machine.allocate(object.class, object.length.into()),
            };
        }
        for object in &state.objects {
            for &(offset, basic_type, value) in &object.fields {
                self.machine.store(
                    self.get(object.identity),
                    Access::new(Alias::Any, basic_type, offset as i32),
                    0,
                    self.get(value),
                );
            }
        }
        let mut locals = [0; LOCALS];
        for &(slot, value) in &state.values {
            match slot {
                Slot::Local(local) => locals[usize::from(local)] = self.get(value),
                _ => self.machine.object(self.get(value)).locks += 1,
            }
        }
        locals
    }
}
