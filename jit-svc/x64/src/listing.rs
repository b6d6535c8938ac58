//! Shows optimized code as text, with its relocations and sites.

use std::fmt::Write;

use craton_abi::code::{CompiledMethod, Target, Tier};
use craton_assembler::disassemble;

pub fn listing(compiled: &CompiledMethod) -> String {
    let maps = if let Tier::Optimized(maps) = &compiled.tier { Some(maps) } else { None };
    let mut relocations = compiled.relocations.iter().peekable();
    let lines = disassemble(&compiled.code);
    let mut text = String::new();
    for (index, (start, instruction)) in lines.iter().enumerate() {
        let end = lines.get(index + 1).map_or(compiled.code.len() as u32, |next| next.0);
        let mut notes = Vec::new();
        while let Some(relocation) = relocations.next_if(|relocation| relocation.offset < end) {
            notes.push(match relocation.target {
                Target::Class(class) => class.to_string(),
                Target::Method(method) => method.to_string(),
                Target::Mirror(class) => format!("mirror of {class}"),
                other => format!("{other:?}"),
            });
        }
        if let Some(maps) = maps {
            if let Ok(fault) = maps.null_faults.binary_search_by_key(start, |fault| fault.0) {
                notes.push(format!("null: {:#x}", maps.null_faults[fault].1));
            }
            if let Ok(site) = maps.sites.binary_search_by_key(&end, |site| site.offset) {
                let site = &maps.sites[site];
                let scope = site.scope.map(|scope| &maps.scopes[scope as usize]);
                notes.extend(scope.map(|scope| format!("{}@{}", scope.method.name, scope.bci)));
                notes.extend(site.trap.map(|trap| format!("{trap:?}")));
                notes.extend(site.landing_pad.map(|pad| format!("catch: {pad:#x}")));
                notes.push(format!(
                    "{:?}",
                    &maps.references[site.references.start as usize..site.references.end as usize]
                ));
            }
        }
        let separator = if notes.is_empty() { "" } else { "  ; " };
        let _ = writeln!(text, "{start:#6x}  {instruction}{separator}{}", notes.join(", "));
    }
    text
}
