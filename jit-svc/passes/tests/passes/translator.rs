//! Builds the IR of a program as the front end does. The position of a statement is its bci.

use craton_abi::code::{ObjectId, Slot};
use craton_ir::{
    Access, Block, Builder, Callee, Cond, Const, FrameState, Function, Inst, Op, Speculations, Stamp, State, Type,
    Value, VectorUnit,
};
use craton_layout::BasicType;
use craton_layout::profile::Trap;

use crate::generator::Random;
use crate::machine::{CACHE, CACHED};
use crate::program::{Expr, LOCALS, Statement, type_of};
use crate::world::world;

type Locals = [Value; LOCALS];

struct Translator<'a> {
    builder: Builder<'a>,
    random: &'a mut Random,
    program: &'a [Statement],
    /// By position: the live locals, the forward edges, and the header of a loop.
    live: Vec<u32>,
    edges: Vec<Vec<(Block, Locals)>>,
    headers: Vec<Option<Block>>,
    locals: Locals,
    position: usize,
}

pub fn translate(program: &[Statement], random: &mut Random) -> Function {
    let mut function = Function::new(world().method, None);
    function.vector_unit = Some(VectorUnit { bytes: random.pick(&[16, 32, 32]), supports: |_, _| true });
    let locals = std::array::from_fn(|local| function.add_param(Block::ENTRY, type_of(local), Stamp::Any));
    let (edges, headers) = (vec![Vec::new(); program.len()], vec![None; program.len()]);
    let mut translator = Translator {
        builder: Builder::new(&mut function),
        random,
        program,
        live: liveness(program),
        edges,
        headers,
        locals,
        position: 0,
    };
    translator.go_to(Some(Block::ENTRY), 0);
    for (position, statement) in program.iter().enumerate() {
        translator.position = position;
        if translator.arrive(matches!(statement, Statement::Loop)) {
            translator.statement(statement);
        }
    }
    function
}

fn liveness(program: &[Statement]) -> Vec<u32> {
    let mut live = vec![0; program.len() + 1];
    loop {
        let before = live.clone();
        for (position, statement) in program.iter().enumerate().rev() {
            let next = live[position + 1];
            live[position] = match statement {
                Statement::Assign(local, value) => next & !(1 << local) | value.reads(),
                Statement::SetField(a, _, b) | Statement::Expect(_, a, b) => next | a.reads() | b.reads(),
                Statement::SetElement(array, a, b) => next | 1 << array | a.reads() | b.reads(),
                Statement::Call(local) | Statement::Lock(local) | Statement::Unlock(local) => next | 1 << local,
                Statement::Unless(_, a, b, target) => next | live[*target] | a.reads() | b.reads(),
                Statement::Goto(target) => live[*target],
                Statement::Loop => next,
                Statement::Return(value) => value.reads(),
            };
        }
        if live == before {
            return live;
        }
    }
}

