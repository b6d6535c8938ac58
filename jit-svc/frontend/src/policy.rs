//! Which calls are inlined. The more often a site runs, the larger its callee may be; the larger the graph, the smaller.

use craton_layout::{Method, MethodFlags, Ptr};

use crate::parser::Parser;

/// In bytes of bytecode: no larger than its call.
const TRIVIAL_BYTES: usize = 10;
const SMALL_BYTES: usize = 40;
const HOT_BYTES: usize = 330;
/// Executions of a site for each execution of the root.
const WARM: f32 = 0.02;
const HOT: f32 = 0.2;
/// A callee whose own optimized code is larger than this gains little from its caller.
const BIG_CODE_BYTES: u32 = 2000;
/// In IR values: up to here every hot site is inlined, then only hotter and hotter ones.
const EASY_GRAPH: usize = 1000;
const MAX_GRAPH: usize = 6000;
/// The limits for what has to be inlined.
const MAX_FORCED_GRAPH: usize = 30_000;
const MAX_DEPTH: usize = 80;
const MAX_CHOSEN_DEPTH: usize = 15;
/// How often a method may be inlined into itself.
const MAX_RECURSION: usize = 1;

const NEVER: MethodFlags =
    MethodFlags::DONT_INLINE.union(MethodFlags::CHANGES_CURRENT_THREAD).union(MethodFlags::RESERVED_STACK_ACCESS);

pub struct Choice {
    pub reason: &'static str,
    pub is_forced: bool,
}

impl Parser<'_, '_> {
    /// Whether knowing that a call goes to `method` makes it more than a direct call.
    pub fn is_worth_expanding(&mut self, method: Ptr<Method>, frequency: f32) -> bool {
        self.frontend.intrinsics.find(method).is_some() || self.decide_inlining(method, frequency).is_ok()
    }

    pub fn decide_inlining(&mut self, method: Ptr<Method>, frequency: f32) -> Result<Choice, &'static str> {
        let refuse_if = |condition: bool, reason| if condition { Err(reason) } else { Ok(()) };
        let chosen = |reason| Ok(Choice { reason, is_forced: false });
        let (bytes, graph) = (method.code.len(), self.ir.values.len());
        refuse_if(bytes == 0, "no bytecode")?;
        refuse_if(method.flags.intersects(NEVER), "forbidden")?;
        refuse_if(self.callers.len() >= MAX_DEPTH, "too deep")?;
        refuse_if(graph > MAX_FORCED_GRAPH, "the graph is full")?;
        if method.flags.intersects(MethodFlags::FORCE_INLINE | MethodFlags::LAMBDA_FORM) {
            return Ok(Choice { reason: "forced", is_forced: true });
        }
        refuse_if(self.scopes().filter(|scope| scope.method == method).count() > MAX_RECURSION, "recursive")?;
        if bytes <= TRIVIAL_BYTES {
            return Ok(Choice { reason: "trivial", is_forced: true });
        }
        refuse_if(self.scope.chosen_depth >= MAX_CHOSEN_DEPTH, "too deep")?;
        refuse_if(graph > MAX_GRAPH, "the graph is full")?;
        refuse_if(frequency < WARM, "cold")?;
        let weighted = frequency * (EASY_GRAPH as f32 / graph as f32).min(1.0).powi(2);
        let profile = self.oracle.profile(method);
        refuse_if(profile.optimized_bytes > BIG_CODE_BYTES, "has big code")?;
        if bytes <= SMALL_BYTES {
            return chosen("small");
        }
        refuse_if(bytes > HOT_BYTES, "too large")?;
        refuse_if(weighted < HOT, "not hot enough")?;
        refuse_if(profile.entries == 0, "no profile")?;
        chosen("hot")
    }
}
