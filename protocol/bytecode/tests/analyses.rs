//! Checks the decoder and the analyses on small methods, and against an interpreter on generated ones.

use std::collections::HashSet;

use craton_bytecode::Opcode::*;
use craton_bytecode::{
    Analysis, Bci, BlockId, CodeError, ConstantKinds, Fault, Frame, Handler, Instruction, Kind, MethodCode,
    MethodDescriptor, Opcode, ReferenceMaps, Slot, SlotKind, decode, instructions,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Entry 1 is a static field that holds an `Object`, and entry 2 a method from `(Object, long)` to `double`.
struct Pool;

impl ConstantKinds for Pool {
    fn descriptor(&self, index: u16) -> Option<&[u8]> {
        [&b"Ljava/lang/Object;"[..], b"(Ljava/lang/Object;J)D"].get(usize::from(index).checked_sub(1)?).copied()
    }

    fn constant_kind(&self, _: u16) -> Option<Kind> {
        None
    }
}

/// `static void m(Object, int)`.
fn method<'a>(code: &'a [u8], handlers: &'a [Handler]) -> MethodCode<'a> {
    MethodCode { code, handlers, max_locals: 4, max_stack: 4, descriptor: b"(Ljava/lang/Object;I)V", is_static: true }
}

fn references(maps: &ReferenceMaps, bci: Bci, return_address: Bci) -> (Vec<usize>, Vec<usize>) {
    let map = maps.at(bci, |_| return_address).unwrap();
    (map.locals().collect(), map.stack().collect())
}

const fn op(opcode: Opcode) -> u8 {
    opcode as u8
}

#[test]
fn wide_forms_and_switches_decode() {
    assert_eq!(
        decode(&[op(Wide), op(Iinc), 1, 0, 0xff, 0xfe], 0).unwrap().instruction,
        Instruction::Increment(256, -2)
    );
    assert_eq!(decode(&[op(Wide), op(Iload0), 0, 0], 0).unwrap_err().fault, Fault::Wide);
    let words = [20, -1, 0, 30, 40].map(i32::to_be_bytes);
    let code = [&[op(Nop), op(Tableswitch), 0, 0], words.as_flattened()].concat();
    let Instruction::Switch(switch) = decode(&code, 1).unwrap().instruction else { panic!() };
    assert_eq!((switch.default_target(), switch.cases().collect::<Vec<_>>()), (21, vec![(-1, 31), (0, 41)]));
}

#[test]
fn descriptors_give_slots_and_source_names() {
    let descriptor = MethodDescriptor::parse(b"(J[[Lp/Q;Z)[D").unwrap();
    assert_eq!(descriptor.parameter_slots(), 4);
    let names: Vec<_> = descriptor.parameters().chain(descriptor.result()).map(|part| part.source_name()).collect();
    assert_eq!(names, [&b"long"[..], b"p.Q[][]", b"boolean", b"double[]"]);
    assert!(
        [&b"(V)V"[..], b"()", b"(Lp)V", b"()VV", b"([)V"].iter().all(|text| MethodDescriptor::parse(text).is_none())
    );
}

#[test]
fn operands_and_dead_locals_are_traced() {
    let code = [op(Aload0), op(Lconst0), op(Invokestatic), 0, 2, op(Pop2), op(Return)];
    let maps = ReferenceMaps::new(&method(&code, &[]), &Pool).unwrap();
    assert_eq!(references(&maps, 0, 0), (vec![0], vec![]));
    assert_eq!(references(&maps, 2, 0), (vec![0], vec![0]));
    assert_eq!(maps.at(5, |_| 0).unwrap().stack_depth(), 2);
    assert!(maps.at(3, |_| 0).is_none());
}

#[test]
fn a_handler_traces_only_what_is_a_reference_throughout_its_range() {
    let code = [op(Aload0), op(Astore1), op(Iconst0), op(Istore1), op(Return), op(Athrow)];
    let at_handler = |end| {
        let handlers = [Handler { start: 2, end, handler: 5, catch_type: 0 }];
        references(&ReferenceMaps::new(&method(&code, &handlers), &Pool).unwrap(), 5, 0)
    };
    assert_eq!([3, 5].map(at_handler), [(vec![0, 1], vec![0]), (vec![0], vec![0])]);
}

#[test]
fn a_subroutine_has_a_map_for_each_caller() {
    // Local 1 is an `int` during the first call, and a reference that is still needed during the second.
    let code =
        [op(Jsr), 0, 10, op(Aload0), op(Astore1), op(Jsr), 0, 5, op(Aload1), op(Athrow), op(Astore2), op(Ret), 2];
    let maps = ReferenceMaps::new(&method(&code, &[]), &Pool).unwrap();
    assert_eq!([3, 8].map(|address| references(&maps, 11, address).0), [vec![0], vec![0, 1]]);
}

#[test]
fn malformed_code_names_its_fault() {
    let cases: [(&[u8], Fault, Bci); 6] = [
        (&[op(Nop)], Fault::FallsOff, 0),
        (&[op(Nop), op(Pop), op(Return)], Fault::Underflow, 1),
        (&[op(Lconst0), op(Lconst0), op(Iconst0), op(Return)], Fault::Overflow, 2),
        (&[op(Goto), 0, 1], Fault::Target, 1),
        (&[op(Lload3), op(Return)], Fault::Local, 0),
        (&[op(Iconst0), op(Goto), 0xff, 0xff], Fault::StackDepth, 0),
    ];
    for (code, fault, bci) in cases {
        assert_eq!(Analysis::new(&method(code, &[]), &Pool).err(), Some(CodeError { bci, fault }));
    }
}

/// Statements that leave the stack empty, and jumps, whose operand is the number of a statement.
const STATEMENTS: &[&[u8]] = &[
    &[op(Getstatic), 0, 1, op(Astore2)],
    &[op(Aload0), op(Astore1)],
    &[op(Aload2), op(Dup), op(Astore0), op(Astore3)],
    &[op(Aload1), op(Iconst0), op(Swap), op(Pop), op(Istore2)],
    &[op(Aload3), op(Lconst0), op(Invokestatic), 0, 2, op(Dstore2)],
    &[op(Iconst0), op(Istore0)],
    &[op(Lconst0), op(Lstore1)],
    &[op(Iconst0), op(Ifeq), 0, 0],
    &[op(Iconst0), op(Ifeq), 0, 0],
    &[op(Goto), 0, 0],
];

fn program() -> impl Strategy<Value = (Vec<u8>, Vec<Handler>)> {
    let statements = prop::collection::vec((prop::sample::select(STATEMENTS), any::<prop::sample::Index>()), 1..12);
    (statements, any::<[prop::sample::Index; 3]>()).prop_map(|(statements, [first, second, resume])| {
        let (mut code, mut starts) = (Vec::new(), Vec::new());
        for (statement, _) in &statements {
            starts.push(code.len() as u16);
            code.extend(*statement);
        }
        starts.push(code.len() as u16);
        let jump = |from: usize, to: &prop::sample::Index| to.get(&starts).wrapping_sub(from as u16).to_be_bytes();
        for ((_, target), &end) in statements.iter().zip(&starts[1..]).filter(|((text, _), _)| text.ends_with(&[0, 0]))
        {
            let at = usize::from(end) - 3;
            code[at + 1..at + 3].copy_from_slice(&jump(at, target));
        }
        let handler = code.len() as u16 + 1;
        code.extend([op(Return), op(Astore3), op(Goto)].into_iter().chain(jump(usize::from(handler) + 1, &resume)));
        let (start, end) = (*first.get(&starts), *second.get(&starts));
        (code, Vec::from_iter((start < end).then_some(Handler { start, end, handler, catch_type: 0 })))
    })
}

/// Every instruction with each exact frame that it can be reached with, and the instruction that ran before it.
fn executions(method: &MethodCode) -> HashSet<(Bci, Frame, Option<Bci>)> {
    let (mut seen, mut pending) = (HashSet::new(), vec![(0, Frame::entry(method).unwrap(), None)]);
    while let Some(state) = pending.pop() {
        let (bci, mut frame, _) = state.clone();
        if !seen.insert(state) {
            continue;
        }
        for row in method.handlers.iter().filter(|row| row.covers(bci)) {
            let mut thrown = frame.clone();
            let mut run = |code: &[u8]| thrown.step(&decode(code, 0).unwrap(), method.max_stack, &Pool).unwrap();
            frame.stack().iter().for_each(|_| run(&[op(Pop)]));
            run(&[op(AconstNull)]);
            pending.push((row.handler.into(), thrown, Some(bci)));
        }
        let at = decode(method.code, bci).unwrap();
        frame.step(&at, method.max_stack, &Pool).unwrap();
        at.instruction.for_each_target(|target| pending.push((target, frame.clone(), Some(bci))));
        pending.extend(at.instruction.falls_through().then_some((at.next, frame, Some(bci))));
    }
    seen
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn instructions_tile_the_code_and_analysis_never_panics(code in prop::collection::vec(0..0xcb_u8, 0..24)) {
        let mut next = 0;
        for at in instructions(&code).map_while(Result::ok) {
            prop_assert!(at.bci == next && at.next > at.bci && at.next as usize <= code.len());
            next = at.next;
        }
        if let Ok(analysis) = Analysis::new(&method(&code, &[]), &Pool) {
            prop_assert_eq!(analysis.flow().reverse_postorder()[0], BlockId::ENTRY);
        }
    }

    #[test]
    fn maps_agree_with_every_execution((code, handlers) in program()) {
        let method = method(&code, &handlers);
        let maps = ReferenceMaps::new(&method, &Pool).unwrap();
        let states = executions(&method);
        for (bci, frame, previous) in &states {
            let map = maps.at(*bci, |_| 0).unwrap();
            prop_assert_eq!(map.stack_depth(), frame.stack().len());
            prop_assert!(map.stack().all(|slot| frame.stack()[slot] == SlotKind::REFERENCE));
            prop_assert!(map.locals().all(|local| frame.locals()[local] == SlotKind::REFERENCE));
            // A local that was not traced may be stale, so only a store brings it back.
            if let Some(previous) = *previous {
                let stored = |local| decode(&code, previous).unwrap().instruction == Instruction::Store(Kind::Reference, local as u16);
                let before = maps.at(previous, |_| 0).unwrap();
                prop_assert!(map.locals().all(|local| before.contains(Slot::Local(local)) || stored(local)));
            }
            // A reference that is about to be loaded is traced, if it is one on every path.
            if let Instruction::Load(Kind::Reference, local) = decode(&code, *bci).unwrap().instruction {
                let mut frames = states.iter().filter(|state| state.0 == *bci);
                let always = frames.all(|state| state.1.locals()[usize::from(local)] == SlotKind::REFERENCE);
                prop_assert_eq!(map.contains(Slot::Local(local.into())), always);
            }
        }
    }
}
