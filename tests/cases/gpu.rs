//! Loops that run through the real broker, on the stand-in driver of `tests/libcuda`.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use craton_tests::{
    Outcome, Running, classes, craton, eventually, jdk_tool, proc_folder, process, stand_in_cuda, tests_folder,
};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const FORCED: [&str; 2] = ["--gpu=always", "-Xcomp"];
const MIX: &str = "mix 5000";

fn fixture(name: &str) -> PathBuf {
    classes(&tests_folder().join("fixtures").join(name))
}

/// HotSpot's answer to each command of `Rounds`.
static ANSWERS: LazyLock<HashMap<&str, String>> = LazyLock::new(|| {
    let mut java = Running::start(jdk_tool("java").arg("-cp").arg(fixture("gpu")).arg("Rounds"));
    let commands = "mix 5000,mix 1,mix 0,mix 700001,mix-in-place 5000,smooth 5000,smooth-in-place 5000,churn 20000,\
                    divide 5000,divide-by-zero 5000,squares 5000,squares 2200000,halve 600000,threads 5000";
    commands.split(',').map(|command| (command, java.ask(command))).collect()
});

/// A stand-in driver in a folder of its own, which therefore gets a broker of its own.
struct Machine {
    folder: TempDir,
    fault: &'static str,
    vms: Mutex<u32>,
}

struct Vm {
    running: Running,
    stats: PathBuf,
}

struct Ending {
    launches: u64,
    fallbacks: u64,
    outcome: Outcome,
}

impl Machine {
    fn with_fault(fault: &'static str) -> Self {
        let folder = TempDir::new().unwrap();
        std::os::unix::fs::symlink(stand_in_cuda(), folder.path().join("libcuda.so")).unwrap();
        Self { folder, fault, vms: Mutex::default() }
    }

    fn new() -> Self {
        Self::with_fault("")
    }

    fn start(&self, options: &[&str], folder: &str, class: &str) -> Vm {
        let mut count = self.vms.lock().unwrap();
        *count += 1;
        let stats = self.folder.path().join(format!("{count}.json"));
        let mut vm = craton();
        vm.env("LD_LIBRARY_PATH", self.folder.path()).env("STAND_IN_CUDA", self.fault).args(options);
        Vm { running: Running::start(vm.arg("--stats").arg(&stats).arg("-cp").arg(fixture(folder)).arg(class)), stats }
    }

    /// A VM whose `mix` has been compiled and has tried to launch.
    fn rounds(&self) -> Vm {
        let mut vm = self.start(&[FORCED[0], FORCED[1], "--print-gpu-decisions"], "gpu", "Rounds");
        vm.repeat_until(MIX, &["launched", "ran on the CPU"]);
        vm
    }

    fn status(&self) -> String {
        let mut status = Command::new(craton().get_program());
        Outcome::of(status.args(["gpu", "status"]).env("LD_LIBRARY_PATH", self.folder.path())).stdout
    }

    fn broker(&self) -> Option<Pid> {
        Pid::from_raw(self.status().lines().next()?.strip_prefix("broker ")?.parse().ok()?)
    }

    fn kill_broker(&self) {
        let started = Instant::now();
        if let Some(broker) = self.broker() {
            let _ = kill_process(broker, Signal::KILL);
        }
        while !self.status().starts_with("no broker") {
            assert!(started.elapsed() < Duration::from_secs(30), "the broker does not end");
            // One that has no device names no pid, and ends once nobody asks it.
            std::thread::sleep(Duration::from_millis(400));
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.kill_broker();
    }
}

impl Vm {
    #[track_caller]
    fn check(&mut self, command: &str) {
        assert_eq!(self.running.ask(command), ANSWERS[command], "{command}\n{}", self.running.stderr());
    }

