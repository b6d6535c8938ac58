//! Compares the `gpu` suite, and the test kernels, with HotSpot.

use anyhow::{Result, ensure};

use crate::machine::{Machine, Printed};
use crate::report;

pub const TIMED: [&str; 5] = ["IntDivChain", "DoubleDivChain", "MultiplyAdd", "DotProduct", "RayTracer"];
const LAUNCHED: &str = ": launched";
const ABORTED: &str = "an iteration failed a check";
/// Each with a verdict that one of its loops must get.
const OTHERS: [(&str, &str); 11] = [
    ("EdgeCasts", LAUNCHED),
    ("EdgeShifts", LAUNCHED),
    ("EdgeSpecialFloats", LAUNCHED),
    ("EdgeDivisionOverflow", LAUNCHED),
    ("EdgeEmptyAndNull", LAUNCHED),
    ("EdgeDivideByZero", ABORTED),
    ("EdgeOutOfBounds", ABORTED),
    ("EdgeAliasing", "two names"),
    ("EdgeLoopCarried", "stays on the CPU"),
    ("EdgeOrderedSum", "has to keep its order"),
    ("Kernels", LAUNCHED),
];

/// The class and its arguments, for 2^`power` elements. At 2^24 the ray tracer draws an 8K frame.
pub fn program(class: &str, power: u32) -> Vec<String> {
    let sizes: Vec<u32> = match (class, power) {
        ("RayTracer", 24) => vec![7680, 4320],
        ("RayTracer", _) => vec![1 << power.div_ceil(2), 1 << (power / 2)],
        _ => vec![1 << power],
    };
    [class.into()].into_iter().chain(sizes.iter().map(u32::to_string)).collect()
}

pub fn check(machine: &Machine, power: u32) -> bool {
    let cases = TIMED.map(|class| (class, LAUNCHED)).into_iter().chain(OTHERS);
    cases.filter(|&(class, verdict)| !report(class, compare(machine, class, verdict, power))).count() == 0
}

fn compare(machine: &Machine, class: &str, verdict: &str, power: u32) -> Result<()> {
    let program = program(class, power);
    let expected = Printed::by(&mut machine.hotspot(&program))?;
    let Printed { stdout, stderr } = Printed::by(&mut machine.craton(&["-Xcomp", "--print-gpu-decisions"], &program))?;
    let difference = expected.stdout.lines().zip(stdout.lines()).find(|(wanted, got)| wanted != got);
    ensure!(stdout == expected.stdout, "the output is not HotSpot's: {difference:?}");
    let mut own = stderr.lines().filter(|line| line.starts_with(&format!("[gpu] {class}")) && !line.contains(".main("));
    ensure!(own.any(|line| line.contains(verdict)), "no loop has the verdict `{verdict}`\n{stderr}");
    ensure!(!stderr.contains("the driver refused") && !stderr.contains("the device faulted"), "{stderr}");
    Ok(())
}
