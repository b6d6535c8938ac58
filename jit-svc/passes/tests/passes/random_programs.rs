//! A generated program does the same when interpreted and when optimized, wherever the code is left.

use std::panic::{AssertUnwindSafe, catch_unwind};

use craton_ir::{Access, Function};
use craton_layout::BasicType;
use craton_passes::{Optimizer, PASSES, Settings};
use proptest::prelude::ProptestConfig;

use crate::evaluator;
use crate::generator::{Random, generate};
use crate::machine::Machine;
use crate::program::{ARRAYS, BOXES, Ending, Interpreter, LOCALS, NODES, Statement, type_of};
use crate::translator::translate;
use crate::world::world;

const RUNS: usize = 8;

fn arguments(random: &mut Random, machine: &mut Machine) -> [i64; LOCALS] {
    let mut locals = [0; LOCALS];
    for local in 0..LOCALS {
        let is_repeated = local != NODES.start && local != ARRAYS.start && random.one_in(4);
        locals[local] = match local {
            _ if local < NODES.start => random.number(type_of(local)),
            _ if random.one_in(40) => 0,
            _ if BOXES.contains(&local) => machine.box_of(random.within(0..12) as i64),
            _ if is_repeated => locals[local - 1],
            _ if NODES.contains(&local) => {
                let node = machine.allocate(world().class(random.pick(&["Node", "Leaf"])), 0);
                machine.store(node, Access::field(world().field("next")), 0, node);
                node
            }
            _ => {
                let length = random.pick(&[0, 5, 12, 13, 24, 24, 30, 30]);
                let array = machine.allocate(world().class("[I"), length);
                (0..length).for_each(|index| {
                    machine.store(array, Access::element(BasicType::Int), index, random.within(0..9) as i64)
                });
                array
            }
        };
    }
    machine.roots.extend(&locals[NODES.start..]);
    locals
}

fn compare(function: &Function, program: &[Statement], seed: u64) {
    let random = &mut Random::new(!seed);
    for _ in 0..RUNS {
        let mut expected = Machine::new();
        let locals = arguments(random, &mut expected);
        let mut actual = expected.clone();
        let ending = Interpreter { machine: &mut expected, locals }.run(program, 0);
        let safepoints = if random.one_in(3) { random.within(0..12) } else { usize::MAX };
        if ending != Ending::TooLong {
            assert_eq!(evaluator::run(function, program, &mut actual, &locals, safepoints), ending, "for {locals:?}");
            assert_eq!((&actual.trace, actual.picture()), (&expected.trace, expected.picture()), "for {locals:?}");
        }
    }
}

fn check(seed: u64, depth: u32) {
    let random = &mut Random::new(seed);
    let program = generate(random, depth);
    let original = translate(&program, random);
    let after = |passes: usize| {
        let mut function = original.clone();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mut optimizer = Optimizer::new(Settings { verify: true, ..Settings::default() });
            optimizer.run(&mut function, &PASSES[..passes]).expect("the checker accepts it");
            compare(&function, &program, seed);
        }));
        (function, outcome.is_ok())
    };
    if !after(PASSES.len()).1 {
        let passes = (0..=PASSES.len()).find(|&passes| !after(passes).1).expect("the failure repeats");
        let stage = passes.checked_sub(1).map_or("the builder", |last| PASSES[last].name);
        panic!(
            "seed {seed} fails after {stage}, which turns\n{}\ninto\n{}",
            after(passes.saturating_sub(1)).0,
            after(passes).0
        );
    }
}

/// Small programs come first, so the first failure is easy to read. `PROPTEST_CASES` asks for more.
#[test]
fn optimized_programs_behave_as_interpreted() {
    let cases = u64::from(ProptestConfig::default().cases);
    for (depth, share) in [(1, 8), (2, 4), (3, 1)] {
        (0..share * cases).for_each(|seed| check(seed, depth));
    }
}
