//! Checks and times Craton on the GPU of this machine. See `docs/gpu.md`.
//!
//! The arguments are a folder of classes and then the steps. `CRATON` and `CRATON_JDK` name the VM and the JDK.

mod faults;
mod figures;
mod machine;
mod overhead;
mod suite;

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use machine::Machine;

const DEFAULT_STEPS: [&str; 5] = ["check", "faults", "overhead", "20", "24"];
const CHECKED_POWER: u32 = 20;

fn main() -> Result<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    let machine = Machine::new(arguments.next().context("give the folder of the classes")?.into())?;
    let mut steps: Vec<String> = arguments.collect();
    if steps.is_empty() {
        steps = DEFAULT_STEPS.map(String::from).into();
    }
    let status = machine.status()?;
    let device = status.lines().find(|line| line.starts_with("device 0"));
    println!("{}", device.with_context(|| format!("there is no GPU: {status}"))?);

    let mut has_passed = true;
    for step in steps {
        has_passed &= match step.split_once('=') {
            None if step == "faults" => faults::run(&machine),
            None if step == "overhead" => overhead::print(&machine).map(|()| true)?,
            None if step == "check" => suite::check(&machine, CHECKED_POWER),
            None => figures::print(&machine, power(&step)?)?,
            Some(("check", size)) => suite::check(&machine, power(size)?),
            Some(_) => bail!("{step} is no step"),
        };
    }
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn power(text: &str) -> Result<u32> {
    let power = text
        .parse()
        .ok()
        .with_context(|| format!("a step is check, check=POWER, faults, overhead or POWER, not {text}"))?;
    ensure!((10..=28).contains(&power), "sizes go from 2^10 to 2^28, so 2^{power} is none");
    Ok(power)
}

/// Prints the outcome of one test, and tells whether it has passed.
fn report(name: &str, outcome: Result<()>) -> bool {
    println!("{name}: {}", outcome.as_ref().map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into()));
    outcome.is_ok()
}
