//! Honours the options that size the heap and stacks, choose tiers, or are `-XX` flags with a meaning for Craton.
//!
//! Invariant: a flag that states a limit or a behaviour takes effect; one that only tunes HotSpot is checked and dropped.

use std::fmt::Debug;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use craton_options::{FlagValue, HeapShare, TierMode, VmOptions};

use crate::hotspot_flags::{Flag, Value};
use crate::number::parse_unsigned;
use crate::{Context, LaunchError};

const SMALLEST_MAX_HEAP: u64 = 2 << 20;
const SMALLEST_INITIAL_HEAP: u64 = 1 << 20;
const STACK_BYTES: RangeInclusive<u64> = 136 << 10..=1 << 30;
const COLLECTORS: [&str; 6] = ["UseSerialGC", "UseParallelGC", "UseG1GC", "UseZGC", "UseShenandoahGC", "UseEpsilonGC"];
/// Craton has one collector, so the choice of another is a pause goal, in milliseconds.
const PAUSE_GOALS: [(&str, u64); 4] =
    [("UseSerialGC", 1000), ("UseParallelGC", 1000), ("UseZGC", 1), ("UseShenandoahGC", 1)];

/// The settings that can be resolved only when all options are known.
#[derive(Default)]
pub struct Tuning {
    pub ignore_unrecognized: bool,
    /// The names of the switches that are on.
    enabled: Vec<String>,
    memory_bytes: Option<u64>,
    heap_share: HeapShare,
    initial_heap_percent: Option<f64>,
    highest_tier: Option<i64>,
    direct_memory_bytes: Option<u64>,
}

/// Applies `argument`, and tells whether it is one of the size options.
pub fn apply_size(options: &mut VmOptions, argument: &str) -> Result<bool, LaunchError> {
    let size = |text: &str, what: &str, least: u64| {
        let invalid = || LaunchError::option(format!("Invalid {what} size: {argument}"));
        parse_unsigned(text).filter(|&size| size >= least).ok_or_else(invalid)
    };
    if let Some(text) = argument.strip_prefix("-Xmx").or_else(|| argument.strip_prefix("-XX:MaxHeapSize=")) {
        options.max_heap_bytes = Some(size(text, "maximum heap", 1)?);
    } else if let Some(text) = argument.strip_prefix("-Xms") {
        options.initial_heap_bytes = nonzero(size(text, "initial heap", 0)?);
    } else if let Some(text) = argument.strip_prefix("-Xmn") {
        options.nursery_bytes = Some(size(text, "initial young generation", 1)?);
    } else if let Some(text) = argument.strip_prefix("-Xss") {
        let bytes = size(text, "thread stack", 0)?;
        if bytes > *STACK_BYTES.end() {
            return Err(LaunchError::option(format!(
                "Invalid thread stack size: {argument}\nThe specified size exceeds the maximum representable size."
            )));
        }
        options.thread_stack_bytes = nonzero(bytes);
    } else {
        return Ok(false);
    }
    Ok(true)
}

impl Tuning {
    /// Applies the flag `-XX:text`.
    pub fn apply(&mut self, options: &mut VmOptions, text: &str, context: &mut Context) -> Result<(), LaunchError> {
        let flag = Flag::new(text);
        if let Some(release) = flag.removed_in() {
            context.warn(format_args!("Ignoring option {}; support was removed in {release}.0", flag.name));
            return Ok(());
        }
        if flag.name.starts_with("StartFlightRecording") {
            return Err(LaunchError::absent("-XX:StartFlightRecording", "flight recording"));
        }
        let Some(declaration) = flag.declaration() else {
            return if self.ignore_unrecognized { Ok(()) } else { Err(flag.unrecognized()) };
        };
        if let Some(key) = declaration.key().filter(|key| !self.is_on(key)) {
            return if self.ignore_unrecognized { Ok(()) } else { Err(flag.locked(declaration, key)) };
        }
        self.honour(options, &flag, flag.value(declaration)?)
    }

