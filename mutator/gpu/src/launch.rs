//! One attempt to run a loop on the device, from the runtime call's arguments to the commit.
//!
//! Invariant: a frame whose code is invalid resumes before the loop and drops the call's result. So there is no
//! safepoint from the last look at the code to the return.

use std::borrow::Cow;
use std::fmt;
use std::io;
use std::sync::LazyLock;
use std::time::Instant;

use craton_gpu_protocol::{FIRST_PARAMETER_SLOT, Kernel, Parameter};
use craton_layout::{ObjRef, Shape};
use craton_runtime::{Code, Handle, Thread, vm};
use parking_lot::Mutex;

use crate::cost::Size;
use crate::plan::{Actual, Plan};
use crate::records::{Record, Warmth};
use crate::schedule::schedule;
use crate::session::Failure;
use crate::{copying, pool, records};

/// A launch counts as stuck after this long, plus some multiple of what the CPU would take.
const PATIENCE_MILLIS: f64 = 5000.0;
const PATIENCE_FACTOR: f64 = 10.0;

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

pub fn attempt(thread: &Thread, code: &Code, kernel: &'static Kernel, is_forced: bool) -> Result<(), OnCpu> {
    let slots = &thread.block.overflow_arguments;
    let iterations = slots[0].get() as i32..slots[1].get() as i32;
    let mut size = Size { iterations: iterations.len(), work: kernel.work, moved_bytes: 0 };
    if iterations.is_empty() || !is_forced && size.is_trivial() {
        return Err(OnCpu::Declined("it is too short"));
    }
    let record = records::of(kernel);
    if !pool::is_usable() {
        return Err(OnCpu::Declined("no device can be reached"));
    }
    if record.lock().is_banned() {
        return Err(OnCpu::Declined("its kernel is banned, having failed"));
    }
    let (actuals, arrays) = read_arguments(thread, kernel)?;
    let plan = Plan::new(kernel, iterations, &actuals).map_err(fell_back)?;
    size.moved_bytes = plan.moved_bytes();
    if !is_forced {
        weigh(kernel, record, size, &plan)?;
    }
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
    copying::stage(thread, &plan, &arrays, session.staging());
    let patience_millis = (PATIENCE_MILLIS + PATIENCE_FACTOR * size.cpu_nanos() / 1e6) as u32;
    thread.blocked(|| session.launch(schedule(&plan, id, patience_millis))).map_err(failed)?;
    record.lock().ran();

    let result = if copying::cell(session.staging(), 0) != 0 {
        record.lock().model.wasted(size, started.elapsed());
        Err(fell_back("an iteration failed a check"))
    } else if code.is_invalid() {
        Err(fell_back("its code was invalidated meanwhile"))
    } else {
        copying::commit(&plan, &arrays, session.staging());
        for (index, (parameter, _)) in plan.reductions.iter().enumerate() {
            slots[FIRST_PARAMETER_SLOT + parameter].set(copying::cell(session.staging(), 1 + index));
        }
        record.lock().model.committed(size, started.elapsed());
        Ok(())
    };
    pool::give_back(session);
    result
}

/// The slots are no roots, so this comes before any safepoint.
fn read_arguments(thread: &Thread, kernel: &Kernel) -> Result<(Vec<Actual>, Vec<Option<Handle>>), OnCpu> {
    let slots = thread.block.overflow_arguments[FIRST_PARAMETER_SLOT..].iter().map(|slot| slot.get());
    let read = |(parameter, bits): (&Parameter, u64)| {
        let Parameter::Array(usage) = parameter else { return Ok((Actual::Bits(bits), None)) };
        let array = thread.handle(ObjRef::from_compressed(bits as u32)).ok_or(fell_back("an array is null"))?;
        if array.class().shape != Shape::PrimitiveArray || array.class().element_shift != usage.element.size_shift() {
            return Err(fell_back("an array has another type"));
        }
        Ok((Actual::Array { identity: bits as u32, length: array.length() }, Some(array)))
    };
    kernel.parameters.iter().zip(slots).map(read).collect()
}

fn weigh(kernel: &'static Kernel, record: &'static Mutex<Record>, size: Size, plan: &Plan) -> Result<(), OnCpu> {
    let mut locked = record.lock();
    if !locked.model.pays(size) {
        return Err(OnCpu::Declined("a launch would not pay"));
    }
    if locked.warmth == Warmth::Warm || size.is_worth_waiting_for() {
        return Ok(());
    }
    if std::mem::replace(&mut locked.warmth, Warmth::Warming) == Warmth::Cold {
        let staging_bytes = plan.staging_bytes.min(*MAX_STAGING_BYTES);
        let warm_up = move || {
            let prepared = pool::take().and_then(|mut it| it.prepare(kernel, staging_bytes).map(|_| it));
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

fn describe(failure: Failure) -> String {
    match failure {
        Failure::Unavailable(reason) => reason,
        Failure::Refused(reason) => format!("the driver refused it with {reason}"),
        Failure::Faulted { reason, .. } => format!("the device faulted with {reason}"),
        Failure::Lost(error) if error.kind() == io::ErrorKind::WouldBlock => "the broker did not answer in time".into(),
        Failure::Lost(error) => format!("the broker was lost: {error}"),
    }
}
