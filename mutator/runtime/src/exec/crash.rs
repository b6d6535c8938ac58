//! Reports a fault or panic in the mutator itself, and aborts.
//!
//! The state may be corrupt, so each line is written as soon as it is known.

use std::backtrace::Backtrace;
use std::sync::atomic::{AtomicBool, Ordering};

use craton_layout::address_map::CODE;
use craton_layout::{Arena, Method, Ptr};

use super::frames::{Frame, FrameKind};
use crate::{Thread, vm};

const MAX_FRAMES: usize = 40;

/// Lets the first report through; a second means that reporting has failed too.
fn begin_report() {
    static IS_REPORTING: AtomicBool = AtomicBool::new(false);
    if IS_REPORTING.swap(true, Ordering::SeqCst) {
        std::process::abort();
    }
}

pub(super) fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("# A fatal error has been detected by Craton: {panic}");
        begin_report();
        eprintln!("# Native frames:\n{}", Backtrace::force_capture());
        finish_report();
    }));
}

pub(super) fn report_fault(signal: i32, address: usize, pc: usize, sp: usize) -> ! {
    eprintln!("# A fatal error has been detected by Craton: signal {signal} at pc={pc:#x}, address={address:#x}");
    begin_report();
    if CODE.contains(&pc) {
        report_generated_frames(pc, sp);
    } else {
        eprintln!("# Native frames:\n{}", Backtrace::force_capture());
    }
    finish_report()
}

/// Assumes that the faulting frame is complete, which it is outside prologues and stubs.
fn report_generated_frames(pc: usize, sp: usize) {
    // SAFETY: these are the top words of the thread's stack.
    let [method, position] = unsafe { *(sp as *const [u32; 2]) };
    let frame_size = if let Some(code) = vm().code.find(pc) {
        let tier = code.optimized().map_or("baseline", |_| "optimized");
        eprintln!("# In {} [{tier}] at offset {:#x}", code.method, pc as u32 - code.start);
        code.optimized().map_or(code.method.frame_size, |maps| maps.frame_size)
    } else if Arena::Methods.used().contains(&(method as usize)) {
        // SAFETY: the address is in the arena that holds only methods.
        let method = unsafe { Ptr::<Method>::from_address(method & !63) }.expect("the arena does not start at zero");
        let (stub, bci) = (vm().code.shared_name(pc).unwrap_or("a stub"), position.wrapping_sub(method.code.address()));
        eprintln!("# In {stub}, for {method} at or after bci {bci}");
        method.frame_size
    } else {
        eprintln!("# In {}", vm().code.shared_name(pc).unwrap_or("an intrinsic"));
        0
    };
    let end = sp + frame_size as usize;
    // SAFETY: the frame ends with its return address.
    report_frames(std::iter::successors(Frame::at(end + 8, unsafe { *(end as *const usize) }, None), Frame::caller));
}

fn report_frames(frames: impl Iterator<Item = Frame>) {
    for frame in frames.take(MAX_FRAMES) {
        let tier = match frame.kind {
            FrameKind::Standard { baseline: None, .. } => "interpreted",
            FrameKind::Standard { .. } => "baseline",
            FrameKind::Optimized(_) => "optimized",
        };
        frame.activations().for_each(|at| eprintln!("#   {} at bci {} [{tier}]", at.method, at.bci));
    }
}

fn finish_report() -> ! {
    if let Some(thread) = Thread::current() {
        eprintln!("# Java frames, from the latest runtime call:");
        report_frames(thread.frames());
    }
    std::process::abort()
}
