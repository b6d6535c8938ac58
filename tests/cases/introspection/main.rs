//! Agents, and the tools that look into a running VM: the JDK's own and those of others.

mod agents;
mod debian;
mod heap_dumps;
mod jcmd;

use std::path::PathBuf;

fn fixture(name: &str) -> PathBuf {
    craton_tests::tests_folder().join("fixtures").join(name)
}
