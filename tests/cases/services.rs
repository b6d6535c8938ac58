//! The services as seen from outside: their work in `--stats`, their restart after a kill, and their end.

use std::os::unix::process::CommandExt;

use craton_tests::{Outcome, Worker, classes, craton, eventually, proc_folder, process, services_of, tests_folder};
use rustix::process::{Pid, Signal, kill_process, set_child_subreaper};
use tempfile::TempDir;

#[test]
fn stats_show_the_tiers_that_ran() {
    for (options, baseline, optimized) in [("-Xint", false, false), ("-XX:TieredStopAtLevel=1", true, false)] {
        let mut worker = Worker::start(&[options]);
        (0..4).for_each(|_| worker.work());
        let stats = worker.finish();
        assert_eq!(stats.get("jit.baseline_methods") > 0, baseline, "{options}");
        assert_eq!(stats.get("jit.optimized_methods") > 0, optimized, "{options}");
    }
    let mut worker = Worker::start(&["-Xcomp"]);
    worker.work();
    assert!(worker.finish().get("jit.optimized_methods") > 0);
}

#[test]
fn shared_loops_get_versions_also_after_classes_are_unloaded() {
    let (folder, mut command) = (TempDir::new().unwrap(), craton());
    command.args(["--no-cache", "-Xcomp", "--stats=stats.json", "-cp"]);
    command.arg(classes(&tests_folder().join("programs/compiler"))).arg("SharedLoops");
    Outcome::of(command.current_dir(&folder)).assert_success();
    let stats: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("stats.json")).unwrap()).unwrap();
    assert!(stats["jit"]["loop_contexts"].as_u64().unwrap() >= 20, "{stats}");
    assert_eq!([&stats["jit"]["failed_compilations"], &stats["jit"]["checker_refusals"]], [0, 0]);
}

#[test]
fn intrinsics_of_numbers_are_optimized_with_the_narrowest_instruction_set() {
    let (folder, mut command) = (TempDir::new().unwrap(), craton());
    command.args(["--no-cache", "-Xcomp", "-XX:UseAVX=0", "--stats=stats.json", "-cp"]);
    command.arg(classes(&tests_folder().join("programs/compiler"))).arg("NumberIntrinsics");
    let expected = std::fs::read_to_string(tests_folder().join("programs/compiler/NumberIntrinsics.out")).unwrap();
    assert_eq!(Outcome::of(command.current_dir(&folder)).assert_success(), expected);
    let stats: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("stats.json")).unwrap()).unwrap();
    assert_eq!(stats["jit"]["failed_compilations"], 0, "{stats}");
}

#[test]
fn stats_show_marking_in_the_service() {
    let mut worker = Worker::start(&[]);
    worker.service("craton-gc", None);
    (0..10).for_each(|_| worker.work());
    let stats = worker.finish();
    for counter in ["gc.minor_cycles", "gc.major_cycles", "gc.background_slices"] {
        assert!(stats.get(counter) > 0, "{counter}");
    }
    assert_eq!([stats.get("services.jit.restarts"), stats.get("services.gc.restarts")], [0, 0]);
}

#[test]
fn a_killed_service_is_started_again() {
    for (name, counter) in [("craton-jit", "services.jit.restarts"), ("craton-gc", "services.gc.restarts")] {
        let mut worker = Worker::start(&[]);
        let first = worker.service(name, None);
        kill_process(first, Signal::KILL).unwrap();
        worker.service(name, Some(first));
        worker.work();
        assert!(worker.finish().get(counter) >= 1, "{name}");
    }
}

#[test]
fn a_killed_supervisor_is_started_again() {
    let mut worker = Worker::start(&[]);
    let compiler = worker.service("craton-jit", None);
    kill_process(worker.service("craton-super", None), Signal::KILL).unwrap();
    worker.service("craton-jit", Some(compiler));
    assert!(worker.finish().get("services.jit.restarts") >= 1);
}

#[test]
fn services_are_no_children_and_end_with_the_vm() {
    for (signal, status) in [(Signal::TERM, 143), (Signal::KILL, 137)] {
        let mut worker = Worker::start(&[]);
        worker.service("craton-jit", None);
        assert_eq!(worker.vm.ask("children"), "0");
        let services = services_of(worker.vm.pid());
        assert!(services.len() >= 2);
        kill_process(Pid::from_raw(worker.vm.pid() as i32).unwrap(), signal).unwrap();
        let outcome = worker.vm.wait();
        assert_eq!((outcome.status, outcome.stdout.ends_with("shut down\n")), (status, signal == Signal::TERM));
        eventually("the services to end", || {
            services.iter().all(|service| process(service.pid).is_none()).then_some(())
        });
    }
}

#[test]
fn services_are_no_children_of_a_vm_that_adopts_orphans() {
    let mut command = craton();
    // SAFETY: the closure makes one system call. The setting survives `exec`, and has the effect of being PID 1.
    unsafe { command.pre_exec(|| Ok(set_child_subreaper(Some(Pid::INIT))?)) };
    let mut worker = Worker::start_in(TempDir::new().unwrap(), command, &[]);
    worker.service("craton-jit", None);
    let vm = Pid::from_raw(worker.vm.pid().cast_signed());
    eventually("the adoption", || services_of(worker.vm.pid()).into_iter().find(|service| service.parent == vm));
    assert_eq!(worker.vm.ask("children"), "0");

    let orphans = services_of(worker.vm.pid());
    kill_process(worker.service("craton-super", None), Signal::KILL).unwrap();
    eventually("no zombie", || orphans.iter().all(|orphan| !proc_folder(orphan.pid).exists()).then_some(()));
}
