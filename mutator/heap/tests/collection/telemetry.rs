//! The statistics, for programs whose true figures are known.

use craton_heap::{Cause, HeapConfig};

use crate::machine::{MIB, Machine, config, element, read};

pub fn cards_roots_and_large_objects_are_counted() {
    let mut machine = Machine::new(config(64));
    let (objects, ints, pair) = (machine.classes.objects, machine.classes.ints, machine.classes.pair);
    let large = element(2 * MIB) as u64;
    machine.new_at(0, objects, 2 * MIB);
    machine.new_at(1, ints, 2 * MIB);
    let young = machine.new_at(2, pair, 0).compressed();
    // Three slots on one card, and one on another.
    [0, 1, 2, 5000].into_iter().for_each(|index| machine.store(machine.root(0), element(index), young));
    machine.collect_young();
    let stats = machine.heap.stats();
    assert_eq!([stats.dirty_cards, stats.remembered_length, stats.remembered_duplicates, stats.roots], [2, 2, 2, 3]);
    assert_eq!([stats.large_objects, stats.large_allocated_bytes, stats.large_used_bytes], [2, 2 * large, 2 * large]);
    assert_eq!([stats.young_used_bytes, stats.used_bytes], [24, 24 + stats.old_used_bytes]);
    assert_eq!([stats.minor_cycles, stats.minor_pauses.count, stats.major_cycles, stats.pool_blocks], [1, 1, 0, 0]);

    machine.roots.strong[0] = 0;
    machine.collect(Cause::Explicit);
    let stats = machine.heap.stats();
    assert_eq!([stats.large_objects, stats.large_reclaimed_bytes, stats.large_used_bytes], [1, large, large]);
    assert!(stats.old_reclaimed_bytes.abs_diff(large) < 256, "{stats:?}");
    assert_eq!([stats.pool_blocks, stats.pool_bytes, stats.old_free_runs], [4, 8 * MIB as u64, 2]);
    assert!(stats.old_largest_run_bytes.abs_diff(large) < 64, "{stats:?}");
    assert_eq!(stats.old_reusable_bytes + stats.old_used_bytes, 18 * MIB as u64);
    assert_eq!([stats.major_cycles, stats.full_cycles, stats.full_pauses.count, stats.tuning_adjustments], [1; 4]);
    assert!(stats.major_slices > 0 && stats.threshold_bytes > large && stats.max_pause_ms >= stats.full_pauses.p99_ms);
    assert_eq!([stats.work_requests, stats.mark_stack_length, stats.budget, stats.slice_objects], [0, 0, 0, 4096]);
}

pub fn the_work_of_a_concurrent_cycle_is_counted() {
    let mut machine = Machine::new(HeapConfig { verify: false, ..config(64) });
    let count = 400_000;
    machine.new_at(0, machine.classes.objects, count);
    for index in 0..count {
        let node = machine.try_new(machine.classes.pair, 0).unwrap();
        machine.store(machine.root(0), element(index), node.compressed());
    }
    machine.collect(Cause::Explicit);
    // Garbage keeps the marking behind what it might have to do, however fast the service is.
    machine.try_new(machine.classes.ints, 4 * MIB).unwrap();
    machine.collect(Cause::Metadata);
    let stats = machine.heap.stats();
    assert_eq!([stats.work_requests, stats.threshold_requests, stats.continuation_requests], [1, 1, 0]);

    // A log holds 1,024 references, and the first call makes it.
    (0..3000).for_each(|index| machine.store(machine.root(0), element(index), read(machine.root(0), element(index))));
    let stats = machine.heap.stats();
    assert_eq!([stats.barrier_slow_paths, stats.logged_references], [3, 2048]);
    assert!(stats.mark_barrier_traces <= 2048);

    // Without a pause the cycle cannot end, so this uses up its runway.
    while machine.heap.allocate(&machine.roots.local, machine.classes.ints, element(MIB / 4), MIB as u32 / 4).is_some()
    {
    }
    let stats = machine.heap.stats();
    assert!(stats.budget > 0 && stats.peak_budget >= stats.budget, "{stats:?}");
    while machine.heap.stats().major_cycles < 2 {
        std::thread::yield_now();
        machine.poll();
    }
    let stats = machine.heap.stats();
    assert!(stats.safepoint_rearms > 0 && stats.budget == 0, "{stats:?}");
    assert!(stats.major_slices > stats.background_slices + stats.assist_slices, "{stats:?}");
}
