//! One attempt to run a loop on the device, from the runtime call's arguments to the commit.
//!
//! Invariant: a frame whose code is invalid resumes before the loop and drops the call's result. So there is no
//! safepoint from the last look at the code to the return.

use std::borrow::Cow;
use std::fmt;
use std::io;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Instant;

use craton_gpu_protocol::{FIRST_PARAMETER_SLOT, Kernel};
use craton_runtime::{Code, Thread, vm};
use parking_lot::Mutex;

use crate::arrays::Arrays;
use crate::cost::Size;
use crate::plan::Plan;
use crate::records::{Record, Warmth};
use crate::schedule::schedule;
use crate::session::Failure;
use crate::{copying, pool, records, timer};

/// A launch counts as stuck after this long, plus some multiple of what the CPU would take, and the time that
/// pinning and a slow bus may need.
const PATIENCE_MILLIS: f64 = 5000.0;
const PATIENCE_FACTOR: f64 = 10.0;
const PATIENCE_NANOS_PER_BYTE: f64 = 4.0;

const BANNED: &str = "its kernel is banned, having failed";

static MAX_STAGING_BYTES: LazyLock<usize> = LazyLock::new(|| vm().options.available_memory() as usize / 4);

/// Why the CPU runs the loop.
pub enum OnCpu {
    Declined(&'static str),
    FellBack(Cow<'static, str>),
}

impl fmt::Display for OnCpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declined(reason) => f.write_str(reason),
            Self::FellBack(reason) => f.write_str(reason),
        }
    }
}

fn fell_back(reason: &'static str) -> OnCpu {
    OnCpu::FellBack(reason.into())
}

pub fn attempt(thread: &Thread, code: &Code, kernel: &Kernel, is_forced: bool) -> Result<(), OnCpu> {
    timer::read(thread);
    let slots = &thread.block.overflow_arguments;
    let iterations = slots[0].get() as i32..slots[1].get() as i32;
    let size =
        Size { iterations: iterations.len(), work: kernel.work, team_threads: kernel.team_threads, moved_bytes: 0 };
    let attempt = Attempt { thread, kernel, record: records::of(kernel.digest), is_forced };
    let planned = attempt.admit(size).and_then(|()| attempt.plan(iterations, size));
    let launched = planned.and_then(|(plan, arrays, size)| attempt.run(code, &plan, &arrays, size));
    if launched.is_err() && !is_forced && size.iterations > 0 {
        timer::start(thread, kernel.digest, size);
    }
    launched
}

#[derive(Clone, Copy)]
struct Attempt<'a> {
    thread: &'a Thread,
    kernel: &'a Kernel,
    record: &'static Mutex<Record>,
    is_forced: bool,
}

