//! Removes instructions and parameters whose values nothing needs, and parameters that are replaced or virtual.

use cranelift_entity::{EntitySet, SecondaryMap};
use craton_ir::{Block, Function, Inst, Op, Order, State, Value};

use crate::Graph;

pub fn run(function: &mut Function, graph: &Graph) {
    let is_live = find_live(function, graph);
    for &block in &graph.cfg.order {
        function[block].insts.retain(|&value| is_live[value]);
        if block == Block::ENTRY || function[block].params.iter().all(|&param| is_live[param]) {
            continue;
        }
        let mut params = std::mem::take(&mut function[block].params);
        for &predecessor in graph.cfg.predecessors(block) {
            let jump = function.terminator(predecessor);
            let mut params = params.iter();
            function[jump].args.retain(|_| params.next().is_some_and(|&param| is_live[param]));
        }
        params.retain(|&param| is_live[param]);
        function[block].params = params;
    }
}

fn is_needed_anyway(function: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Anchor | Op::Thread | Op::New | Op::Box(_) | Op::Replaced => false,
        Op::NewArray(_) => function.range(inst.args[1]).min < 0,
        Op::Load(access) => access.order != Order::Plain,
        op => !op.is_pure(),
    }
}

fn find_live(function: &Function, graph: &Graph) -> SecondaryMap<Value, bool> {
    let mut is_live = function.value_table(false);
    let mut seen_states = EntitySet::<State>::new();
    let mut pending: Vec<Value> =
        graph.insts(function).filter(|&value| is_needed_anyway(function, &function[value])).collect();
    pending.iter().for_each(|&value| is_live[value] = true);
    while let Some(value) = pending.pop() {
        let mut mark = |value: Value| {
            if !is_live[value] && !matches!(function[value].op, Op::Virtual) {
                is_live[value] = true;
                pending.push(value);
            }
        };
        let inst = &function[value];
        match inst.op {
            Op::Jump => {}
            Op::Param => {
                let index = function[inst.block].params.iter().position(|&param| param == value);
                let index = index.expect("a parameter is in its block");
                graph.cfg.predecessors(inst.block).iter().for_each(|&from| mark(function.incoming(from, index)));
            }
            _ => inst.inputs().for_each(&mut mark),
        }
        let scopes = inst.state.into_iter().flat_map(|state| function.scopes(state));
        scopes
            .take_while(|&scope| seen_states.insert(scope))
            .for_each(|scope| function[scope].own_values().for_each(&mut mark));
    }
    is_live
}
