//! Loops that run through the real broker, on the stand-in driver of `tests/libcuda`.

mod machine;
mod random_loops;

use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::process::Command;

use craton_tests::{Outcome, craton, eventually, jdk_tool, process};
use machine::{ANSWERS, Ending, FORCED, MIX, Machine, Vm, fixture};

#[test]
fn kernels_of_every_kind_give_the_results_of_hotspot() {
    let expected = Outcome::of(jdk_tool("java").arg("-cp").arg(fixture("kernels")).arg("Kernels")).assert_success();
    let machine = Machine::new();
    let ending = machine.start(&FORCED, &fixture("kernels"), "Kernels").finish();
    assert_eq!(ending.outcome.stdout, expected);
    let status = machine.status();
    for method in
        ["ints", "longs", "doubles", "casts", "product", "multiply", "blur", "runningSums", "sumOfRows", "nans"]
    {
        let mut lines = status.lines().filter(|line| line.contains(&format!("Kernels.{method}(")));
        assert!(lines.any(|line| !line.ends_with(": 0 launches")), "{method}\n{status}");
    }
}

#[test]
fn a_launch_commits_whole_or_leaves_the_loop_to_the_cpu() {
    let machine = Machine::new();
    let mut vm = machine.rounds();
    for command in ["smooth 5000", "divide 5000", "squares 5000"] {
        vm.repeat_until(command, &["launched"]);
    }
    vm.repeat_until("divide-by-zero 5000", &["failed a check"]);
    vm.repeat_until("smooth-in-place 5000", &["two names"]);
    for command in ["mix 0", "mix 1", "mix-in-place 5000", "threads 5000"] {
        vm.check(command);
    }
    let Ending { launches, fallbacks, .. } = vm.finish();
    assert!(launches >= 9 && fallbacks >= 2, "{launches} {fallbacks}");
}

#[test]
fn arrays_larger_than_the_device_pass_through_it_in_chunks() {
    let machine = Machine::new();
    let mut vm = machine.rounds();
    for command in ["squares 2200000", "halve 600000", "smooth 1500000"] {
        vm.repeat_until(command, &["launched"]);
    }
    let status = machine.status();
    assert!(status.contains(" us in kernels"), "{status}");
    assert!(!vm.finish().outcome.stderr.contains("refused"));
}

#[test]
fn a_large_input_is_read_from_the_heap_whether_or_not_it_can_be_pinned() {
    for fault in ["", "no-pinning"] {
        let machine = Machine::with_fault(fault);
        let mut vm = machine.rounds();
        vm.repeat_until("squares 2200000", &["launched"]);
        vm.check("collect 0");
        vm.check("squares 2200000");
        let status = machine.status();
        assert!(status.contains(" 1024 KiB staged"), "{status}");
        assert_eq!(vm.finish().fallbacks, 0);
    }
}

#[test]
fn a_waiting_thread_holds_nothing_up_and_commits_nothing_once_its_code_is_invalid() {
    let (machine, command) = (Machine::new(), "amplify 5000");
    let mut vm = machine.rounds();
    vm.repeat_until(command, &["launched"]);
    let mut vm = machine.during_launch(vm, command, |mut vm| {
        ["collect 0", "load-subclass 0"].into_iter().for_each(|command| vm.check(command));
        vm
    });
    assert_eq!(vm.running.ask("join"), ANSWERS[command]);
    let stderr = vm.finish().outcome.stderr;
    assert!(stderr.contains("invalidated meanwhile"), "{stderr}");
}

#[test]
fn a_vm_that_dies_during_its_launch_leaves_nothing_behind() {
    let machine = Machine::new();
    let (victim, mut other) = (machine.rounds(), machine.rounds());
    let (broker, line) = (machine.broker(), format!("vm {}: ", victim.running.pid()));
    machine.during_launch(victim, MIX, drop);
    other.check(MIX);
    eventually("the end of its session", || (!machine.status().contains(&line)).then_some(()));
    assert_eq!((machine.broker(), other.finish().fallbacks), (broker, 0));
    eventually("the reaper", || machine.status().contains("memory: 0 KiB idle").then_some(()));
}

#[test]
fn the_cost_model_leaves_a_cheap_loop_on_the_cpu_and_a_slow_device_alone() {
    let machine = Machine::new();
    let mut vm = machine.start(&["--gpu", "--print-gpu-decisions"], &fixture("gpu"), "Rounds");
    (0..5).for_each(|_| vm.check("mix 700001"));
    assert_eq!(machine.broker(), None);
    vm.repeat_until("churn 20000", &["launched"]);
    // Interpreting PTX is tens of times slower than the CPU's loop.
    vm.repeat_until("churn 20000", &["would not pay"]);
    assert_eq!(vm.finish().fallbacks, 0);
}

