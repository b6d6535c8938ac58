//! What `--log=loops` prints: the decisions of the passes on each loop, with their reasons.

use std::fmt::Display;

use crate::{Block, Function};

impl Function {
    /// Notes a decision on the loop with this header, which is named by its place in the bytecode.
    pub fn remark(&mut self, header: Block, decision: impl Display) {
        let Some(remarks) = &mut self.remarks else { return };
        let state = self.blocks[header].insts.iter().find_map(|&value| self.values[value].state);
        remarks.push(match state.map(|state| &self.states[state]) {
            Some(state) => format!("loop at {}@{}: {decision}", state.method, state.bci),
            None => format!("loop at {header}: {decision}"),
        });
    }
}
