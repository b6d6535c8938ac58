//! Tools that find VMs without a pid: on HotSpot looking for Craton, and on Craton looking for both.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use craton_tests::{Outcome, Running, craton, eventually, jdk_tool};
use rustix::process::{Pid, Signal, kill_process};

use crate::start;

fn jps_on_craton() -> Command {
    let mut jps = craton();
    jps.args(["-m", "jdk.jcmd/sun.tools.jps.Jps"]);
    jps
}

/// The rest of the line about `pid`.
fn listed(lister: &mut Command, pid: impl ToString) -> Option<String> {
    let prefix = pid.to_string() + " ";
    Outcome::of(lister).assert_success().lines().find_map(|line| Some(line.strip_prefix(&prefix)?.to_owned()))
}

/// From the VM's mappings, so as not to depend on the user's name.
fn file_of(vm: &Running) -> Option<PathBuf> {
    let maps = fs::read_to_string(format!("/proc/{}/maps", vm.pid())).unwrap();
    maps.split_whitespace().find(|word| word.starts_with("/tmp/hsperfdata_")).map(PathBuf::from)
}

#[test]
fn jps_on_either_vm_lists_either_vm() {
    for java in [craton(), jdk_tool("java")] {
        let vm = start(java, &["-Xmx48m", "-Dkey=two words"], "Hoarder");
        let file = eventually("the file", || file_of(&vm));
        for mut jps in [jdk_tool("jps"), jps_on_craton()] {
            assert_eq!(listed(jps.arg("-v"), vm.pid()).as_deref(), Some("Hoarder -Xmx48m -Dkey=two words"));
        }
        assert_eq!(listed(jdk_tool("jcmd").arg("-l"), vm.pid()).as_deref(), Some("Hoarder"));
        vm.finish().assert_success();
        assert!(!file.exists());
    }
}

#[test]
fn hotspots_flags_hide_a_vm() {
    for flag in ["-XX:-UsePerfData", "-XX:+PerfDisableSharedMem"] {
        let vm = start(craton(), &[flag], "Hoarder");
        assert_eq!(listed(&mut jdk_tool("jps"), vm.pid()), None);
        vm.finish().assert_success();
    }
    let vm = start(craton(), &["-XX:+DisableAttachMechanism"], "Hoarder");
    assert_eq!(listed(&mut jdk_tool("jps"), vm.pid()).as_deref(), Some("Hoarder"));
    assert_eq!(listed(jdk_tool("jcmd").arg("-l"), vm.pid()), None);
    vm.finish().assert_success();
}

#[test]
fn the_next_vm_removes_the_file_of_a_killed_one() {
    let vm = start(craton(), &[], "Hoarder");
    let file = eventually("the file", || file_of(&vm));
    kill_process(Pid::from_raw(vm.pid() as i32).unwrap(), Signal::KILL).unwrap();
    vm.wait();
    let next = start(craton(), &[], "Hoarder");
    eventually("the removal", || (!file.exists()).then_some(()));
    next.finish().assert_success();
}
