//! A machine with a stand-in for a GPU, and the VMs on it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use craton_tests::{Outcome, Running, classes, craton, eventually, jdk_tool, stand_in_cuda, tests_folder};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const FORCED: [&str; 2] = ["--gpu=always", "-Xcomp"];
pub const MIX: &str = "mix 5000";

pub fn fixture(name: &str) -> PathBuf {
    classes(&tests_folder().join("fixtures").join(name))
}

/// HotSpot's answer to each command of `Rounds`.
pub static ANSWERS: LazyLock<HashMap<&str, String>> = LazyLock::new(|| {
    let mut java = Running::start(jdk_tool("java").arg("-cp").arg(fixture("gpu")).arg("Rounds"));
    let commands = "mix 5000,mix 1,mix 0,mix 700001,mix-in-place 5000,smooth 5000,smooth-in-place 5000,churn 20000,\
                    divide 5000,divide-by-zero 5000,squares 5000,squares 2200000,halve 600000,threads 5000,\
                    smooth 1500000,amplify 5000,collect 0,load-subclass 0";
    commands.split(',').map(|command| (command, java.ask(command))).collect()
});

/// A stand-in driver in a folder of its own, which therefore gets a broker of its own.
pub struct Machine {
    folder: TempDir,
    fault: &'static str,
    vms: Mutex<u32>,
}

pub struct Vm {
    pub running: Running,
    stats: PathBuf,
}

pub struct Ending {
    pub launches: u64,
    pub fallbacks: u64,
    pub outcome: Outcome,
}

impl Machine {
    pub fn with_fault(fault: &'static str) -> Self {
        let folder = TempDir::new().unwrap();
        std::os::unix::fs::symlink(stand_in_cuda(), folder.path().join("libcuda.so")).unwrap();
        Self { folder, fault, vms: Mutex::default() }
    }

    pub fn new() -> Self {
        Self::with_fault("")
    }

    pub fn start(&self, options: &[&str], classes: &Path, class: &str) -> Vm {
        let mut count = self.vms.lock().unwrap();
        *count += 1;
        let stats = self.folder.path().join(format!("{count}.json"));
        let mut vm = craton();
        vm.env("LD_LIBRARY_PATH", self.folder.path()).env("STAND_IN_CUDA", self.fault).args(options);
        vm.env("STAND_IN_CUDA_GATE", self.folder.path().join("gate"));
        Vm { running: Running::start(vm.arg("--stats").arg(&stats).arg("-cp").arg(classes).arg(class)), stats }
    }

    /// A VM whose `mix` has been compiled and has tried to launch.
    pub fn rounds(&self) -> Vm {
        let mut vm = self.start(&[FORCED[0], FORCED[1], "--print-gpu-decisions"], &fixture("gpu"), "Rounds");
        vm.repeat_until(MIX, &["launched", "ran on the CPU"]);
        vm
    }

    /// Starts the command in another thread of the VM, and runs `meanwhile` while its kernel is on the device.
    pub fn during_launch<T>(&self, mut vm: Vm, command: &str, meanwhile: impl FnOnce(Vm) -> T) -> T {
        let gate = self.folder.path().join("gate");
        fs::write(&gate, "").unwrap();
        vm.running.ask(&format!("start {command}"));
        eventually("the kernel", || (!fs::read(&gate).unwrap().is_empty()).then_some(()));
        let result = meanwhile(vm);
        fs::remove_file(gate).unwrap();
        result
    }

    pub fn status(&self) -> String {
        let mut status = Command::new(craton().get_program());
        Outcome::of(status.args(["gpu", "status"]).env("LD_LIBRARY_PATH", self.folder.path())).stdout
    }

    pub fn broker(&self) -> Option<Pid> {
        Pid::from_raw(self.status().lines().next()?.strip_prefix("broker ")?.parse().ok()?)
    }

    pub fn kill_broker(&self) {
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
    pub fn check(&mut self, command: &str) {
        assert_eq!(self.running.ask(command), ANSWERS[command], "{command}\n{}", self.running.stderr());
    }

    /// Repeats the command until the VM prints one of the verdicts about its loop.
    #[track_caller]
    pub fn repeat_until(&mut self, command: &str, verdicts: &[&str]) {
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

    pub fn finish(self) -> Ending {
        let outcome = self.running.finish();
        assert_eq!(outcome.status, 0, "{outcome:?}");
        let stats: serde_json::Value = serde_json::from_slice(&fs::read(self.stats).unwrap()).unwrap();
        let count = |name: &str| stats["gpu"][name].as_u64().unwrap();
        Ending { launches: count("launches"), fallbacks: count("fallbacks"), outcome }
    }
}
