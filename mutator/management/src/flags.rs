//! HotSpot's flags as tools and beans see them: those that were given, and those with a meaning in Craton.
//!
//! Invariant: a flag that describes the VM tells the truth, whatever the command line has asked for.

use std::collections::BTreeMap;

use craton_options::{FlagValue, TierMode};
use craton_runtime::vm;
use parking_lot::Mutex;

pub const DUMPS_HEAP: &str = "HeapDumpOnOutOfMemoryError";
pub const DUMP_PATH: &str = "HeapDumpPath";
pub const DUMP_GZIP_LEVEL: &str = "HeapDumpGzipLevel";

/// Those that can be changed while the VM runs, with their defaults.
static MANAGEABLE: [(&str, FlagValue); 3] = [
    (DUMPS_HEAP, FlagValue::Switch(false)),
    (DUMP_PATH, FlagValue::Text(String::new())),
    (DUMP_GZIP_LEVEL, FlagValue::Integer(0)),
];

static CHANGED: Mutex<BTreeMap<&str, FlagValue>> = Mutex::new(BTreeMap::new());

pub struct Flag {
    pub name: &'static str,
    pub value: FlagValue,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Default,
    Ergonomic,
    CommandLine,
    Management,
}

fn facts() -> Vec<Flag> {
    let options = &vm().options;
    let switch = |name, on| Flag { name, value: FlagValue::Switch(on), origin: Origin::Default };
    let number = |name, given: Option<u64>, default: u64| Flag {
        name,
        value: FlagValue::Integer(given.unwrap_or(default) as i64),
        origin: if given.is_some() { Origin::CommandLine } else { Origin::Default },
    };
    let direct_memory = options.property("sun.nio.MaxDirectMemorySize").and_then(|bytes| bytes.parse().ok());
    let max_heap = number("MaxHeapSize", Some(vm().heap.usage().max), 0);
    let highest_tier = match options.tiers {
        TierMode::Interpreter => 0,
        TierMode::Baseline => 1,
        TierMode::Tiered | TierMode::Eager => 4,
    };
    vec![
        switch("UseCompressedOops", true),
        switch("UseCompressedClassPointers", true),
        switch("UseCompactObjectHeaders", true),
        number("ObjectAlignmentInBytes", None, 8),
        Flag { origin: options.max_heap_bytes.map_or(Origin::Ergonomic, |_| Origin::CommandLine), ..max_heap },
        number("InitialHeapSize", options.initial_heap_bytes, 0),
        number("MaxDirectMemorySize", direct_memory, 0),
        number("MaxMetaspaceSize", options.max_class_bytes, u64::MAX),
        number("ThreadStackSize", options.thread_stack_bytes.map(|it| it >> 10), options.thread_stack_size() >> 10),
        number("TieredStopAtLevel", None, highest_tier),
        switch("TieredCompilation", highest_tier > 0),
        switch("DisableExplicitGC", options.disable_explicit_gc),
        switch("ExitOnOutOfMemoryError", options.exit_on_out_of_memory),
        switch("CrashOnOutOfMemoryError", options.diagnostics.crash_on_out_of_memory),
        switch("UseContainerSupport", !options.ignore_container_limits),
        switch("UseG1GC", false),
        switch("UseParallelGC", false),
        switch("UseSerialGC", false),
        switch("UseShenandoahGC", false),
        switch("UseZGC", false),
    ]
}

/// By name.
pub fn all() -> Vec<Flag> {
    let mut flags = BTreeMap::new();
    let mut put = |name, value: &FlagValue, origin| flags.insert(name, Flag { name, value: value.clone(), origin });
    MANAGEABLE.iter().for_each(|(name, value)| _ = put(name, value, Origin::Default));
    vm().options.diagnostics.flags.iter().for_each(|(name, value)| _ = put(name, value, Origin::CommandLine));
    CHANGED.lock().iter().for_each(|(name, value)| _ = put(name, value, Origin::Management));
    for fact in facts() {
        if flags.get(fact.name).is_none_or(|given| given.value != fact.value) {
            flags.insert(fact.name, fact);
        }
    }
    flags.into_values().collect()
}

pub fn find(name: &str) -> Option<Flag> {
    all().into_iter().find(|flag| flag.name == name)
}

/// The error is for the user.
pub fn set_flag(name: &str, text: &str) -> Result<(), String> {
    let manageable = MANAGEABLE.iter().find(|row| row.0 == name);
    let (name, default) = manageable.ok_or_else(|| format!("flag '{name}' cannot be changed"))?;
    let value = match (default, text) {
        (FlagValue::Switch(_), "1" | "true") => Some(FlagValue::Switch(true)),
        (FlagValue::Switch(_), "0" | "false") => Some(FlagValue::Switch(false)),
        (FlagValue::Integer(_), _) => text.parse().ok().filter(|level| (0..=9).contains(level)).map(FlagValue::Integer),
        (FlagValue::Text(_), _) => Some(FlagValue::Text(text.into())),
        _ => None,
    };
    CHANGED.lock().insert(name, value.ok_or_else(|| format!("'{text}' is no value for flag '{name}'"))?);
    Ok(())
}

/// As a command line has it.
pub fn describe_flag(name: &str) -> String {
    find(name).map_or_else(|| format!("no such flag '{name}'"), |flag| flag.as_option()) + "\n"
}

/// The line of `-XX:+PrintCommandLineFlags`.
pub fn changed_flags() -> String {
    all().iter().filter(|flag| flag.origin != Origin::Default).map(|flag| flag.as_option() + " ").collect::<String>()
        + "\n"
}

/// The table of `-XX:+PrintFlagsFinal`.
pub fn flag_table() -> String {
    all().iter().fold("[Global flags]\n".to_owned(), |table, flag| table + &flag.as_row())
}

impl Flag {
    pub fn is_manageable(&self) -> bool {
        MANAGEABLE.iter().any(|row| row.0 == self.name)
    }

    fn as_option(&self) -> String {
        match &self.value {
            FlagValue::Switch(on) => format!("-XX:{}{}", if *on { '+' } else { '-' }, self.name),
            value => format!("-XX:{}={value}", self.name),
        }
    }

    fn as_row(&self) -> String {
        let kind = match self.value {
            FlagValue::Switch(_) => "bool",
            FlagValue::Integer(_) => "intx",
            FlagValue::Real(_) => "double",
            FlagValue::Text(_) => "ccstr",
        };
        let category = if self.is_manageable() { "{manageable}" } else { "{product}" };
        let origin = ["default", "ergonomic", "command line", "management"][self.origin as usize];
        format!("{kind:>9} {:40} = {:30} {category:>20} {{{origin}}}\n", self.name, self.value)
    }
}
