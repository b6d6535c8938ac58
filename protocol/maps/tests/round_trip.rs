//! Each site of random maps unpacks to what was packed, and damaged bytes never panic.

use craton_abi::code::{BaselineMaps, Location, OptimizedMaps, Scope, Site, Slot, SlotValue, Tier, Value};
use craton_layout::profile::Trap;
use craton_layout::{Kind, Ptr};
use craton_maps::{Tables, pack};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// Mostly small, so that sets repeat.
fn word() -> impl Strategy<Value = u16> {
    prop_oneof![4 => 0..3u16, 1 => any::<u16>(), 1 => Just(u16::MAX)]
}

fn location() -> impl Strategy<Value = Location> {
    prop_oneof![
        (0..16u8).prop_map(Location::Register),
        (0..16u8).prop_map(Location::WideRegister),
        word().prop_map(Location::Stack),
        word().prop_map(Location::WideStack),
    ]
}

fn slot_value() -> impl Strategy<Value = SlotValue> {
    let slot = prop_oneof![word().prop_map(Slot::Local), word().prop_map(Slot::Operand), Just(Slot::ElidedLock)];
    let value =
        prop_oneof![word().prop_map(|word| Value::Stack(Kind::Long, word)), any::<i16>().prop_map(Value::Small)];
    (slot, value).prop_map(|(slot, value)| SlotValue { slot, value })
}

fn append<T>(pool: &mut Vec<T>, run: Vec<T>) -> std::ops::Range<u32> {
    let start = pool.len() as u32;
    pool.extend(run);
    start..pool.len() as u32
}

fn optimized_maps() -> impl Strategy<Value = OptimizedMaps> {
    let scope = (1..4u32, word(), word(), option::of(any::<Index>()), vec(slot_value(), 0..4));
    let trap = option::of(prop_oneof![Just(Trap::Null), Just(Trap::Speculation)]);
    let site = (word(), vec(location(), 0..5), option::of(any::<Index>()), any::<bool>(), trap, option::of(0..3u32));
    (vec(scope, 1..12), vec(site, 0..24)).prop_map(|(scopes, sites)| {
        let (mut maps, mut offset) = (OptimizedMaps::default(), 0);
        for (index, (method, bci, stack_depth, caller, values)) in scopes.into_iter().enumerate() {
            // SAFETY: the pointer is only compared.
            let method = unsafe { Ptr::from_address(0x2000_0000 + 64 * method) }.unwrap();
            let caller = caller.filter(|_| index > 0).map(|caller| caller.index(index) as u32);
            maps.scopes.push(Scope { method, bci, stack_depth, caller, values: append(&mut maps.values, values) });
        }
        for (gap, roots, scope, in_call, trap, landing_pad) in sites {
            offset += 1 + u32::from(gap);
            let (references, scope) =
                (append(&mut maps.references, roots), scope.map(|scope| scope.index(maps.scopes.len()) as u32));
            maps.sites.push(Site { offset, references, scope, in_call, trap, landing_pad });
        }
        maps
    })
}

/// All that the runtime can learn at each site, without the indices.
fn meaning(maps: &Tables) -> Vec<String> {
    let describe = |site: &Site| {
        let roots = &maps.references[site.references.start as usize..site.references.end as usize];
        let mut roots: Vec<_> = roots.iter().map(|root| format!("{root:?}")).collect();
        roots.sort();
        let at = |index: Option<u32>| index.map(|index| &maps.scopes[index as usize]);
        let scopes = std::iter::successors(at(site.scope), |scope| at(scope.caller)).map(|scope| {
            let values = &maps.values[scope.values.start as usize..scope.values.end as usize];
            (scope.method, scope.bci, scope.stack_depth, values)
        });
        format!("{:?}", (site.offset, roots, scopes.collect::<Vec<_>>(), site.in_call, site.trap, site.landing_pad))
    };
    maps.sites.iter().map(describe).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn each_site_keeps_its_roots_and_scopes(maps in optimized_maps()) {
        let (outline, packed) = pack(Tier::Optimized(maps.clone()));
        let (sites, references) = (maps.sites.into(), maps.references.into());
        let plain = Tables { sites, references, scopes: maps.scopes.into(), values: maps.values.into(), calls: [].into() };
        prop_assert_eq!(meaning(&packed.unpack(&outline).unwrap()), meaning(&plain));
    }

    #[test]
    fn each_call_keeps_its_bci(calls in vec((any::<u32>(), word()), 0..20)) {
        let (outline, packed) = pack(Tier::Baseline(BaselineMaps { calls: calls.clone(), entries: Vec::new() }));
        prop_assert_eq!(packed.unpack(&outline).unwrap().calls.into_vec(), calls);
    }

    #[test]
    fn a_cut_is_refused_and_a_changed_byte_takes_bounded_memory(maps in optimized_maps(), place: Index, byte: u8) {
        let (outline, sound) = pack(Tier::Optimized(maps));
        let (mut cut, mut changed) = (sound.clone(), sound.clone());
        cut.debug = sound.debug[..place.index(sound.debug.len())].into();
        prop_assert!(cut.unpack(&outline).is_err());
        changed.roots[place.index(sound.roots.len())] = byte;
        let unpacked = changed.unpack(&outline).unwrap_or_default();
        prop_assert!(unpacked.references.len() + unpacked.sites.len() <= sound.roots.len());
    }
}
