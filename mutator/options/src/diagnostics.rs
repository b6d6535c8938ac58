//! What the VM does when it fails, and what it tells about its flags.

use std::fmt;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiagnosticOptions {
    /// The `-XX` flags that were given, honoured or not, each with its last value.
    pub flags: Vec<(String, FlagValue)>,
    /// `-XX:+CrashOnOutOfMemoryError`.
    pub crash_on_out_of_memory: bool,
    /// `-XX:OnOutOfMemoryError`: shell commands, in which `%p` stands for the process's ID.
    pub on_out_of_memory: Vec<String>,
    /// `-XX:OnError`: the same for a crash.
    pub on_error: Vec<String>,
    /// `-XX:ErrorFile`: where the report of a crash goes, besides the standard error.
    pub error_file: Option<String>,
    /// `-XX:+PrintFlagsFinal`.
    pub prints_all_flags: bool,
    /// `-XX:+PrintCommandLineFlags`.
    pub prints_given_flags: bool,
    /// `-XX:+StartAttachListener`: the socket for tools exists from the start.
    pub starts_attach_listener: bool,
}

impl DiagnosticOptions {
    /// `None` if it was not given.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.flags.iter().find(|flag| flag.0 == name).map(|flag| flag.1 == FlagValue::Switch(true))
    }

    /// Whether `jps` is to find the VM.
    pub fn is_listed(&self) -> bool {
        self.switch("UsePerfData") != Some(false) && self.switch("PerfDisableSharedMem") != Some(true)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum FlagValue {
    Switch(bool),
    Integer(i64),
    Real(f64),
    Text(String),
}

impl fmt::Display for FlagValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            FlagValue::Switch(on) => on.fmt(f),
            FlagValue::Integer(number) => number.fmt(f),
            FlagValue::Real(number) => number.fmt(f),
            FlagValue::Text(text) => text.fmt(f),
        }
    }
}

/// Replaces `%p` with the ID of this process, and `%%` with `%`.
pub fn with_process_id(pattern: &str) -> String {
    let pid = std::process::id().to_string();
    pattern.split("%%").map(|part| part.replace("%p", &pid)).collect::<Vec<_>>().join("%")
}

/// As in `2031-12-24 18:30:00`.
pub fn local_time() -> String {
    // SAFETY: all zeros is a valid `tm`, and the pointers are null or valid.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut time);
        time
    };
    let (year, month) = (time.tm_year + 1900, time.tm_mon + 1);
    format!("{year}-{month:02}-{:02} {:02}:{:02}:{:02}", time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec)
}
