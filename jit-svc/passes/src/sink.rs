//! Moves each pure instruction down to the least frequent block that still dominates all its uses.

use cranelift_entity::SecondaryMap;
use craton_ir::{Block, Function, State, Value};

use crate::Graph;

/// A block must be at most this frequent, relative to the present one, as moving makes the operands live longer.
const WORTHWHILE_SHARE: f32 = 0.9;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    let mut uses = Uses { graph, values: function.value_table(None), states: SecondaryMap::new() };
    let mut arrivals: Vec<Value> = Vec::new();
    // Backwards, so that the users of a value have their final places by the time that it is reached.
    for &block in graph.loops.order.iter().rev() {
        let mut insts = std::mem::take(&mut function[block].insts);
        let before = arrivals.len();
        for &value in insts.iter().rev() {
            let latest = uses.values[value]
                .filter(|_| function[value].op.is_pure() && !function.is_vector_inst(&function[value]));
            let place = latest.map_or(block, |latest| best_place(function, graph, block, latest));
            if place != block {
                function[value].block = place;
                arrivals.push(value);
            }
            uses.add(function, value, place);
        }
        if arrivals.len() != before {
            insts.retain(|&value| function[value].block == block);
        }
        function[block].insts = insts;
    }
    for value in arrivals {
        let block = function[value].block;
        let position = usize::from(function[function[block].insts[0]].op == craton_ir::Op::Exception);
        function[block].insts.insert(position, value);
    }
    false
}

fn best_place(function: &Function, graph: &Graph, earliest: Block, latest: Block) -> Block {
    let path =
        std::iter::successors(Some(latest), |&block| graph.cfg.dominator(block)).take_while(|&block| block != earliest);
    let limit = function[earliest].frequency * WORTHWHILE_SHARE;
    // A loop that seldom runs may be one that the profile has not seen at work yet.
    let enters_no_loop = |block| graph.loops.innermost(block).is_none_or(|this| graph.loops.contains(this, earliest));
    let candidates = path.filter(|&block| function[block].frequency < limit && enters_no_loop(block));
    candidates.min_by(|&a, &b| function[a].frequency.total_cmp(&function[b].frequency)).unwrap_or(earliest)
}

/// For each value and state, the nearest block that dominates its uses so far.
struct Uses<'a> {
    graph: &'a Graph,
    values: SecondaryMap<Value, Option<Block>>,
    states: SecondaryMap<State, Option<Block>>,
}

impl Uses<'_> {
    fn add(&mut self, function: &Function, user: Value, block: Block) {
        let widen = |place: &mut Option<Block>| {
            let common = place.map_or(block, |other| self.graph.cfg.common_dominator(other, block));
            place.replace(common) != Some(common)
        };
        function[user].args.iter().for_each(|&value| _ = widen(&mut self.values[value]));
        for scope in function[user].state.into_iter().flat_map(|state| function.scopes(state)) {
            if !widen(&mut self.states[scope]) {
                break;
            }
            function[scope].own_values().for_each(|value| _ = widen(&mut self.values[value]));
        }
    }
}
