//! The shared code fills every table entry with an address of its own.

use craton_abi::calls::{RuntimeCall, Stub};

#[test]
fn every_stub_is_defined_once_inside_the_code() {
    let base = 0x1000_0000;
    let code = craton_templates::generate(base);
    let mut slots: Vec<u32> = code.table.iter().map(|&(slot, _)| slot).collect();
    slots.sort_unstable();
    let expected = RuntimeCall::ALL.iter().map(|call| call.slot()).chain(Stub::ALL.iter().map(|stub| stub.slot()));
    assert_eq!(slots, expected.collect::<Vec<_>>());
    assert!(code.table.iter().all(|&(_, address)| (base..base + code.bytes.len() as u32).contains(&address)));
}
