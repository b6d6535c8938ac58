//! Faults of `craton-super`, a VM that gets no service at all, and what an exit leaves behind.

use craton_tests::faults::Victim;
use craton_tests::{eventually, process, services_of};
use libtest_mimic::Trial;
use rustix::process::{Pid, Signal, kill_process};

use crate::{Fault, trial};

const FAULTS: &[Fault] = &[
    ("start", "kill", Some("killed")),
    ("start", "stop", None),
    ("start", "loop", Some("hung")),
    ("spawn", "kill", Some("killed")),
    ("spawn", "segv", Some("killed")),
    ("request", "kill", Some("killed")),
    ("request", "stop", Some("stopped")),
    ("request", "loop", Some("hung")),
    ("request", "grow", Some("killed")),
    ("request", "write-heap", Some("killed")),
    ("offer", "kill", Some("killed")),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials("supervisor", "craton-super", FAULTS);
    trials.push(trial("supervisor::no_service_at_all".into(), no_service_at_all));
    trials.push(trial("supervisor::stopped_processes_end_with_the_vm".into(), stopped_processes_end_with_the_vm));
    trials
        .push(trial("supervisor::a_loop_is_noticed_with_no_link_wanted".into(), a_loop_is_noticed_with_no_link_wanted));
    trials
}

fn a_loop_is_noticed_with_no_link_wanted() {
    let mut victim = Victim::healthy();
    let supervisor = victim.worker.service("craton-super", None);
    victim.set('1', "craton-super wait loop");
    // This only wakes it.
    kill_process(supervisor, Signal::CHILD).unwrap();
    eventually("its end", || process(supervisor).is_none().then_some(()));
    victim.assert_survives("supervisor", Some("hung"));
}

fn no_service_at_all() {
    let mut victim = Victim::start('*', "craton-super start exit");
    eventually("a warning", || {
        victim.worker.work();
        victim.complaints().pop()
    });
    (0..6).for_each(|_| victim.worker.work());
    assert!(!victim.worker.vm.stderr().contains(" bytes at "));

    victim.set('0', "");
    victim.await_recovery();
    let complaints = victim.complaints();
    assert!(matches!(&complaints[..], [line] if line.starts_with("craton: warning: ")), "{complaints:?}");
    assert!(victim.finish().get("gc.major_cycles") > 0);
}

fn stopped_processes_end_with_the_vm() {
    let mut victim = Victim::healthy();
    let supervisor = victim.worker.service("craton-super", None);
    let services = services_of(victim.worker.vm.pid());
    kill_process(supervisor, Signal::STOP).unwrap();
    // One that has been replaced meanwhile is gone already.
    services.iter().for_each(|service| _ = kill_process(service.pid, Signal::STOP));
    kill_process(Pid::from_raw(victim.worker.vm.pid().cast_signed()).unwrap(), Signal::KILL).unwrap();
    eventually("the services to end", || services.iter().all(|service| process(service.pid).is_none()).then_some(()));
}
