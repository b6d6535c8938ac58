//! The services as seen from outside: their work in `--stats`, their restart after a kill, and their end.

use std::fs;
use std::path::PathBuf;

use craton_tests::{Running, classes, craton, eventually, tests_folder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// A VM that runs `fixtures/services/Worker.java`, which answers each command on its standard input.
struct Worker {
    vm: Running,
    folder: TempDir,
}

impl Worker {
    fn start(options: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = craton();
        command.args(["-Xmx96m", "--stats=stats.json", "-cp"]).arg(classes(&tests_folder().join("fixtures/services")));
        Self { vm: Running::start(command.args(options).arg("Worker").current_dir(&folder)), folder }
    }

    /// Heats a method that is new to the compiler, and fills the old space with garbage.
    fn work(&mut self) {
        assert_eq!(self.vm.ask("compute"), "computed");
        assert_eq!(self.vm.ask("allocate"), "intact");
    }

    /// Works until a process called `name`, other than `not`, serves this VM.
    fn service(&mut self, name: &str, not: Option<Pid>) -> Pid {
        eventually(name, || {
            self.work();
            let found =
                services_of(self.vm.pid()).into_iter().find(|found| found.name == name && Some(found.pid) != not);
            found.map(|found| found.pid)
        })
    }

    fn finish(self) -> Stats {
        self.vm.finish().assert_success();
        Stats(serde_json::from_slice(&fs::read(self.folder.path().join("stats.json")).unwrap()).unwrap())
    }
}

struct Stats(Value);

impl Stats {
    #[track_caller]
    fn get(&self, path: &str) -> u64 {
        path.split('.').fold(&self.0, |value, key| &value[key]).as_u64().unwrap_or_else(|| panic!("{path}: {}", self.0))
    }
}

struct Process {
    pid: Pid,
    parent: Option<Pid>,
    name: String,
}

fn proc_folder(pid: Pid) -> PathBuf {
    format!("/proc/{}", pid.as_raw_pid()).into()
}

/// `None` once the process has ended, whether or not its parent has collected it.
fn process(pid: Pid) -> Option<Process> {
    let status = fs::read_to_string(proc_folder(pid).join("status")).ok()?;
    let field = |key: &str| status.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
    let parent = Pid::from_raw(field("PPid:")?.parse().ok()?);
    (!field("State:")?.starts_with('Z')).then_some(Process { pid, parent, name: field("Name:")?.into() })
}

/// The supervisor of the VM `mutator`, known by the pidfd through which it watches that VM, and its children.
fn services_of(mutator: u32) -> Vec<Process> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let mut processes: Vec<_> = pids.filter_map(Pid::from_raw).filter_map(process).collect();
    let watched = format!("\nPid:\t{mutator}\n");
    let watches = |pid| {
        let mut descriptors = fs::read_dir(proc_folder(pid).join("fdinfo")).into_iter().flatten().flatten();
        descriptors.any(|info| fs::read_to_string(info.path()).is_ok_and(|text| text.contains(&watched)))
    };
    let supervisor =
        processes.iter().find(|found| found.name == "craton-super" && watches(found.pid)).map(|found| found.pid);
    processes.retain(|found| supervisor.is_some() && (Some(found.pid) == supervisor || found.parent == supervisor));
    processes
}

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
