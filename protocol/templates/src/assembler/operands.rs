//! The operands of x86-64 instructions.

use craton_abi::code::Target;
use craton_bytecode::Condition;
use craton_layout::Kind;
use dynasmrt::DynamicLabel;

/// A general or a vector register, numbered as x86-64 encodes it.
pub type Register = u8;
pub type Label = DynamicLabel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Byte,
    Word,
    Dword,
    Qword,
}

impl Width {
    pub fn of(kind: Kind) -> Width {
        if kind.slots() == 2 { Width::Qword } else { Width::Dword }
    }

    pub fn of_shift(size_shift: u8) -> Width {
        [Width::Byte, Width::Word, Width::Dword, Width::Qword][usize::from(size_shift)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Option<Register>,
    /// With the base-2 logarithm of its scale.
    pub index: Option<(Register, u8)>,
    pub displacement: i32,
    /// What the installer adds to the displacement.
    pub target: Option<Target>,
}

impl Address {
    pub const fn absolute(address: u32) -> Address {
        Address { base: None, index: None, displacement: address as i32, target: None }
    }

    pub const fn at(base: Register, offset: u32) -> Address {
        Address { base: Some(base), ..Address::absolute(offset) }
    }

    /// A place in the object whose compressed reference is in `object`.
    pub const fn field(object: Register, offset: u32) -> Address {
        Address::absolute(offset).indexed(object, craton_layout::object::REFERENCE_SHIFT as u8)
    }

    pub const fn within(target: Target, offset: u32) -> Address {
        Address { target: Some(target), ..Address::absolute(offset) }
    }

    pub const fn indexed(self, index: Register, shift: u8) -> Address {
        Address { index: Some((index, shift)), ..self }
    }

    pub const fn plus(self, offset: i32) -> Address {
        Address { displacement: self.displacement + offset, ..self }
    }
}

/// The register-or-memory operand of an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Register(Register),
    Memory(Address),
}

impl From<Register> for Place {
    fn from(register: Register) -> Place {
        Place::Register(register)
    }
}

impl From<Address> for Place {
    fn from(address: Address) -> Place {
        Place::Memory(address)
    }
}

/// Numbered as the opcode extension of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    SubBorrow = 3,
    And = 4,
    Sub = 5,
    Xor = 6,
    Compare = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

/// A condition code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(pub(super) u8);

impl Flags {
    pub const OVERFLOW: Flags = Flags(0);
    pub const BELOW: Flags = Flags(2);
    pub const ABOVE_EQUAL: Flags = Flags(3);
    pub const EQUAL: Flags = Flags(4);
    pub const NOT_EQUAL: Flags = Flags(5);
    pub const BELOW_EQUAL: Flags = Flags(6);
    pub const ABOVE: Flags = Flags(7);
    pub const NEGATIVE: Flags = Flags(8);
    pub const UNORDERED: Flags = Flags(10);
    pub const LESS: Flags = Flags(12);
    pub const GREATER_EQUAL: Flags = Flags(13);
    pub const LESS_EQUAL: Flags = Flags(14);
    pub const GREATER: Flags = Flags(15);

    pub fn signed(condition: Condition) -> Flags {
        [Self::EQUAL, Self::NOT_EQUAL, Self::LESS, Self::GREATER_EQUAL, Self::GREATER, Self::LESS_EQUAL]
            [condition as usize]
    }

    pub fn negated(self) -> Flags {
        Flags(self.0 ^ 1)
    }
}
