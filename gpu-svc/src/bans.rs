//! The kernels that have brought a broker down. They pass from it to its successor on the command line.

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Once;

use craton_gpu_protocol::{BROKER_NAME, Digest};

use crate::registry::Module;

/// The source of each kernel.
pub struct Bans(HashMap<Digest, String>);

impl Bans {
    pub fn inherited() -> Self {
        let parse = |argument: std::ffi::OsString| {
            let (digest, source) = argument.to_str()?.split_once(' ')?;
            Some((Digest(digest.parse().ok()?), source.into()))
        };
        Self(std::env::args_os().skip(1).filter_map(parse).collect())
    }

    pub fn contains(&self, digest: Digest) -> bool {
        self.0.contains_key(&digest)
    }

    pub fn describe(&self) -> String {
        self.0.values().map(|source| format!("kernel {source}: banned\n")).collect()
    }

    /// Starts the next broker, which inherits the listener. The caller then ends this one. If that fails, the next
    /// launch starts a broker without bans.
    pub fn hand_over(&self, culprit: Option<&Module>) {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            let all = self.0.iter().chain(culprit.map(|module| (&module.digest, &module.source)));
            let arguments = all.map(|(digest, source)| format!("{} {source}", digest.0));
            // The child ends as soon as it has forked.
            let _ = Command::new("/proc/self/exe").arg0(BROKER_NAME).args(arguments).status();
        });
    }
}
