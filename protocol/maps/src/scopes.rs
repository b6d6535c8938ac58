//! Debug data: the scopes of sites. Methods, live values, lists of those, and kinds of site are each stored once.

use craton_abi::code::{OptimizedMaps, Scope, SlotValue};
use craton_layout::profile::Trap;
use craton_layout::{Method, Ptr};
use serde::{Deserialize, Serialize};

use crate::dictionary::Dictionary;
use crate::{Malformed, Tables};

#[derive(Serialize, Deserialize)]
pub struct DebugData {
    values: Vec<SlotValue>,
    /// Of numbers in `values`.
    lists: Vec<Vec<u32>>,
    scopes: Vec<PackedScope>,
    kinds: Vec<SiteKind>,
    /// The number of the kind, and the step from the scope of the site before. Scopes count from 1, and 0 is none.
    sites: Vec<(u32, i32)>,
}

#[derive(Serialize, Deserialize)]
struct PackedScope {
    method: u32,
    bci: u16,
    stack_depth: u16,
    /// How many scopes back the caller is; 0 for none.
    caller: u32,
    list: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct SiteKind {
    in_call: bool,
    trap: Option<Trap>,
    landing_pad: Option<u32>,
}

/// Also gives the methods that the scopes number.
pub fn pack(maps: &OptimizedMaps) -> (DebugData, Box<[Ptr<Method>]>) {
    let (mut methods, mut values, mut lists) = (Dictionary::default(), Dictionary::default(), Dictionary::default());
    let mut list = Vec::new();
    let scopes = (0..).zip(&maps.scopes).map(|(index, scope): (u32, _)| {
        let &Scope { method, bci, stack_depth, caller, values: ref range } = scope;
        list.clear();
        list.extend(maps.values[range.start as usize..range.end as usize].iter().map(|value| values.number(value)));
        let (method, list) = (methods.number(&method), lists.number(&list[..]));
        PackedScope { method, bci, stack_depth, caller: caller.map_or(0, |caller| index - caller), list }
    });
    let scopes = scopes.collect();
    let (mut kinds, mut last_scope) = (Dictionary::default(), 0);
    let sites = maps.sites.iter().map(|site| {
        let kind = kinds.number(&SiteKind { in_call: site.in_call, trap: site.trap, landing_pad: site.landing_pad });
        let scope = site.scope.map_or(0, |scope| scope as i32 + 1);
        (kind, scope - std::mem::replace(&mut last_scope, scope))
    });
    let sites = sites.collect();
    let debug = DebugData { values: values.entries, lists: lists.entries, scopes, kinds: kinds.entries, sites };
    (debug, methods.entries.into())
}

fn entry<T: Clone>(entries: &[T], number: u32) -> Result<T, Malformed> {
    entries.get(number as usize).cloned().ok_or(Malformed)
}

/// `tables` has its sites already.
pub fn unpack(packed: DebugData, methods: &[Ptr<Method>], tables: &mut Tables) -> Result<(), Malformed> {
    let mut values = Vec::with_capacity(packed.lists.iter().map(Vec::len).sum());
    let mut ranges = Vec::with_capacity(packed.lists.len());
    for list in packed.lists {
        let start = values.len() as u32;
        for number in list {
            values.push(entry(&packed.values, number)?);
        }
        ranges.push(start..values.len() as u32);
    }
    let mut scopes = Vec::with_capacity(packed.scopes.len());
    for (index, PackedScope { method, bci, stack_depth, caller, list }) in (0u32..).zip(packed.scopes) {
        let caller = Some(index.checked_sub(caller).ok_or(Malformed)?).filter(|&caller| caller != index);
        let (method, values) = (entry(methods, method)?, entry(&ranges, list)?);
        scopes.push(Scope { method, bci, stack_depth, caller, values });
    }
    (tables.scopes, tables.values) = (scopes.into(), values.into());
    if packed.sites.len() != tables.sites.len() {
        return Err(Malformed);
    }
    let mut scope = 0u32;
    for (site, (kind, step)) in tables.sites.iter_mut().zip(packed.sites) {
        let SiteKind { in_call, trap, landing_pad } = entry(&packed.kinds, kind)?;
        scope = scope.wrapping_add_signed(step);
        (site.scope, site.in_call, site.trap, site.landing_pad) = (scope.checked_sub(1), in_call, trap, landing_pad);
    }
    Ok(())
}
