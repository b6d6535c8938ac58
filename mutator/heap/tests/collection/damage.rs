//! Plants each kind of damage, and sees the verifier name it.

use std::sync::atomic::Ordering::Relaxed;

use craton_heap::{Cause, Damage};
use craton_layout::ObjRef;
use craton_layout::address_map::OLD_SPACE;
use craton_mark::tables::{MARKED_LINES, OBJECTS, POINTING_CARDS, WHITE, populated};

use crate::machine::{Machine, config, read, write};

fn verify_with(machine: &mut Machine, object: ObjRef, offset: usize, value: u32) -> Result<(), Damage> {
    let intact = read(object, offset);
    write(object, offset, value);
    let result = machine.heap.verify(&mut machine.roots);
    write(object, offset, intact);
    assert_eq!(machine.heap.verify(&mut machine.roots), Ok(()));
    result
}

pub fn the_verifier_finds_memory_that_is_free_twice() {
    let mut machine = Machine::new(config(64));
    while machine.roots.local.lasting_top.get() < OLD_SPACE.start {
        let node = machine.new_at_site(0, machine.classes.pair, 0);
        write(node, 8, std::mem::replace(&mut machine.roots.strong[0], node.compressed()));
    }
    // Retiring the buffer frees its rest, which now runs on into the free memory behind it.
    machine.roots.local.lasting_end.update(|end| end + 4096);
    assert!(matches!(machine.heap.verify(&mut machine.roots), Err(Damage::FreeTwice(_))));
}

pub fn the_verifier_finds_each_kind_of_damage() {
    let mut machine = Machine::new(config(16));
    let (pair, ints) = (machine.classes.pair, machine.classes.ints);
    machine.new_at(0, pair, 0);
    machine.new_at(1, ints, 10);
    machine.collect(Cause::Explicit);
    let (young, old, array) = (machine.new_at(2, pair, 0), machine.root(0), machine.root(1));
    let slot = old.address() + 8;

    assert_eq!(verify_with(&mut machine, old, 0, 64), Err(Damage::Header(old.address())));
    assert_eq!(verify_with(&mut machine, young, 0, ints.address() + 64), Err(Damage::Header(young.address())));
    assert_eq!(verify_with(&mut machine, array, 8, 1000), Err(Damage::Overlap(array.address())));
    let target = array.address() + 8;
    assert_eq!(verify_with(&mut machine, old, 8, array.compressed() + 1), Err(Damage::Dangling { slot, target }));
    assert_eq!(verify_with(&mut machine, old, 8, young.compressed()), Err(Damage::CleanCard { slot }));

    let first = old.address().min(array.address()) & !511;
    MARKED_LINES.set_range(first..slot);
    assert_eq!(machine.heap.verify(&mut machine.roots), Err(Damage::StaleMark(first)));
    MARKED_LINES.clear_range(first..slot);
    POINTING_CARDS.set_range(first..slot);
    assert_eq!(machine.heap.verify(&mut machine.roots), Err(Damage::StaleMark(first)));
    POINTING_CARDS.clear_range(first..slot);

    populated(first).store(0, Relaxed);
    assert_eq!(machine.heap.verify(&mut machine.roots), Err(Damage::Unfindable(first)));
    populated(first).store(1, Relaxed);

    // An object in free memory.
    let free = ObjRef::from_address(first + 4096).unwrap();
    write(free, 0, pair.address());
    OBJECTS.set_range(free.address()..free.address() + 8);
    assert_eq!(machine.heap.verify(&mut machine.roots), Err(Damage::Overlap(free.address())));
    OBJECTS.claim::<false>(free.address());

    WHITE.set_range(old.address()..slot);
    assert_eq!(machine.heap.verify(&mut machine.roots), Err(Damage::StaleMark(old.address())));
    OBJECTS.claim::<false>(old.address());
    assert_eq!(machine.heap.verify(&mut machine.roots), Err(Damage::Dangling { slot: 0, target: old.address() }));
}
