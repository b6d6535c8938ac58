//! The operations, with their operands in parentheses and their exact meaning.
//!
//! Invariant: arithmetic means what it does in Java, and no operation checks its operands: guards and branches do.
//! A class or method is an `Int` that holds its address.

use craton_abi::calls::{Leaf, RuntimeCall};
use craton_abi::code::ObjectId;
use craton_layout::profile::Trap;
use craton_layout::{BasicType, Class, Kind, Method, Ptr};

use crate::{Access, Alias, Atomic, Bulk, Cond, Lanes, Order, SwitchTable, VectorOp, Writes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int,
    Long,
    Float,
    Double,
    /// Compressed.
    Reference,
    /// The address of the start of an object, or zero; the collector updates it. Only the base of an access.
    Wide,
    /// Proof that a check has passed. It occupies nothing, and appears only in `Inst::after`.
    Token,
    Void,
    /// Only the passes make these; see `VectorOp`.
    Vector(Lanes),
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Type {
        [Type::Int, Type::Long, Type::Float, Type::Double, Type::Reference][kind as usize]
    }
}

impl From<BasicType> for Type {
    fn from(basic_type: BasicType) -> Type {
        basic_type.kind().map_or(Type::Void, Type::from)
    }
}

impl Type {
    pub fn kind(self) -> Option<Kind> {
        [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference]
            .into_iter()
            .find(|&kind| self == kind.into())
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Type::Int | Type::Long)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::Float | Type::Double)
    }

    /// Of a number.
    pub fn bits(self) -> u32 {
        if matches!(self, Type::Long | Type::Double) { 64 } else { 32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Const {
    Int(i32),
    Long(i64),
    /// As bits.
    Float(u32),
    Double(u64),
    Null,
    /// Never a `java.lang.Class`. `length` is zero unless it is an array.
    Object {
        id: ObjectId,
        class: Ptr<Class>,
        length: u32,
    },
    Mirror(Ptr<Class>),
    /// Addresses of metadata, of type `Int`.
    Class(Ptr<Class>),
    Method(Ptr<Method>),
}

/// (a, b), both of the result's type, except that a shift count is an `Int`, of which the low 5 or 6 bits count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divisor is not zero, by `Inst::after`. `MIN / -1` is `MIN`, with remainder 0.
    Div,
    /// `Math.min` and `Math.max`, with their rules for NaN and -0.0.
    Min,
    Max,
    // The rest take only integers.
    Rem,
    UnsignedDiv,
    UnsignedRem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    UnsignedShr,
    RotateLeft,
    /// `Long.compress` and `Long.expand`: (bits, mask).
    CompressBits,
    ExpandBits,
    /// The upper half of the 128-bit product of two `Long`s.
    MulHigh,
    UnsignedMulHigh,
}

/// (a). The result has the operand's type, unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    /// These three give an `Int`, and are defined for zero.
    BitCount,
    LeadingZeros,
    TrailingZeros,
    ReverseBytes,
    /// Java's cast between two different numeric types, from the operand's to the result's.
    Convert,
    /// From `Int` to `Long`, with zeros.
    ZeroExtend,
    /// The same bits, between `Int` and `Float` or `Long` and `Double`.
    Reinterpret,
    /// `i2b`, `i2c` and `i2s`.
    ToByte,
    ToChar,
    ToShort,
}

/// The operands of a call are its arguments, one value each, with a receiver that is not null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Direct(Ptr<Method>),
    /// Through the receiver's virtual table, at the method's `table_offset`.
    Virtual(Ptr<Method>),
    /// Through the receiver's table for the method's interface; with none, `RuntimeCall::ThrowIncompatibleReceiver`.
    Interface(Ptr<Method>),
    /// The address of the `Method` is an extra, last operand.
    Indirect,
}

/// The guards that a pass may put before a loop: those that have not failed there yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Speculations {
    /// `Trap::LoopPredicate`.
    pub predicates: bool,
    /// `Trap::LoopLimit`.
    pub limit: bool,
    /// `Trap::Speculation`: for checks that the loop might never have reached.
    pub guesses: bool,
}

