//! Plants each kind of damage, and sees the verifier name it.

use craton_heap::{Cause, Damage};
use craton_layout::ObjRef;
use craton_mark::tables::{OBJECTS, WHITE};

use crate::machine::{Machine, config, read, write};

fn verify_with(machine: &mut Machine, object: ObjRef, offset: usize, value: u32) -> Result<(), Damage> {
    let intact = read(object, offset);
    write(object, offset, value);
    let result = machine.heap.verify(&mut machine.roots);
    write(object, offset, intact);
    assert_eq!(machine.heap.verify(&mut machine.roots), Ok(()));
    result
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

    WHITE.set_range(old.address()..slot);
    assert_eq!(machine.heap.verify(&mut machine.roots), Err(Damage::StaleMark(old.address())));
    OBJECTS.claim::<false>(old.address());
    assert_eq!(machine.heap.verify(&mut machine.roots), Err(Damage::Dangling { slot: 0, target: old.address() }));
}
