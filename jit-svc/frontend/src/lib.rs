//! Builds the optimizer's IR from bytecode, in one pass that inlines as it goes.
//!
//! Invariant: a speculation is made only where its `Trap` has not been recorded, and its failure records that trap at
//! the same method and bci. Recompilation therefore ends.

mod arithmetic;
mod arrays;
mod body;
mod branches;
mod calls;
mod casts;
mod checks;
mod constants;
mod contexts;
mod dispatch;
mod entry;
mod exceptions;
mod fields;
mod frame;
mod inlining;
mod intrinsics;
mod linkers;
mod merges;
mod objects;
mod parser;
mod peeling;
mod plan;
mod policy;
mod versions;

use craton_ir::Function;
use craton_layout::{Bci, Method, Ptr};
use craton_oracle::Oracle;

use crate::body::Bodies;
use crate::intrinsics::Intrinsics;

/// Keeps what follows from immutable metadata, from one compilation to the next.
pub struct Frontend {
    bodies: Bodies,
    intrinsics: Intrinsics,
    /// Whether the code may use x86-64-v3, which has fused multiply-add and BMI2.
    has_v3: bool,
    /// The decisions on inlining in the current compilation, if they are to be printed.
    log: Option<String>,
}

impl Frontend {
    pub fn new(has_v3: bool, prints_inlining: bool) -> Frontend {
        Frontend {
            bodies: Bodies::default(),
            intrinsics: Intrinsics::default(),
            has_v3,
            log: prints_inlining.then(String::new),
        }
    }

    /// The graph of `method`, entered at its start or at the loop header `osr_bci`. Its facts are still in `oracle`.
    pub fn build(
        &mut self,
        oracle: &mut Oracle<'_>,
        method: Ptr<Method>,
        osr_bci: Option<Bci>,
    ) -> Result<Function, String> {
        let mut function = Function::new(method, osr_bci);
        function.mirror_class = oracle.boot_class("java/lang/Class");
        entry::parse_root(self, oracle, &mut function)?;
        if let Some(log) = self.log.as_mut().map(std::mem::take) {
            let place = osr_bci.map_or(String::new(), |bci| format!(" from {bci}"));
            // One write, so that the lines of other processes stay apart.
            let text = format!("[inlining] {method}{place}\n{log}");
            eprint!("{text}");
        }
        Ok(function)
    }
}
