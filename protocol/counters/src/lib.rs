//! The counters page, through which `craton ps` and `craton top` watch a VM.
//!
//! The page is a `memfd` that a tool opens as `/proc/PID/fd/N`. So it ends with the VM, however that ends, and the
//! kernel decides who may look. It holds a sequence number, which is odd while the VM writes, and a line of JSON. The VM
//! sleeps on that number as a futex, and writes only when a tool wakes it.
//!
//! Invariant: a tool has the page read-only, and the VM never waits for a tool.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, fence};
use std::time::{Duration, Instant};

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::thread::futex::{self, Flags};
use serde::{Deserialize, Serialize};

/// The name of the `memfd`.
pub const NAME: &str = "craton-counters";
pub const MAX_COMMAND_CHARS: usize = 512;

const PAGE_BYTES: usize = 8192;
const TEXT_OFFSET: usize = size_of::<AtomicU32>();
/// A tool asks again after this long, as a VM that is not yet asleep misses the call.
const REPEAT: Duration = Duration::from_millis(20);

/// A field that a VM of another version lacks reads as zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    /// The main class or jar, and its arguments.
    pub command: String,
    pub uptime: Duration,
    pub heap_used_bytes: u64,
    pub heap_committed_bytes: u64,
    pub heap_max_bytes: u64,
    pub allocated_bytes: u64,
    pub major_cycles: u64,
    /// By their kind.
    pub pauses: Vec<(String, Pauses)>,
    pub queued_compilations: u64,
    pub baseline_methods: u64,
    pub optimized_methods: u64,
    pub cached_methods: u64,
    pub deoptimizations: u64,
    pub quarantined_methods: u64,
    pub gpu_launches: u64,
    pub gpu_fallbacks: u64,
    /// By the name of the process.
    pub restarts: Vec<(String, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pauses {
    pub count: u64,
    pub total_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
}

pub struct Page {
    file: File,
    mapping: MmapRaw,
}

impl Page {
    pub fn create() -> io::Result<Page> {
        let file = File::from(memfd_create(NAME, MemfdFlags::CLOEXEC)?);
        file.set_len(PAGE_BYTES as u64)?;
        Ok(Page { mapping: MmapRaw::map_raw(&file)?, file })
    }

    /// `path` is a VM's descriptor under `/proc`.
    pub fn open(path: &Path) -> io::Result<Page> {
        let file = File::open(path)?;
        if file.metadata()?.len() < PAGE_BYTES as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Page { mapping: MmapOptions::new().map_raw_read_only(&file)?, file })
    }

    fn sequence(&self) -> &AtomicU32 {
        // SAFETY: the mapping is page-aligned and lives as long as `self`. Its first word is only accessed atomically,
        // and only by relaxed loads where it is read-only.
        unsafe { AtomicU32::from_ptr(self.mapping.as_mut_ptr().cast()) }
    }

    /// Answers tools for ever, on a page from [`Page::create`]. `read` gives `None` while there is nothing to show.
    pub fn serve(&self, read: impl Fn() -> Option<Counters>) -> ! {
        let sequence = self.sequence();
        loop {
            let is_asked = futex::wait(sequence, Flags::empty(), sequence.load(Relaxed), None).is_ok();
            if let Some(counters) = is_asked.then(&read).flatten() {
                let line = serde_json::to_string(&counters).expect("counters are plain data") + "\n";
                sequence.fetch_add(1, Acquire);
                // A tool refuses a line that is cut short.
                let _ = self.file.write_all_at(line.as_bytes(), TEXT_OFFSET as u64);
                sequence.fetch_add(1, Release);
            }
        }
    }

    /// Has the VM write fresh counters. `None` if it does not within `patience`, as when it is stopped or in a pause.
    pub fn ask(&self, patience: Duration) -> Option<Counters> {
        let (sequence, start) = (self.sequence(), Instant::now());
        let stale = sequence.load(Relaxed);
        while start.elapsed() < patience {
            let seen = sequence.load(Relaxed);
            if seen == stale {
                let _ = futex::wake(sequence, Flags::empty(), 1);
                wait_for_change(sequence, seen);
            } else if let Some(counters) = self.read(seen) {
                return Some(counters);
            } else {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        None
    }

    fn read(&self, seen: u32) -> Option<Counters> {
        let mut text = [0; PAGE_BYTES - TEXT_OFFSET];
        fence(Acquire);
        self.file.read_exact_at(&mut text, TEXT_OFFSET as u64).ok()?;
        fence(Acquire);
        let is_whole = seen.is_multiple_of(2) && self.sequence().load(Relaxed) == seen;
        serde_json::from_slice(text.split(|&byte| byte == b'\n').next().filter(|_| is_whole)?).ok()
    }
}

/// Polls, as a tool that slept on the futex could take a wake-up that another meant for the VM.
fn wait_for_change(sequence: &AtomicU32, seen: u32) {
    let start = Instant::now();
    while sequence.load(Relaxed) == seen && start.elapsed() < REPEAT {
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::sync::atomic::AtomicU64;

    use super::*;

    fn reader_of(page: &Page) -> Page {
        Page::open(Path::new(&format!("/proc/self/fd/{}", page.file.as_raw_fd()))).unwrap()
    }

    #[test]
    fn each_request_gets_fresh_counters_even_with_the_longest_command() {
        let page = Page::create().unwrap();
        let (reader, reads) = (reader_of(&page), AtomicU64::new(0));
        let command = "\u{1}".repeat(MAX_COMMAND_CHARS);
        let counters = Counters { command: command.clone(), ..Counters::default() };
        std::thread::spawn(move || {
            page.serve(|| Some(Counters { gpu_launches: reads.fetch_add(1, Relaxed), ..counters.clone() }))
        });
        let [first, second] = [(); 2].map(|()| reader.ask(Duration::from_secs(60)).unwrap());
        assert!(first.gpu_launches < second.gpu_launches);
        assert_eq!(second.command, command);
    }

    #[test]
    fn a_vm_that_does_not_answer_gives_nothing() {
        assert_eq!(reader_of(&Page::create().unwrap()).ask(Duration::from_millis(30)), None);
    }
}
