//! A small language with Java's checks, and its interpreter, which deoptimization continues in.

use craton_ir::{Access, Binary, Cond, Type, Unary, arithmetic};
use craton_layout::BasicType;

use crate::machine::Machine;
use crate::world::world;

pub const INTS: std::ops::Range<usize> = 0..8;
pub const LONGS: std::ops::Range<usize> = 8..10;
pub const NODES: std::ops::Range<usize> = 10..13;
pub const ARRAYS: std::ops::Range<usize> = 13..15;
pub const BOXES: std::ops::Range<usize> = 15..17;
pub const LOCALS: usize = 17;

pub fn type_of(local: usize) -> Type {
    [(INTS, Type::Int), (LONGS, Type::Long)]
        .iter()
        .find(|row| row.0.contains(&local))
        .map_or(Type::Reference, |row| row.1)
}

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(Type, i64),
    Local(usize),
    Binary(Binary, Box<Expr>, Box<Expr>),
    Unary(Unary, Type, Box<Expr>),
    Compare(Box<Expr>, Box<Expr>),
    Field(Box<Expr>, &'static str),
    Element(usize, Box<Expr>),
    Length(usize),
    Class(&'static str),
    New(&'static str),
    NewArray(i64),
    Box(Box<Expr>),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Assign(usize, Expr),
    SetField(Expr, &'static str, Expr),
    SetElement(usize, Expr, Expr),
    Call(usize),
    Lock(usize),
    Unlock(usize),
    /// Goes to the statement unless the condition holds.
    Unless(Cond, Expr, Expr, usize),
    /// A branch that the profile has never seen fail.
    Expect(Cond, Expr, Expr),
    Goto(usize),
    /// The target of a back edge.
    Loop,
    Return(Expr),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Returned(i64),
    Threw(usize),
    TooLong,
}

impl Expr {
    pub fn ty(&self) -> Type {
        match self {
            Expr::Constant(ty, _) | Expr::Unary(_, ty, _) => *ty,
            Expr::Local(local) => type_of(*local),
            Expr::Binary(_, a, _) => a.ty(),
            Expr::Field(_, name) => world().field(name).basic_type.into(),
            Expr::Compare(..) | Expr::Element(..) | Expr::Length(_) | Expr::Class(_) => Type::Int,
            Expr::New(_) | Expr::NewArray(_) | Expr::Box(_) => Type::Reference,
        }
    }

    /// A bit for each local that it reads.
    pub fn reads(&self) -> u32 {
        match self {
            Expr::Local(local) | Expr::Length(local) => 1 << local,
            Expr::Binary(_, a, b) | Expr::Compare(a, b) => a.reads() | b.reads(),
            Expr::Unary(_, _, a) | Expr::Field(a, _) | Expr::Box(a) => a.reads(),
            Expr::Element(array, index) => 1 << array | index.reads(),
            _ => 0,
        }
    }
}

pub struct Interpreter<'a> {
    pub machine: &'a mut Machine,
    pub locals: [i64; LOCALS],
}

impl Interpreter<'_> {
    pub fn run(&mut self, program: &[Statement], mut position: usize) -> Ending {
        for _ in 0..3000 {
            match self.step(&program[position], position) {
                None => return Ending::Threw(position),
                Some(Ok(next)) => position = next,
                Some(Err(result)) => return Ending::Returned(result),
            }
        }
        Ending::TooLong
    }

    /// The next position, or else the result; `None` if it throws.
    fn step(&mut self, statement: &Statement, position: usize) -> Option<Result<usize, i64>> {
        match statement {
            Statement::Assign(local, value) => self.locals[*local] = self.evaluate(value)?,
            Statement::SetField(object, name, value) => {
                let (object, value) = (self.object(object)?, self.evaluate(value)?);
                self.machine.store(object, Access::field(world().field(name)), 0, value);
            }
            Statement::SetElement(array, index, value) => {
                let (index, value) = (self.index(*array, index)?, self.evaluate(value)?);
                self.machine.store(self.locals[*array], Access::element(BasicType::Int), index, value);
            }
            Statement::Call(local) => self.machine.call(self.locals[*local]),
            Statement::Lock(local) | Statement::Unlock(local) => {
                let object = self.object(&Expr::Local(*local))?;
                let locks = &mut self.machine.object(object).locks;
                *locks = if matches!(statement, Statement::Lock(_)) { *locks + 1 } else { *locks - 1 };
            }
            Statement::Unless(cond, a, b, target) => {
                return Some(Ok(if self.holds(*cond, a, b)? { position + 1 } else { *target }));
            }
            Statement::Expect(cond, a, b) => self.holds(*cond, a, b)?.then_some(())?,
            Statement::Goto(target) => return Some(Ok(*target)),
            Statement::Loop => {}
            Statement::Return(value) => return Some(Err(self.evaluate(value)?)),
        }
        Some(Ok(position + 1))
    }

    fn holds(&mut self, cond: Cond, a: &Expr, b: &Expr) -> Option<bool> {
        let (x, y) = (self.evaluate(a)?, self.evaluate(b)?);
        Some(self.machine.holds(cond, a.ty(), x, y))
    }

    fn object(&mut self, object: &Expr) -> Option<i64> {
        self.evaluate(object).filter(|&reference| reference != 0)
    }

    fn index(&mut self, array: usize, index: &Expr) -> Option<i64> {
        let length = self.evaluate(&Expr::Length(array))?;
        self.evaluate(index).filter(|index| (0..length).contains(index))
    }

    fn evaluate(&mut self, expr: &Expr) -> Option<i64> {
        Some(match expr {
            Expr::Constant(_, value) => *value,
            Expr::Local(local) => self.locals[*local],
            Expr::Binary(op, a, b) => arithmetic::binary(*op, a.ty(), self.evaluate(a)?, self.evaluate(b)?)?,
            Expr::Unary(op, ty, a) => arithmetic::unary(*op, a.ty(), *ty, self.evaluate(a)?),
            Expr::Compare(a, b) => self.evaluate(a)?.cmp(&self.evaluate(b)?) as i64,
            Expr::Field(object, name) => {
                let object = self.object(object)?;
                self.machine.load(object, Access::field(world().field(name)), 0)
            }
            Expr::Element(array, index) => {
                let index = self.index(*array, index)?;
                self.machine.load(self.locals[*array], Access::element(BasicType::Int), index)
            }
            Expr::Length(array) => {
                let array = self.object(&Expr::Local(*array))?;
                self.machine.object(array).length
            }
            Expr::Class(name) => world().class(name).address().into(),
            Expr::New(name) => self.machine.allocate(world().class(name), 0),
            Expr::NewArray(length) => self.machine.allocate(world().class("[I"), *length),
            Expr::Box(value) => {
                let value = self.evaluate(value)?;
                self.machine.box_of(value)
            }
        })
    }
}
