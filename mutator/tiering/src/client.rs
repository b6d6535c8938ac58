//! The thread that talks to the JIT service: sends tasks in batches, answers reads, and takes results.
//!
//! Invariant: the thread is safe whenever it waits, and no way in which the service fails loses a task.

use std::convert::Infallible;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use craton_jit_protocol::{Jit, Reply, Request, Settings, Task};
use craton_layout::mapping::read_only;
use craton_link::{Link, LinkError, ServiceProcess, Watchdog};
use craton_options::{GpuMode, LogTopics, TierMode};
use craton_runtime::{Thread, vm};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::answers::Answerer;
use crate::docket::Docket;
use crate::history::{Histories, Outcome};
use crate::queue::Queue;
use crate::results::log;
use crate::{quarantine, results, stats, warm};

/// After one batch, tasks gather for this long. A batch costs four wake-ups, whatever its size.
const GATHERING: Duration = Duration::from_millis(2);
/// How long the program runs without the service before the next attempt to start it.
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// Far more entries than the transcript of any compilation has.
const MAX_WITNESSED: usize = 1 << 18;

struct Client {
    thread: &'static Thread,
    queue: &'static Queue,
    histories: &'static Histories,
    docket: Docket,
}

/// What belongs to one instance of the service.
#[derive(Default)]
struct Session {
    answerer: Answerer,
    /// What it has read for the latest suspect.
    transcript: Vec<Vec<u8>>,
    /// For each of its two compilers, while that has tasks.
    watchdogs: [Option<Watchdog>; 2],
}

fn compiler_of(task: Task) -> usize {
    matches!(task, Task::Optimize { .. }).into()
}

pub fn start(queue: &'static Queue, histories: &'static Histories) {
    let started = std::thread::Builder::new().name("JIT link".into()).spawn(move || {
        let thread = Thread::attach();
        thread.enter_safe();
        Client { thread, queue, histories, docket: Docket::default() }.run()
    });
    if let Err(error) = started {
        do_without_service(queue, &error);
    }
}

fn do_without_service(queue: &Queue, error: &dyn std::error::Error) {
    vm().services.warn_once(format_args!("running without craton-jit: {error}"));
    queue.set_has_service(false);
}

/// Gives baseline code the profile that it counts in. Without one, it keeps none.
pub fn prepare(task: Task) {
    if let (Task::Baseline(method), false) = (task, vm().options.tiers == TierMode::Baseline) {
        craton_templates::allocate_profile(method);
    }
}

pub fn settings() -> Settings {
    Settings {
        verify_ir: vm().options.verify_ir,
        avoid_avx512: vm().options.avoid_avx512,
        avoid_avx: vm().options.avoid_avx,
        print_inlining: vm().log(LogTopics::INLINING),
        print_loops: vm().log(LogTopics::LOOPS),
        print_ir: vm().log(LogTopics::IR),
        print_assembly: vm().log(LogTopics::ASM),
        gpu: vm().options.gpu.finds_kernels(),
        gpu_always: vm().options.gpu.mode == GpuMode::Always,
        print_gpu_decisions: vm().options.gpu.print_decisions,
    }
}

impl Client {
    fn run(mut self) -> ! {
        let mut connection = self.connect();
        loop {
            let mut session = Session::default();
            let Err(error) = self.converse(&connection, &mut session);
            let process = connection.0.process.clone();
            process.end_after(&error);
            log(format_args!("lost craton-jit: {error}"));
            drop(connection);
            connection = self.connect();
            self.recover(&process, session);
        }
    }

    /// Also gives the queue's bell.
    fn connect(&self) -> (Link<Jit>, BorrowedFd<'static>) {
        let attempt = || {
            let bell = self.queue.bell().map_err(LinkError::CannotStart)?;
            let metadata = read_only(vm().metadata).map_err(LinkError::CannotStart)?;
            Ok::<_, LinkError>((vm().services.connect::<Jit>(&[metadata.as_fd()])?, bell))
        };
        loop {
            match attempt() {
                Ok(connection) => {
                    log(format_args!("connected to craton-jit, pid {}", connection.0.process.pid()));
                    self.queue.set_has_service(true);
                    return connection;
                }
                Err(error) => do_without_service(self.queue, &error),
            }
            std::thread::sleep(RETRY_DELAY);
        }
    }

    fn recover(&mut self, process: &ServiceProcess, session: Session) {
        let cause = process.cause_of_end();
        if let Some(culprit) = self.docket.recover(cause.is_own_fault()) {
            quarantine::report(self.thread, culprit, cause, settings(), session.transcript);
            self.conclude(culprit, Outcome::Quarantined);
        }
    }

