//! Heap dumps, read back by VisualVM's library, and what else the flags ask for when memory runs out.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use craton_tests::{Outcome, Running, classes, craton, jdk_tool};
use tempfile::TempDir;

use crate::jcmd::jcmd;
use crate::{debian, fixture};

fn hoarder(mut vm: Command, folder: &TempDir, options: &[&str]) -> Running {
    vm.args(["-Xmx32m", "-cp"]).arg(classes(&fixture("dump"))).args(options).arg("Hoarder").current_dir(folder);
    let mut vm = Running::start(&mut vm);
    assert_eq!(vm.ask("ready"), "ready");
    vm
}

/// Has the VM run out of memory, and gives all that it prints until it ends.
fn exhaust(vm: Running, line: &str) -> Outcome {
    vm.tell(line);
    vm.finish()
}

#[test]
fn a_third_party_reader_finds_in_a_dump_what_it_finds_in_hotspots() {
    let folder = TempDir::new().unwrap();
    hoarder(jdk_tool("java"), &folder, &[]).ask("hotspot.hprof");
    let mut vm = hoarder(craton(), &folder, &["-XX:HeapDumpPath=full-%p.hprof"]);
    let full = format!("full-{}.hprof", vm.pid());
    vm.ask("bean.hprof");
    assert!(jcmd(&vm, &["GC.heap_dump", "'é b.hprof'"]).assert_success().contains("Heap dump file created ["));
    assert!(jcmd(&vm, &["GC.heap_dump", "bean.hprof"]).assert_success().contains("File exists"));
    jcmd(&vm, &["GC.heap_dump", "-gz=1", "packed.hprof.gz"]).assert_success();
    Outcome::of(Command::new("gzip").args(["-d", "packed.hprof.gz"]).current_dir(&folder)).assert_success();
    let mut jmap = jdk_tool("jmap");
    Outcome::of(jmap.arg("-dump:file=jmap.hprof").arg(vm.pid().to_string()).current_dir(&folder)).assert_success();
    jcmd(&vm, &["VM.set_flag", "HeapDumpOnOutOfMemoryError", "true"]).assert_success();
    let printed = exhaust(vm, "fill").assert_success();
    assert!(
        printed.contains(&format!("Error: Java heap space\nDumping heap to {full} ...\nHeap dump file")),
        "{printed}"
    );
    assert_eq!(fs::metadata(folder.path().join(&full)).unwrap().permissions().mode() & 0o777, 0o600);

    let reader = [("visualvm", "visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar")];
    let mut inspect = jdk_tool("java");
    inspect
        .args(["-XX:TieredStopAtLevel=1", "-cp"])
        .arg(debian::class_path(&reader))
        .arg(fixture("hprof/Inspect.java"));
    inspect.args(["hotspot.hprof", "bean.hprof", "é b.hprof", "packed.hprof", "jmap.hprof", &full]);
    let expected = |soft: u32| {
        let fields = "1234, -3, 2.5, é, 10582799417344, 4199993, java.lang.String null, [1, -2]";
        format!("[{fields}, Hoarder, Hoarder.main Hoarder.java, {soft} soft] path 1234\n")
    };
    // Soft references are cleared before the heap counts as full.
    assert_eq!(Outcome::of(inspect.current_dir(&folder)).assert_success(), expected(1).repeat(5) + &expected(0));
}

#[test]
fn a_full_heap_is_dumped_once_and_then_the_command_runs() {
    let folder = TempDir::new().unwrap();
    let vm = hoarder(craton(), &folder, &["-XX:+HeapDumpOnOutOfMemoryError", "-XX:OnOutOfMemoryError=ls > %p.txt"]);
    let pid = vm.pid();
    let printed = exhaust(vm, "fill\nfill").assert_success();
    assert_eq!(printed.matches("Dumping heap").count(), 1, "{printed}");
    assert!(printed.ends_with("Java heap space\nJava heap space\n"), "{printed}");
    let listing = fs::read_to_string(folder.path().join(format!("{pid}.txt"))).unwrap();
    assert_eq!(listing, format!("{pid}.txt\njava_pid{pid}.hprof\n"));
}

#[test]
fn a_dump_that_cannot_be_written_leaves_the_program_running() {
    let folder = TempDir::new().unwrap();
    let vm = hoarder(craton(), &folder, &["-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=absent/heap.hprof"]);
    assert!(jcmd(&vm, &["GC.heap_dump", "-overwrite", "/dev/full"]).assert_success().contains("No space left"));
    let printed = exhaust(vm, "fill").assert_success();
    assert!(printed.contains("Unable to create absent/heap.hprof: No such file") && printed.ends_with("heap space\n"));
}

#[test]
fn running_out_of_memory_can_end_the_process() {
    let folder = TempDir::new().unwrap();
    let exited = exhaust(hoarder(craton(), &folder, &["-XX:+ExitOnOutOfMemoryError"]), "fill");
    assert_eq!(exited.status, 3);
    assert_eq!(exited.stdout, "ready\nTerminating due to java.lang.OutOfMemoryError: Java heap space\n");
    let options = ["-XX:+CrashOnOutOfMemoryError", "-XX:ErrorFile=report", "-XX:OnError=cp report copy"];
    assert_eq!(exhaust(hoarder(craton(), &folder, &options), "fill").status, 134);
    let report = fs::read_to_string(folder.path().join("copy")).unwrap();
    assert!(report.contains("OutOfMemory encountered: Java heap space") && report.contains("Hoarder.obey"), "{report}");
}

#[test]
fn the_limit_on_classes_counts_only_those_that_live() {
    let folder = TempDir::new().unwrap();
    let vm = hoarder(craton(), &folder, &["-XX:MaxMetaspaceSize=1m"]);
    assert_eq!(exhaust(vm, "classes\nclasses\ndone").assert_success(), "ready\nMetaspace\nMetaspace\ndone\n");
}
