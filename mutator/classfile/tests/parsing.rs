//! Parses the JDK's classes and damaged copies of them. The verifier's tests compare messages with HotSpot's.

use std::sync::LazyLock;

use craton_classfile::mutf8::{self, Text};
use craton_classfile::{ClassFile, Constant, LineNumber, ParseError, ParseOptions, VmAnnotations, access};
use craton_test_jdk::{Mutation, class_bytes, classes, seeded};
use proptest::prelude::*;

fn parse(name: &str) -> ClassFile<'static> {
    ClassFile::parse(class_bytes(name.as_bytes()).unwrap().leak(), ParseOptions::default()).unwrap()
}

#[test]
fn the_jdk_passes_the_format_checks() {
    for (name, bytes) in ["java.base", "jdk.compiler"].iter().flat_map(|module| classes(module, "")) {
        let options = ParseOptions { expected_name: Some(&name), enable_preview: true, ..ParseOptions::default() };
        assert_eq!(ClassFile::parse(&bytes, options).unwrap().name, name);
    }
}

#[test]
fn members_have_their_values_and_annotations() {
    let string = parse("java/lang/String");
    let field = |name: &str| string.fields.iter().find(|field| field.name == name.as_bytes()).unwrap();
    assert_eq!(field("value").vm_annotations, VmAnnotations::STABLE);
    assert_eq!(field("value").access_flags, access::PRIVATE | access::FINAL);
    assert_eq!(
        string.pool.get(field("serialVersionUID").constant_value.unwrap()),
        Constant::Long(-6849794470754667710)
    );

    let method = parse("java/lang/reflect/Method");
    let invoke = method.methods.iter().find(|m| m.name == b"invoke" && m.access_flags & access::PUBLIC != 0).unwrap();
    assert!(invoke.vm_annotations.contains(VmAnnotations::CALLER_SENSITIVE | VmAnnotations::FORCE_INLINE));
    let thrown: Vec<_> = invoke.exceptions(&method.pool).map(|index| method.pool.class_name(index)).collect();
    assert_eq!(thrown, [&b"java/lang/IllegalAccessException"[..], b"java/lang/reflect/InvocationTargetException"]);
}

#[test]
fn classes_have_their_attributes() {
    let entry = parse("java/util/Map$Entry");
    assert_eq!(entry.source_file(), Some(&b"Map.java"[..]));
    assert_eq!(entry.pool.class_name(entry.nest_host().unwrap()), b"java/util/Map");
    let own = entry.inner_classes().find(|inner| inner.inner_class == entry.this_class).unwrap();
    assert_eq!((entry.pool.utf8(own.name_index), own.access_flags & access::STATIC), (&b"Entry"[..], access::STATIC));
    assert!(entry.bootstrap_methods().all(|bootstrap| bootstrap.arguments.len() >= 3));

    let record = parse("jdk/net/UnixDomainPrincipal");
    let components: Vec<_> = record.record_components().unwrap().iter().map(|component| component.name).collect();
    assert_eq!(components, [&b"user"[..], b"group"]);
    assert_eq!(parse("java/lang/reflect/Executable").permitted_subclasses().unwrap().len(), 2);
}

#[test]
fn a_line_is_that_of_the_nearest_row_before() {
    let table = [0, 5, 0, 20, 0, 2, 0, 10, 0, 5, 0, 30];
    assert_eq!([0, 2, 4, 5, 6].map(|bci| LineNumber::at(&table, bci)), [None, Some(10), Some(10), Some(20), Some(30)]);
}

#[test]
fn preview_classes_need_the_flag() {
    let mut bytes = class_bytes(b"java/lang/Runnable").unwrap();
    bytes[4..6].fill(0xff);
    assert!(ClassFile::parse(&bytes, ParseOptions { enable_preview: true, ..ParseOptions::default() }).is_ok());
    let refusal = ClassFile::parse(&bytes, ParseOptions::default()).unwrap_err();
    assert!(matches!(refusal, ParseError::UnsupportedClassVersion(text) if text.ends_with("'--enable-preview'")));
}

#[test]
fn every_prefix_is_truncated() {
    let bytes = class_bytes(b"java/util/Optional").unwrap();
    for length in 0..bytes.len() {
        assert_eq!(
            ClassFile::parse(&bytes[..length], ParseOptions::default()).unwrap_err().to_string(),
            "Truncated class file"
        );
    }
}

static SAMPLES: LazyLock<Vec<(Vec<u8>, Vec<u8>)>> = LazyLock::new(|| classes("java.base", "java/lang/runtime/"));

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn what_passes_the_checks_reads_as_if_trusted(sample: prop::sample::Index, mutations in prop::collection::vec(Mutation::any(), 1..4)) {
        let mut bytes = sample.get(&SAMPLES).1.clone();
        mutations.iter().for_each(|mutation| mutation.apply(&mut bytes));
        let read = |options| ClassFile::parse(&bytes, options).map(|class| {
            let codes = class.methods.iter().filter_map(|method| method.code);
            let tables: usize = codes.map(|code| code.line_table(&class.pool).len() + code.local_variables(&class.pool).count()).sum();
            (tables, class.bootstrap_methods().count(), class.inner_classes().len(), class.record_components().map(|all| all.len()))
        });
        let trusted = read(ParseOptions::TRUSTED);
        if let Ok(checked) = read(ParseOptions::default()) {
            prop_assert_eq!(Ok(checked), trusted);
        }
    }

    #[test]
    fn text_survives_encoding(units in prop::collection::vec(prop_oneof![0..0x100_u16, 0x7f0..0x810_u16, any::<u16>()], 0..6)) {
        let bytes = mutf8::encode(units.iter().copied());
        prop_assert!(mutf8::is_valid(&bytes, false) && !bytes.contains(&0));
        let decoded = match mutf8::decode(&bytes) {
            Text::Latin1(latin1) => latin1.iter().map(|&byte| byte.into()).collect(),
            Text::Utf16(wide) => wide,
        };
        prop_assert_eq!(decoded, units);
    }
}