impl Attempt<'_> {
    fn admit(self, size: Size) -> Result<(), OnCpu> {
        if size.iterations == 0 || !self.is_forced && size.is_trivial() {
            Err(OnCpu::Declined("it is too short"))
        } else if !pool::is_usable() {
            Err(OnCpu::Declined("no device can be reached"))
        } else if self.record.lock().is_banned() {
            Err(OnCpu::Declined(BANNED))
        } else {
            Ok(())
        }
    }

    /// It reaches no safepoint.
    fn plan(self, iterations: Range<i32>, mut size: Size) -> Result<(Plan, Arrays, Size), OnCpu> {
        let guess = self.record.lock().model.complete(size);
        guess.map_or(Ok(()), |guess| self.weigh(guess))?;
        let (mut arrays, actuals) = Arrays::read(self.thread, self.kernel).map_err(fell_back)?;
        let mut plan = Plan::new(self.kernel, iterations, &actuals).map_err(fell_back)?;
        size.moved_bytes = plan.moved_bytes();
        self.record.lock().model.planned(size);
        if guess.is_none() {
            self.weigh(size)?;
        }
        self.warm_up(size, plan.staging_bytes)?;
        arrays.find_rows(self.thread, &mut plan).map_err(fell_back)?;
        Ok((plan, arrays, size))
    }

    fn weigh(self, size: Size) -> Result<(), OnCpu> {
        let pays = self.is_forced || self.record.lock().model.pays(size);
        if pays { Ok(()) } else { Err(OnCpu::Declined("a launch would not pay")) }
    }

    /// Has a broker started and the kernel compiled in the background, unless the loop can wait for that.
    fn warm_up(self, size: Size, staging_bytes: usize) -> Result<(), OnCpu> {
        let (record, mut locked) = (self.record, self.record.lock());
        if self.is_forced || locked.warmth == Warmth::Warm || locked.model.is_worth_waiting_for(size) {
            return Ok(());
        }
        if std::mem::replace(&mut locked.warmth, Warmth::Warming) == Warmth::Cold {
            // A copy, as the code may be gone before the thread ends.
            let (kernel, staging_bytes) = (self.kernel.clone(), staging_bytes.min(*MAX_STAGING_BYTES));
            let warm_up = move || {
                let prepared = pool::take().and_then(|mut it| it.prepare(&kernel, staging_bytes).map(|_| it));
                match prepared.map(pool::give_back) {
                    Ok(()) => record.lock().warmth = Warmth::Warm,
                    Err(failure) => record.lock().failed(&failure),
                }
            };
            // Without the thread, the kernel stays on the CPU.
            let _ = std::thread::Builder::new().name("GPU warm-up".into()).spawn(warm_up);
        }
        Err(OnCpu::Declined("its kernel is still being loaded"))
    }

    fn run(self, code: &Code, plan: &Plan, arrays: &Arrays, size: Size) -> Result<(), OnCpu> {
        let Self { thread, kernel, record, .. } = self;
        if plan.staging_bytes > *MAX_STAGING_BYTES {
            return Err(fell_back("staging its arrays would take too much memory"));
        }

        let failed = |failure| {
            record.lock().failed(&failure);
            OnCpu::FellBack(describe(failure).into())
        };
        let prepared = thread.blocked(|| {
            let mut session = pool::take()?;
            session.prepare(kernel, plan.staging_bytes).map(|id| (session, id))
        });
        let (mut session, id) = prepared.map_err(failed)?;
        let started = Instant::now();
        copying::stage(thread, plan, arrays, session.staging());
        let patience_nanos = PATIENCE_FACTOR * size.cpu_nanos() + PATIENCE_NANOS_PER_BYTE * size.moved_bytes as f64;
        let patience_millis = (PATIENCE_MILLIS + patience_nanos / 1e6) as u32;
        let heap_generation = vm().heap.old_space_file().1;
        thread.blocked(|| session.launch(schedule(plan, id, heap_generation, patience_millis))).map_err(failed)?;
        record.lock().ran();

        let result = if copying::cell(session.staging(), 0) != 0 {
            record.lock().model.wasted(size, started.elapsed());
            Err(fell_back("an iteration failed a check"))
        } else if code.is_invalid() {
            Err(fell_back("its code was invalidated meanwhile"))
        } else {
            copying::commit(plan, arrays, session.staging());
            for (index, (parameter, _)) in plan.reductions.iter().enumerate() {
                thread.block.overflow_arguments[FIRST_PARAMETER_SLOT + parameter]
                    .set(copying::cell(session.staging(), 1 + index));
            }
            record.lock().model.committed(size, started.elapsed());
            Ok(())
        };
        pool::give_back(session);
        result
    }
}

fn describe(failure: Failure) -> String {
    match failure {
        Failure::Unavailable(reason) => reason,
        Failure::Banned => BANNED.into(),
        Failure::Refused(reason) => format!("the driver refused it with {reason}"),
        Failure::Faulted { reason, .. } => format!("the device faulted with {reason}"),
        Failure::Lost(error) if error.kind() == io::ErrorKind::WouldBlock => "the broker did not answer in time".into(),
        Failure::Lost(error) => format!("the broker was lost: {error}"),
    }
}
