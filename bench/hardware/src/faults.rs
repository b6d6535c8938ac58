//! The faults that a real driver can be made to show. After each, a VM that stood by must still use the device.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use craton_gpu_protocol::{Chunk, Connection, ENTRY, Launch, Reply, Request};
use craton_tests::{Running, eventually, process};
use rustix::process::{Pid, Signal, kill_process};

use crate::machine::{Machine, kill};
use crate::report;

const COMMAND: &str = "mix 70001";
/// For a VM to send its launch to a broker that has been stopped.
const SENDING: Duration = Duration::from_millis(500);

struct Scene<'a> {
    machine: &'a Machine,
    /// HotSpot's, to `COMMAND`.
    answer: String,
}

pub fn run(machine: &Machine) -> bool {
    let scene = Scene { machine, answer: Running::start(&mut machine.hotspot(&["Rounds".into()])).ask(COMMAND) };
    let faults = [
        ("four VMs share a broker", Scene::share as fn(&_) -> _),
        ("the broker dies during a launch", Scene::kill_broker),
        ("the broker hangs during a launch", Scene::hang_broker),
        ("a VM dies during a launch", Scene::kill_vm),
        ("a kernel faults", Scene::fault_kernel),
        ("device memory runs out", Scene::exhaust_memory),
        ("a client sends garbage", Scene::send_garbage),
    ];
    let survives = |fault: fn(&_) -> Result<()>| {
        let mut bystander = scene.start_vm()?;
        fault(&scene).and_then(|()| scene.launch(&mut bystander))
    };
    faults.into_iter().filter(|&(name, fault)| !report(name, survives(fault))).count() == 0
}

fn connect(machine: &Machine) -> Result<UnixStream> {
    let status = machine.status()?;
    let name = status.lines().find_map(|line| line.strip_prefix("socket @")).context("no broker runs")?;
    let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    socket.set_read_timeout(Some(Duration::from_secs(60)))?;
    Ok(socket)
}

/// Launches, as a client of its own, a kernel that stores to address zero.
fn launch_bad_kernel(machine: &Machine, block_bytes: usize) -> Result<Reply> {
    let connection = Connection::over(connect(machine)?)?;
    let ask = |request, file| connection.send(&request, file).and_then(|()| Ok(connection.receive::<Reply>()?.0));
    let staging = craton_layout::mapping::create_shared("staging", 1 << 20)?;
    ask(Request::Stage, Some(staging.as_fd()))?;
    let ptx = format!(
        ".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry {ENTRY}(.param .u64 p0, .param .u64 p1, \
         .param .u64 p2)\n{{\n.reg .b64 %l<1>;\nld.param.u64 %l0, [p1];\nst.global.b64 [%l0], %l0;\nret;\n}}\n"
    );
    let kernel = match ask(Request::Load { ptx, source: format!("bad kernel of {block_bytes} bytes") }, None)? {
        Reply::Loaded(kernel) => kernel,
        other => return Ok(other),
    };
    let chunks = vec![Chunk { iterations: 0..1, blocks: 1, arguments: Vec::new(), transfers: Default::default() }];
    let transfers = Default::default();
    let launch = Launch { kernel, block_bytes, transfers, chunks, heap_generation: 0, patience_millis: 60_000 };
    Ok(ask(Request::Launch(launch), None)?)
}

impl Scene<'_> {
    fn start_vm(&self) -> Result<Running> {
        let mut vm = Running::start(&mut self.machine.craton(&["-Xcomp", "--print-gpu-decisions"], &["Rounds".into()]));
        self.launch(&mut vm).map(|()| vm)
    }

    fn check(&self, vm: &mut Running, line: &str) -> Result<()> {
        let answer = vm.ask(line);
        ensure!(answer == self.answer, "{answer} is not HotSpot's {}", self.answer);
        Ok(())
    }

    fn launch(&self, vm: &mut Running) -> Result<()> {
        (0..2).try_for_each(|_| self.check(vm, COMMAND))?;
        let (status, stderr) = (self.machine.status()?, vm.stderr());
        let last_verdict = stderr.lines().rfind(|line| line.contains(".mix(")).unwrap_or_default();
        ensure!(
            status.contains(&format!("vm {}: ", vm.pid())) && last_verdict.ends_with("launched"),
            "{status}{stderr}"
        );
        Ok(())
    }

    fn broker(&self) -> Result<Pid> {
        self.machine.broker().context("no broker runs")
    }

    /// A VM that waits for its launch, and the stopped broker.
    fn stalled_launch(&self) -> Result<(Running, Pid)> {
        let (mut vm, broker) = (self.start_vm()?, self.broker()?);
        kill_process(broker, Signal::STOP)?;
        vm.ask(&format!("start {COMMAND}"));
        std::thread::sleep(SENDING);
        Ok((vm, broker))
    }

    fn keeps_broker(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let broker = self.broker()?;
        work()?;
        ensure!(self.broker()? == broker, "the broker has been replaced");
        Ok(())
    }

    fn share(&self) -> Result<()> {
        self.keeps_broker(|| {
            let vms = [self.start_vm()?, self.start_vm()?, self.start_vm()?];
            let status = self.machine.status()?;
            ensure!(status.matches("\nvm ").count() > vms.len(), "{status}");
            Ok(())
        })
    }

    fn kill_broker(&self) -> Result<()> {
        let (mut vm, broker) = self.stalled_launch()?;
        kill(broker);
        self.check(&mut vm, "join").and_then(|()| self.launch(&mut vm))
    }

    fn hang_broker(&self) -> Result<()> {
        let (mut vm, broker) = self.stalled_launch()?;
        let outcome = self.check(&mut vm, "join");
        kill_process(broker, Signal::CONT)?;
        ensure!(vm.stderr().contains("did not answer in time"), "{}", vm.stderr());
        outcome
    }

    fn kill_vm(&self) -> Result<()> {
        self.keeps_broker(|| {
            let (vm, broker) = self.stalled_launch()?;
            drop(vm);
            Ok(kill_process(broker, Signal::CONT)?)
        })
    }

    fn fault_kernel(&self) -> Result<()> {
        let broker = self.broker()?;
        let Reply::Faulted { was_alone: true, .. } = launch_bad_kernel(self.machine, 8)? else {
            bail!("no fault is reported")
        };
        eventually("the broker's end", || process(broker).is_none().then_some(()));
        ensure!(launch_bad_kernel(self.machine, 8)? == Reply::Banned, "the next broker takes the kernel");
        Ok(())
    }

    fn exhaust_memory(&self) -> Result<()> {
        self.keeps_broker(|| match launch_bad_kernel(self.machine, 1 << 42)? {
            Reply::Refused(reason) if reason.contains("OUT_OF_MEMORY") => Ok(()),
            other => bail!("the reply is {other:?}"),
        })
    }

    fn send_garbage(&self) -> Result<()> {
        self.keeps_broker(|| {
            let mut socket = connect(self.machine)?;
            socket.write_all(b"\x01\0\0\0\x63")?;
            ensure!(socket.read(&mut [0])? == 0, "the connection stays open");
            Ok(())
        })
    }
}
