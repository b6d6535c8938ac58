//! Says what a generated function should be seen to do, by interpreting it.

use cranelift_entity::EntityRef;
use craton_ir::arithmetic::{binary, compare, holds, unary};
use craton_ir::{Access, Atomic, Block, Bulk, Cond, Function, Inst, Op, State, Type, Value, VectorOp};
use craton_layout::BasicType;

use crate::sandbox::{OBJECT_BYTES, Observed, callee_result, canonical};

struct Evaluator<'a> {
    f: &'a Function,
    values: Vec<i64>,
    /// The lanes of each vector, whose entry in `values` is an index into this.
    vectors: Vec<Vec<i64>>,
    observed: Observed,
}

pub fn evaluate(f: &Function, arguments: &[(Type, i64)], heap: &[u8]) -> Observed {
    let constant = |value: Value| f.as_constant(value).and_then(|constant| constant.bits()).unwrap_or(0);
    let observed = Observed { heap: heap.to_vec(), ..Observed::default() };
    let mut this = Evaluator { f, values: f.values.keys().map(constant).collect(), vectors: Vec::new(), observed };
    let (mut block, mut passed): (_, Vec<i64>) = (Block::ENTRY, arguments.iter().map(|argument| argument.1).collect());
    loop {
        f[block].params.iter().zip(&passed).for_each(|(param, &value)| this.values[param.index()] = value);
        let mut successor = 0;
        for &value in &f[block].insts {
            let inst = &f[value];
            passed = inst.args.iter().map(|arg| this.values[arg.index()]).collect();
            match inst.op {
                Op::Return => return Observed { result: Some(passed[0]), ..this.observed },
                Op::Guard(cond, _) if !this.holds(cond, inst, &passed) => {
                    this.record(inst.state);
                    return this.observed;
                }
                Op::Jump | Op::Guard(..) => {}
                Op::Branch(cond) => successor = usize::from(!this.holds(cond, inst, &passed)),
                Op::Switch(table) => {
                    let case = f.switch_tables[table].iter().find(|case| i64::from(case.0) == passed[0]);
                    successor = case.map_or(0, |case| case.1 as usize);
                }
                _ => this.values[value.index()] = this.by_lanes(inst, &passed),
            }
        }
        block = f[block].successors[successor].target;
    }
}

