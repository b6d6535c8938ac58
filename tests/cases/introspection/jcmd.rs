//! The JDK's own `jcmd`, `jstack`, `jinfo` and JMX client, which run on HotSpot, against a running Craton.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use craton_tests::{Outcome, Running, classes, craton, craton_in_container, eventually, jdk_tool};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{fixture, start};

pub fn jcmd(vm: &Running, words: &[&str]) -> Outcome {
    Outcome::of(jdk_tool("jcmd").arg(vm.pid().to_string()).args(words))
}

/// The report of the deadlock, without addresses and without the hidden frames that only HotSpot shows.
fn deadlock_in(dump: &str) -> Vec<String> {
    let report = &dump[dump.find("Found one Java-level deadlock").expect(dump)..];
    let lines = report.lines().filter(|line| !line.contains("$$Lambda") && !line.contains("Thread.runWith"));
    let masked = |line: &str| line.split("0x").enumerate().map(|(at, part)| &part[16 * at.min(1)..]).collect();
    lines.map(masked).take_while(|line| line != "Found 1 deadlock.").collect()
}

#[test]
fn jcmd_reaches_into_a_container() {
    let Some(container) = craton_in_container() else { return };
    let container = start(container, &[], "Deadlock");
    let vm = fs::read_to_string(format!("/proc/{0}/task/{0}/children", container.pid())).unwrap();
    let version = Outcome::of(jdk_tool("jcmd").args([vm.trim(), "VM.version"])).assert_success();
    assert!(version.contains("Craton"), "{version}");
    container.finish().assert_success();
}

#[test]
fn jstack_and_sigquit_report_a_deadlock_as_hotspot_does() {
    let jstack = |vm: &Running| Outcome::of(jdk_tool("jstack").arg("-l").arg(vm.pid().to_string())).assert_success();
    let hotspot = start(jdk_tool("java"), &[], "Deadlock");
    let expected = deadlock_in(&jstack(&hotspot));
    hotspot.finish().assert_success();
    for options in [&[][..], &["-Xcomp"]] {
        let vm = start(craton(), options, "Deadlock");
        let socket = PathBuf::from(format!("/tmp/.java_pid{}", vm.pid()));
        let attached = jstack(&vm);
        assert_eq!(deadlock_in(&attached), expected);
        assert!(
            attached.contains("State: BLOCKED (on object monitor)") && attached.contains("synchronizers:\n\t- None")
        );
        assert_eq!(fs::metadata(&socket).unwrap().permissions().mode() & 0o777, 0o600);
        kill_process(Pid::from_raw(vm.pid() as i32).unwrap(), Signal::QUIT).unwrap();
        eventually("the dump", || vm.stdout().contains("Found 1 deadlock.").then_some(()));
        assert_eq!(deadlock_in(&vm.finish().assert_success()), expected);
        assert!(!socket.exists());
    }
}

#[test]
fn jcmd_runs_each_command() {
    let vm = start(craton(), &["-Xmx48m", "-XX:+AlwaysPreTouch", "-Dkey=clé"], "Hoarder");
    let folder = TempDir::new().unwrap();
    let threads = folder.path().join("threads.json");
    let dump_threads = format!("Thread.dump_to_file -format=json '{}'", threads.display());
    let commands = [
        ("help", "\nGC.heap_dump\n"),
        ("help GC.heap_dump", "Syntax : GC.heap_dump [-all]"),
        ("VM.version", "Craton 64-Bit VM version 0."),
        ("VM.flags", "-XX:+AlwaysPreTouch -XX:MaxHeapSize=50331648 "),
        ("VM.flags -all", "UseCompressedOops"),
        ("VM.command_line", "jvm_args: -Xmx48m -XX:+AlwaysPreTouch -Dkey=clé\njava_command: Hoarder\n"),
        ("VM.system_properties", "\nkey=cl\\u00E9\n"),
        ("GC.run", "Command executed successfully"),
        ("GC.heap_info", "Craton Old Gen"),
        ("GC.class_histogram", "          1234          39488  Hoarder$Item\n"),
        ("Thread.print", "\tat Hoarder.main(Hoarder.java:"),
        ("Thread.vthread_scheduler", "ForkJoinPool"),
        (&dump_threads, "Created "),
    ];
    let script = folder.path().join("script");
    fs::write(&script, commands.map(|row| row.0).join("\n")).unwrap();
    let printed = jcmd(&vm, &["-f", script.to_str().unwrap()]).assert_success();
    commands.iter().for_each(|(command, part)| assert!(printed.contains(part), "{command}: {printed}"));
    let threads: serde_json::Value = serde_json::from_slice(&fs::read(threads).unwrap()).unwrap();
    let threads = threads["threadDump"]["threadContainers"][0]["threads"].as_array().unwrap();
    assert!(
        threads.iter().any(|thread| thread["name"] == "main" && thread["stack"].to_string().contains("Hoarder.main"))
    );

    let histogram = Outcome::of(jdk_tool("jmap").arg("-histo").arg(vm.pid().to_string())).assert_success();
    assert!(histogram.contains("39488  Hoarder$Item\n") && histogram.contains("  [I (java.base@25"), "{histogram}");
    let mut jinfo = jdk_tool("jinfo");
    let flag = Outcome::of(jinfo.args(["-flag", "MaxHeapSize"]).arg(vm.pid().to_string()));
    assert_eq!(flag.assert_success(), "-XX:MaxHeapSize=50331648\n");
    for (words, part) in
        [(&["JFR.start"][..], "JFR.start"), (&["VM.set_flag", "MaxHeapSize", "1"], "cannot be changed")]
    {
        let refusal = jcmd(&vm, words);
        assert!(refusal.status != 0 && refusal.stderr.contains(part), "{refusal:?}");
    }
    assert_eq!(vm.finish().assert_success(), "ready\n");
}

#[test]
fn a_jmx_client_reaches_the_beans() {
    let on_loopback = "-Djava.rmi.server.hostname=127.0.0.1";
    let vm = start(craton(), &[on_loopback], "Deadlock");
    let mut console = jdk_tool("java");
    console.arg("-cp").arg(classes(&fixture("dump"))).arg("Console").arg(vm.pid().to_string());
    assert_eq!(Outcome::of(&mut console).assert_success(), "Craton 64-Bit VM\n2\n");
    vm.finish().assert_success();

    let vm = start(craton(), &[on_loopback, "-Dcom.sun.management.jmxremote", "-Xrs"], "Deadlock");
    assert!(jcmd(&vm, &["ManagementAgent.status"]).assert_success().contains("Connection Type: local"));
    vm.finish().assert_success();
}
