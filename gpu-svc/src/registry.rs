//! What the broker's threads share: the module cache, and who is connected and doing what.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;

use crate::driver::{Error, Function};

#[derive(Default)]
pub struct Registry {
    clients: Mutex<Vec<Weak<Client>>>,
    /// By their PTX.
    modules: Mutex<HashMap<String, Arc<Module>>>,
}

/// One connection; it is registered until it is dropped.
pub struct Client {
    pub pid: i32,
    pub usage: Mutex<Usage>,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub launches: u64,
    pub device_bytes: usize,
    pub staging_bytes: usize,
    /// When the launch that is under way counts as stuck.
    pub deadline: Option<Instant>,
}

pub struct Module {
    source: String,
    function: Mutex<Option<Function>>,
    pub launches: AtomicU64,
}

impl Registry {
    pub fn add_client(&self, pid: i32) -> Arc<Client> {
        let client = Arc::new(Client { pid, usage: Mutex::default() });
        self.clients.lock().push(Arc::downgrade(&client));
        client
    }

    fn usages(&self) -> Vec<(i32, Usage)> {
        let mut clients = self.clients.lock();
        clients.retain(|client| client.strong_count() > 0);
        clients.iter().filter_map(Weak::upgrade).map(|client| (client.pid, *client.usage.lock())).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.usages().is_empty()
    }

    pub fn launches_under_way(&self) -> usize {
        self.usages().iter().filter(|(_, usage)| usage.deadline.is_some()).count()
    }

    pub fn has_overdue_launch(&self) -> bool {
        self.usages().iter().any(|(_, usage)| usage.deadline.is_some_and(|deadline| deadline < Instant::now()))
    }

    /// Only those who want the same module wait while the driver compiles it.
    pub fn load(&self, ptx: &str, source: String) -> Result<(Arc<Module>, Function), Error> {
        let unloaded = || Arc::new(Module { source, function: Mutex::default(), launches: AtomicU64::new(0) });
        let module = Arc::clone(self.modules.lock().entry(ptx.into()).or_insert_with(unloaded));
        let mut loaded = module.function.lock();
        let function = loaded.map_or_else(|| Function::load(ptx), Ok)?;
        *loaded = Some(function);
        drop(loaded);
        Ok((module, function))
    }

    /// A line for each VM and each kernel.
    pub fn describe(&self) -> String {
        let mut machines = BTreeMap::<i32, Usage>::new();
        for (pid, usage) in self.usages().into_iter().filter(|(_, usage)| usage.staging_bytes > 0) {
            let sum = machines.entry(pid).or_default();
            sum.launches += usage.launches;
            sum.device_bytes += usage.device_bytes;
            sum.staging_bytes += usage.staging_bytes;
        }
        let mut text = String::new();
        for (pid, Usage { launches, device_bytes, staging_bytes, .. }) in machines {
            let (device, staging) = (device_bytes >> 10, staging_bytes >> 10);
            let _ = writeln!(text, "vm {pid}: {launches} launches, {device} KiB on the device, {staging} KiB staged");
        }
        let describe = |it: &Arc<Module>| format!("kernel {}: {} launches\n", it.source, it.launches.load(Relaxed));
        let mut kernels: Vec<_> = self.modules.lock().values().map(describe).collect();
        kernels.sort();
        text + &kernels.concat()
    }
}
