//! Runs a process with a time limit, and collects what it prints.
//!
//! Invariant: a process that a test starts has ended when its [`Running`] is gone, also after a failed assertion.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    /// As a shell reports it: 128 plus the signal's number for a process that was killed.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).finish()
    }

    /// Returns the standard output.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert!(self.status == 0, "status {}\n{}{}", self.status, self.stdout, self.stderr);
        self.stdout
    }
}

pub struct Running {
    child: Child,
    description: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, description: format!("{command:?}"), stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed there so far.
    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    /// What it has printed there so far.
    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Sends `line` to the standard input.
    pub fn tell(&self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Does the same, and waits for one more line on the standard output.
    pub fn ask(&mut self, line: &str) -> String {
        let answered = text(&self.stdout).len();
        self.tell(line);
        eventually(&format!("an answer to {line}"), || {
            assert_eq!(self.child.try_wait().unwrap(), None, "{}\n{}", self.description, text(&self.stderr));
            Some(text(&self.stdout)[answered..].strip_suffix('\n')?.to_owned())
        })
    }

    /// Closes the standard input and waits for the end.
    pub fn finish(mut self) -> Outcome {
        self.child.stdin = None;
        self.wait()
    }

    /// Waits for the end with the standard input still open.
    pub fn wait(mut self) -> Outcome {
        let Some(exit) = poll(|| self.child.try_wait().unwrap()) else {
            panic!("timed out: {}\n{}{}", self.description, text(&self.stdout), text(&self.stderr))
        };
        let status = exit.code().or(exit.signal().map(|signal| 128 + signal)).unwrap();
        Outcome { status, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only for a process that has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The first result of `probe`; fails the test if `what` has not come within the time limit.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(probe).unwrap_or_else(|| panic!("timed out waiting for {what}"))
}

fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || start.elapsed() > TIME_LIMIT {
            return found;
        }
        thread::sleep(Duration::from_millis(5));
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned()
}