impl Translator<'_> {
    fn live_at(&self, position: usize) -> Vec<usize> {
        (0..LOCALS).filter(|local| self.live[position] & 1 << local != 0).collect()
    }

    fn go_to(&mut self, from: Option<Block>, target: usize) {
        match (from, self.headers[target]) {
            (Some(from), Some(header)) => self.jump(from, self.locals, header, target),
            (Some(from), None) => self.edges[target].push((from, self.locals)),
            (None, _) => {}
        }
    }

    fn jump(&mut self, from: Block, locals: Locals, to: Block, position: usize) {
        let arguments: Vec<Value> = self.live_at(position).into_iter().map(|local| locals[local]).collect();
        self.builder.switch_to(from);
        self.builder.jump(to, &arguments);
    }

    /// Gives false if nothing leads here.
    fn arrive(&mut self, is_header: bool) -> bool {
        let edges = std::mem::take(&mut self.edges[self.position]);
        let Some(&(mut block, locals)) = edges.first() else { return false };
        self.locals = locals;
        if edges.len() > 1 || is_header {
            block = self.builder.add_block();
            for local in self.live_at(self.position) {
                self.locals[local] = self.builder.add_param(block, type_of(local), Stamp::Any);
            }
            edges.into_iter().for_each(|(from, locals)| self.jump(from, locals, block, self.position));
        }
        self.builder.switch_to(block);
        if is_header {
            self.headers[self.position] = Some(block);
            let [predicates, limit, guesses] = [(); 3].map(|()| !self.random.one_in(6));
            self.emit_in_state(
                Op::LoopHead(Speculations { predicates, limit, guesses }),
                Type::Void,
                &[],
                self.position,
            );
        } else if self.builder.wants_checkpoint() {
            self.emit_in_state(Op::Checkpoint, Type::Void, &[], self.position);
        }
        true
    }

    fn state(&mut self, position: usize) -> State {
        let values =
            self.live_at(position).into_iter().map(|local| (Slot::Local(local as u16), self.locals[local])).collect();
        let (method, bci) = (world().method, position as u16);
        self.builder.add_state(FrameState {
            method,
            bci,
            stack_depth: 0,
            in_call: false,
            caller: None,
            values,
            objects: Vec::new(),
        })
    }

    fn emit_in_state(&mut self, op: Op, ty: Type, args: &[Value], position: usize) -> Value {
        let state = self.state(position);
        self.builder.emit(Inst::new(op, ty, args).with_state(state))
    }

    fn guard(&mut self, cond: Cond, a: Value, b: Value, trap: Trap) -> Option<Value> {
        let state = self.state(self.position);
        self.builder.guard(cond, a, b, trap, state)
    }

    fn statement(&mut self, statement: &Statement) {
        let next = self.position + 1;
        match statement {
            Statement::Assign(local, value) => self.locals[*local] = self.expr(value),
            Statement::SetField(object, name, value) => {
                let (object, value) = (self.object(object), self.expr(value));
                self.builder.store(Access::field(world().field(name)), object, None, value);
            }
            Statement::SetElement(array, index, value) => {
                let ((array, index, _), value) = (self.element(*array, index), self.expr(value));
                self.builder.store(Access::element(BasicType::Int), array, Some(index), value);
            }
            Statement::Call(local) => {
                _ = self.emit_in_state(
                    Op::Call(Callee::Direct(world().method)),
                    Type::Void,
                    &[self.locals[*local]],
                    next,
                )
            }
            Statement::Lock(local) | Statement::Unlock(local) => {
                let object = self.object(&Expr::Local(*local));
                let (op, position) = if matches!(statement, Statement::Lock(_)) {
                    (Op::Lock, next)
                } else {
                    (Op::Unlock, self.position)
                };
                self.emit_in_state(op, Type::Void, &[object], position);
            }
            Statement::Unless(cond, a, b, target) => {
                let (a, b) = (self.expr(a), self.expr(b));
                let leaves_loop =
                    matches!(self.program[target.saturating_sub(1)], Statement::Goto(head) if head < self.position);
                let is_biased = !self.random.one_in(if leaves_loop { 4 } else { 2 });
                let probability = if is_biased { 0.99 } else { self.random.pick(&[0.5, 0.5, 0.02]) };
                let (holds, fails) = self.builder.branch(*cond, a, b, probability);
                self.go_to(fails, *target);
                return self.go_to(holds, next);
            }
            Statement::Expect(cond, a, b) => {
                let (a, b) = (self.expr(a), self.expr(b));
                self.guard(*cond, a, b, Trap::Unreached);
            }
            Statement::Goto(target) => return self.go_to(Some(self.builder.current_block()), *target),
            Statement::Loop => {}
            Statement::Return(value) => {
                let value = self.expr(value);
                self.builder.emit(Inst::new(Op::Return, Type::Void, &[value]));
                return;
            }
        }
        self.go_to(Some(self.builder.current_block()), next);
    }

    fn object(&mut self, object: &Expr) -> Value {
        let (object, null) = (self.expr(object), self.builder.null());
        self.guard(Cond::Ne, object, null, Trap::Null);
        self.builder.refined(object)
    }

    fn element(&mut self, array: usize, index: &Expr) -> (Value, Value, Option<Value>) {
        let (array, index) = (self.object(&Expr::Local(array)), self.expr(index));
        let length = self.builder.array_length(array);
        (array, index, self.guard(Cond::Below, index, length, Trap::Bounds))
    }

    fn expr(&mut self, expr: &Expr) -> Value {
        let ty = expr.ty();
        match expr {
            Expr::Constant(Type::Reference, _) => self.builder.null(),
            Expr::Constant(_, value) => self.builder.integer(ty, *value),
            Expr::Local(local) => self.locals[*local],
            Expr::Binary(op, a, b) => {
                let (a, b, zero) = (self.expr(a), self.expr(b), self.builder.zero(ty));
                let token = if op.is_division() { self.guard(Cond::Ne, b, zero, Trap::DivideByZero) } else { None };
                self.builder.emit(Inst::new(Op::Binary(*op), ty, &[a, b]).with_token(token))
            }
            Expr::Unary(op, _, a) => {
                let a = self.expr(a);
                self.builder.emit(Inst::new(Op::Unary(*op), ty, &[a]))
            }
            Expr::Compare(a, b) => {
                let operands = [self.expr(a), self.expr(b)];
                self.builder.emit(Inst::new(Op::Compare(0), ty, &operands))
            }
            Expr::Field(object, name) => {
                let object = self.object(object);
                self.builder.load(Access::field(world().field(name)), object, None, None, Stamp::Any)
            }
            Expr::Element(array, index) => {
                let (array, index, token) = self.element(*array, index);
                self.builder.load(Access::element(BasicType::Int), array, Some(index), token, Stamp::Any)
            }
            Expr::Length(array) => {
                let array = self.object(&Expr::Local(*array));
                self.builder.array_length(array)
            }
            Expr::Class(name) => self.builder.constant(Const::Class(world().class(name))),
            Expr::New(name) => {
                let class = self.expr(&Expr::Class(name));
                self.emit_in_state(Op::New, ty, &[class], self.position)
            }
            Expr::NewArray(length) => {
                let operands = [self.expr(&Expr::Class("[I")), self.builder.integer(Type::Int, *length)];
                self.emit_in_state(Op::NewArray(BasicType::Int), ty, &operands, self.position)
            }
            Expr::Box(value) => {
                let cache = Const::Object {
                    id: ObjectId(CACHE as u32),
                    class: world().class("[I"),
                    length: CACHED.count() as u32,
                };
                let operands =
                    [self.expr(value), self.builder.constant(cache), self.builder.integer(Type::Int, CACHED.start)];
                self.emit_in_state(Op::Box(world().class("Integer")), ty, &operands, self.position)
            }
        }
    }
}
