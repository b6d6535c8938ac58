//! The natives of `jdk.internal.misc.Signal`, and the thread that hands signals to Java.
//!
//! Invariant: a handler only records its signal, for the dispatcher to pick up.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::LazyLock;

use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, JavaResult, Thread, to_stderr, vm};
use libc::{SIG_IGN, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use parking_lot::Mutex;
use signal_hook::iterator::Signals;

pub const SIGNAL: NativeClass = natives!("jdk/internal/misc/Signal" {
    "findSignal0" => |_: &Thread, name: Handle| number(&name.string()).unwrap_or(-1),
    "handle0" => handle,
    "raise0" => raise,
});

/// How `Signal` spells a handler in Java. Other values are those of `sa_handler`.
const JAVA_HANDLER: usize = 2;
const REFUSED: i64 = -1;

/// By number, from 1.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
                     TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
const ALIASES: [(&str, c_int); 3] = [("IOT", libc::SIGIOT), ("CLD", libc::SIGCHLD), ("POLL", libc::SIGPOLL)];

struct Hooks {
    /// Until the dispatcher takes it.
    signals: Option<Signals>,
    handle: signal_hook::iterator::Handle,
    /// What `signal_hook` has installed. It installs a signal's action only once, so this puts it back.
    actions: BTreeMap<c_int, libc::sigaction>,
}

/// `None` if the process has no descriptors to spare.
static HOOKS: LazyLock<Option<Mutex<Hooks>>> = LazyLock::new(|| {
    let signals = Signals::new::<_, c_int>([]).ok()?;
    Some(Mutex::new(Hooks { handle: signals.handle(), signals: Some(signals), actions: BTreeMap::new() }))
});

fn number(name: &str) -> Option<c_int> {
    let name = name.strip_prefix("SIG").unwrap_or(name);
    NAMES.split(' ').zip(1..).chain(ALIASES).find(|row| row.0 == name).map(|row| row.1)
}

/// Sets the action of `signal` if one is given, and returns the earlier one.
fn exchange_action(signal: c_int, action: Option<&libc::sigaction>) -> Option<libc::sigaction> {
    // SAFETY: all zeros is a valid action, and both pointers are null or valid.
    unsafe {
        let mut old = std::mem::zeroed();
        (libc::sigaction(signal, action.map_or(std::ptr::null(), std::ptr::from_ref), &mut old) == 0).then_some(old)
    }
}

fn set_plain_handler(signal: c_int, handler: usize) -> Option<()> {
    // SAFETY: all zeros is a valid action.
    let action = libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_RESTART, ..unsafe { std::mem::zeroed() } };
    exchange_action(signal, Some(&action)).map(drop)
}

impl Hooks {
    /// Returns the earlier handler.
    fn set(&mut self, signal: c_int, handler: usize) -> Option<usize> {
        let old = exchange_action(signal, None)?.sa_sigaction;
        let was_hooked = self.actions.get(&signal).is_some_and(|action| action.sa_sigaction == old);
        if handler != JAVA_HANDLER {
            set_plain_handler(signal, handler)?;
        } else if let Some(action) = self.actions.get(&signal) {
            exchange_action(signal, Some(action))?;
        } else {
            self.handle.add_signal(signal).ok()?;
            self.actions.insert(signal, exchange_action(signal, None)?);
        }
        Some(if was_hooked { JAVA_HANDLER } else { old })
    }
}

/// Makes a write to a closed pipe, or past the file size limit, an `IOException`. Unlike `SIG_IGN`, a handler is not
/// inherited by child processes.
pub fn survive_write_errors() {
    extern "C" fn do_nothing(_: c_int) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        set_plain_handler(signal, do_nothing as *const () as usize);
    }
}

fn is_ignored(signal: c_int) -> bool {
    exchange_action(signal, None).is_some_and(|action| action.sa_sigaction == SIG_IGN)
}

fn handle(_: &Thread, signal: i32, handler: i64) -> i64 {
    let is_shutdown = matches!(signal, SIGHUP | SIGINT | SIGTERM);
    if signal == SIGQUIT
        || signal_hook::consts::FORBIDDEN.contains(&signal)
        || is_shutdown && vm().options.reduce_signal_usage
    {
        return REFUSED;
    }
    // Whoever started the process with the signal ignored, as `nohup` does, wants it to stay so.
    if is_shutdown && is_ignored(signal) {
        return SIG_IGN as i64;
    }
    HOOKS.as_ref().and_then(|hooks| hooks.lock().set(signal, handler as usize)).map_or(REFUSED, |old| old as i64)
}

fn raise(thread: &'static Thread, signal: i32) {
    // SAFETY: `raise` has no preconditions.
    thread.blocked(|| unsafe { libc::raise(signal) });
}

pub fn start_signal_dispatcher(thread: &'static Thread) -> JavaResult<()> {
    let Some(hooks) = HOOKS.as_ref() else { return Ok(()) };
    if !vm().options.reduce_signal_usage {
        hooks.lock().set(SIGQUIT, JAVA_HANDLER);
    }
    let signals = hooks.lock().signals.take().expect("there is one dispatcher");
    thread.spawn_java("Signal Dispatcher", |thread| dispatch(thread, signals))
}

fn dispatch(thread: &'static Thread, mut signals: Signals) {
    let mut arrivals = signals.forever();
    while let Some(signal) = thread.blocked(|| arrivals.next()) {
        thread.scope(|| {
            if let Err(thrown) = deliver(thread, signal) {
                let exception = thread.catch(thrown).class();
                to_stderr!("Exception {exception} occurred dispatching signal {signal} to its handler");
            }
        });
    }
}

fn deliver(thread: &'static Thread, signal: c_int) -> JavaResult<()> {
    if signal == SIGQUIT {
        if craton_attach::start_if_requested(thread)? {
            return Ok(());
        }
        craton_management::print_dumps(thread);
        return Ok(());
    }
    thread.call_static("jdk/internal/misc/Signal", "dispatch", "(I)V", &[signal.into()]).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_numbers_of_linux() {
        let numbers = ["HUP", "SIGTERM", "TTIN", "SYS", "CLD", "NONE"].map(number);
        let expected = [SIGHUP, SIGTERM, libc::SIGTTIN, libc::SIGSYS, libc::SIGCHLD].map(Some);
        assert_eq!((&numbers[..5], numbers[5]), (&expected[..], None));
    }
}