/// "State" below is `Inst::state`. Operations marked *early* are gone when the passes end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// In no block, and usable anywhere. Equal constants are one value.
    Const(Const),
    /// A parameter of its block. Those of the entry are the method's arguments, one value each, or for on-stack
    /// replacement the `Long` address of the old frame.
    Param,
    /// In no block, and only in frame states: the identity of a `VirtualObject`.
    Virtual,
    /// An instruction that has been replaced by its operand. None is in use between passes.
    Replaced,

    Binary(Binary),
    Unary(Unary),
    /// (a, b, c): `Math.fma`.
    Fma,
    /// (a, b) -> -1, 0 or 1, for any numeric type; the given value if either is NaN.
    Compare(i8),
    /// (a, b) -> 1 if the condition holds, else 0.
    Test(Cond),
    /// (a, b, x, y) -> `x` if the comparison of `a` and `b` holds, else `y`.
    Select(Cond),
    Vector(VectorOp),

    /// (a, b) -> token. Unless the condition holds, deoptimizes to the state, whose instruction is yet to run.
    Guard(Cond, Trap),
    /// *Early.* -> token: control has got here, so the branches that lead here have gone as they did.
    Anchor,
    /// *Early.* (object) -> the same object, with the better stamp that `Inst::after` proves. With no token it stays
    /// in its block.
    Refine,
    /// *Early.* Does nothing. Execution could restart in its state, up to the next side effect.
    Checkpoint,
    /// *Early.* At the start of a loop's header, with the state there, in terms of the block's parameters. It becomes
    /// a `Poll` where one is needed. Vector loops and the loops of an interchanged strip have none.
    LoopHead(Speculations),
    /// Stops for a safepoint if one is wanted, in the state.
    Poll,

    /// (base, index?) -> value. It is safe wherever its operands and `Inst::after` are available.
    Load(Access),
    /// (base, index?, value)
    Store(Access),
    /// (base, index?, a, b, value): a `Store` without barriers, if the comparison of `a` and `b` holds. Otherwise the
    /// address may be anything. Only the passes make it, and never with `FloatEq` or `FloatNe`.
    StoreIf(Cond, Access),
    Atomic(Atomic, Access),
    Bulk(Bulk),
    /// No access moves across it. Only `Order::Volatile` needs an instruction.
    Fence(Order),
    /// (object that is not null) -> its class.
    ClassOf,
    /// (array that is not null) -> its length.
    ArrayLength,
    /// (reference) -> `Wide`. Only the passes make it.
    Widen,
    /// -> `Long`: the address of the `ThreadBlock`. A call may change it.
    Thread,

    /// (initialized class) -> a zeroed instance. The state, as for the next two, is one whose instruction is yet to
    /// run. It is removed if unused, so the front end uses `Runtime` for a class with a finalizer.
    New,
    /// (array class, length) -> a zeroed array with elements of this type. A negative length throws.
    NewArray(BasicType),
    /// *Early.* (value, cache, low) -> `valueOf` of this box class: element `value - low` of the constant array
    /// `cache` if it has one, else a new box. A class without a cache has the first operand only.
    Box(Ptr<Class>),
    /// (object that is not null). Its state is the one after the lock is taken.
    Lock,
    /// (object that the thread has locked). Its state is the one before.
    Unlock,

    /// Its state is `in_call`. This and `Runtime` may end a block that has two successors: the first continues after
    /// a return, and only there is the result available; the second is the landing pad.
    Call(Callee),
    /// (at most 3 operands) -> `ThreadBlock::result`, unless `Void`. It has a state, except for `Rethrow`. One that
    /// always throws is followed by `Unreachable`.
    Runtime(RuntimeCall),
    /// (the arguments of the C function) -> its result.
    Leaf(Leaf),
    /// The first instruction of a landing pad -> the exception.
    Exception,
    /// `Thread.onSpinWait`.
    Pause,
    /// (object) stays reachable up to here.
    KeepAlive,

    /// (the arguments of the only successor's parameters)
    Jump,
    /// (a, b): to the first successor if the condition holds, else to the second.
    Branch(Cond),
    /// (`Int` key): to the successor that the table gives, or else to the first.
    Switch(SwitchTable),
    /// (result?), narrowed already.
    Return,
    /// Continues in the interpreter, in the state, and records the trap if there is one.
    Deoptimize(Option<Trap>),
    Unreachable,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | Min | Max | And | Or | Xor | MulHigh | UnsignedMulHigh)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Binary::Shl | Binary::Shr | Binary::UnsignedShr | Binary::RotateLeft)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Binary::Div | Binary::Rem | Binary::UnsignedDiv | Binary::UnsignedRem)
    }
}

