//! Reports a fault or panic in the mutator itself, and aborts.
//!
//! The state may be corrupt, so each line is written as soon as it is known.

use std::backtrace::Backtrace;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use craton_abi::calls::Stub;
use craton_layout::Arena;
use craton_layout::address_map::CODE;
use craton_options::with_process_id;

use super::frames::{Frame, FrameKind};
use crate::code::table_entry;
use crate::{Thread, to_stderr, to_stdout, vm};

const MAX_FRAMES: usize = 40;

macro_rules! report {
    ($($format:tt)*) => { write_line(format_args!($($format)*)) };
}

/// To the standard error, and to the file of `-XX:ErrorFile`.
fn write_line(line: std::fmt::Arguments<'_>) {
    to_stderr!("{line}");
    if let Some(path) = crate::vm::if_started().and_then(|vm| vm.options.diagnostics.error_file.as_ref()) {
        let file = File::options().create(true).append(true).open(with_process_id(path));
        let _ = file.and_then(|mut file| writeln!(file, "{line}"));
    }
}

/// Runs the commands that `flag` has given, one after the other.
pub fn run_shell_commands(flag: &str, commands: &[String]) {
    for given in commands {
        let command = with_process_id(given);
        to_stdout!("# -XX:{flag}=\"{given}\"\n#   Executing /bin/sh -c \"{command}\"...");
        if let Err(error) = Command::new("/bin/sh").arg("-c").arg(command).status() {
            to_stdout!("# The command has not run: {error}");
        }
    }
}

/// Ends the process as a crash does, because the user has asked for that.
pub fn fatal_error(reason: impl Display) -> ! {
    report!("# A fatal error has been detected by Craton: {reason}");
    begin_report();
    finish_report()
}

/// Lets the first report through; a second means that reporting has failed too.
fn begin_report() {
    static IS_REPORTING: AtomicBool = AtomicBool::new(false);
    if IS_REPORTING.swap(true, Ordering::SeqCst) {
        std::process::abort();
    }
}

pub(super) fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        report!("# A fatal error has been detected by Craton: {panic}");
        begin_report();
        report!("# Native frames:\n{}", Backtrace::force_capture());
        finish_report();
    }));
}

pub(super) fn report_fault(signal: i32, address: usize, pc: usize, sp: usize) -> ! {
    report!("# A fatal error has been detected by Craton: signal {signal} at pc={pc:#x}, address={address:#x}");
    begin_report();
    if CODE.contains(&pc) {
        report_generated_frames(pc, sp);
    } else {
        report!("# Native frames:\n{}", Backtrace::force_capture());
    }
    finish_report()
}

/// The faulting frame may be incomplete, so its caller is taken to be the nearest return address on the stack.
fn report_generated_frames(pc: usize, sp: usize) {
    match vm().code.find(pc) {
        Some(code) => {
            let tier = code.optimized().map_or("baseline", |_| "optimized");
            report!("# In {} [{tier}] at offset {:#x}", code.method, pc as u32 - code.start);
        }
        None => report!("# In {}", vm().code.shared_name(pc).unwrap_or("an intrinsic")),
    }
    // SAFETY: the search ends at the return address of `Stub::CallJava` at the latest, so it stays on the stack.
    let word = |address: usize| unsafe { *(address as *const usize) };
    let frame_at = |sp: usize, pc: usize| is_frame(word(sp), pc).then(|| Frame::at(sp, pc, None));
    let interpreted = frame_at(sp, pc).filter(|_| vm().code.is_shared(pc));
    let first = interpreted.or_else(|| (sp..).step_by(8).find_map(|slot| frame_at(slot + 8, word(slot))));
    report_frames(std::iter::successors(first.flatten(), Frame::caller));
}

/// Whether a frame that starts with `first_word` can continue at `pc`.
fn is_frame(first_word: usize, pc: usize) -> bool {
    let Some(code) = vm().code.find(pc) else {
        let is_standard =
            Arena::Methods.used().contains(&(first_word as u32 as usize)) && first_word.is_multiple_of(64);
        return pc == table_entry(Stub::CallJavaReturn.slot()) || vm().code.is_shared(pc) && is_standard;
    };
    let (offset, tables) = (pc as u32 - code.start, code.tables());
    tables.calls.iter().any(|call| call.0 == offset) || tables.sites.iter().any(|site| site.offset == offset)
}

fn report_frames(frames: impl Iterator<Item = Frame>) {
    for frame in frames.take(MAX_FRAMES) {
        let tier = match frame.kind {
            FrameKind::Standard { baseline: None, .. } => "interpreted",
            FrameKind::Standard { .. } => "baseline",
            FrameKind::Optimized(_) => "optimized",
        };
        frame.activations().for_each(|at| report!("#   {} at bci {} [{tier}]", at.method, at.bci));
    }
}

fn finish_report() -> ! {
    if let Some(thread) = Thread::current() {
        report!("# Java frames, from the latest runtime call:");
        report_frames(thread.frames());
    }
    crate::vm::if_started().inspect(|vm| run_shell_commands("OnError", &vm.options.diagnostics.on_error));
    std::process::abort()
}
