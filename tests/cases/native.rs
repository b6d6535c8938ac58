//! Programs that need more than class files: a JNI library, an agent's jar, or a signal from outside.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use craton_tests::{Outcome, Running, classes, craton, eventually, jdk_tool, tests_folder};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    tests_folder().join("fixtures").join(name)
}

#[test]
fn a_jni_library_sees_what_it_sees_on_hotspot() {
    let folder = TempDir::new().unwrap();
    let library = folder.path().join("libnatives.so");
    let include = PathBuf::from(jdk_tool("../include").get_program());
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-pthread", "-I"]).arg(&include).arg("-I").arg(include.join("linux"));
    Outcome::of(compiler.arg(fixture("jni/natives.c")).arg("-o").arg(&library)).assert_success();

    let run = |mut vm: Command, options: &[&str]| {
        vm.args(options).args(["--enable-native-access=ALL-UNNAMED", "-cp"]).arg(classes(&fixture("jni")));
        Outcome::of(vm.arg("Natives").arg(&library)).assert_success()
    };
    let expected = run(jdk_tool("java"), &[]);
    assert!(expected.contains("references: 1 1 kinds 1 2 3\n"), "{expected}");
    for options in [&[][..], &["-Xcomp"], &["--gc-stress=7"]] {
        assert_eq!(run(craton(), options), expected, "{options:?}");
    }
}

#[test]
fn agents_transform_classes_from_the_start_or_once_attached() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("manifest"), "Premain-Class: Agent\nAgent-Class: Attaching\n").unwrap();
    let mut jar = jdk_tool("jar");
    jar.args("--create --file agent.jar --manifest manifest -C".split(' ')).arg(classes(&fixture("agent"))).arg(".");
    Outcome::of(jar.current_dir(&folder)).assert_success();
    for mut vm in [craton(), jdk_tool("java")] {
        let outcome = Outcome::of(vm.args(["-javaagent:agent.jar=other", "Agent"]).current_dir(&folder));
        assert_eq!(outcome.assert_success(), "96\nother\n");
    }
    for mut vm in [craton(), jdk_tool("java")] {
        let outcome = Outcome::of(
            vm.args("-Djdk.attach.allowAttachSelf -cp agent.jar Attaching".split(' ')).current_dir(&folder),
        );
        assert!(outcome.stderr.contains("WARNING: A Java agent has been loaded dynamically"), "{outcome:?}");
        assert!(outcome.assert_success().ends_with("Agent JAR not found or no Agent-Class attribute\n96\nlater\n"));
    }
}

#[test]
fn jstack_and_sigquit_print_the_threads_and_their_deadlock() {
    let mut vm = Running::start(craton().arg("-cp").arg(classes(&fixture("dump"))).arg("Deadlock"));
    assert_eq!(vm.ask("ready"), "ready");
    let pid = vm.pid().to_string();
    let attached = Outcome::of(jdk_tool("jstack").arg(&pid)).assert_success();
    assert!(attached.contains("which is held by \"right\""), "{attached}");
    kill_process(Pid::from_raw(vm.pid() as i32).unwrap(), Signal::QUIT).unwrap();
    eventually("the dump", || vm.stdout().contains("which is held by \"left\"").then_some(()));
    let dump = vm.finish().assert_success();
    assert!(!PathBuf::from(format!("/tmp/.java_pid{pid}")).exists());
    let left = dump.split("\n\n").find(|section| section.starts_with("\"left\" #")).unwrap();
    for part in
        ["State: BLOCKED", "at Deadlock.lambda$start$0(Deadlock.java:7)", "- waiting to lock <", "(a java.lang.String)"]
    {
        assert!(left.contains(part), "{left}");
    }
}