impl Op {
    /// Always ends a block.
    pub fn is_terminator(self) -> bool {
        matches!(self, Op::Jump | Op::Branch(_) | Op::Switch(_) | Op::Return | Op::Deoptimize(_) | Op::Unreachable)
    }

    /// Its result depends only on its operands, and it has no effect.
    pub fn is_pure(self) -> bool {
        use Leaf::*;
        match self {
            Op::Binary(_) | Op::Unary(_) | Op::Fma | Op::Compare(_) | Op::Test(_) | Op::Select(_) => true,
            Op::Const(_) | Op::Refine | Op::ClassOf | Op::ArrayLength | Op::Widen => true,
            Op::Vector(op) => !matches!(op, VectorOp::End | VectorOp::LoadWhere(_) | VectorOp::StoreWhere(_)),
            Op::Load(access) => access.alias == Alias::Immutable,
            Op::Leaf(leaf) => {
                matches!(
                    leaf,
                    FloatRemainder | DoubleRemainder | Sin | Cos | Tan | Exp | Log | Log10 | Pow | Cbrt | Tanh
                )
            }
            _ => false,
        }
    }

    /// That of a load or store.
    pub fn access(self) -> Option<Access> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::StoreIf(_, access) => Some(access),
            Op::Vector(VectorOp::LoadWhere(access) | VectorOp::StoreWhere(access)) => Some(access),
            _ => None,
        }
    }

    pub fn is_allocation(self) -> bool {
        matches!(self, Op::New | Op::NewArray(_))
    }

    pub fn writes(self) -> Writes {
        match self {
            Op::Load(access) if access.order >= Order::Ordered => Writes::Everything,
            Op::Store(access) if access.order == Order::Volatile && access.alias != Alias::Any => Writes::Everything,
            Op::Store(access) | Op::StoreIf(_, access) | Op::Vector(VectorOp::StoreWhere(access)) => {
                Writes::Only(access.alias)
            }
            Op::Bulk(bulk) => bulk.writes(),
            Op::Leaf(Leaf::NanoTime | Leaf::CurrentTimeMillis | Leaf::NanosSince | Leaf::IdentityHash) => {
                Writes::Nothing
            }
            Op::Leaf(_) if !self.is_pure() => Writes::Everything,
            Op::Atomic(..) | Op::Fence(_) | Op::Lock | Op::Call(_) | Op::Runtime(_) | Op::Pause => Writes::Everything,
            _ => Writes::Nothing,
        }
    }

    /// Running it a second time, after a restart from an earlier state, could be observed.
    pub fn has_side_effect(self) -> bool {
        match self {
            Op::Load(_) | Op::Fence(_) | Op::Pause => false,
            Op::Unlock => true,
            _ => self.writes() != Writes::Nothing,
        }
    }

    /// The collector may run, and move objects.
    pub fn is_safepoint(self) -> bool {
        self.is_allocation()
            || matches!(
                self,
                Op::LoopHead(_) | Op::Poll | Op::Box(_) | Op::Lock | Op::Unlock | Op::Call(_) | Op::Runtime(_)
            )
    }

    /// Execution could restart in its state, instead of running it.
    pub fn has_restart_state(self) -> bool {
        self.is_allocation() || matches!(self, Op::Guard(..) | Op::Checkpoint | Op::LoopHead(_) | Op::Poll | Op::Box(_))
    }
}
