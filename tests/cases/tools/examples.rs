//! The scripts in `examples/`.

use std::process::Command;

use craton_tests::{Outcome, jdk_tool, repository, stand_in_cuda, with_craton};
use tempfile::TempDir;

fn example(name: &str) -> Command {
    with_craton(&repository().join("examples").join(name))
}

#[test]
fn a_program_survives_the_crash_of_its_compiler() {
    let output = Outcome::of(&mut example("compiler-crash")).assert_success();
    let compiler = output.lines().find(|line| line.starts_with("craton-jit "));
    assert!(compiler.is_some_and(|line| line.ends_with(" 1")), "{output}");
    assert!(output.ends_with("Every round gave the same result.\n"), "{output}");
}

#[test]
fn two_vms_share_a_broker() {
    let driver = TempDir::new().unwrap();
    std::os::unix::fs::symlink(stand_in_cuda(), driver.path().join("libcuda.so")).unwrap();
    let digest = Outcome::of(jdk_tool("java").arg(repository().join("examples/Waves.java")).arg("2000"));
    let output = Outcome::of(example("shared-gpu").arg("2000").env("LD_LIBRARY_PATH", driver.path())).assert_success();
    assert!(output.starts_with(&digest.assert_success().repeat(2)), "{output}");
    assert!(output.contains("Waves.iterate"), "{output}");
}
