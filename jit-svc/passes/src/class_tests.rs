//! Turns a type test of an object that is not `null` into one of its class, while the refinements still prove that.
//!
//! The tests of one object then share one load of its class, which can also stand in for its null check.

use craton_ir::{Cond, Function, Inst, Op, Type};

use crate::Graph;

pub fn run(function: &mut Function, graph: &mut Graph) -> bool {
    // By object, without its refinements: the latest load of its class, and the block of the latest test.
    let mut classes = function.value_table(None);
    for &block in &graph.cfg.order {
        let mut position = 0;
        while let Some(&value) = function[block].insts.get(position) {
            position += 1;
            let inst = &function[value];
            let (Op::Guard(cond, _) | Op::Branch(cond) | Op::Test(cond)) = inst.op else { continue };
            let on_classes = match cond {
                Cond::Instance | Cond::Castable => Cond::Subtype,
                Cond::NotInstance | Cond::NotCastable => Cond::NotSubtype,
                _ => continue,
            };
            let object = inst.args[0];
            if !function.object_stamp(object).non_null {
                continue;
            }
            let origin = function.origin(object);
            // Loading it again costs less than keeping it, so only a test that directly follows another shares it.
            let is_first = function[block].insts[..position - 1]
                .iter()
                .all(|&it| matches!(function[it].op, Op::Anchor | Op::Refine));
            let follows = |&(_, tested): &(_, _)| is_first && graph.cfg.predecessors(block) == [tested];
            let class = classes[origin].filter(follows).map(|(class, _)| class).unwrap_or_else(|| {
                position += 1;
                function.insert(block, position - 2, Inst::new(Op::ClassOf, Type::Int, &[object]))
            });
            classes[origin] = Some((class, block));
            let inst = &mut function[value];
            inst.args[0] = class;
            if let Op::Guard(cond, _) | Op::Branch(cond) | Op::Test(cond) = &mut inst.op {
                *cond = on_classes;
            }
        }
    }
    false
}