    /// Repeats the command until the VM prints one of the verdicts about its loop.
    #[track_caller]
    fn repeat_until(&mut self, command: &str, verdicts: &[&str]) {
        let (seen, method) = (self.running.stderr().len(), command.split([' ', '-']).next().unwrap());
        let is_wanted =
            |line: &str| line.contains(&format!(".{method}(")) && verdicts.iter().any(|it| line.contains(it));
        for _ in 0..200 {
            self.check(command);
            if self.running.stderr()[seen..].lines().any(is_wanted) {
                return;
            }
        }
        panic!("{command} never got {verdicts:?}:\n{}", &self.running.stderr()[seen..]);
    }

    fn finish(self) -> Ending {
        let outcome = self.running.finish();
        assert_eq!(outcome.status, 0, "{outcome:?}");
        let stats: serde_json::Value = serde_json::from_slice(&fs::read(self.stats).unwrap()).unwrap();
        let count = |name: &str| stats["gpu"][name].as_u64().unwrap();
        Ending { launches: count("launches"), fallbacks: count("fallbacks"), outcome }
    }
}

#[test]
fn kernels_of_every_kind_give_the_results_of_hotspot() {
    let expected = Outcome::of(jdk_tool("java").arg("-cp").arg(fixture("kernels")).arg("Kernels")).assert_success();
    let machine = Machine::new();
    let ending = machine.start(&FORCED, "kernels", "Kernels").finish();
    assert_eq!(ending.outcome.stdout, expected);
    let status = machine.status();
    for method in ["ints", "longs", "doubles", "casts"] {
        let line = status.lines().find(|line| line.contains(&format!("Kernels.{method}(")));
        assert!(line.is_some_and(|line| !line.ends_with(": 0 launches")), "{method}\n{status}");
    }
}

#[test]
fn a_launch_commits_whole_or_leaves_the_loop_to_the_cpu() {
    let machine = Machine::new();
    let mut vm = machine.rounds();
    for command in ["smooth 5000", "divide 5000", "squares 5000"] {
        vm.repeat_until(command, &["launched"]);
    }
    vm.repeat_until("divide-by-zero 5000", &["failed a check"]);
    vm.repeat_until("smooth-in-place 5000", &["two names"]);
    for command in ["mix 0", "mix 1", "mix-in-place 5000", "threads 5000"] {
        vm.check(command);
    }
    let Ending { launches, fallbacks, .. } = vm.finish();
    assert!(launches >= 9 && fallbacks >= 2, "{launches} {fallbacks}");
}

#[test]
fn arrays_larger_than_the_device_pass_through_it_in_chunks() {
    let machine = Machine::new();
    let mut vm = machine.rounds();
    for command in ["squares 2200000", "halve 600000"] {
        vm.repeat_until(command, &["launched"]);
    }
    assert!(!vm.finish().outcome.stderr.contains("refused"));
}

#[test]
fn the_cost_model_leaves_a_cheap_loop_on_the_cpu_and_a_slow_device_alone() {
    let machine = Machine::new();
    let mut vm = machine.start(&["--gpu", "--print-gpu-decisions"], "gpu", "Rounds");
    (0..5).for_each(|_| vm.check("mix 700001"));
    assert_eq!(machine.broker(), None);
    vm.repeat_until("churn 20000", &["launched"]);
    // Interpreting PTX is tens of times slower than the CPU's loop.
    vm.repeat_until("churn 20000", &["would not pay"]);
    assert_eq!(vm.finish().fallbacks, 0);
}

#[test]
fn four_vms_share_a_broker_and_outlive_it_and_each_other() {
    let machine = Machine::new();
    let mut vms: Vec<Vm> = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| machine.rounds())).map(|thread| thread.join().unwrap()).into()
    });
    let (first, status) = (machine.broker().unwrap(), machine.status());
    assert_eq!(process(first).unwrap().name, "craton-gpu");
    assert!(vms.iter().all(|vm| status.contains(&format!("vm {}: ", vm.running.pid()))), "{status}");
    assert!(status.contains("device 0: Stand-in, 8 MiB\n") && status.contains("kernel Rounds.mix("), "{status}");

    drop(vms.pop());
    vms.iter_mut().for_each(|vm| vm.check(MIX));
    assert_eq!(machine.broker(), Some(first));
    machine.kill_broker();
    vms.iter_mut().for_each(|vm| vm.check(MIX));
    assert_ne!(machine.broker().unwrap(), first);
    vms.into_iter().map(Vm::finish).for_each(|ending| assert!(ending.launches >= 3 && ending.fallbacks == 0));
}

