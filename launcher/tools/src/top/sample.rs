//! What a VM and its processes have done, up to one moment.

use craton_counters::Counters;
use procfs::process::Process;

use crate::vms::{PATIENCE, Services, Vm};

pub struct Sample {
    pub pid: i32,
    pub counters: Counters,
    /// The mutator, then its services.
    pub processes: Vec<Usage>,
}

pub struct Usage {
    pub pid: i32,
    pub name: String,
    pub threads: i64,
    pub processor_seconds: f64,
    /// The proportional set size, in which a shared page counts in part, so that the processes' figures add up.
    pub memory_bytes: u64,
}

impl Sample {
    /// `None` if the VM does not answer.
    pub fn take(vm: &Vm) -> anyhow::Result<Option<Sample>> {
        let Some(counters) = vm.page.ask(PATIENCE) else { return Ok(None) };
        let services = Services::find()?;
        let processes = [&vm.process].into_iter().chain(services.of(vm).map(|(process, _)| process));
        Ok(Some(Sample { pid: vm.process.pid, counters, processes: processes.filter_map(usage).collect() }))
    }
}

fn usage(process: &Process) -> Option<Usage> {
    let stat = process.stat().ok()?;
    let memory = process.smaps_rollup().ok()?.memory_map_rollup;
    Some(Usage {
        pid: stat.pid,
        threads: stat.num_threads,
        processor_seconds: (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64,
        memory_bytes: *memory.iter().next()?.extension.map.get("Pss")?,
        name: stat.comm,
    })
}