    fn converse(
        &mut self,
        (link, bell): &(Link<Jit>, BorrowedFd),
        session: &mut Session,
    ) -> Result<Infallible, LinkError> {
        let gathering = if vm().options.tiers == TierMode::Eager { Duration::ZERO } else { GATHERING };
        link.requests.send(Request::Configure(settings()))?;
        let mut gathers_until = Instant::now();
        loop {
            if Instant::now() >= gathers_until && self.take_new_tasks() {
                gathers_until = Instant::now() + gathering;
            }
            self.send_batch(link, session)?;
            let gathers_for = gathers_until.saturating_duration_since(Instant::now());
            let timeout = if gathers_for.is_zero() && self.queue.ask_for_bell() {
                (!self.docket.in_flight().is_empty()).then_some(Watchdog::INTERVAL)
            } else {
                Some(gathers_for)
            };
            if wait_for_reply(link, *bell, timeout) {
                self.take_reply(link, session)?;
            } else if session.watchdogs.iter_mut().flatten().any(|watchdog| watchdog.is_hung(&link.process)) {
                return Err(LinkError::hang());
            }
        }
    }

    /// Returns whether there were any.
    fn take_new_tasks(&mut self) -> bool {
        let mut tasks = self.queue.take();
        tasks.retain(|&task| {
            let is_installed = self.histories.of(task.method()).lock().installed(task).is_some();
            if is_installed {
                self.conclude(task, Outcome::Needless);
            }
            !is_installed
        });
        if let Some(archive) =
            warm::archive().filter(|_| tasks.iter().any(|task| matches!(task, Task::Optimize { .. })))
        {
            self.thread.running(|| archive.restore_profiles(self.thread));
        }
        tasks.iter().copied().for_each(prepare);
        let has_tasks = !tasks.is_empty();
        self.docket.add(tasks);
        has_tasks
    }

    fn send_batch(&mut self, link: &Link<Jit>, session: &mut Session) -> Result<(), LinkError> {
        let tasks = self.docket.next_batch();
        if tasks.is_empty() {
            return Ok(());
        }
        for &task in &tasks {
            session.watchdogs[compiler_of(task)].get_or_insert_default();
        }
        stats::update(|stats| stats.batches += 1);
        session.transcript.clear();
        link.requests.send(if self.docket.is_on_trial() { Request::Try(tasks[0]) } else { Request::Compile(tasks) })
    }

    fn take_reply(&mut self, link: &Link<Jit>, session: &mut Session) -> Result<(), LinkError> {
        match link.replies.recv()? {
            Reply::Finished(results, mut effort) => results.into_iter().try_for_each(|(task, result)| {
                if !self.docket.in_flight().contains(&task) {
                    return Err(LinkError::bad_message("a result that nobody has asked for"));
                }
                stats::add_effort(task, std::mem::take(&mut effort));
                let outcome = results::take(self.thread, task, result)?;
                self.docket.finish(task);
                self.conclude(task, outcome);
                let has_more = self.docket.in_flight().iter().any(|&other| compiler_of(other) == compiler_of(task));
                session.watchdogs[compiler_of(task)] = has_more.then(Watchdog::default);
                Ok(())
            }),
            Reply::Reads(reads) => {
                stats::update(|stats| stats.heap_queries += 1);
                let answers = self.thread.running(|| session.answerer.answer(self.thread, reads));
                link.requests.send(Request::Answers(answers))
            }
            Reply::Witnessed(entry) if self.docket.is_on_trial() && session.transcript.len() < MAX_WITNESSED => {
                session.transcript.push(entry);
                Ok(())
            }
            Reply::Witnessed(_) => Err(LinkError::bad_message("a transcript that nobody has asked for")),
        }
    }

    fn conclude(&self, task: Task, outcome: Outcome) {
        // A Java thread may ask again as soon as the history knows, and must then find the task finished.
        let mut history = self.histories.of(task.method()).lock();
        history.finished(task, outcome);
        self.queue.finish(task);
    }
}

/// Returns false if the bell, the timeout or a signal comes first.
fn wait_for_reply(link: &Link<Jit>, bell: BorrowedFd<'_>, timeout: Option<Duration>) -> bool {
    let mut sources = [link.replies.as_fd(), bell].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    // An error leaves nothing ready.
    let _ = poll(&mut sources, timeout.and_then(|timeout| Timespec::try_from(timeout).ok()).as_ref());
    let [has_reply, has_rung] = sources.map(|source| !source.revents().is_empty());
    if has_rung {
        let _ = rustix::io::read(bell, &mut [0; 8]);
    }
    has_reply
}
