//! Gives the same class files to the parser and verifier and to HotSpot, and compares the verdicts.

use std::collections::BTreeSet;

use craton_classfile::{ClassFile, ParseOptions};
use craton_test_jdk::{Mutation, classes, run, seeded};
use craton_verifier::{VerifyError, verify};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::jdk_hierarchy::JdkHierarchy;
use crate::verified_ranges;

pub type Sample = (Vec<u8>, Vec<u8>);

/// One line for each class, as `Link.java` describes.
pub fn hotspot_verdicts(samples: &[Sample]) -> Vec<String> {
    let framed = samples.iter().flat_map(|(name, bytes)| {
        [&(name.len() as u16).to_be_bytes()[..], name, &(bytes.len() as u32).to_be_bytes(), bytes].concat()
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, framed.collect::<Vec<u8>>()).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/verification/Link.java");
    let verdicts: Vec<String> = run("java", &[&"-XX:TieredStopAtLevel=1", &source, &file.path()])
        .split_terminator('\n')
        .map(Into::into)
        .collect();
    assert_eq!(verdicts.len(), samples.len());
    verdicts
}

pub fn verdict((name, bytes): &Sample) -> String {
    let error = |class: &str, message: &str| format!("{class}: {}", message.split('\n').next().unwrap());
    let class = match ClassFile::parse(bytes, ParseOptions { expected_name: Some(name), ..ParseOptions::default() }) {
        Ok(class) => class,
        Err(refusal) => return error(refusal.java_class().rsplit('/').next().unwrap(), &refusal.to_string()),
    };
    let mut hierarchy = JdkHierarchy::default();
    match hierarchy.define(&class).map_err(VerifyError::Loading).and_then(|()| verify(&class, &mut hierarchy)) {
        Ok(()) => format!("loads {}", hierarchy.requests.join(" ")),
        Err(VerifyError::Verify(message)) => error("VerifyError", &message),
        Err(VerifyError::ClassFormat(message)) => error("ClassFormatError", &message),
        Err(VerifyError::Loading(missing)) => error("NoClassDefFoundError", &missing),
    }
}

fn originals() -> Vec<Sample> {
    let mut samples = classes("jdk.compiler", "com/sun/tools/javac/util/");
    samples.retain(|(_, bytes)| bytes.len() < 8000 && !verified_ranges(bytes).is_empty());
    samples
}

fn agree(own: &str, hotspot: &str, in_one_method: bool) -> bool {
    let is_refusal = |verdict: &str| {
        ["VerifyError", "ClassFormatError", "Unsupported"].iter().any(|error| verdict.starts_with(error))
    };
    let both_fail = !own.starts_with("loads") && !hotspot.starts_with("loads");
    // HotSpot loads interfaces in the middle of parsing, verifies methods in no fixed order, takes some illegal
    // opcodes for its own internal ones at first, and reads on after a bad offset. So it may report another fault.
    let order_matters = hotspot.starts_with("IncompatibleClassChangeError")
        || own.starts_with("VerifyError") && !in_one_method
        || own == "VerifyError: Bad instruction"
        || own.contains("bad offset for Uninitialized");
    own == hotspot || !is_refusal(own) && !is_refusal(hotspot) || both_fail && order_matters
}

/// Compares the verdicts on classes that are each damaged in one byte, anywhere or in code.
fn compare_mutants(count: u32, only_code: bool) {
    let (originals, mut runner) = (originals(), TestRunner::new(seeded(count)));
    let mutants = (0..count).map(|_| {
        let (sample, range, mutation) =
            (any::<Index>(), any::<Index>(), Mutation::any()).new_tree(&mut runner).unwrap().current();
        let (name, mut bytes) = sample.get(&originals).clone();
        let range = if only_code { range.get(&verified_ranges(&bytes)).clone() } else { 0..bytes.len() };
        mutation.apply(&mut bytes[range]);
        (name, bytes)
    });
    let mutants: Vec<Sample> = mutants.collect();
    let verdicts = mutants.iter().map(verdict).zip(hotspot_verdicts(&mutants));
    let differences: Vec<_> = verdicts.filter(|(own, hotspot)| !agree(own, hotspot, only_code)).collect();
    assert!(differences.is_empty(), "{} differ: {differences:#?}", differences.len());
}

#[test]
fn damaged_files_get_the_same_errors() {
    compare_mutants(6000, false);
}

#[test]
fn damaged_code_gets_the_same_errors() {
    compare_mutants(6000, true);
}

#[test]
fn the_same_classes_are_loaded() {
    // Without supertypes, which would be linked too, and without fields, whose types reflection would load.
    let mut samples = classes("jdk.compiler", "com/sun/tools/javac/");
    samples.retain(|(_, bytes)| {
        let class = ClassFile::parse(bytes, ParseOptions::TRUSTED).unwrap();
        let has_public_fields = class.fields.iter().any(|field| field.access_flags & 1 != 0);
        class.super_name == Some(b"java/lang/Object") && class.interfaces().len() == 0 && !has_public_fields
    });
    for (sample, hotspot) in samples.iter().zip(hotspot_verdicts(&samples)) {
        let own = verdict(sample);
        let [own, hotspot] = [&own, &hotspot].map(|list| list.split_whitespace().skip(1).collect::<BTreeSet<_>>());
        assert!(own.is_superset(&hotspot), "{own:?} against {hotspot:?}");
        // A loader is not asked again for what it has loaded as a supertype.
        let is_implied = |name: &&str| {
            *name == "java/lang/Object" || hotspot.iter().any(|class| extends(class.as_bytes(), name.as_bytes()))
        };
        assert!(own.difference(&hotspot).all(is_implied), "{own:?} against {hotspot:?}");
    }
}

fn extends(class: &[u8], supertype: &[u8]) -> bool {
    let Some(bytes) = craton_test_jdk::class_bytes(class) else { return false };
    let class = ClassFile::parse(&bytes, ParseOptions::TRUSTED).unwrap();
    let mut direct = class.interfaces().map(|index| class.pool.class_name(index)).chain(class.super_name);
    direct.any(|direct| direct == supertype || extends(direct, supertype))
}
