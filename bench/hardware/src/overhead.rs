//! What `--gpu` costs the loops that stay on the CPU.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::machine::{Machine, Printed};

const ROUNDS: usize = 5;
const BATCHES: u32 = 400;

pub fn print(machine: &Machine) -> Result<()> {
    let program = ["CheapLoops".into(), BATCHES.to_string()];
    let mut best = BTreeMap::<String, [f64; 2]>::new();
    for _ in 0..ROUNDS {
        for (side, options) in [&[][..], &["--gpu"]].into_iter().enumerate() {
            for line in Printed::by(&mut machine.craton_with(options, &program))?.stdout.lines() {
                let (name, nanos) = line.split_once(' ').context("a line is a name and a time")?;
                let time = &mut best.entry(name.into()).or_insert([f64::INFINITY; 2])[side];
                *time = time.min(nanos.parse()?);
            }
        }
    }
    for (name, [without, with]) in best {
        println!("{name}: {:+.1}% with --gpu", 100.0 * (with / without - 1.0));
    }
    Ok(())
}
