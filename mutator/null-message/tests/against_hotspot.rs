//! Compares messages with HotSpot's, with and without the names of local variables.

use craton_classfile::{ClassFile, ParseOptions};
use craton_null_message::describe;
use craton_test_jdk::run;

#[test]
fn messages_are_the_same_as_on_hotspot() {
    for debug_tables in ["-g", "-g:none"] {
        let folder = tempfile::tempdir().unwrap();
        run(
            "javac",
            &[&debug_tables, &"-d", &folder.path(), &concat!(env!("CARGO_MANIFEST_DIR"), "/tests/Nulls.java")],
        );
        let bytes = std::fs::read(folder.path().join("Nulls.class")).unwrap();
        let class = ClassFile::parse(&bytes, ParseOptions::default()).unwrap();
        let printed = run("java", &[&"-cp", &folder.path(), &"Nulls"]);
        assert_eq!(
            printed.lines().count(),
            class.methods.iter().filter(|method| method.name.starts_with(b"fail")).count()
        );
        let mut differences = Vec::new();
        for (name, expected) in printed.lines().filter_map(|line| line.split_once(' ')) {
            let method = class.methods.iter().position(|method| method.name == name.as_bytes()).unwrap();
            let code = class.methods[method].code.unwrap().code;
            // Java code cannot learn the bci of an exception, so any instruction of the method may match.
            let starts = craton_bytecode::instructions(code).map(|at| at.unwrap().bci);
            let messages: Vec<_> = starts.filter_map(|bci| describe(&class, method, bci)).collect();
            let matches = match expected {
                "null" => messages.iter().all(|message| !message.contains("<init>")),
                _ => messages.iter().any(|message| message == expected),
            };
            differences.extend((!matches).then(|| format!("{name}: {expected} is not in {messages:?}")));
        }
        assert!(differences.is_empty(), "{differences:#?}");
    }
}
