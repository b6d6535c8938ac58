//! Pretenuring by allocation site.

use craton_abi::allocation_site::Buffer;
use craton_heap::{Cause, HeapConfig, is_young};
use craton_layout::ObjRef;

use crate::machine::{MIB, Machine, buffer_of_site, config, element, read, write};

fn machine(max_mib: usize, verify: bool) -> Machine {
    Machine::new(HeapConfig { nursery_bytes: Some(2 * MIB as u64), verify, ..config(max_mib) })
}

pub fn only_the_lasting_site_is_pretenured_with_its_young_referents() {
    let mut machine = machine(64, true);
    let (pair, ints) = (machine.classes.pair, machine.classes.ints);
    let count = 500_000;
    for index in 0..count {
        assert!(is_young(machine.new_at_site(1, ints, 4)));
        let is_tagged = index % 20_000 == 0;
        let tag = is_tagged.then(|| write(machine.new_at(1, ints, 10), element(0), index));
        let node = machine.new_at_site(0, pair, 0);
        // As generated code does for a new object, these stores leave out the barriers.
        write(node, 8, machine.roots.strong[0]);
        write(node, 20, tag.map_or(0, |()| std::mem::take(&mut machine.roots.strong[1])));
        machine.roots.strong[0] = node.compressed();
    }
    machine.collect(Cause::Explicit);
    let nodes = std::iter::successors(Some(machine.root(0)), |&node| ObjRef::from_compressed(read(node, 8)));
    let tags = nodes.filter_map(|node| ObjRef::from_compressed(read(node, 20))).map(|tag| read(tag, element(0)));
    assert!(tags.eq((0..count).step_by(20_000).rev()));

    assert_eq!([0, 1].map(buffer_of_site), [Buffer::Lasting, Buffer::Ordinary]);
    let (stats, lasting) = (machine.heap.stats(), u64::from(count) * 24 + 25 * 56);
    assert_eq!(machine.roots.local.allocated_bytes(), lasting + u64::from(count) * 32);
    assert!(stats.pretenured_sites == 1 && stats.pretenured_bytes > lasting / 2, "{stats:?}");
    for bytes in [stats.promoted_bytes + stats.pretenured_bytes, stats.old_allocated_bytes, stats.old_used_bytes] {
        assert!(bytes.abs_diff(lasting) < MIB as u64 / 2, "{bytes} of {stats:?}");
    }
    assert_eq!(stats.young_allocated_bytes, stats.promoted_bytes + stats.young_reclaimed_bytes);
}

pub fn a_site_follows_the_phases_of_the_program() {
    let mut machine = machine(256, false);
    for _ in 0..3 {
        for (count, is_kept, buffer) in [(500_000, true, Buffer::Lasting), (2_500_000, false, Buffer::Ordinary)] {
            for _ in 0..count {
                let node = machine.new_at_site(0, machine.classes.pair, 0);
                if is_kept {
                    write(node, 8, std::mem::replace(&mut machine.roots.strong[0], node.compressed()));
                }
            }
            assert_eq!(buffer_of_site(0), buffer);
        }
        machine.roots.strong[0] = 0;
    }
    // Passing the threshold in old buffers takes one pause, not one for each buffer.
    let stats = machine.heap.stats();
    let edens = (stats.young_allocated_bytes / MIB as u64) * 2 / 3;
    assert!(stats.major_cycles > 0 && stats.minor_cycles < edens + 50, "{stats:?}");
}

pub fn pretenured_arrays_are_zeroed_and_fill_holes() {
    let mut machine = machine(48, false);
    let (slots, ints) = (20_000, machine.classes.ints);
    machine.new_at(0, machine.classes.objects, slots);
    let length = |stamp: usize| 100 + stamp * 7919 % 300;
    for stamp in 0..15 * slots {
        let array = machine.new_at_site(0, ints, length(stamp));
        for offset in [element(0), element(length(stamp) - 1)] {
            assert_eq!(read(array, offset), 0);
            write(array, offset, stamp as u32);
        }
        machine.store(
            machine.root(0),
            element(if stamp < slots { stamp } else { stamp * stamp % 100_003 % slots }),
            array.compressed(),
        );
        machine.poll();
    }
    assert_eq!(machine.heap.verify(&mut machine.roots), Ok(()));
    for array in (0..slots).filter_map(|slot| ObjRef::from_compressed(read(machine.root(0), element(slot)))) {
        let stamp = read(array, element(0));
        assert_eq!(read(array, element(length(stamp as usize) - 1)), stamp);
    }
    let stats = machine.heap.stats();
    assert!(stats.pretenured_bytes > 100 * MIB as u64 && stats.compactions == 0, "{stats:?}");
}
