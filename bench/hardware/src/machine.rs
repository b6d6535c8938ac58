//! The two VMs, and a broker that only they use.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use craton_tests::{craton, eventually, jdk_tool, process};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// For three arrays of 2^28 doubles.
const HEAP: &str = "-Xmx12g";

pub struct Machine {
    classes: PathBuf,
    _name_of_broker: TempDir,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    /// With no time limit, as HotSpot takes minutes at the largest size.
    pub fn by(command: &mut Command) -> Result<Self> {
        let output = command.stdin(Stdio::null()).output()?;
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        ensure!(output.status.success(), "{command:?} ended with {}\n{stderr}", output.status);
        Ok(Self { stdout, stderr })
    }

    /// From a line of standard error.
    pub fn figure(&self, name: &str) -> Result<f64> {
        let figure = self.stderr.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
        figure.with_context(|| format!("no {name} in {}", self.stderr))
    }
}

/// A line of `craton gpu status`.
pub struct KernelRecord {
    pub launches: f64,
    pub bytes_up: f64,
    pub bytes_down: f64,
    /// The broker does not time a launch of one chunk.
    pub micros: Option<f64>,
}

impl Machine {
    /// The process has no other thread yet. A folder of its own on the library path keeps it from sharing, and so from
    /// killing, the broker of the user's other VMs.
    pub fn new(classes: PathBuf) -> Result<Self> {
        let folder = TempDir::new()?;
        let others = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let paths = std::env::split_paths(&others).filter(|path| !path.as_os_str().is_empty());
        let path = std::env::join_paths(paths.chain([folder.path().into()]))?;
        // SAFETY: no other thread can be reading the environment.
        unsafe { std::env::set_var("LD_LIBRARY_PATH", path) };
        Ok(Self { classes, _name_of_broker: folder })
    }

    pub fn hotspot(&self, program: &[String]) -> Command {
        self.with_program(jdk_tool("java"), &[], program)
    }

    /// It launches every loop that it can.
    pub fn craton(&self, options: &[&str], program: &[String]) -> Command {
        self.craton_with(&[&["--gpu=always"], options].concat(), program)
    }

    pub fn craton_with(&self, options: &[&str], program: &[String]) -> Command {
        self.with_program(craton(), options, program)
    }

    fn with_program(&self, mut vm: Command, options: &[&str], program: &[String]) -> Command {
        vm.args(options).args([HEAP, "-cp"]).arg(&self.classes).args(program);
        vm
    }

    pub fn status(&self) -> Result<String> {
        Ok(Printed::by(Command::new(craton().get_program()).args(["gpu", "status"]))?.stdout)
    }

    /// Of the class's kernels outside `main`, which only prepares inputs, the one that has moved the most.
    pub fn kernel_of(&self, class: &str) -> Result<KernelRecord> {
        let parse = |line: &str| {
            let number = |unit: &str| line.split_once(unit)?.0.rsplit(' ').next()?.parse().ok();
            let (launches, micros) = (number(" launches")?, number(" us in kernels"));
            Some(KernelRecord { launches, bytes_up: number(" bytes up")?, bytes_down: number(" bytes down")?, micros })
        };
        let status = self.status()?;
        let lines =
            status.lines().filter(|line| line.starts_with(&format!("kernel {class}")) && !line.contains(".main("));
        let most = lines.filter_map(parse).max_by_key(|it| ((it.bytes_up + it.bytes_down) as u64, it.launches as u64));
        most.with_context(|| format!("the device has run no kernel of {class}"))
    }

    pub fn broker(&self) -> Option<Pid> {
        Pid::from_raw(self.status().ok()?.lines().next()?.strip_prefix("broker ")?.parse().ok()?)
    }

    pub fn kill_broker(&self) {
        if let Some(broker) = self.broker() {
            kill(broker);
        }
    }
}

pub fn kill(broker: Pid) {
    let _ = kill_process(broker, Signal::KILL);
    eventually("the broker's end", || process(broker).is_none().then_some(()));
    // Its other threads may hold the listener a little longer.
    std::thread::sleep(Duration::from_millis(50));
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.kill_broker();
    }
}
