//! Instructions in normal form: short and `wide` forms are folded, and jump targets are absolute.
//!
//! Invariant: a target is not checked here; one outside the code is at least as large as the code's length.

use crate::{BasicType, Bci, Kind};

/// A `u16` operand is a local variable in `Load`, `Store`, `Increment` and `Ret`, and a constant-pool index elsewhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    Const(Constant),
    /// `ldc` and `ldc_w`.
    Ldc(u16),
    /// `ldc2_w`.
    Ldc2(u16),
    Load(Kind, u16),
    /// `Store(Reference, _)` also stores return addresses.
    Store(Kind, u16),
    Increment(u16, i16),
    /// `Byte` also stands for `boolean` arrays.
    ArrayLoad(BasicType),
    ArrayStore(BasicType),
    Stack(StackOp),
    /// The right operand of a shift is always an `int`.
    Binary(Kind, BinaryOp),
    Negate(Kind),
    /// From, to.
    Convert(Kind, BasicType),
    /// `lcmp`, `fcmpl` and the like.
    Compare(Kind, Unordered),
    /// Compares an `int` with zero, or a reference with `null`.
    IfZero(Kind, Condition, Bci),
    /// Compares two `int`s or two references.
    If(Kind, Condition, Bci),
    Goto(Bci),
    Jsr(Bci),
    Ret(u16),
    Switch(Switch<'a>),
    Return(Option<Kind>),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    New(u16),
    NewArray(BasicType),
    /// `anewarray`; the constant names the element class.
    NewReferenceArray(u16),
    /// The array class, and the number of dimensions to create.
    NewMultiArray(u16, u8),
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

impl Instruction<'_> {
    /// Whether control can pass directly to the next instruction. After `jsr` it gets there only through `ret`.
    #[inline]
    pub fn falls_through(&self) -> bool {
        use Instruction::{Goto, Jsr, Ret, Return, Switch, Throw};
        !matches!(self, Goto(_) | Jsr(_) | Ret(_) | Switch(_) | Return(_) | Throw)
    }

    /// Visits the explicit jump targets, repeats included.
    #[inline]
    pub fn for_each_target(&self, mut visit: impl FnMut(Bci)) {
        use Instruction::{Goto, If, IfZero, Jsr, Switch};
        match *self {
            IfZero(_, _, target) | If(_, _, target) | Goto(target) | Jsr(target) => visit(target),
            Switch(switch) => {
                switch.cases().for_each(|(_, target)| visit(target));
                visit(switch.default_target());
            }
            _ => {}
        }
    }
}

/// A constant that the instruction itself holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Null,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

impl Constant {
    pub const fn kind(self) -> Kind {
        match self {
            Constant::Null => Kind::Reference,
            Constant::Int(_) => Kind::Int,
            Constant::Long(_) => Kind::Long,
            Constant::Float(_) => Kind::Float,
            Constant::Double(_) => Kind::Double,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackOp {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl StackOp {
    /// How many slots are popped, and which of them (0 is the deepest) are then pushed, in order.
    pub const fn shuffle(self) -> (usize, &'static [usize]) {
        match self {
            StackOp::Pop => (1, &[]),
            StackOp::Pop2 => (2, &[]),
            StackOp::Dup => (1, &[0, 0]),
            StackOp::DupX1 => (2, &[1, 0, 1]),
            StackOp::DupX2 => (3, &[2, 0, 1, 2]),
            StackOp::Dup2 => (2, &[0, 1, 0, 1]),
            StackOp::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            StackOp::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            StackOp::Swap => (2, &[1, 0]),
        }
    }

    /// Shuffles the top of a stack of slots; `None` if the stack is too shallow.
    #[inline]
    pub fn apply<T: Clone>(self, stack: &mut Vec<T>) -> Option<()> {
        let (popped, pushed) = self.shuffle();
        let base = stack.len().checked_sub(popped)?;
        for index in pushed {
            stack.push(stack[base + index].clone());
        }
        stack.drain(base..base + popped);
        Some(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    /// The kind of the right operand, given that of the left.
    pub const fn right_kind(self, left: Kind) -> Kind {
        if matches!(self, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Ushr) { Kind::Int } else { left }
    }
}

/// How a comparison with NaN comes out: -1 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unordered {
    Less,
    Greater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

impl Condition {
    pub const fn negated(self) -> Condition {
        use Condition::{Eq, Ge, Gt, Le, Lt, Ne};
        [Ne, Eq, Ge, Lt, Le, Gt][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

impl InvokeKind {
    pub const fn has_receiver(self) -> bool {
        !matches!(self, InvokeKind::Static | InvokeKind::Dynamic)
    }
}

/// A view of a `tableswitch` or `lookupswitch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    pub(crate) bci: Bci,
    pub(crate) default_offset: i32,
    pub(crate) low: Option<i32>,
    /// Offsets in a table; alternating keys and offsets otherwise.
    pub(crate) words: &'a [[u8; 4]],
}

impl<'a> Switch<'a> {
    pub fn default_target(&self) -> Bci {
        self.bci.wrapping_add_signed(self.default_offset)
    }

    /// The first key of a `tableswitch`, whose keys are consecutive; `None` for a `lookupswitch`.
    pub fn low(&self) -> Option<i32> {
        self.low
    }

    /// Keys with their targets, in the order of the code.
    pub fn cases(&self) -> impl ExactSizeIterator<Item = (i32, Bci)> + Clone + use<'a> {
        let Switch { bci, low, words, .. } = *self;
        let word = move |index: usize| i32::from_be_bytes(words[index]);
        let count = if low.is_some() { words.len() } else { words.len() / 2 };
        (0..count).map(move |case| match low {
            Some(low) => (low + case as i32, bci.wrapping_add_signed(word(case))),
            None => (word(2 * case), bci.wrapping_add_signed(word(2 * case + 1))),
        })
    }
}
