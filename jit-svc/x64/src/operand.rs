//! How an instruction names its operands before they have registers, and what the names then resolve to.

use craton_abi::registers::{RSP, THREAD};
use craton_assembler::{Imm, Label, Mem, Reg, Rm};
use regalloc2::Allocation;

/// An operand in a register, by its position among the instruction's operands.
#[derive(Clone, Copy, Debug)]
pub struct R(pub u8);

impl R {
    pub const THREAD: R = R(u8::MAX);
}

/// `base + (index << shift) + displacement`
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Option<R>,
    pub index: Option<R>,
    pub shift: u8,
    pub displacement: Imm,
}

impl Address {
    pub fn absolute(displacement: impl Into<Imm>) -> Address {
        Address { base: None, index: None, shift: 0, displacement: displacement.into() }
    }

    pub fn at(base: R, displacement: i32) -> Address {
        Address { base: Some(base), ..Address::absolute(displacement) }
    }

    pub fn indexed(self, index: R, shift: u8) -> Address {
        Address { index: Some(index), shift, ..self }
    }
}

/// A register or memory.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// In a register or a spill slot.
    Operand(R),
    Memory(Address),
    /// An index into `Code::literals`.
    Literal(usize),
}

/// A `Place` or an `Rm`, or else an immediate.
#[derive(Clone, Copy, Debug)]
pub enum Source<P = Place> {
    Place(P),
    Imm(Imm),
}

/// What the operands of the current instruction have become.
#[derive(Default)]
pub struct Bindings {
    pub allocations: Vec<Allocation>,
    pub literals: Vec<Label>,
}

pub fn place_of(allocation: Allocation) -> Rm {
    match allocation.as_reg() {
        Some(register) => Rm::Reg(register.hw_enc() as Reg),
        None => Rm::Mem(Mem::at(RSP, 8 * allocation.index() as i32)),
    }
}

pub trait Resolve: Copy + 'static {
    type Output;

    fn resolve(self, bindings: &Bindings) -> Self::Output;
}

impl Resolve for R {
    type Output = Reg;

    fn resolve(self, bindings: &Bindings) -> Reg {
        if self.0 == R::THREAD.0 {
            return THREAD;
        }
        bindings.allocations[usize::from(self.0)].as_reg().expect("the operand asked for a register").hw_enc() as Reg
    }
}

impl Resolve for Address {
    type Output = Mem;

    fn resolve(self, bindings: &Bindings) -> Mem {
        let Address { base, index, shift, displacement } = self;
        Mem { base: base.resolve(bindings), index: index.resolve(bindings), shift, displacement }
    }
}

impl Resolve for Place {
    type Output = Rm;

    fn resolve(self, bindings: &Bindings) -> Rm {
        match self {
            Place::Operand(operand) => place_of(bindings.allocations[usize::from(operand.0)]),
            Place::Memory(address) => Rm::Mem(address.resolve(bindings)),
            Place::Literal(index) => Rm::Data(bindings.literals[index]),
        }
    }
}

impl Resolve for Source {
    type Output = Source<Rm>;

    fn resolve(self, bindings: &Bindings) -> Source<Rm> {
        match self {
            Source::Place(place) => Source::Place(place.resolve(bindings)),
            Source::Imm(immediate) => Source::Imm(immediate),
        }
    }
}

impl<T: Resolve> Resolve for Option<T> {
    type Output = Option<T::Output>;

    fn resolve(self, bindings: &Bindings) -> Self::Output {
        self.map(|operand| operand.resolve(bindings))
    }
}

impl<T: Resolve, const N: usize> Resolve for [T; N] {
    type Output = [T::Output; N];

    fn resolve(self, bindings: &Bindings) -> Self::Output {
        self.map(|operand| operand.resolve(bindings))
    }
}

impl Resolve for () {
    type Output = ();

    fn resolve(self, _: &Bindings) {}
}

macro_rules! resolve_tuples {
    ($(($($field:tt $name:ident),*))*) => {$(
        impl<$($name: Resolve),*> Resolve for ($($name,)*) {
            type Output = ($($name::Output,)*);

            fn resolve(self, bindings: &Bindings) -> Self::Output {
                ($(self.$field.resolve(bindings),)*)
            }
        }
    )*};
}

resolve_tuples!((0 A, 1 B) (0 A, 1 B, 2 C) (0 A, 1 B, 2 C, 3 D));
