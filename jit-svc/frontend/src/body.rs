//! The analyses of a method's bytecode that parsing needs, and a cache of them.

use std::rc::Rc;

use craton_abi::{PoolKinds, method_code};
use craton_bytecode::{Analysis, BlockId, ControlFlow, Liveness};
use craton_layout::{Method, Ptr};
use rustc_hash::FxHashMap;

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

    fn new(method: Ptr<Method>) -> Result<Body, String> {
        let mut flow = ControlFlow::new(&method.code, &method.handlers).map_err(|error| error.to_string())?;
        if flow.has_subroutines() {
            let pool = PoolKinds(method.class.pool);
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
