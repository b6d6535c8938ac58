//! The heap at its limit, and objects that start out old.

use craton_heap::{Cause, HeapConfig};

use crate::machine::{MIB, Machine, config, element, read, write};

/// Prepends arrays to the list in root 0 until the heap is full. Returns their bytes.
fn fill(machine: &mut Machine, length: usize) -> usize {
    let mut bytes = 0;
    while let Some(array) = machine.try_new(machine.classes.objects, length) {
        machine.store(array, element(0), machine.roots.strong[0]);
        machine.roots.strong[0] = array.compressed();
        bytes += element(length);
    }
    bytes
}

pub fn a_full_heap_refuses_and_recovers() {
    let mut machine = Machine::new(HeapConfig { verify: false, ..config(32) });
    for length in [4, 250, 4500, 9000, 200_000] {
        let full_cycles = machine.heap.stats().full_cycles;
        let bytes = fill(&mut machine, length);
        assert!((30 * MIB..32 * MIB).contains(&bytes), "arrays of {length}: {bytes} bytes");
        assert!(machine.heap.stats().full_cycles - full_cycles < 8, "{:?}", machine.heap.stats());
        assert!(machine.try_new(machine.classes.pair, 0).is_some() || length < 200_000);
        assert_eq!(machine.heap.verify(&mut machine.roots), Ok(()));
        machine.roots.strong[0] = 0;
    }
    assert_eq!(machine.try_new(machine.classes.ints, i32::MAX as usize), None);
    assert!(machine.heap.usage().used < MIB as u64);
}

pub fn compaction_makes_room_around_pinned_objects() {
    let mut machine = Machine::new(config(32));
    let (objects, ints, mirror) = (machine.classes.objects, machine.classes.ints, machine.classes.mirror);
    machine.new_at(0, objects, 24_000);
    for index in 0..24_000 {
        let array = machine.try_new(ints, 250).unwrap();
        write(array, element(249), index as u32);
        machine.store(machine.root(0), element(index), array.compressed());
    }
    machine.collect(Cause::Explicit);
    let mirror = machine.new_at(1, mirror, 1);
    machine.roots.strong[2] = read(machine.root(0), element(12_000));
    let pinned = machine.root(2);
    assert!(machine.heap.pin(pinned));
    (0..24_000).filter(|index| index % 4 != 0).for_each(|index| machine.store(machine.root(0), element(index), 0));
    machine.store(mirror, 24, read(machine.root(0), element(23_996)));

    machine.new_at(3, ints, 5 * MIB);
    assert_eq!(machine.heap.stats().compactions, 1);
    assert_eq!([machine.root(1), machine.root(2)], [mirror, pinned]);
    assert_eq!(read(mirror, 24), read(machine.root(0), element(23_996)));
    for index in (0..24_000).step_by(4) {
        machine.roots.strong[4] = read(machine.root(0), element(index));
        assert_eq!(read(machine.root(4), element(249)), index as u32);
    }
}

pub fn large_objects_are_zeroed_and_reuse_memory() {
    let mut machine = Machine::new(config(64));
    for round in 0..300 {
        let length = 70_000 + round * 7919 % 700_000;
        let array = machine.new_at(round % 4, machine.classes.ints, length);
        for offset in
            (0..length).step_by(61).chain([length - 1]).map(element).collect::<std::collections::BTreeSet<_>>()
        {
            assert_eq!(read(array, offset), 0);
            write(array, offset, u32::MAX);
        }
        machine.poll();
    }
    let stats = machine.heap.stats();
    assert!(stats.old_allocated_bytes > 300 * MIB as u64 && stats.old_committed_bytes <= 64 * MIB as u64, "{stats:?}");
}

pub fn helpers_zero_very_large_objects() {
    let mut machine = Machine::new(HeapConfig { processors: 4, ..config(96) });
    for round in 0..6 {
        let length = (8 + round) * MIB + round;
        machine.roots.strong[0] = 0;
        let array = machine.new_at(0, machine.classes.ints, length);
        assert!((0..length).rev().step_by(1021).all(|index| read(array, element(index)) == 0));
        // SAFETY: the array has `length` elements.
        unsafe { array.at::<u32>(element(0)).write_bytes(0xff, length) };
    }
}

pub fn a_collection_reserves_room_for_its_requester() {
    let mut machine = Machine::new(config(16));
    let (heap, pair) = (machine.heap, machine.classes.pair);
    machine.collect(Cause::Allocation { bytes: 24 });
    let exhaust = move || while heap.allocate(&Default::default(), pair, 24, 0).is_some() {};
    std::thread::spawn(exhaust).join().unwrap();
    assert!(heap.allocate(&machine.roots.local, pair, 24, 0).is_some());
    assert_eq!(heap.allocate(&machine.roots.local, pair, 24, 0), None);
}
