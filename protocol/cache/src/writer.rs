//! The `craton-cache` process, which writes what a VM has left, and then makes the boot snapshot if it is missing.
//!
//! Invariant: it holds none of the program's descriptors, and ends within five seconds. It runs only when a processor is
//! idle, unless that has left a merge unfinished for two seconds.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::io::{FdFlags, fcntl_setfd};

use crate::folder::Folder;
use crate::key::Key;
use crate::merge::merge;

const WRITER_NAME: &CStr = c"craton-cache";
/// It leaves a little of the five seconds for the start and the end.
const LIFETIME: libc::timeval = libc::timeval { tv_sec: 4, tv_usec: 800_000 };
/// A machine with no idle processor would never finish a merge, and so never get a warm cache.
const PATIENCE: Duration = Duration::from_secs(2);
/// The first argument of a writer that has started again, as it was late.
const LATE: &str = "--late";
const LATE_NICENESS: i32 = 5;
/// Locked while a boot snapshot is being made.
const SNAPSHOT_LOCK: &str = "snapshot.lock";

/// None of the program's environment may reach the boot snapshot.
fn own_executable() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.env_clear().envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    command
}

fn writer_command() -> Command {
    let mut command = own_executable();
    command.arg0(OsStr::from_bytes(WRITER_NAME.to_bytes()));
    command
}

/// `keys` are those of the file to write and of the boot snapshot.
pub(crate) fn spawn(
    folder: &Folder,
    keys: [Key; 2],
    journal: File,
    snapshot_command: &[OsString],
) -> io::Result<Child> {
    let mut command = writer_command();
    command.arg(folder.path()).args(keys.map(|key| key.to_string())).args(snapshot_command);
    // In a group of its own, it is spared when a shell or a build tool ends the program's.
    command.stdin(journal).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    // The JDK opens files without `O_CLOEXEC`. A thread sets it in a table of its own, as the program may go on. Where
    // that fails, the writer closes them a moment later.
    let start = || {
        let flags = libc::CLOSE_RANGE_UNSHARE | libc::CLOSE_RANGE_CLOEXEC;
        // SAFETY: the call takes three integers, and with these flags it closes nothing.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, flags) };
        command.spawn()
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, start)?.join().expect("starting a process does not panic")
    })
}

/// Runs this process as the writer, if its `argv[0]` says so. The caller must not have opened a descriptor.
pub fn run_if_spawned() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().peekable();
    arguments.next().filter(|name| name.as_bytes() == WRITER_NAME.to_bytes())?;
    let is_late = arguments.next_if(|first| first == LATE).is_some();
    let written = become_writer(is_late).and_then(|()| write(&arguments.collect::<Vec<_>>(), is_late));
    Some(if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn become_writer(is_late: bool) -> io::Result<()> {
    // SAFETY: this is the first thing that the process does.
    unsafe { craton_link::close_inherited_descriptors() }?;
    let timer = libc::itimerval { it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 }, it_value: LIFETIME };
    // SAFETY: all zeros is an empty set of signals. The process has one thread.
    unsafe {
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        // The timer outlives `exec`.
        if !is_late {
            libc::syscall(libc::SYS_setitimer, libc::ITIMER_REAL, &timer, 0);
        }
    }
    take_writer_name();
    std::env::set_current_dir("/")
}

/// Only for the calling thread, and for good.
fn become_idle() {
    // SAFETY: all zeros is the priority that `SCHED_IDLE` takes.
    unsafe {
        libc::nice(19);
        libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed());
    }
}

/// Lowers this thread's priority. Unless the result is dropped in time, a thread that has kept its own starts the writer
/// again, as a process may not raise a priority.
fn give_way(arguments: &[OsString], is_late: bool) -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    if is_late {
        let _ = rustix::process::nice(LATE_NICENESS);
        return sender;
    }
    let mut again = writer_command();
    again.arg(LATE).args(arguments);
    // Without the thread, a late writer just runs out of time.
    let _ = std::thread::Builder::new().spawn(move || {
        if receiver.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            let _ = again.exec();
        }
    });
    become_idle();
    sender
}

/// For the VM that makes the boot snapshot, which has lost the name in `exec`.
pub fn take_writer_name() {
    let _ = rustix::thread::set_name(WRITER_NAME);
}

fn write(arguments: &[OsString], is_late: bool) -> io::Result<()> {
    let [folder, file_key, snapshot_key, snapshot_command @ ..] = arguments else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let key = |text: &OsString| u128::from_str_radix(&text.to_string_lossy(), 16).map(Key).map_err(io::Error::other);
    let folder = Folder::open(Path::new(folder))?;
    if rustix::fs::fstat(io::stdin())?.st_size > 0 {
        let _until_merged = give_way(arguments, is_late);
        merge(&folder, key(file_key)?, io::stdin())?;
    }
    if snapshot_command.is_empty() { Ok(()) } else { make_snapshot(&folder, key(snapshot_key)?, snapshot_command) }
}

/// Becomes the VM that writes the boot snapshot, which keeps the timer, the priority and the lock.
fn make_snapshot(folder: &Folder, key: Key, arguments: &[OsString]) -> io::Result<()> {
    // This takes far longer than a merge, and any later run can ask for it again.
    become_idle();
    let lock = folder.open_file(SNAPSHOT_LOCK, OFlags::WRONLY | OFlags::CREATE)?;
    lock.lock()?;
    if folder.read(key).is_ok_and(|file| file.verify().is_ok()) {
        return Ok(());
    }
    // Its blocks belong together, so none of a damaged one may be merged into the next.
    let _ = folder.remove(key);
    fcntl_setfd(&lock, FdFlags::empty())?;
    Err(own_executable().args(arguments).env("CRATON_CACHE_DIR", folder.path()).stdin(Stdio::null()).exec())
}
