//! The optimizing tier's intermediate representation: SSA on a control-flow graph with block parameters.
//!
//! Invariant: a function is well formed between passes, in the sense of the header of `function`.

mod condition;
mod function;
mod memory;
mod op;
mod stamp;
mod state;

pub use condition::Cond;
pub use function::{Args, Block, BlockData, Edge, Function, Inst, Justification, RemovedCheck, SwitchTable, Value};
pub use memory::{Access, Alias, Atomic, Barriers, Bulk, Order, Writes};
pub use op::{Binary, Callee, Const, Op, Speculations, Type, Unary};
pub use stamp::{ObjectStamp, Range, Stamp};
pub use state::{FrameState, State, VirtualObject};
