//! A [`Worker`] on the build with fault injection, and the steps that fault tests share.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::process::{Signal, kill_process};
use tempfile::TempDir;

use crate::{FAULTY, Outcome, Stats, Worker, eventually, isolated, process, run_command, services_of};

/// As `craton-faults` expects.
const PLAN_BYTES: usize = 256;

pub struct Victim {
    pub worker: Worker,
    plan: File,
}

impl Victim {
    /// `fault` is a plan without its count, such as `craton-jit reply garble`, or empty.
    pub fn start(strikes: char, fault: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("plan");
        let plan = File::options().read(true).write(true).create_new(true).open(&path).unwrap();
        write_plan(&plan, strikes, fault);
        let mut command = run_command(&FAULTY);
        command.env("CRATON_FAULTS", path);
        Self { worker: Worker::start_in(folder, command, &["--log=jit"]), plan }
    }

    /// One whose services have both done work.
    pub fn healthy() -> Self {
        let mut victim = Self::start('0', "");
        victim.await_recovery();
        victim
    }

    pub fn set(&self, strikes: char, fault: &str) {
        write_plan(&self.plan, strikes, fault);
    }

    /// Works until the fault has no strike left.
    pub fn await_strike(&mut self) {
        eventually("the fault to strike", || {
            self.worker.work();
            let mut strikes = [0];
            self.plan.read_exact_at(&mut strikes, 0).unwrap();
            (strikes == *b"0").then_some(())
        });
    }

    pub fn strike(&mut self, fault: &str) {
        self.set('1', fault);
        self.await_strike();
    }

    /// Sends `signal` from outside, and works until another process has taken the role.
    pub fn signal(&mut self, name: &str, signal: Signal) {
        let pid = self.worker.service(name, None);
        kill_process(pid, signal).unwrap();
        self.worker.service(name, Some(pid));
    }

    /// Works until the program has been given new optimized code, and the collector's service has marked.
    pub fn await_recovery(&mut self) {
        // The first may have been on its way before the fault.
        let wanted = self.optimizations() + 2;
        eventually("optimized code", || {
            assert_eq!(self.worker.vm.ask("compute"), "computed");
            (self.optimizations() >= wanted).then_some(())
        });
        self.set('2', "craton-gc reply nothing");
        self.await_strike();
    }

    fn optimizations(&self) -> usize {
        let log = self.worker.vm.stderr();
        log.lines().filter(|line| line.contains(" optimized Worker$Sum") && line.contains(" bytes at ")).count()
    }

    /// The lines on standard error that are not the log's.
    pub fn complaints(&self) -> Vec<String> {
        self.worker.vm.stderr().lines().filter(|line| !line.starts_with("[jit]")).map(str::to_owned).collect()
    }

    /// Ends the program, which must succeed and leave no process behind.
    pub fn finish(self) -> Stats {
        let services = services_of(self.worker.vm.pid());
        let stats = self.worker.finish();
        eventually("the services to end", || services.iter().all(|found| process(found.pid).is_none()).then_some(()));
        stats
    }

    /// The services must work again, and `--stats` must count a restart of `service` for `cause`, if there is one.
    #[track_caller]
    pub fn assert_survives(mut self, service: &str, cause: Option<&str>) {
        self.await_recovery();
        let complaints = self.complaints();
        assert!(!complaints.iter().any(|line| line.contains("warning")), "{complaints:?}");
        let stats = self.finish();
        assert_eq!(stats.get("jit.quarantined_methods"), 0);
        if let Some(cause) = cause {
            assert!(stats.get(&format!("services.{service}.causes.{cause}")) >= 1, "{cause}: {stats:?}");
        }
    }
}

fn write_plan(plan: &File, strikes: char, fault: &str) {
    // The count goes last, so that no process acts on half a plan.
    plan.write_all_at(b"0", 0).unwrap();
    plan.write_all_at(format!(" {fault:0$}", PLAN_BYTES - 2).as_bytes(), 1).unwrap();
    plan.write_all_at(&[strikes as u8], 0).unwrap();
}

pub fn replay(file: &Path) -> Outcome {
    Outcome::of(isolated(&FAULTY).arg("replay").arg(file))
}
