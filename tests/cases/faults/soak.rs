//! One VM that meets a seeded mix of all faults. It takes minutes, so it runs only with `--ignored`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use craton_tests::faults::Victim;
use libtest_mimic::Trial;

use crate::{EARLY_STEPS, OUTSIDE_SIGNALS, gc, jit};

const SEED: u64 = 1;
/// It goes on until it has reached both.
const FAULTS: usize = 1000;
const LENGTH: Duration = Duration::from_secs(600);
/// Room for the variation of the 96 MiB heap.
const MAX_GROWTH_KIB: u64 = 24 << 10;
/// Those of a handshake and a supervisor that are under way.
const MAX_PASSING_DESCRIPTORS: u64 = 24;

pub fn trial() -> Trial {
    crate::trial("soak".into(), soak).with_ignored_flag(true)
}

fn random(round: usize, choice: u8) -> usize {
    let mut hasher = DefaultHasher::new();
    (SEED, round, choice).hash(&mut hasher);
    hasher.finish() as usize
}

/// The open descriptors, and the resident KiB.
fn footprint(victim: &Victim) -> (u64, u64) {
    let pid = victim.worker.vm.pid();
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok());
    (fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as u64, resident.unwrap())
}

fn soak() {
    let of = |process, faults: &'static [crate::Fault]| {
        let later = faults.iter().filter(|fault| !EARLY_STEPS.contains(&fault.0));
        later.map(move |(step, action, _)| format!("{process} {step} {action}"))
    };
    let faults: Vec<_> = of("craton-jit", jit::FAULTS).chain(of("craton-gc", gc::FAULTS)).collect();
    let mut victim = Victim::healthy();
    let mut settled = footprint(&victim);
    let (start, mut round) = (Instant::now(), 0);
    while round < FAULTS || start.elapsed() < LENGTH {
        if random(round, 0).is_multiple_of(4) {
            let process = ["craton-jit", "craton-gc", "craton-super"][random(round, 1) % 3];
            victim.signal(process, OUTSIDE_SIGNALS[random(round, 2) % OUTSIDE_SIGNALS.len()].1);
        } else {
            victim.strike(&faults[random(round, 1) % faults.len()]);
        }
        if round == FAULTS / 10 {
            settled = footprint(&victim);
        }
        round += 1;
    }
    victim.await_recovery();
    let last = footprint(&victim);
    println!("descriptors and resident KiB: {settled:?} after {} faults, {last:?} after {round}", FAULTS / 10);
    assert!(last.0 <= settled.0 + MAX_PASSING_DESCRIPTORS && last.1 <= settled.1 + MAX_GROWTH_KIB);
    println!("{:?}", victim.finish());
}
