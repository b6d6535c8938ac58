//! Reads the fault to inject from the file that `CRATON_FAULTS` names, and carries it out.
//!
//! The file is `PLAN_BYTES` long and holds `N PROCESS STEP ACTION [SUBJECT]`, padded with spaces. `N` is the strikes
//! left: one digit, or `*` for no end. It is mapped, so a test can set a fault while the VM runs, and see it strike.

use std::fmt::Display;
use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use craton_layout::address_map::{METADATA, OLD_SPACE};
use memmap2::MmapRaw;

use crate::Mischief;

const PLAN_BYTES: usize = 256;

static PLAN: OnceLock<(&str, MmapRaw)> = OnceLock::new();

/// Makes this process follow the plan that the environment names.
pub fn open_plan(process: &'static str) {
    if let Some(path) = std::env::var_os("CRATON_FAULTS") {
        let file = File::options().read(true).write(true).open(path).expect("CRATON_FAULTS names a file");
        let map = MmapRaw::map_raw(&file).ok().filter(|map| map.len() == PLAN_BYTES).expect("the plan has its size");
        PLAN.get_or_init(|| (process, map));
    }
}

/// A named step that concerns `subject`.
pub fn point_of(step: &str, subject: &dyn Display) -> Option<Mischief> {
    let (process, map) = PLAN.get()?;
    // SAFETY: the mapping has this size and is never dropped.
    let [strikes, rest @ ..] = unsafe { &*map.as_ptr().cast::<[AtomicU8; PLAN_BYTES]>() };
    let left = Some(strikes.load(SeqCst)).filter(|left| matches!(left, b'1'..=b'9' | b'*'))?;
    let text: String = rest.iter().map(|byte| char::from(byte.load(SeqCst))).collect();
    let mut words = text.split_whitespace();
    let (is_here, action) = (words.next()? == *process && words.next()? == step, words.next()?);
    if !is_here || words.next().is_some_and(|wanted| !subject.to_string().contains(wanted)) {
        return None;
    }
    strikes.compare_exchange(left, left - u8::from(left != b'*'), SeqCst, SeqCst).ok()?;
    act(action, subject)
}

fn act(action: &str, subject: &dyn Display) -> Option<Mischief> {
    match action {
        "truncate" => return Some(Mischief::Truncate),
        "shorten" => return Some(Mischief::Shorten),
        "garble" => return Some(Mischief::Garble),
        "noise" => return Some(Mischief::Noise),
        "stale" => return Some(Mischief::Stale),
        "repeat" => return Some(Mischief::Repeat),
        "nothing" => {}
        "kill" => raise(libc::SIGKILL),
        "stop" => raise(libc::SIGSTOP),
        "segv" => write_to(8),
        "write-heap" => write_to(OLD_SPACE.start),
        "write-metadata" => write_to(METADATA.start),
        "trespass" => trespass(),
        "panic" => panic!("an injected fault, for {subject}"),
        "exit" => std::process::exit(1),
        "loop" => loop {
            std::hint::spin_loop();
        },
        "sleep" => loop {
            std::thread::park();
        },
        "grow" => loop {
            std::mem::forget(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
        },
        other => panic!("the plan has the unknown action {other}"),
    }
    None
}

fn raise(signal: i32) {
    // SAFETY: neither signal that is raised here has a handler.
    unsafe { libc::raise(signal) };
}

/// Makes a harmless call of each kind that a service may not, and prints those that the kernel has refused.
fn trespass() {
    let is_refused = |result: i64| result == -1 && std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOSYS);
    // SAFETY: the paths are C strings. The root folder is no program, and signal 0 is not delivered.
    let calls = unsafe {
        [
            ("open", is_refused(libc::open(c"/".as_ptr(), libc::O_RDONLY).into())),
            ("socket", is_refused(libc::socket(libc::AF_INET, libc::SOCK_STREAM, 0).into())),
            ("exec", is_refused(libc::syscall(libc::SYS_execve, c"/".as_ptr(), 0, 0))),
            ("signal", is_refused(libc::kill(libc::getpid(), 0).into())),
        ]
    };
    let refused: Vec<_> = calls.into_iter().filter_map(|(name, is_refused)| is_refused.then_some(name)).collect();
    let line = format!("refused: {}\n", refused.join(" "));
    eprint!("{line}");
}

/// Asks for the page to become writable, and writes to it.
fn write_to(address: usize) {
    // SAFETY: none; confinement is to end the process here.
    unsafe {
        libc::mprotect(address as *mut _, 4096, libc::PROT_READ | libc::PROT_WRITE);
        (address as *mut u64).write_volatile(u64::MAX);
    }
}
