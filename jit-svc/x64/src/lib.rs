//! The optimizing tier's x86-64 back end.
//!
//! The steps: `select` turns the IR into machine instructions on virtual registers, `cleanup` drops the unused ones and
//! merges null checks into accesses, `allocate` assigns registers, `liveness` finds the references at each safepoint,
//! `layout` orders the blocks, and `emit` encodes them and builds the maps.

mod allocate;
mod cleanup;
mod cpu;
mod emit;
mod emitter;
mod layout;
mod listing;
mod liveness;
mod machine;
mod map_check;
mod operand;
mod scopes;
mod select;

pub use cpu::Cpu;
use craton_abi::code::CompiledMethod;
use craton_ir::Function;
pub use listing::listing;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub cpu: Cpu,
    /// Whether to check the register allocation. The stack maps are always checked.
    pub verify: bool,
}

/// Compiles a function on which the passes have ended, for this machine.
pub fn compile(function: &Function) -> Result<CompiledMethod, String> {
    compile_with(function, Options { cpu: Cpu::host(), verify: false })
}

pub fn compile_with(function: &Function, options: Options) -> Result<CompiledMethod, String> {
    let mut code = select::run(function, options.cpu)?;
    cleanup::run(&mut code);
    let allocation = allocate::run(&code, options.verify)?;
    let references = liveness::run(&code, &allocation);
    map_check::run(&code, &allocation, &references)?;
    emit::run(function, &code, &allocation, &references, options.cpu)
}
