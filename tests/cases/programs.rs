//! Runs each `programs/AREA/Name.java` in every mode, and compares what it prints with `Name.out`.
//!
//! A test is called `MODE::AREA/Name`. `tests/README.md` describes a program's header.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};

use craton_tests::{
    Outcome, await_cache_writers, classes, craton, files_below, jdk_tool, snapshot_cache, tests_folder,
};
use libtest_mimic::{Arguments, Failed, Trial};

/// A prime, so that the collections do not fall in step with a loop's allocations.
const DEFAULT_STRESS_INTERVAL: u32 = 53;

#[derive(Clone, Copy)]
struct Mode {
    name: &'static str,
    command: fn(&Program) -> Command,
    /// The program runs twice from a boot snapshot, the second time with the code that the first run has saved.
    is_warm: bool,
}

const fn cold(name: &'static str, command: fn(&Program) -> Command) -> Mode {
    Mode { name, command, is_warm: false }
}

/// Shows that the expected output is the reference VM's.
const HOTSPOT: Mode = cold("hotspot", |_| with(jdk_tool("java"), &["-XX:-OmitStackTraceInFastThrow"]));

const MODES: [Mode; 8] = [
    HOTSPOT,
    cold("interpreter", |_| with(craton(), &["-Xint"])),
    cold("baseline", |_| with(craton(), &["-XX:TieredStopAtLevel=1"])),
    cold("tiered", |_| craton()),
    Mode { name: "warm", command: |_| craton(), is_warm: true },
    cold("eager", |_| with(craton(), &["-Xcomp", "--verify-ir"])),
    Mode { name: "avx2", command: |_| with(craton(), &["-Xcomp", "-XX:UseAVX=2"]), is_warm: true },
    cold("gc-stress", |program| with(craton(), &[&format!("--gc-stress={}", program.stress_interval)])),
];

fn with(mut command: Command, options: &[&str]) -> Command {
    command.args(options);
    command
}

struct Program {
    source: PathBuf,
    options: Vec<String>,
    status: i32,
    stress_interval: u32,
    expected: OnceLock<String>,
}

impl Program {
    fn read(source: PathBuf) -> Self {
        let text = fs::read_to_string(&source).unwrap();
        let (options, expected) = (Vec::new(), OnceLock::new());
        let mut program = Self { source, options, status: 0, stress_interval: DEFAULT_STRESS_INTERVAL, expected };
        for (key, value) in text.lines().map_while(|line| line.strip_prefix("// ")?.split_once(": ")) {
            match key {
                "options" => program.options.extend(value.split_whitespace().map(str::to_owned)),
                "status" => program.status = value.parse().expect("a number follows `status:`"),
                "gc-stress" => program.stress_interval = value.parse().expect("a number follows `gc-stress:`"),
                _ => panic!("{}: unknown header `{key}`", program.source.display()),
            }
        }
        program
    }

    fn area(&self) -> &Path {
        self.source.parent().unwrap()
    }

    /// Returns the outcome and a command line that repeats the run.
    fn run(&self, mode: Mode) -> (Outcome, String) {
        let mut command = (mode.command)(self);
        command.envs(mode.is_warm.then(|| ("CRATON_CACHE_DIR", snapshot_cache())));
        command.args(&self.options).arg("-cp").arg(classes(self.area())).arg(self.source.file_stem().unwrap());
        let words: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
        let line = format!("{} {}", command.get_program().display(), words.join(" "));
        let scratch = tempfile::tempdir().unwrap();
        (Outcome::of(command.current_dir(&scratch)), line)
    }

    /// The text of `Name.out`, which is recorded from HotSpot if it is missing.
    fn expected(&self) -> &str {
        self.expected.get_or_init(|| {
            let file = self.source.with_extension("out");
            fs::read_to_string(&file).unwrap_or_else(|_| {
                let (outcome, line) = self.run(HOTSPOT);
                assert!(outcome.status == self.status && !outcome.stdout.is_empty(), "{line}\n{outcome:#?}");
                fs::write(file, &outcome.stdout).unwrap();
                outcome.stdout
            })
        })
    }

    fn check(&self, mode: Mode) -> Result<(), Failed> {
        if mode.is_warm {
            self.check_once(mode)?;
            await_cache_writers(snapshot_cache());
        }
        self.check_once(mode)
    }

    fn check_once(&self, mode: Mode) -> Result<(), Failed> {
        let expected = self.expected();
        let (Outcome { status, stdout, stderr }, line) = self.run(mode);
        // A compiler that crashes or fails its verifier changes no output.
        if status == self.status && stdout == expected && !stderr.contains("craton: warning") {
            return Ok(());
        }
        let stderr: Vec<_> = stderr.lines().take(20).collect();
        let (differences, stderr) = (differences(&stdout, expected), stderr.join("\n"));
        Err(format!("{line}\nstatus {status}, expected {}\n{differences}{stderr}", self.status).into())
    }
}

/// The first few lines that differ, up to where either text ends.
fn differences(actual: &str, expected: &str) -> String {
    let rows = actual.lines().chain(["<end>"]).zip(expected.lines().chain(["<end>"])).zip(1..);
    rows.filter(|((actual, expected), _)| actual != expected)
        .take(6)
        .map(|((actual, expected), number)| format!("line {number}\n  expected {expected}\n  actual   {actual}\n"))
        .collect()
}

fn main() -> ExitCode {
    let root = tests_folder().join("programs");
    let mut trials = Vec::new();
    for source in files_below(&root, "java") {
        let name = source.strip_prefix(&root).unwrap().with_extension("");
        let program = Arc::new(Program::read(source));
        trials.extend(MODES.map(|mode| {
            let program = Arc::clone(&program);
            Trial::test(format!("{}::{}", mode.name, name.display()), move || program.check(mode))
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
