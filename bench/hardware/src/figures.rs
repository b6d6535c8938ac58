//! Times the five kernels, and sets each against what the machine allows.

use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use craton_broker::driver::{Block, Device, HostMemory, Stream};
use memmap2::MmapMut;

use crate::machine::{Machine, Printed};
use crate::report;
use crate::suite::{TIMED, program};

/// A call may take this many times the larger of its kernel time and its time on the bus, plus a copy of its output.
const SLACK: f64 = 1.5;
const EMPTY_LAUNCH_GOAL_MICROS: f64 = 32.0;
const EMPTY_LAUNCHES: u32 = 2000;
/// A smaller run could end before its loop is compiled.
const LEAST_HOT_POWER: u32 = 20;
const MAX_PROBE_BYTES: usize = 256 << 20;

/// In bytes for each millisecond.
#[derive(Clone, Copy)]
struct Rates {
    up: f64,
    down: f64,
    copy: f64,
}

fn best_rate(bytes: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..5).try_fold(0.0, |best: f64, _| {
        let start = Instant::now();
        work().map(|()| best.max(bytes as f64 / start.elapsed().as_secs_f64() / 1e3))
    })
}

fn measure_rates(bytes: usize) -> Result<Rates> {
    let (from, mut to) = (vec![1u8; bytes], vec![2u8; bytes]);
    let copy = best_rate(bytes, || {
        std::hint::black_box(&mut to).copy_from_slice(&from);
        Ok(())
    })?;
    Device::open().map_err(|reason| anyhow!(reason))?.enter()?;
    let (mut host, block, stream) =
        (HostMemory::new(MmapMut::map_anon(bytes)?.into()), Block::new(bytes)?, Stream::new()?);
    host.pin(0..bytes, false)?;
    // SAFETY: both memories have that size, and each copy is waited for.
    let up = best_rate(bytes, || Ok(unsafe { stream.upload(&host, 0..bytes, block.address) }.and(stream.finish())?))?;
    // SAFETY: as above.
    let down =
        best_rate(bytes, || Ok(unsafe { stream.download(&host, 0..bytes, block.address) }.and(stream.finish())?))?;
    Ok(Rates { up, down, copy })
}

fn time_empty_launch(machine: &Machine) -> Result<()> {
    let program = ["EmptyLaunch".into(), EMPTY_LAUNCHES.to_string()];
    let micros = Printed::by(&mut machine.craton(&["-Xcomp"], &program))?.figure("median_us")?;
    let launches = machine.kernel_of("EmptyLaunch")?.launches;
    ensure!(launches > 0.9 * f64::from(EMPTY_LAUNCHES), "only {launches} calls have launched");
    let verdict = if micros < EMPTY_LAUNCH_GOAL_MICROS { "within" } else { "OVER" };
    println!("empty launch: {micros:.1} us, {verdict} the goal of {EMPTY_LAUNCH_GOAL_MICROS} us");
    Ok(())
}

/// Tells whether all results are right and come from the device. A missed goal is only printed.
pub fn print(machine: &Machine, power: u32) -> Result<bool> {
    static EMPTY_LAUNCH: OnceLock<bool> = OnceLock::new();
    let mut has_passed = *EMPTY_LAUNCH
        .get_or_init(|| time_empty_launch(machine).map_or_else(|error| report("empty launch", Err(error)), |()| true));
    let rates = measure_rates(MAX_PROBE_BYTES.min(4 << power))?;
    let [up, down, copy] = [rates.up, rates.down, rates.copy].map(|rate| rate / 1e6);
    println!(
        "\n2^{power} elements, in ms; the bus moves {up:.1} GB/s up and {down:.1} GB/s down, a copy {copy:.1} GB/s"
    );
    let columns = ["HotSpot", "cold", "warm", "kernel", "bus", "copy", "goal", "speed-up"];
    println!("{:<15}{}", "", columns.map(|name| format!("{name:>11}")).concat());

    // Together, as each takes minutes at the largest size, on one processor.
    let references = std::thread::scope(|scope| {
        let runs = TIMED.map(|class| scope.spawn(move || Printed::by(&mut machine.hotspot(&program(class, power)))));
        runs.map(|run| run.join().expect("it does not panic"))
    });
    for (class, reference) in TIMED.into_iter().zip(references) {
        if let Err(error) = reference.and_then(|reference| print_row(machine, class, power, &reference, rates)) {
            has_passed = report(class, Err(error));
        }
    }
    Ok(has_passed)
}

fn print_row(machine: &Machine, class: &str, power: u32, reference: &Printed, rates: Rates) -> Result<()> {
    // The cold call then includes starting the broker and the driver, and compiling the kernel.
    machine.kill_broker();
    let options: &[&str] = if power < LEAST_HOT_POWER { &["-Xcomp"] } else { &[] };
    let run = Printed::by(&mut machine.craton(options, &program(class, power)))?;
    ensure!(run.stdout == reference.stdout, "{} is not HotSpot's {}", run.stdout, reference.stdout);
    let record = machine.kernel_of(class)?;
    ensure!(record.bytes_up + record.bytes_down >= f64::from(1u32 << power), "the device has run only an inner loop");
    let (hotspot, cold, warm) =
        (reference.figure("best_warm_ms")?, run.figure("cold_ms")?, run.figure("best_warm_ms")?);
    let kernel = record.micros.map_or(f64::NAN, |micros| micros / 1e3);
    let (bus, copy) = (record.bytes_up / rates.up + record.bytes_down / rates.down, record.bytes_down / rates.copy);
    let goal = SLACK * kernel.max(bus) + copy;
    let figures = [hotspot, cold, warm, kernel, bus, copy, goal].map(|figure| format!("{figure:>11.3}")).concat();
    println!("{class:<15}{figures}{:>10.1}x  {}", hotspot / warm, if warm <= goal { "within" } else { "OVER" });
    Ok(())
}
