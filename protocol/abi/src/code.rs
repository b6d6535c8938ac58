//! A compiled method, as the JIT service proposes it and the mutator installs it.
//!
//! Invariant: the code is position-independent, and names metadata and objects only through relocations. It is entered
//! at offset 0, which is 64-byte aligned once installed. All offsets here count from there.

use std::ops::Range;

use craton_gpu_protocol::Kernel;
use craton_layout::profile::Trap;
use craton_layout::{BasicType, Bci, Class, Kind, Method, Ptr};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CompiledMethod {
    pub method: Ptr<Method>,
    pub code: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// Checked at installation; the code is invalidated before one of them ceases to hold.
    pub facts: Vec<Fact>,
    pub tier: Tier,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tier {
    Baseline(BaselineMaps),
    Optimized(OptimizedMaps),
}

/// A heap object that the mutator has named to the compiler. One object has one id, so ids compare as references do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId(pub u32);

/// The installer *adds* the target's 32-bit value to the 4 bytes at `offset`, so they hold any displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u32,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Class(Ptr<Class>),
    Method(Ptr<Method>),
    /// The compressed reference of the class's mirror. Statics are at `mirror * 8 + offset`.
    Mirror(Ptr<Class>),
    /// The method's `Profile`, whose cells lie at a fixed distance from it.
    Profile(Ptr<Method>),
    /// Entry 0 of the class's resolved pool.
    Resolved(Ptr<Class>),
    /// The address of a 4-byte root that holds the object.
    ObjectSlot(ObjectId),
    /// The address of this code.
    Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fact {
    /// `MethodState::overridden` is false.
    NotOverridden(Ptr<Method>),
    /// `Class::first_subclass` is empty.
    NoSubclass(Ptr<Class>),
    /// `Class::implementor` of `supertype` is `implementor`.
    OnlyImplementor {
        supertype: Ptr<Class>,
        implementor: Ptr<Class>,
    },
    CallSiteTarget {
        call_site: ObjectId,
        target: ObjectId,
    },
    /// These two cannot cease to hold in one run, short of redefinition, but a later run has to check them.
    Initialized(Ptr<Class>),
    Inlined(Ptr<Method>),
}

/// Baseline code runs in a standard frame.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BaselineMaps {
    /// The return offset of every Java and runtime call, with its bci; sorted by offset.
    pub calls: Vec<(u32, u16)>,
    /// Where a complete standard frame can continue with no register set but `rsp` and `r15`: bci 0, every target of a
    /// back edge, and every exception handler (with the exception in operand slot 0). Sorted by bci.
    pub entries: Vec<(u16, u32)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OptimizedMaps {
    /// From `rsp` at every site to the return address.
    pub frame_size: u32,
    /// Code for on-stack replacement at this bci. It is entered as if called, in place of a standard frame, with the
    /// address of a copy of that frame in `rdi`. It takes over the frame's locks, reads the copy before its first
    /// site, and makes no stack check.
    pub osr_bci: Option<Bci>,
    /// Sorted by offset.
    pub sites: Vec<Site>,
    /// Accesses that may fault on `null`, each with the offset at which execution then continues, with all registers
    /// unchanged. Sorted by the first.
    pub null_faults: Vec<(u32, u32)>,
    /// Pools that sites and scopes index into. Equal runs may be shared.
    pub references: Vec<Location>,
    pub scopes: Vec<Scope>,
    pub values: Vec<SlotValue>,
    pub virtual_objects: Vec<VirtualObject>,
    pub constants: Vec<Constant>,
    /// What `RuntimeCall::LaunchKernel` indexes.
    pub kernels: Vec<Kernel>,
}

/// The return address of a Java call or a runtime call.
///
/// Invalidation overwrites the byte at each site, so that byte lies inside `code`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub offset: u32,
    /// Every place that holds a reference which is needed after the call, by the code or by the scopes; each place
    /// once. Registers appear only at runtime calls.
    pub references: Range<u32>,
    /// The innermost scope. It gives stack traces, and the state in which the interpreter takes over at `Deoptimize`,
    /// when the code has been invalidated during the call, or to run a handler. Only `Rethrow` has none.
    pub scope: Option<u32>,
    /// The innermost scope is inside the invoke at its bci, as outer scopes are, and receives `rax` or `xmm0` as its
    /// result. Otherwise the instruction at its bci is yet to run, and a runtime call's result is dropped.
    pub in_call: bool,
    /// What `Deoptimize` records.
    pub trap: Option<Trap>,
    /// Where an exception from this call continues, with the frame and registers as after a return, and the exception
    /// in `ThreadBlock::result`. With none, the runtime searches the scopes: if one catches the exception, it records
    /// `Trap::Exception` at the innermost scope and deoptimizes; otherwise it releases their locks and pops the frame.
    pub landing_pad: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    Register(u8),
    /// In 8-byte words from `rsp`. A reference is in the low 4 bytes.
    Stack(u16),
    /// The same places, holding an uncompressed address of the start of an object, or zero.
    WideRegister(u8),
    WideStack(u16),
}

/// One method activation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub method: Ptr<Method>,
    pub bci: u16,
    /// In slots; without the arguments if the scope is inside an invoke.
    pub stack_depth: u16,
    /// The scope that this one is inlined into, at a lower index.
    pub caller: Option<u32>,
    /// The live slots; the others become zero.
    pub values: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SlotValue {
    pub slot: Slot,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Slot {
    Local(u16),
    Operand(u16),
    /// The object whose lock a synchronized method holds.
    MethodLock,
    /// An object that the scope has locked in principle, but the code has not; once for each time, outermost first.
    /// Deoptimization takes the lock. A synchronized method with an elided lock lists the object as both.
    ElidedLock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Value {
    General(Kind, u8),
    Float(Kind, u8),
    /// In 8-byte words from `rsp`.
    Stack(Kind, u16),
    /// Sign-extended; zero also serves as `null`.
    Small(i16),
    /// An index into `constants`.
    Constant(u16),
    /// An index into `virtual_objects`. Within one site, one index is one object.
    Virtual(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Constant {
    Bits(u64),
    Mirror(Ptr<Class>),
    Object(ObjectId),
}

/// An object that the code never allocated.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VirtualObject {
    pub class: Ptr<Class>,
    /// Of an array.
    pub length: u32,
    /// The object is the result of the box class's `valueOf`, so a cached box stands for it where there is one.
    pub is_cached_box: bool,
    /// Byte offset, type and value of each field or element that is not zero.
    pub fields: Vec<(u32, BasicType, Value)>,
}