    fn honour(&mut self, options: &mut VmOptions, flag: &Flag, value: Value) -> Result<(), LaunchError> {
        if let Value::Switch(on) = value {
            self.enabled.retain(|name| name != flag.name);
            self.enabled.extend(on.then(|| flag.name.to_owned()));
        }
        record(options, flag, value);
        let text = || flag.text().filter(|text| !text.is_empty()).map(String::from);
        let percent = |value| within(flag, value, 0.0..=100.0);
        match (flag.name, value) {
            ("DisableAttachMechanism", Value::Switch(on)) => options.disable_attach = on,
            ("EnableDynamicAgentLoading", Value::Switch(on)) => options.dynamic_agents = Some(on),
            ("CrashOnOutOfMemoryError", Value::Switch(on)) => options.diagnostics.crash_on_out_of_memory = on,
            ("ExitOnOutOfMemoryError", Value::Switch(on)) => options.exit_on_out_of_memory = on,
            ("OnOutOfMemoryError", _) => options.diagnostics.on_out_of_memory.extend(text()),
            ("OnError", _) => options.diagnostics.on_error.extend(text()),
            ("ErrorFile", _) => options.diagnostics.error_file = text(),
            ("PrintFlagsFinal", Value::Switch(on)) => options.diagnostics.prints_all_flags = on,
            ("PrintCommandLineFlags", Value::Switch(on)) => options.diagnostics.prints_given_flags = on,
            ("StartAttachListener", Value::Switch(on)) => options.diagnostics.starts_attach_listener = on,
            ("StackTraceInThrowable", Value::Switch(on)) => options.omit_stack_traces = !on,
            ("MaxMetaspaceSize", Value::Unsigned(bytes)) => options.max_class_bytes = Some(bytes),
            ("DisableExplicitGC", Value::Switch(on)) => options.disable_explicit_gc = on,
            ("ReduceSignalUsage", Value::Switch(on)) => options.reduce_signal_usage = on,
            ("UseContainerSupport", Value::Switch(on)) => options.ignore_container_limits = !on,
            ("ShowCodeDetailsInExceptionMessages", Value::Switch(on)) => options.terse_null_pointers = !on,
            ("BytecodeVerificationRemote", Value::Switch(on)) => options.skip_verification = !on,
            ("UseCompiler", Value::Switch(false)) => self.highest_tier = Some(0),
            ("TieredStopAtLevel", Value::Signed(level)) => self.highest_tier = Some(within(flag, level, 0..=4)?),
            ("InitialHeapSize", Value::Unsigned(bytes)) => options.initial_heap_bytes = nonzero(bytes),
            ("MaxNewSize", Value::Unsigned(bytes)) => options.nursery_bytes = nonzero(bytes),
            ("MaxDirectMemorySize", Value::Unsigned(bytes)) => self.direct_memory_bytes = Some(bytes),
            ("MaxGCPauseMillis", Value::Unsigned(millis)) => options.pause_goal_millis = nonzero(millis),
            ("MaxRAM", Value::Unsigned(bytes)) => self.memory_bytes = nonzero(bytes),
            ("MaxRAMPercentage", Value::Real(share)) => self.heap_share.percent = percent(share)?,
            ("MinRAMPercentage", Value::Real(share)) => self.heap_share.small_heap_percent = percent(share)?,
            ("InitialRAMPercentage", Value::Real(share)) => self.initial_heap_percent = Some(percent(share)?),
            ("ThreadStackSize", Value::Signed(kib)) => {
                options.thread_stack_bytes = nonzero((within(flag, kib, 0..=1 << 20)? as u64) << 10);
            }
            ("ActiveProcessorCount", Value::Signed(count)) => {
                options.active_processors = count.try_into().ok().and_then(NonZeroU32::new);
            }
            ("AutoBoxCacheMax", Value::Signed(highest)) => {
                options.set_property("java.lang.Integer.IntegerCache.high", highest.to_string());
            }
            ("UseAVX", Value::Signed(level)) => (options.avoid_avx512, options.avoid_avx) = (level < 3, level < 2),
            ("MaxJavaStackTraceDepth", Value::Signed(depth)) => {
                options.stack_trace_depth = Some(within(flag, depth, 0..=i64::from(i32::MAX / 2))? as u32);
            }
            _ => {}
        }
        Ok(())
    }

