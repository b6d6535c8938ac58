//! A VM whose program gives the services work on command, and checks its own results.

use std::fs;
use std::process::Command;

use rustix::process::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Running, classes, craton, eventually, services_of, tests_folder};

/// A VM that runs `fixtures/services/Worker.java`, which answers each command on its standard input.
pub struct Worker {
    pub vm: Running,
    pub folder: TempDir,
}

impl Worker {
    pub fn start(options: &[&str]) -> Self {
        Self::start_in(TempDir::new().unwrap(), craton(), options)
    }

    pub fn start_in(folder: TempDir, mut command: Command, options: &[&str]) -> Self {
        command.env("CRATON_CACHE_DIR", folder.path());
        command.args(["-Xmx96m", "--stats=stats.json", "-cp"]).arg(classes(&tests_folder().join("fixtures/services")));
        Self { vm: Running::start(command.args(options).arg("Worker").current_dir(&folder)), folder }
    }

    /// Heats a method that is new to the compiler, and fills the old space with garbage.
    pub fn work(&mut self) {
        assert_eq!(self.vm.ask("compute"), "computed");
        assert_eq!(self.vm.ask("allocate"), "intact");
    }

    /// Works until a process called `name`, other than `not`, serves this VM.
    pub fn service(&mut self, name: &str, not: Option<Pid>) -> Pid {
        eventually(name, || {
            self.work();
            let found =
                services_of(self.vm.pid()).into_iter().find(|found| found.name == name && Some(found.pid) != not);
            found.map(|found| found.pid)
        })
    }

    pub fn finish(self) -> Stats {
        let outcome = self.vm.finish();
        assert!(outcome.status == 0 && outcome.stdout.ends_with("shut down\n"), "{outcome:?}");
        Stats(serde_json::from_slice(&fs::read(self.folder.path().join("stats.json")).unwrap()).unwrap())
    }
}

#[derive(Debug)]
pub struct Stats(Value);

impl Stats {
    #[track_caller]
    pub fn get(&self, path: &str) -> u64 {
        path.split('.').fold(&self.0, |value, key| &value[key]).as_u64().unwrap_or_else(|| panic!("{path}: {}", self.0))
    }
}