#[test]
fn four_vms_share_a_broker_and_outlive_it_and_each_other() {
    let machine = Machine::new();
    let mut vms: Vec<Vm> = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| machine.rounds())).map(|thread| thread.join().unwrap()).into()
    });
    let (first, status) = (machine.broker().unwrap(), machine.status());
    assert_eq!(process(first).unwrap().name, "craton-gpu");
    assert!(vms.iter().all(|vm| status.contains(&format!("vm {}: ", vm.running.pid()))), "{status}");
    assert!(status.contains("device 0: Stand-in, 8 MiB\n") && status.contains("kernel Rounds.mix("), "{status}");

    drop(vms.pop());
    vms.iter_mut().for_each(|vm| vm.check(MIX));
    assert_eq!(machine.broker(), Some(first));
    machine.kill_broker();
    vms.iter_mut().for_each(|vm| vm.check(MIX));
    assert_ne!(machine.broker().unwrap(), first);
    vms.into_iter().map(Vm::finish).for_each(|ending| assert!(ending.launches >= 3 && ending.fallbacks == 0));
}

#[test]
fn a_kernel_that_faults_is_banned_and_others_get_a_new_broker() {
    let machine = Machine::with_fault("illegal-address");
    let mut vm = machine.rounds();
    vm.repeat_until(MIX, &["banned"]);
    vm.repeat_until("squares 5000", &["launched"]);
    assert!(vm.finish().outcome.stderr.contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

#[test]
fn a_ban_passes_to_the_next_broker_and_protects_other_vms() {
    let machine = Machine::with_fault("illegal-address");
    machine.rounds().repeat_until(MIX, &["banned"]);
    let status = eventually("the successor", || Some(machine.status()).filter(|it| it.contains(": banned")));
    assert!(status.contains("kernel Rounds.mix("), "{status}");
    let (successor, mut vm) = (machine.broker(), machine.rounds());
    (0..3).for_each(|_| vm.check(MIX));
    let stderr = vm.finish().outcome.stderr;
    assert!(stderr.contains("banned") && machine.broker() == successor, "{stderr}");
}

#[test]
fn a_broker_that_dies_during_a_launch_is_replaced() {
    let machine = Machine::with_fault("die");
    let mut vm = machine.rounds();
    vm.repeat_until(MIX, &["the broker was lost"]);
    vm.repeat_until(MIX, &["launched"]);
}

#[test]
fn a_stuck_launch_is_given_up_and_ends_the_broker() {
    let machine = Machine::with_fault("hang");
    let mut vm = machine.rounds();
    let broker = machine.broker().unwrap();
    vm.repeat_until(MIX, &["did not answer in time", "the broker was lost"]);
    eventually("the broker's end", || process(broker).is_none().then_some(()));
    vm.repeat_until("squares 5000", &["launched"]);
}

#[test]
fn a_full_device_costs_the_launch_and_unpinned_staging_does_not() {
    for (fault, launches) in [("no-memory", false), ("no-pinning", true)] {
        let machine = Machine::with_fault(fault);
        let ending = machine.rounds().finish();
        assert_eq!((ending.launches > 0, ending.fallbacks > 0), (launches, !launches), "{fault}");
    }
}

#[test]
fn without_a_device_there_is_one_line_and_the_cpu() {
    let machine = Machine::with_fault("no-device");
    let mut vm = machine.start(&FORCED, &fixture("gpu"), "Rounds");
    (0..5).for_each(|_| [MIX, "squares 5000"].into_iter().for_each(|command| vm.check(command)));
    let line = "Craton VM warning: --gpu runs loops on the CPU, since the NVIDIA driver reports CUDA_ERROR_NO_DEVICE\n";
    assert_eq!(vm.finish().outcome.stderr, line);
}

#[test]
fn without_a_driver_there_is_one_line_and_the_cpu() {
    let status = Outcome::of(Command::new(craton().get_program()).args(["gpu", "status"])).assert_success();
    let outcome = Outcome::of(craton().args(["--gpu", "-cp"]).arg(fixture("gpu")).arg("Rounds"));
    let line = "Craton VM warning: --gpu runs loops on the CPU, since no NVIDIA driver is installed\n";
    assert_eq!(outcome.stderr, if status.contains("no NVIDIA driver") { line } else { "" });
    outcome.assert_success();
}

#[test]
fn garbage_from_a_client_closes_only_its_connection() {
    let machine = Machine::new();
    let mut vm = machine.rounds();
    let broker = machine.broker().unwrap();
    let status = machine.status();
    let name = status.lines().find_map(|line| line.strip_prefix("socket @")).unwrap();

    // Too long, no request, staging without a file, and a launch of no kernel.
    for garbage in [&b"\xff\xff\xff\xff"[..], b"\x01\0\0\0\x63", b"\x01\0\0\0\x01", b"\x07\0\0\0\x03\0\x01\0\0\0\0"] {
        let mut client = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        client.write_all(garbage).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0, "{garbage:?}");
    }
    vm.check(MIX);
    assert_eq!((machine.broker(), vm.finish().fallbacks), (Some(broker), 0));
}
