//! Verifies the JDK's classes and damaged copies of them.

mod against_hotspot;
mod jdk_hierarchy;
mod subroutines;

use std::ops::Range;
use std::sync::LazyLock;

use craton_bytecode::ReferenceMaps;
use craton_classfile::{ClassFile, ParseOptions};
use craton_test_jdk::{Mutation, classes, seeded};
use craton_verifier::{Algorithm, verify_by};
use jdk_hierarchy::JdkHierarchy;
use proptest::prelude::*;
use proptest::sample::Index;

const ALGORITHMS: [Algorithm; 2] = [Algorithm::TypeChecking, Algorithm::TypeInference];

fn assert_has_reference_maps(class: &ClassFile) {
    for body in class.methods.iter().filter_map(|method| method.body()) {
        let maps = ReferenceMaps::new(&body.as_code(), &class.pool).unwrap();
        assert_eq!(maps.at(0, |_| 0).unwrap().stack_depth(), 0);
    }
}

/// Where each method's `Code` attribute keeps its sizes, instructions, handlers and stack maps.
fn verified_ranges(bytes: &[u8]) -> Vec<Range<usize>> {
    let class = ClassFile::parse(bytes, ParseOptions::TRUSTED).unwrap();
    let start = |part: &[u8]| part.as_ptr() as usize - bytes.as_ptr() as usize;
    let codes = class.methods.iter().filter_map(|method| method.code);
    let ranges = codes.flat_map(|code| {
        let maps = code.stack_map_table(&class.pool).map(|table| start(table)..start(table) + table.len());
        maps.into_iter().chain(Some(start(code.code) - 8..start(code.exception_table) + code.exception_table.len()))
    });
    ranges.collect()
}

#[test]
fn the_jdk_verifies_and_has_reference_maps() {
    let mut hierarchy = JdkHierarchy::default();
    for (name, bytes) in ["java.base", "jdk.compiler"].iter().flat_map(|module| classes(module, "")) {
        let class = ClassFile::parse(&bytes, ParseOptions::TRUSTED).unwrap();
        hierarchy.define(&class).unwrap();
        for algorithm in ALGORITHMS {
            assert_eq!(verify_by(algorithm, &class, &mut hierarchy), Ok(()), "{}", String::from_utf8_lossy(&name));
        }
        assert_has_reference_maps(&class);
    }
}

static SAMPLES: LazyLock<Vec<(Vec<u8>, Vec<u8>)>> = LazyLock::new(|| classes("java.base", "java/util/zip/"));

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn what_verifies_has_reference_maps(sample: Index, range: Index, mutations in prop::collection::vec(Mutation::any(), 1..3)) {
        let mut bytes = sample.get(&SAMPLES).1.clone();
        let ranges = verified_ranges(&bytes);
        prop_assume!(!ranges.is_empty());
        mutations.iter().for_each(|mutation| mutation.apply(&mut bytes[range.get(&ranges).clone()]));
        if let Ok(class) = ClassFile::parse(&bytes, ParseOptions::default()) {
            let mut hierarchy = JdkHierarchy::default();
            hierarchy.define(&class).unwrap();
            if ALGORITHMS.map(|algorithm| verify_by(algorithm, &class, &mut hierarchy)).contains(&Ok(())) {
                assert_has_reference_maps(&class);
            }
        }
    }
}
