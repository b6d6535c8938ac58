//! Which loops the compiler finds for a GPU, and that NVIDIA's assembler accepts their PTX. `gpu/` runs them.

use std::fs;
use std::process::Command;

use craton_tests::{Outcome, classes, craton, files_below, tests_folder};

#[test]
fn loops_get_their_verdicts_and_ptxas_assembles_each_kernel() {
    let (sources, dump) = (tests_folder().join("fixtures/kernels"), tempfile::tempdir().unwrap());
    let mut vm = craton();
    // Nothing is to be launched, even on a machine with a GPU.
    vm.env("CUDA_VISIBLE_DEVICES", "").env_remove("LD_LIBRARY_PATH");
    vm.args(["--gpu=always", "-Xcomp", "--verify-ir", "--print-gpu-decisions"]);
    vm.arg(format!("--dump-ptx={}", dump.path().display())).arg("-cp").arg(classes(&sources)).arg("Kernels");
    let Outcome { status, stderr, .. } = Outcome::of(&mut vm);
    assert!(status == 0 && !stderr.contains("craton: warning"), "{stderr}");

    let kernels = files_below(dump.path(), "ptx");
    let text = fs::read_to_string(sources.join("Kernels.java")).unwrap();
    let verdicts = text.lines().zip(1..).filter_map(|(line, number)| Some((line.split_once("{ // ")?.1, number)));
    for (verdict, number) in verdicts {
        let place = format!("(Kernels.java:{number}): ");
        let is_given = stderr.lines().any(|line| line.contains(&place) && line.contains(verdict));
        assert!(is_given, "line {number} lacks `{verdict}`\n{stderr}");
        let is_dumped = kernels.iter().any(|file| file.to_string_lossy().contains(&format!("-java-{number}-")));
        assert!(is_dumped || verdict != "eligible", "line {number} has no kernel");
    }

    assert!(!kernels.is_empty());
    for kernel in kernels {
        for target in ["sm_75", "sm_90"] {
            let mut ptxas = Command::new("ptxas");
            ptxas.args(["--warning-as-error", "--gpu-name", target, "--output-file"]).arg(dump.path().join("cubin"));
            let output = ptxas.arg(&kernel).output().expect("ptxas is on the PATH; see docs/gpu-kernels.md");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
