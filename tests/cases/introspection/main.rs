//! Agents, and the tools that look into a running VM: the JDK's own and those of others.

mod agents;
mod debian;
mod heap_dumps;
mod jcmd;
mod jps;

use std::path::PathBuf;
use std::process::Command;

use craton_tests::{Running, classes};

fn fixture(name: &str) -> PathBuf {
    craton_tests::tests_folder().join("fixtures").join(name)
}

fn start(mut vm: Command, options: &[&str], main_class: &str) -> Running {
    let mut vm = Running::start(vm.args(options).arg("-cp").arg(classes(&fixture("dump"))).arg(main_class));
    assert_eq!(vm.ask("ready"), "ready");
    vm
}
