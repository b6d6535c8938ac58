//! JVM bytecode: its opcodes, a decoder, descriptors, and the analyses that every tier and the collector share.
//!
//! Invariant: malformed code gives a [`CodeError`], never a panic. `long` and `double` take two slots throughout.

mod analysis;
mod bits;
mod decode;
mod descriptor;
mod flow;
mod frame;
mod instruction;
mod liveness;
mod method;
mod opcode;
mod reference_maps;
mod step;
mod subroutines;

pub use analysis::Analysis;
pub use bits::BitSet;
pub use craton_layout::{BasicType, Bci, Handler, Kind};
pub use decode::{Decoded, Instructions, decode, instructions};
pub use descriptor::{FieldType, MethodDescriptor, Parameters};
pub use flow::{Block, BlockId, ControlFlow, HandlerEdge, Slot};
pub use frame::{Frame, SlotKind, StackEffect};
pub use instruction::{BinaryOp, Condition, Constant, Instruction, InvokeKind, StackOp, Switch, Unordered};
pub use liveness::Liveness;
pub use method::{CodeError, ConstantKinds, Fault, MethodCode};
pub use opcode::Opcode;
pub use reference_maps::{ReferenceMap, ReferenceMaps};
