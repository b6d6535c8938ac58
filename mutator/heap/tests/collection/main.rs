//! The collector against a mock program, with the real service. A process has one heap, so each test gets its own.

mod damage;
mod limits;
mod machine;
mod model;
mod mutation;
mod references;

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

macro_rules! named {
    ($($function:path),* $(,)?) => { &[$((stringify!($function), $function)),*] };
}

const TESTS: &[(&str, fn())] = named![
    mutation::a_graph_survives_a_tight_heap,
    mutation::a_graph_survives_stress,
    mutation::a_graph_survives_parallel_copying,
    mutation::a_graph_survives_marking_by_the_service,
    mutation::a_graph_survives_faults_of_the_service,
    references::young_references_are_processed_by_strength,
    references::old_references_are_processed_by_strength,
    references::soft_references_last_until_the_last_resort,
    limits::a_full_heap_refuses_and_recovers,
    limits::compaction_makes_room_around_pinned_objects,
    limits::large_objects_are_zeroed_and_reuse_memory,
    limits::lasting_objects_are_pretenured_with_their_young_referents,
    limits::passing_the_threshold_in_old_buffers_takes_one_pause,
    limits::a_collection_reserves_room_for_its_requester,
    damage::the_verifier_finds_each_kind_of_damage,
];

fn main() -> ExitCode {
    if let Some(status) = craton_supervisor::run_if_spawned(|_, rendezvous| craton_collector::serve(rendezvous)) {
        return status;
    }
    let mut arguments = env::args();
    let role = arguments.next().unwrap();
    if let Some((_, test)) = TESTS.iter().find(|(name, _)| *name == role) {
        test();
        return ExitCode::SUCCESS;
    }
    let filter = arguments.find(|argument| !argument.starts_with('-')).unwrap_or_default();
    for (name, _) in TESTS.iter().filter(|(name, _)| name.contains(&filter)) {
        let status = Command::new(env::current_exe().unwrap()).arg0(name).status().unwrap();
        assert!(status.success(), "test {name} failed: {status}");
        println!("test {name} ... ok");
    }
    ExitCode::SUCCESS
}
