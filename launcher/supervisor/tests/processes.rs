//! Links and supervision between real processes. This executable plays the mutator, the supervisor and both services.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use craton_link::{Link, LinkError, Rendezvous, Service, ServiceKind, Services, accept};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Resource, Signal, getpgid, getrlimit, kill_process, setrlimit};

/// Answers each request with the contents of its descriptors, followed by the request.
struct Echo<const KIND: usize>;
type Jit = Echo<0>;
type Gc = Echo<1>;

impl<const KIND: usize> Service for Echo<KIND> {
    const KIND: ServiceKind = ServiceKind::ALL[KIND];
    type Request = Vec<u8>;
    type Reply = Vec<u8>;
}

/// In a mutator's environment, makes each of its services die before it accepts a link.
const STILLBORN: &str = "STILLBORN";

fn serve<const KIND: usize>(rendezvous: Rendezvous) -> anyhow::Result<()> {
    if env::var_os(STILLBORN).is_some() {
        return Ok(());
    }
    let (fds, requests, replies) = accept::<Echo<KIND>>(rendezvous)?;
    let mut prefix = Vec::new();
    for fd in fds {
        File::from(fd).read_to_end(&mut prefix)?;
    }
    loop {
        replies.send([prefix.clone(), requests.recv()?].concat())?;
    }
}

macro_rules! named {
    ($($function:ident),* $(,)?) => { &[$((stringify!($function), $function)),*] };
}

const TESTS: &[(&str, fn())] = named![
    descriptors_and_large_messages_cross_a_link,
    a_dead_service_is_an_error_and_is_replaced,
    connecting_again_ends_a_stopped_instance,
    a_dead_supervisor_is_replaced,
    services_stand_apart_from_the_program,
    a_failed_start_is_a_distinct_error_and_not_final,
    stillborn_services_are_a_distinct_error,
    nothing_outlives_a_killed_mutator,
];

const MUTATORS: &[(&str, fn())] = named![connect_to_stillborn, print_pids_and_wait];

fn main() -> ExitCode {
    let spawned = craton_supervisor::run_if_spawned(|kind, rendezvous| match kind {
        ServiceKind::Jit => serve::<0>(rendezvous),
        ServiceKind::Gc => serve::<1>(rendezvous),
    });
    if let Some(status) = spawned {
        return status;
    }
    let role = env::args().next().unwrap();
    if let Some((_, function)) = TESTS.iter().chain(MUTATORS).find(|(name, _)| *name == role) {
        function();
        return ExitCode::SUCCESS;
    }
    for (name, _) in TESTS {
        assert!(in_new_process(name).status().unwrap().success(), "test {name} failed");
        println!("test {name} ... ok");
    }
    ExitCode::SUCCESS
}

fn in_new_process(function: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    std::os::unix::process::CommandExt::arg0(&mut command, function);
    command
}

fn round_trip<const KIND: usize>(link: &Link<Echo<KIND>>) {
    link.requests.send(b"ping".to_vec()).unwrap();
    assert_eq!(link.replies.recv().unwrap(), b"ping");
}

fn status_field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}

fn parent(pid: u32) -> u32 {
    status_field(pid, "PPid").unwrap().parse().unwrap()
}

fn typed(pid: u32) -> Pid {
    Pid::from_raw(pid.cast_signed()).unwrap()
}

fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened: {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

fn await_end(pid: u32) {
    eventually("the process ends", || status_field(pid, "State").is_none_or(|state| state.starts_with('Z')));
}

fn descriptors_and_large_messages_cross_a_link() {
    let files = [b"one", b"two"].map(|text| {
        let file = File::from(memfd_create("test", MemfdFlags::CLOEXEC).unwrap());
        file.write_all_at(text, 0).unwrap();
        file
    });
    let Link { requests, replies, .. } = Services::new().connect::<Jit>(&[files[0].as_fd(), files[1].as_fd()]).unwrap();
    assert!(replies.try_recv().unwrap().is_none());
    let sender = thread::spawn(move || (0..4).for_each(|byte| requests.send(vec![byte; 1 << 20]).unwrap()));
    for byte in 0..4 {
        assert!(replies.recv().unwrap() == [b"onetwo".to_vec(), vec![byte; 1 << 20]].concat());
    }
    sender.join().unwrap();
    assert!(matches!(replies.recv(), Err(LinkError::Disconnected)));
}

fn a_dead_service_is_an_error_and_is_replaced() {
    let services = Services::new();
    let bystander = services.connect::<Gc>(&[]).unwrap();
    let mut open_descriptors = Vec::new();
    for restarts in 1..=4 {
        let link = services.connect::<Jit>(&[]).unwrap();
        round_trip(&link);
        link.process.kill();
        assert!(matches!(link.replies.recv(), Err(LinkError::Disconnected)));
        eventually("a restart that nobody asked for", || services.restarts(ServiceKind::Jit).restarts == restarts);
        assert!(matches!(link.requests.send(vec![]), Err(LinkError::Disconnected)));
        open_descriptors.push(fs::read_dir("/proc/self/fd").unwrap().count());
    }
    assert_eq!(open_descriptors, [open_descriptors[0]; 4]);
    round_trip(&bystander);
    assert_eq!((services.restarts(ServiceKind::Gc).restarts, services.supervisor_restarts().restarts), (0, 0));
}

fn connecting_again_ends_a_stopped_instance() {
    let services = Services::new();
    let stopped = services.connect::<Gc>(&[]).unwrap();
    kill_process(typed(stopped.process.pid()), Signal::STOP).unwrap();
    round_trip(&services.connect::<Gc>(&[]).unwrap());
    assert!(matches!(stopped.replies.recv(), Err(LinkError::Disconnected)));
}

fn a_dead_supervisor_is_replaced() {
    let services = Services::new();
    for restarts in 0..3 {
        let link = services.connect::<Jit>(&[]).unwrap();
        round_trip(&link);
        assert_eq!(services.supervisor_restarts().restarts, restarts);
        kill_process(typed(parent(link.process.pid())), Signal::KILL).unwrap();
        assert!(matches!(link.replies.recv(), Err(LinkError::Disconnected)));
    }
}

fn services_stand_apart_from_the_program() {
    let (mut reader, writer) = io::pipe().unwrap();
    rustix::io::fcntl_setfd(&writer, rustix::io::FdFlags::empty()).unwrap();
    let services = Services::new();
    let link = services.connect::<Jit>(&[]).unwrap();
    drop(writer);
    assert_eq!(reader.read(&mut [0]).unwrap(), 0, "an inheritable pipe is not held open");

    let (service, supervisor) = (link.process.pid(), parent(link.process.pid()));
    assert_eq!(services.listing_processes(|hidden| hidden), Some(supervisor));
    assert_ne!(parent(supervisor), std::process::id());
    for (pid, name) in [(service, "craton-jit"), (supervisor, "craton-super")] {
        assert_eq!(status_field(pid, "Name").unwrap(), name);
        assert_ne!(getpgid(Some(typed(pid))).unwrap(), getpgid(None).unwrap());
    }
    assert_eq!(fs::read_to_string(format!("/proc/{service}/oom_score_adj")).unwrap(), "1000\n");
}

fn a_failed_start_is_a_distinct_error_and_not_final() {
    // Three more descriptors are enough for a handshake socket but not for a supervisor.
    let limit = getrlimit(Resource::Nofile);
    let open = fs::read_dir("/proc/self/fd").unwrap().count() as u64 - 1;
    setrlimit(Resource::Nofile, rustix::process::Rlimit { current: Some(open + 3), ..limit }).unwrap();
    let services = Services::new();
    assert!(matches!(services.connect::<Jit>(&[]), Err(LinkError::CannotStart(_))));
    setrlimit(Resource::Nofile, limit).unwrap();
    eventually("a later start", || services.connect::<Jit>(&[]).inspect(round_trip).is_ok());
}

fn stillborn_services_are_a_distinct_error() {
    assert!(in_new_process("connect_to_stillborn").env(STILLBORN, "").status().unwrap().success());
}

fn connect_to_stillborn() {
    assert!(matches!(Services::new().connect::<Jit>(&[]), Err(LinkError::CannotStart(_))));
}

fn nothing_outlives_a_killed_mutator() {
    let mut mutator =
        in_new_process("print_pids_and_wait").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(mutator.stdout.take().unwrap()).lines();
    let pids: Vec<u32> = lines.by_ref().take(3).map(|line| line.unwrap().parse().unwrap()).collect();
    kill_process(typed(pids[0]), Signal::STOP).unwrap();
    mutator.kill().unwrap();
    mutator.wait().unwrap();
    assert!(lines.next().is_none());
    pids.into_iter().for_each(await_end);
}

fn print_pids_and_wait() {
    let services = Services::new();
    let (jit, gc) = (services.connect::<Jit>(&[]).unwrap(), services.connect::<Gc>(&[]).unwrap());
    println!("{}\n{}\n{}", jit.process.pid(), gc.process.pid(), parent(gc.process.pid()));
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
}