#[test]
fn a_kernel_that_faults_is_banned_and_others_get_a_new_broker() {
    let machine = Machine::with_fault("illegal-address");
    let mut vm = machine.rounds();
    vm.repeat_until(MIX, &["banned"]);
    vm.repeat_until("squares 5000", &["launched"]);
    assert!(vm.finish().outcome.stderr.contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

#[test]
fn a_broker_that_dies_during_a_launch_is_replaced() {
    let machine = Machine::with_fault("die");
    let mut vm = machine.rounds();
    vm.repeat_until(MIX, &["the broker was lost"]);
    vm.repeat_until(MIX, &["launched"]);
}

#[test]
fn a_stuck_launch_is_given_up_and_ends_the_broker() {
    let machine = Machine::with_fault("hang");
    let mut vm = machine.rounds();
    let broker = machine.broker().unwrap();
    vm.repeat_until(MIX, &["did not answer in time", "the broker was lost"]);
    eventually("the broker's end", || process(broker).is_none().then_some(()));
    vm.repeat_until("squares 5000", &["launched"]);
}

#[test]
fn a_full_device_costs_the_launch_and_unpinned_staging_does_not() {
    for (fault, launches) in [("no-memory", false), ("no-pinning", true)] {
        let machine = Machine::with_fault(fault);
        let ending = machine.rounds().finish();
        assert_eq!((ending.launches > 0, ending.fallbacks > 0), (launches, !launches), "{fault}");
    }
}

#[test]
fn without_a_device_there_is_one_line_and_the_cpu() {
    let machine = Machine::with_fault("no-device");
    let mut vm = machine.start(&FORCED, "gpu", "Rounds");
    (0..5).for_each(|_| [MIX, "squares 5000"].into_iter().for_each(|command| vm.check(command)));
    let line = "Craton VM warning: --gpu runs loops on the CPU, since the NVIDIA driver reports CUDA_ERROR_NO_DEVICE\n";
    assert_eq!(vm.finish().outcome.stderr, line);
}

#[test]
fn without_a_driver_there_is_one_line_and_the_cpu() {
    let status = Outcome::of(Command::new(craton().get_program()).args(["gpu", "status"])).assert_success();
    let outcome = Outcome::of(craton().args(["--gpu", "-cp"]).arg(fixture("gpu")).arg("Rounds"));
    let line = "Craton VM warning: --gpu runs loops on the CPU, since no NVIDIA driver is installed\n";
    assert_eq!(outcome.stderr, if status.contains("no NVIDIA driver") { line } else { "" });
    outcome.assert_success();
}

#[test]
fn garbage_from_a_client_closes_only_its_connection() {
    let machine = Machine::new();
    let mut vm = machine.rounds();
    let broker = machine.broker().unwrap();
    let listener = fs::read_link(proc_folder(broker).join("fd/0")).unwrap().display().to_string();
    let inode = format!(" {} @", listener.trim_matches(|it: char| !it.is_ascii_digit()));
    let sockets = String::from_utf8_lossy(&fs::read("/proc/net/unix").unwrap()).into_owned();
    let name = sockets.lines().find_map(|line| Some(line.split_once(&inode)?.1)).unwrap();

    // Too long, no request, staging without a file, and a launch of no kernel.
    for garbage in [&b"\xff\xff\xff\xff"[..], b"\x01\0\0\0\x63", b"\x01\0\0\0\x01", b"\x07\0\0\0\x03\0\x01\0\0\0\0"] {
        let mut client = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        client.write_all(garbage).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0, "{garbage:?}");
    }
    vm.check(MIX);
    assert_eq!((machine.broker(), vm.finish().fallbacks), (Some(broker), 0));
}
