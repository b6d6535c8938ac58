//! The thread that talks to the JIT service: sends tasks in batches, answers reads, and installs results.
//!
//! Invariant: a task stays in flight until it has an outcome, and each new instance is sent all that are. The thread
//! is safe whenever it waits.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use craton_abi::code::CompiledMethod;
use craton_jit_protocol::{Jit, Reply, Request, Settings, Task};
use craton_layout::mapping::read_only;
use craton_layout::{Method, Ptr};
use craton_link::{Link, LinkError};
use craton_options::{LogTopics, TierMode};
use craton_runtime::{InstallError, Thread, vm};
use rustc_hash::FxHashSet;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::answers::Answerer;
use crate::history::{Histories, Outcome};
use crate::queue::Queue;
use crate::{checks, stats};

/// After one batch, tasks gather for this long. A batch costs four wake-ups, whatever its size.
const GATHERING: Duration = Duration::from_millis(2);
/// How long the program runs without the service before the next attempt to start it.
const RETRY_DELAY: Duration = Duration::from_secs(5);

struct Client {
    thread: &'static Thread,
    queue: &'static Queue,
    histories: &'static Histories,
    in_flight: FxHashSet<Task>,
}

pub fn start(queue: &'static Queue, histories: &'static Histories) {
    let started = std::thread::Builder::new().name("JIT link".into()).spawn(move || {
        let thread = Thread::attach();
        thread.enter_safe();
        Client { thread, queue, histories, in_flight: FxHashSet::default() }.run()
    });
    if let Err(error) = started {
        warn_of_no_service(&error);
        queue.set_has_service(false);
    }
}

fn warn_of_no_service(error: &dyn std::error::Error) {
    vm().services.warn_once(format_args!("running without craton-jit: {error}"));
}

fn method_of(task: Task) -> Ptr<Method> {
    let (Task::Baseline(method) | Task::Optimize { method, .. }) = task;
    method
}

fn log(task: Task, what: std::fmt::Arguments<'_>) {
    if vm().log(LogTopics::JIT) {
        let tier = match task {
            Task::Baseline(_) => "baseline".into(),
            Task::Optimize { osr_bci: None, .. } => "optimized".into(),
            Task::Optimize { osr_bci: Some(bci), .. } => format!("osr@{bci}"),
        };
        let line = format!("[jit] {:.3} {tier} {} {what}\n", vm().started.elapsed().as_secs_f64(), method_of(task));
        eprint!("{line}");
    }
}

fn settings() -> Settings {
    Settings {
        verify_ir: vm().options.verify_ir,
        print_inlining: vm().log(LogTopics::INLINING),
        print_ir: vm().log(LogTopics::IR),
        print_assembly: vm().log(LogTopics::ASM),
    }
}

fn bad_reply(what: &str) -> LinkError {
    LinkError::Broken(std::io::Error::new(std::io::ErrorKind::InvalidData, format!("a reply has a bad {what}")))
}

impl Client {
    fn run(mut self) -> ! {
        loop {
            let metadata = read_only(vm().metadata).map_err(LinkError::CannotStart);
            let link = metadata.and_then(|metadata| vm().services.connect::<Jit>(&[metadata.as_fd()]));
            self.queue.set_has_service(link.is_ok());
            match link {
                Ok(link) => {
                    let Err(error) = self.converse(&link);
                    link.process.kill();
                    eprintln!("craton: warning: restarting craton-jit: {error}");
                    for task in std::mem::take(&mut self.in_flight) {
                        self.conclude(task, Outcome::Failed);
                    }
                }
                Err(error) => {
                    warn_of_no_service(&error);
                    std::thread::sleep(RETRY_DELAY);
                }
            }
        }
    }

