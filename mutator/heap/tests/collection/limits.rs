//! The heap at its limit, and objects that start out old.

use craton_heap::{Cause, HeapConfig};
use craton_layout::ObjRef;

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

pub fn lasting_objects_are_pretenured_with_their_young_referents() {
    let mut machine = Machine::new(HeapConfig { nursery_bytes: Some(2 * MIB as u64), ..config(64) });
    let (pair, ints) = (machine.classes.pair, machine.classes.ints);
    let count = 1_000_000;
    for index in 0..count {
        // Too large for a buffer, so always young.
        let is_tagged = index % 20_000 == 0;
        let tag = is_tagged.then(|| write(machine.new_at(1, ints, 10_000), element(0), index));
        let node = machine.try_new(pair, 0).unwrap();
        // As generated code does for a new object, these stores leave out the barriers.
        write(node, 8, machine.roots.strong[0]);
        write(node, 20, tag.map_or(0, |()| std::mem::take(&mut machine.roots.strong[1])));
        machine.roots.strong[0] = node.compressed();
    }
    machine.collect(Cause::Explicit);
    let nodes = std::iter::successors(Some(machine.root(0)), |&node| ObjRef::from_compressed(read(node, 8)));
    let tags = nodes.filter_map(|node| ObjRef::from_compressed(read(node, 20))).map(|tag| read(tag, element(0)));
    assert!(tags.eq((0..count).step_by(20_000).rev()));

    let stats = machine.heap.stats();
    let allocated = u64::from(count) * 24 + 50 * 40_016;
    assert!(stats.pretenured_bytes > allocated / 4, "{stats:?}");
    for bytes in [stats.promoted_bytes + stats.pretenured_bytes, stats.old_allocated_bytes, stats.old_used_bytes] {
        assert!((allocated..allocated + MIB as u64).contains(&bytes), "{bytes} of {stats:?}");
    }
    assert_eq!(stats.young_allocated_bytes, stats.promoted_bytes + stats.young_reclaimed_bytes);
}

pub fn passing_the_threshold_in_old_buffers_takes_one_pause() {
    let mut machine = Machine::new(HeapConfig { nursery_bytes: Some(2 * MIB as u64), verify: false, ..config(256) });
    for round in 0..12 {
        for index in 0..1_500_000 {
            let node = machine.try_new(machine.classes.pair, 0).unwrap();
            // A list that lasts starts the pretenuring, which then goes on through garbage.
            if index < 500_000 + 10_000 * round {
                write(node, 8, std::mem::replace(&mut machine.roots.strong[0], node.compressed()));
            }
        }
        machine.roots.strong[0] = 0;
    }
    let stats = machine.heap.stats();
    let edens = (stats.young_allocated_bytes / MIB as u64) * 2 / 3;
    assert!(stats.pretenured_bytes > 100 * MIB as u64 && stats.minor_cycles < edens + 50, "{stats:?}");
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
