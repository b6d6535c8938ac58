//! The analyses of a method's bytecode that parsing needs, and a cache of them.

use std::rc::Rc;

use craton_abi::{PoolKinds, method_code};
use craton_bytecode::{Analysis, BitSet, BlockId, ControlFlow, Liveness};
use craton_layout::{Method, Ptr};
use craton_oracle::MethodProfile;
use rustc_hash::FxHashMap;

use crate::branches::unseen_side;
use crate::plan::{Step, plan};

/// Bounds the cache; it starts again when full.
const MAX_CACHED: usize = 2048;

pub struct Body {
    pub flow: ControlFlow,
    pub liveness: Liveness,
    pub steps: Vec<Step>,
}

impl Body {
    pub fn entered_at(method: Ptr<Method>, flow: ControlFlow, entry: BlockId) -> Result<Body, String> {
        let liveness = Liveness::new(&method.code, method.max_locals, &flow);
        Ok(Body { steps: plan(&method.code, method.max_locals, &flow, entry)?, flow, liveness })
    }

    /// The bytes of bytecode that a parse would reach: without handlers, and without what the profile rules out.
    pub fn parsed_bytes(&self, profile: &MethodProfile) -> usize {
        let mut is_reached = BitSet::new(self.steps.len());
        is_reached.set(0, true);
        let mut bytes = 0;
        for (index, step) in self.steps.iter().enumerate() {
            if !is_reached.contains(index) {
                continue;
            }
            let block = self.flow.block(step.block);
            bytes += (block.end - block.start) as usize;
            // The block that control falls into is the first successor, and has the second count.
            let is_conditional = block.successors.len() == 2 && self.flow.block(block.successors[0]).start == block.end;
            let unseen = unseen_side(profile, block.last, block.last).filter(|_| is_conditional).map(|side| 1 - side);
            for (_, &next) in block.successors.iter().enumerate().filter(|&(side, _)| unseen != Some(side)) {
                is_reached.set(step.successor(next), true);
            }
        }
        bytes
    }

    fn new(method: Ptr<Method>) -> Result<Body, String> {
        let mut flow = ControlFlow::new(&method.code, &method.handlers).map_err(|error| error.to_string())?;
        if flow.has_subroutines() {
            let pool = PoolKinds(method.version.pool);
            flow = Analysis::new(&method_code(&method), &pool).map_err(|error| error.to_string())?.flow().clone();
        }
        Body::entered_at(method, flow, BlockId::ENTRY)
    }
}

#[derive(Default)]
pub struct Bodies(FxHashMap<Ptr<Method>, Result<Rc<Body>, String>>);

impl Bodies {
    pub fn get(&mut self, method: Ptr<Method>) -> Result<Rc<Body>, String> {
        if self.0.len() > MAX_CACHED {
            self.0.clear();
        }
        self.0.entry(method).or_insert_with(|| Body::new(method).map(Rc::new)).clone()
    }
}
