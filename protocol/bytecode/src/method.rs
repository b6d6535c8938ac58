//! What the analyses need to know about a method, and how they fail.

use craton_layout::{Bci, Handler, Kind};

/// A method's body, as in its class file.
#[derive(Clone, Copy, Debug)]
pub struct MethodCode<'a> {
    pub code: &'a [u8],
    pub handlers: &'a [Handler],
    pub max_locals: u16,
    pub max_stack: u16,
    pub descriptor: &'a [u8],
    pub is_static: bool,
}

/// The constant-pool facts that decide stack effects. `None` means a bad index or tag.
pub trait ConstantKinds {
    /// The descriptor of a `Fieldref`, `Methodref`, `InterfaceMethodref` or `InvokeDynamic` entry.
    fn descriptor(&self, index: u16) -> Option<&[u8]>;

    /// What `ldc`, `ldc_w` or `ldc2_w` of the entry pushes.
    fn constant_kind(&self, index: u16) -> Option<Kind>;
}

/// Malformed code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault} at bci {bci}")]
pub struct CodeError {
    pub bci: Bci,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("code is empty or longer than 65535 bytes")]
    CodeLength,
    #[error("unknown opcode")]
    Opcode,
    #[error("instruction runs past the end of the code")]
    Truncated,
    #[error("`wide` before an instruction that has no wide form")]
    Wide,
    #[error("switch with a negative number of cases")]
    Switch,
    #[error("unknown `newarray` element type")]
    ElementType,
    #[error("jump to something other than an instruction")]
    Target,
    #[error("exception handler that does not lie on instructions")]
    Handler,
    #[error("control falls off the end of the code")]
    FallsOff,
    #[error("constant of the wrong kind")]
    Constant,
    #[error("local variable out of range")]
    Local,
    #[error("operand stack underflow")]
    Underflow,
    #[error("operand stack overflow")]
    Overflow,
    #[error("paths meet with different stack depths")]
    StackDepth,
    #[error("`ret` without a return address")]
    ReturnAddress,
    #[error("subroutines are too deeply nested")]
    TooComplex,
}

impl Fault {
    pub(crate) fn at(self, bci: Bci) -> CodeError {
        CodeError { bci, fault: self }
    }
}
