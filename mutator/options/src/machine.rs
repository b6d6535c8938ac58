//! The memory and processors that this process may use.
//!
//! Invariant: a control group's limit is the smallest on the path from the process's group to the root. Hierarchies are
//! read at their standard mount points, which spares start-up the parsing of `/proc/self/mountinfo`.

use std::fs;
use std::path::{Path, PathBuf};

const CGROUP_ROOT: &str = "/sys/fs/cgroup";

pub fn physical_memory() -> u64 {
    let info = rustix::system::sysinfo();
    info.totalram * u64::from(info.mem_unit)
}

/// How many processors the scheduler may run this process on.
pub fn affinity_processors() -> u32 {
    rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count())
}

/// The control groups of a process, of either version.
pub struct ControlGroups {
    root: PathBuf,
    /// The text of `/proc/PID/cgroup`: lines of `id:controllers:path`.
    membership: String,
}

impl ControlGroups {
    pub fn of_this_process() -> Self {
        Self { root: CGROUP_ROOT.into(), membership: fs::read_to_string("/proc/self/cgroup").unwrap_or_default() }
    }

    /// In bytes. Version 1 spells "no limit" as a number beyond any physical memory.
    pub fn memory_limit(&self) -> Option<u64> {
        self.smallest(
            "memory",
            |group| read(group, "memory.limit_in_bytes")?.trim().parse().ok(),
            |group| read(group, "memory.max")?.trim().parse().ok(),
        )
    }

    /// The CPU quota in whole processors, rounded up.
    pub fn processor_limit(&self) -> Option<u64> {
        self.smallest(
            "cpu",
            |group| processors(&read(group, "cpu.cfs_quota_us")?, &read(group, "cpu.cfs_period_us")?),
            |group| read(group, "cpu.max")?.split_once(' ').and_then(|(quota, period)| processors(quota, period)),
        )
    }

    fn smallest(&self, controller: &str, version_1: LimitReader, version_2: LimitReader) -> Option<u64> {
        let (mount, path, limit) = match self.path_in(controller) {
            Some(path) => (self.root.join(controller), path, version_1),
            None => (self.root.clone(), self.path_in("")?, version_2),
        };
        // A container may see only the end of its path, mounted as the root; the missing folders state no limit.
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(|group| limit(&mount.join(group))).min()
    }

    /// The process's group in the hierarchy of `controller`; the one hierarchy of version 2 has an empty name.
    fn path_in(&self, controller: &str) -> Option<&str> {
        self.membership.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == controller).then_some(path)
        })
    }
}

type LimitReader = fn(&Path) -> Option<u64>;

fn read(group: &Path, file: &str) -> Option<String> {
    fs::read_to_string(group.join(file)).ok()
}

/// `None` for the quotas `max` and `-1`, which mean no limit.
fn processors(quota: &str, period: &str) -> Option<u64> {
    let period: u64 = period.trim().parse().ok().filter(|&period| period > 0)?;
    Some(quota.trim().parse::<u64>().ok()?.div_ceil(period).max(1))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::ControlGroups;

    fn limits(membership: &str, files: &[(&str, &str)]) -> (Option<u64>, Option<u64>) {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = root.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let groups = ControlGroups { root: root.path().into(), membership: membership.into() };
        (groups.memory_limit(), groups.processor_limit())
    }

    #[test]
    fn version_2_takes_the_smallest_limit_on_the_path() {
        let files = [
            ("a/memory.max", "1000\n"),
            ("a/b/memory.max", "max\n"),
            ("other/memory.max", "10\n"),
            ("a/cpu.max", "max 100000\n"),
            ("a/b/cpu.max", "150000 100000\n"),
        ];
        assert_eq!(limits("0::/a/b\n", &files), (Some(1000), Some(2)));
        assert_eq!(limits("0::/\n", &files), (None, None));
    }

    #[test]
    fn version_1_falls_back_to_the_mounted_root() {
        let files = [
            ("memory/memory.limit_in_bytes", "4096\n"),
            ("cpu/cpu.cfs_quota_us", "50000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
        ];
        let membership = "5:cpuset:/x\n4:memory:/docker/id\n3:cpu,cpuacct:/docker/id\n0::/\n";
        assert_eq!(limits(membership, &files), (Some(4096), Some(1)));
    }
}
