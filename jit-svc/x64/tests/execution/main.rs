//! Compiles random functions, runs them, and compares their results, heaps and frame states with an evaluator's.

mod control;
mod evaluator;
mod generator;
mod sandbox;
mod vectors;

use craton_ir::{Block, Type};
use craton_x64::{Cpu, Options, compile_with};
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::generator::Generator;
use crate::sandbox::{HEAP_BYTES, OBJECT_BYTES, REFERENCE_FIELDS, Sandbox};

const FUNCTIONS: u64 = 400;

fn random_heap(generator: &mut Generator) -> Vec<u8> {
    let word = |index: usize| match 4 * index % OBJECT_BYTES {
        REFERENCE_FIELDS.. => generator.number(Type::Reference) as u32,
        _ => generator.number(Type::Int) as u32 & [0x007f_007f, 0x007f_007f, 0x7f7f_7f7f, u32::MAX][generator.below(4)],
    };
    (0..HEAP_BYTES / 4).map(word).flat_map(u32::to_le_bytes).collect()
}

fn check(cpu: Cpu, first_seed: u64) {
    let mut returned = 0;
    for seed in first_seed..first_seed + FUNCTIONS {
        let mut sandbox = Sandbox::lock();
        let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        let mut generator = Generator::new(rng, sandbox.method, sandbox.callee, cpu);
        let compiled = compile_with(&generator.f, Options { cpu, verify: true });
        let compiled = compiled.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let types: Vec<Type> = generator.f[Block::ENTRY].params.iter().map(|&param| generator.f[param].ty).collect();
        for _ in 0..3 {
            let arguments: Vec<_> = types.iter().map(|&ty| (ty, generator.number(ty))).collect();
            let heap = random_heap(&mut generator);
            let expected = evaluator::evaluate(&generator.f, &arguments, &heap);
            let found = sandbox.run(compiled.clone(), &arguments, &heap);
            assert_eq!(found.states.iter().zip(&expected.states).find(|(a, b)| a != b), None, "seed {seed}");
            assert!(found == expected, "seed {seed}: the result, the heap or the number of safepoints differs");
            returned += u64::from(found.result.is_some());
        }
    }
    assert!(returned > FUNCTIONS, "most runs deoptimize early, so they test little");
}

#[test]
fn random_functions_on_this_processor() {
    check(Cpu::host(), 0);
}

#[test]
fn random_functions_without_avx512() {
    check(Cpu { avx512: false, ..Cpu::host() }, 2 * FUNCTIONS);
}

#[test]
fn random_functions_without_avx_or_bmi() {
    check(Cpu::BASELINE, FUNCTIONS);
}
