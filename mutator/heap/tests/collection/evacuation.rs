//! Fragmented memory is freed a window at a time.

use craton_heap::{Cause, HeapConfig};
use craton_layout::ObjRef;

use crate::machine::{MIB, Machine, config, element, read, write};

pub fn each_cycle_evacuates_a_bounded_part_of_a_sparse_heap() {
    // This goal allows for moving 1 MiB.
    let mut machine = Machine::new(HeapConfig { pause_goal_millis: Some(8), verify: false, ..config(128) });
    let (count, kept) = (320_000, 8);
    machine.new_at(0, machine.classes.objects, count);
    for index in 0..count {
        let array = machine.try_new(machine.classes.ints, 28).unwrap();
        write(array, element(27), index as u32);
        machine.store(machine.root(0), element(index), array.compressed());
    }
    machine.collect(Cause::Explicit);
    (0..count).filter(|index| index % kept != 0).for_each(|index| machine.store(machine.root(0), element(index), 0));
    let at = |machine: &Machine, index| ObjRef::from_compressed(read(machine.root(0), element(index))).unwrap();
    let pinned: Vec<_> = (0..count).step_by(8000).map(|index| (index, at(&machine, index))).collect();
    assert!(pinned.iter().all(|&(_, object)| machine.heap.pin(object)));

    let footprint = |machine: &mut Machine| {
        let before = machine.heap.stats().evacuated_bytes;
        machine.collect(Cause::Explicit);
        assert_eq!(machine.heap.verify(&mut machine.roots), Ok(()));
        let stats = machine.heap.stats();
        assert!(stats.evacuated_bytes - before <= MIB as u64 && stats.compactions == 0, "{stats:?}");
        (stats.old_used_bytes + stats.old_hole_bytes) as usize / MIB
    };
    let footprints: Vec<_> = (0..8).map(|_| footprint(&mut machine)).collect();
    assert!(footprints[0] >= 39 && footprints[1] >= 28 && footprints[7] <= 16, "{footprints:?}");
    assert!((0..count).step_by(kept).all(|index| read(at(&machine, index), element(27)) == index as u32));
    assert!(pinned.iter().all(|&(index, object)| at(&machine, index) == object));
}
