//! The hardware command passes on the stand-in driver, so what fails on a GPU is not the command itself.

use std::path::Path;
use std::process::Command;

use craton_tests::{Outcome, Running, craton, stand_in_cuda};

#[test]
fn the_bundle_is_small_and_every_step_of_it_passes() {
    let (folder, vm) = (tempfile::tempdir().unwrap(), craton());
    let (here, archive) = (folder.path(), folder.path().join("bundle.tar.gz"));
    let mut bundle = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../gpu"));
    bundle.env("CRATON", vm.get_program()).env("CRATON_GPU_BENCH", env!("CARGO_BIN_EXE_craton-gpu-bench"));
    Outcome::of(bundle.arg("bundle").arg(&archive)).assert_success();
    assert!(archive.metadata().unwrap().len() < 64_000_000);
    Outcome::of(Command::new("tar").arg("xf").arg(archive).current_dir(here)).assert_success();

    std::os::unix::fs::symlink(stand_in_cuda(), here.join("libcuda.so")).unwrap();
    let start = |step| Running::start(Command::new(here.join("craton-gpu/gpu")).env("LD_LIBRARY_PATH", here).arg(step));
    let printed = ["check=10", "faults", "10"].map(start).map(|step| step.finish().assert_success()).concat();
    assert_eq!(printed.matches(": ok\n").count(), 23, "{printed}");
    assert!(printed.contains("empty launch: ") && printed.contains("\nRayTracer  "), "{printed}");
}