    fn is_on(&self, switch: &str) -> bool {
        self.enabled.iter().any(|name| name == switch)
    }

    /// Resolves what several options decide together.
    pub fn finish(self, options: &mut VmOptions) -> Result<(), LaunchError> {
        if COLLECTORS.iter().filter(|collector| self.is_on(collector)).count() > 1 {
            return Err(LaunchError::initialization("Multiple garbage collectors selected"));
        }
        if options.thread_stack_size() < *STACK_BYTES.start() {
            return Err(LaunchError::option_on_stdout(format!(
                "\nThe Java thread stack size specified is too small. Specify at least {}k",
                STACK_BYTES.start() >> 10
            )));
        }
        let implied_goal = PAUSE_GOALS.iter().find(|(collector, _)| self.is_on(collector)).map(|&(_, millis)| millis);
        options.pause_goal_millis = options.pause_goal_millis.or(implied_goal);
        if let Some(bytes) = self.direct_memory_bytes {
            options.set_property("sun.nio.MaxDirectMemorySize", bytes.min(i64::MAX as u64).to_string());
        }
        options.tiers = match (options.tiers, self.highest_tier) {
            (TierMode::Interpreter, _) | (_, Some(0)) => TierMode::Interpreter,
            (_, Some(1..=3)) => TierMode::Baseline,
            (tiers, _) => tiers,
        };
        self.size_heap(options)
    }

    fn size_heap(&self, options: &mut VmOptions) -> Result<(), LaunchError> {
        let memory = |options: &VmOptions| self.memory_bytes.unwrap_or_else(|| options.available_memory());
        if options.max_heap_bytes.is_none() && (self.memory_bytes.is_some() || self.heap_share != HeapShare::default())
        {
            let share = self.heap_share.of(memory(options));
            options.max_heap_bytes = Some(share.max(options.initial_heap_bytes.unwrap_or(0)));
        }
        if let (None, Some(percent)) = (options.initial_heap_bytes, self.initial_heap_percent) {
            let share = (memory(options) as f64 * percent / 100.0) as u64;
            options.initial_heap_bytes = Some(share.max(SMALLEST_INITIAL_HEAP).min(options.max_heap_size()));
        }
        Err(LaunchError::initialization(match (options.initial_heap_bytes, options.max_heap_bytes) {
            (Some(initial), Some(max)) if initial > max => {
                "Initial heap size set to a larger value than the maximum heap size"
            }
            (_, Some(..SMALLEST_MAX_HEAP)) => "Too small maximum heap",
            (Some(..SMALLEST_INITIAL_HEAP), _) => "Too small initial heap",
            _ => return Ok(()),
        }))
    }
}

/// Keeps the flag for the tools and beans that ask about it.
fn record(options: &mut VmOptions, flag: &Flag, value: Value) {
    let value = match value {
        Value::Switch(on) => FlagValue::Switch(on),
        Value::Signed(number) => FlagValue::Integer(number),
        Value::Unsigned(number) => FlagValue::Integer(number as i64),
        Value::Real(number) => FlagValue::Real(number),
        Value::Text => FlagValue::Text(flag.text().unwrap_or_default().into()),
    };
    options.diagnostics.flags.retain(|(name, _)| name != flag.name);
    options.diagnostics.flags.push((flag.name.into(), value));
}

/// HotSpot reads a size of 0 as "choose one".
fn nonzero(size: u64) -> Option<u64> {
    (size != 0).then_some(size)
}

fn within<T: PartialOrd + Debug>(flag: &Flag, value: T, range: RangeInclusive<T>) -> Result<T, LaunchError> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (name, (least, most)) = (flag.name, range.into_inner());
    Err(flag.improper(&format!("{name}={value:?} is outside the allowed range [ {least:?} ... {most:?} ]")))
}