    fn converse(&mut self, link: &Link<Jit>) -> Result<std::convert::Infallible, LinkError> {
        let bell = self.queue.bell()?;
        let gathering = if vm().options.tiers == TierMode::Eager { Duration::ZERO } else { GATHERING };
        let mut answerer = Answerer::default();
        link.requests.send(Request::Configure(settings()))?;
        let mut next_batch = Instant::now();
        loop {
            if Instant::now() >= next_batch && self.send_new_tasks(link)? {
                next_batch = Instant::now() + gathering;
            }
            let gathers_for = next_batch.saturating_duration_since(Instant::now());
            let timeout = (!gathers_for.is_zero() || !self.queue.ask_for_bell()).then_some(gathers_for);
            let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
            let mut sources = [link.replies.as_fd(), bell].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            // An interruption leaves nothing ready.
            let _ = poll(&mut sources, timeout.as_ref());
            let [has_reply, has_rung] = sources.map(|source| !source.revents().is_empty());
            if has_rung {
                let _ = rustix::io::read(bell, &mut [0; 8]);
            }
            if has_reply {
                match link.replies.recv()? {
                    Reply::Finished(results) => {
                        results.into_iter().try_for_each(|(task, result)| self.accept(task, result))?;
                    }
                    Reply::Reads(reads) => {
                        stats::update(|stats| stats.heap_queries += 1);
                        let answers = self.thread.running(|| answerer.answer(self.thread, reads));
                        link.requests.send(Request::Answers(answers))?;
                    }
                }
            }
        }
    }

    /// Returns whether there were any.
    fn send_new_tasks(&mut self, link: &Link<Jit>) -> Result<bool, LinkError> {
        let tasks = self.queue.take();
        if tasks.is_empty() {
            return Ok(false);
        }
        for &task in &tasks {
            self.in_flight.insert(task);
            if let (Task::Baseline(method), false) = (task, vm().options.tiers == TierMode::Baseline) {
                craton_templates::allocate_profile(method);
            }
        }
        stats::update(|stats| stats.batches += 1);
        link.requests.send(Request::Compile(tasks)).map(|()| true)
    }

    fn accept(&mut self, task: Task, result: Result<CompiledMethod, String>) -> Result<(), LinkError> {
        if !self.in_flight.contains(&task) {
            return Err(bad_reply("task"));
        }
        let outcome = match result {
            Ok(compiled) => {
                checks::check(task, &compiled).map_err(|what| bad_reply(&format!("{what} in {}", method_of(task))))?;
                self.install(task, compiled)
            }
            Err(reason) => failed(task, &reason),
        };
        self.in_flight.remove(&task);
        self.conclude(task, outcome);
        Ok(())
    }

    fn install(&self, task: Task, compiled: CompiledMethod) -> Outcome {
        match self.thread.running(|| self.thread.install(compiled)) {
            Ok(code) => {
                log(task, format_args!("{} bytes at {:#x}", code.size, code.start));
                stats::update(|stats| match task {
                    Task::Baseline(_) => {
                        stats.baseline_methods += 1;
                        stats.baseline_bytes += u64::from(code.size);
                    }
                    Task::Optimize { osr_bci, .. } => {
                        stats.optimized_methods += 1;
                        stats.osr_methods += u64::from(osr_bci.is_some());
                        stats.optimized_bytes += u64::from(code.size);
                    }
                });
                Outcome::Installed(code)
            }
            Err(error @ InstallError::Full) => failed(task, &error),
            Err(error) => {
                log(task, format_args!("outdated: {error}"));
                stats::update(|stats| stats.outdated_compilations += 1);
                Outcome::Outdated
            }
        }
    }

    fn conclude(&self, task: Task, outcome: Outcome) {
        // A Java thread may ask again as soon as the history knows, and must then find the task finished.
        let mut history = self.histories.of(method_of(task)).lock();
        history.finished(task, outcome);
        self.queue.finish(task);
    }
}

fn failed(task: Task, reason: &dyn std::fmt::Display) -> Outcome {
    log(task, format_args!("failed: {reason}"));
    stats::update(|stats| stats.failed_compilations += 1);
    Outcome::Failed
}