impl Evaluator<'_> {
    fn record(&mut self, state: Option<State>) {
        let state = &self.f[state.unwrap()];
        self.observed.states.push((state.bci, state.values.iter().map(|slot| self.values[slot.1.index()]).collect()));
    }

    fn holds(&self, cond: Cond, inst: &Inst, args: &[i64]) -> bool {
        holds(cond, self.f[inst.args[0]].ty.scalar(), args[0], args[1]).unwrap()
    }

    fn bytes(&mut self, basic_type: BasicType, object: i64, offset: i64) -> &mut [u8] {
        &mut self.observed.heap[(object as usize - 1) * OBJECT_BYTES + offset as usize..]
            [..1 << basic_type.size_shift()]
    }

    fn read(&mut self, basic_type: BasicType, object: i64, offset: i64) -> i64 {
        narrow(
            basic_type,
            self.bytes(basic_type, object, offset).iter().rfold(0, |value, &byte| value << 8 | i64::from(byte)),
        )
    }

    fn write(&mut self, basic_type: BasicType, object: i64, offset: i64, value: i64) {
        self.bytes(basic_type, object, offset).iter_mut().zip(value.to_le_bytes()).for_each(|(to, byte)| *to = byte);
    }

    fn by_lanes(&mut self, inst: &Inst, args: &[i64]) -> i64 {
        let lanes_of = |arg: &Value| self.f[*arg].ty.lanes();
        let Some(lanes) = inst.ty.lanes().or_else(|| inst.args.iter().find_map(lanes_of)) else {
            return canonical(inst.ty, self.result(inst, args, 0));
        };
        let vector = |index: usize| &self.vectors[args[index] as usize][..];
        match inst.op {
            Op::Vector(VectorOp::Extract(lane)) => return vector(0)[usize::from(lane)],
            Op::Vector(VectorOp::Join) => {
                self.vectors.push([vector(0), vector(1)].concat());
                return self.vectors.len() as i64 - 1;
            }
            _ => {}
        }
        let mut results = Vec::new();
        for lane in 0..usize::from(lanes.count) {
            let in_lane = |(arg, &value): (&Value, &i64)| {
                self.f[*arg].ty.lanes().map_or(value, |_| self.vectors[value as usize][lane])
            };
            let args: Vec<i64> = inst.args.iter().zip(args).map(in_lane).collect();
            results.push(canonical(inst.ty.scalar(), self.result(inst, &args, lane as i64)));
        }
        match inst.op {
            Op::Vector(VectorOp::LaneBits(_)) => results.iter().rfold(0, |bits, bit| bits << 1 | bit),
            Op::Vector(VectorOp::Reduce(op)) => {
                results.into_iter().reduce(|a, b| binary(op, inst.ty, a, b).unwrap()).unwrap()
            }
            _ => {
                self.vectors.push(results);
                self.vectors.len() as i64 - 1
            }
        }
    }

    fn result(&mut self, inst: &Inst, args: &[i64], lane: i64) -> i64 {
        let ty = inst.args.first().map_or(Type::Void, |&first| self.f[first].ty.scalar());
        let offset = |access: Access| {
            i64::from(access.offset) + lane * access.bytes() + inst.index().map_or(0, |_| args[1] << access.scale)
        };
        let last = args.last().copied().unwrap_or(0);
        match inst.op {
            Op::Binary(op) => binary(op, ty, args[0], args[1]).unwrap(),
            Op::Unary(op) => unary(op, ty, inst.ty.scalar(), args[0]),
            Op::Fma if ty == Type::Float => {
                let [a, b, c] = [0, 1, 2].map(|index| f32::from_bits(args[index] as u32));
                a.mul_add(b, c).to_bits().into()
            }
            Op::Fma => {
                let [a, b, c] = [0, 1, 2].map(|index| f64::from_bits(args[index] as u64));
                a.mul_add(b, c).to_bits() as i64
            }
            Op::Compare(unordered) => compare(ty, args[0], args[1]).map_or(unordered.into(), |order| order as i64),
            Op::Vector(VectorOp::Splat | VectorOp::Reduce(_)) => args[0],
            Op::Vector(VectorOp::LaneNumbers | VectorOp::End) => lane,
            Op::Vector(VectorOp::Truncate) => match f64::from_bits(args[0] as u64) {
                value if value.abs() < 2f64.powi(inst.ty.scalar().bits() as i32 - 1) => value as i64,
                _ => -1 << (inst.ty.scalar().bits() - 1),
            },
            Op::Vector(VectorOp::Insert(place)) => args[usize::from(lane == place.into())],
            Op::Vector(VectorOp::LoadWhere(_) | VectorOp::StoreWhere(_)) if args[2] == 0 => 0,
            Op::Test(cond) | Op::Vector(VectorOp::LaneBits(cond)) => self.holds(cond, inst, args).into(),
            Op::Select(cond) => args[if self.holds(cond, inst, args) { 2 } else { 3 }],
            Op::Widen => args[0],
            Op::Load(access) | Op::Vector(VectorOp::LoadWhere(access)) => {
                self.read(access.basic_type, args[0], offset(access))
            }
            Op::StoreIf(cond, _)
                if !self.holds(
                    cond,
                    &Inst::new(inst.op, ty, &inst.args[args.len() - 3..]),
                    &args[args.len() - 3..],
                ) =>
            {
                0
            }
            Op::Store(access) | Op::StoreIf(_, access) | Op::Vector(VectorOp::StoreWhere(access)) => {
                self.write(access.basic_type, args[0], offset(access), last);
                0
            }
            Op::Atomic(atomic, access) => {
                let old = self.read(access.basic_type, args[0], offset(access));
                let stores = atomic.operands() == 1 || old == narrow(access.basic_type, args[args.len() - 2]);
                let new = if atomic == Atomic::Add { old.wrapping_add(last) } else { last };
                self.write(access.basic_type, args[0], offset(access), if stores { new } else { old });
                if atomic == Atomic::CompareAndSet { stores.into() } else { old }
            }
            Op::Bulk(bulk) => self.bulk(bulk, args),
            Op::Poll | Op::Call(_) => {
                self.record(inst.state);
                args.first().map_or(0, |&first| callee_result(first))
            }
            op => unreachable!("{op:?} is not generated"),
        }
    }

    fn bulk(&mut self, bulk: Bulk, args: &[i64]) -> i64 {
        use BasicType::{Boolean as Unsigned, Byte, Char};
        let count = args[if args.len() == 5 { 4 } else { 2 }];
        for index in 0..count {
            let at = |place: usize, element: BasicType| args[place + 1] + (index << element.size_shift());
            let stops = match bulk {
                Bulk::Mismatch => self.read(Byte, args[0], at(0, Byte)) != self.read(Byte, args[2], at(2, Byte)),
                Bulk::CountPositives => self.read(Byte, args[0], at(0, Byte)) < 0,
                Bulk::IndexOf(element) => self.read(element, args[0], at(0, element)) == narrow(element, args[3]),
                Bulk::Compress => self.read(Char, args[2], at(2, Char)) > 0xff,
                _ => false,
            };
            let (element, value) = match bulk {
                _ if stops => return index,
                Bulk::Fill(element) => (element, args[3]),
                Bulk::Inflate(_) => (Char, self.read(Unsigned, args[2], at(2, Byte))),
                Bulk::Compress => (Byte, self.read(Char, args[2], at(2, Char))),
                _ => continue,
            };
            self.write(element, args[0], at(0, element), value);
        }
        if matches!(bulk, Bulk::Mismatch | Bulk::IndexOf(_)) { -1 } else { count }
    }
}

fn narrow(basic_type: BasicType, value: i64) -> i64 {
    match basic_type {
        BasicType::Boolean => (value as u8).into(),
        BasicType::Byte => (value as i8).into(),
        BasicType::Char => (value as u16).into(),
        BasicType::Short => (value as i16).into(),
        BasicType::Long | BasicType::Double => value,
        _ => (value as i32).into(),
    }
}
