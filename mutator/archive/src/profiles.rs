//! Saves the profiles and traps of a class's methods, and adds them to those of a later run.
//!
//! A method that runs as saved code, or only inlined in such, counts nothing. Its saved profile is then all that the
//! compiler has when it meets the method again.
//!
//! Invariant: a profile only guides guesses that the code checks, so a wrong one costs speed alone.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use craton_layout::profile::{SiteKind, TYPE_ROWS, Trap};
use craton_layout::{Bci, Class, Method, Ptr};
use serde::{Deserialize, Serialize};

use crate::roster::{ClassName, Roster};

/// Counts are halved when one exceeds this, as they add up over runs.
const MAX_COUNT: u32 = 1 << 28;
/// To the compiler, an entry that has trapped and is still unresolved never resolves. That holds only within a run.
const LASTING_TRAPS: u16 = !(1 << Trap::Unresolved as u8);

#[derive(Default, Serialize, Deserialize)]
pub struct ClassProfiles {
    classes: Vec<ClassName>,
    methods: Vec<MethodProfile>,
}

#[derive(Default, Serialize, Deserialize)]
struct MethodProfile {
    index: u16,
    entries: u32,
    /// As in `Profile`, but a class is one more than its index in `classes`.
    cells: Vec<u32>,
    /// Each bci with its `Trap` bits.
    traps: Vec<(u16, u16)>,
}

/// A saved count of a class, which can be added once that class is loaded.
pub struct Row {
    pub method: Ptr<Method>,
    bci: Bci,
    class: ClassName,
    count: u32,
}

fn add(cell: &AtomicU32, count: u32) {
    if count != 0 {
        cell.store(cell.load(Relaxed).saturating_add(count), Relaxed);
    }
}

impl ClassProfiles {
    pub fn of(class: Ptr<Class>, roster: &mut Roster) -> ClassProfiles {
        let mut profiles = ClassProfiles::default();
        for (index, method) in (0..=u16::MAX).zip(class.methods.pointers()) {
            let mut saved = MethodProfile { index, ..MethodProfile::default() };
            if let Some(traps) = method.state().traps.get() {
                let bits = (0..=u16::MAX).zip(traps.iter().map(|bits| bits.load(Relaxed) & LASTING_TRAPS));
                saved.traps = bits.filter(|&(_, bits)| bits != 0).collect();
            }
            profiles.copy_counts(method, &mut saved, roster);
            if saved.entries != 0 || !saved.traps.is_empty() || saved.cells.iter().any(|&cell| cell != 0) {
                profiles.methods.push(saved);
            }
        }
        profiles
    }

    fn copy_counts(&mut self, method: Ptr<Method>, saved: &mut MethodProfile, roster: &mut Roster) {
        let Some(profile) = method.state().profile.get() else { return };
        saved.entries = profile.entries.load(Relaxed);
        saved.cells = profile.cells.iter().map(|cell| cell.load(Relaxed)).collect();
        let mut rows = Vec::new();
        for site in profile.sites.iter().filter(|site| site.kind == SiteKind::Types) {
            let first = site.first_cell as usize;
            if saved.cells[first] == 0 {
                continue;
            }
            saved.cells[first..first + 2 * TYPE_ROWS].fill(0);
            let counts = profile.types_at(site.bci.into()).unwrap_or_default().classes;
            for (cell, (class, count)) in (first..).step_by(2).zip(counts) {
                let name = roster.name_of(class);
                let counter = if name.is_some() { cell + 1 } else { first + 2 * TYPE_ROWS };
                saved.cells[counter] = saved.cells[counter].saturating_add(count);
                rows.extend(name.map(|name| (cell, name)));
            }
        }
        if saved.cells.iter().chain([&saved.entries]).any(|&count| count > MAX_COUNT) {
            saved.cells.iter_mut().chain([&mut saved.entries]).for_each(|count| *count = count.div_ceil(2));
        }
        for (cell, name) in rows {
            let index = self.classes.iter().position(|&known| known == name).unwrap_or(self.classes.len());
            self.classes.extend((index == self.classes.len()).then_some(name));
            saved.cells[cell] = index as u32 + 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.methods.is_empty()
    }

    /// Adds all but the counts of classes, which go to `rows`.
    pub fn restore(&self, class: Ptr<Class>, rows: &mut Vec<Row>) {
        for saved in &self.methods {
            let Some(method) = class.methods.get(usize::from(saved.index)).map(Ptr::to) else { continue };
            for &(bci, bits) in saved.traps.iter().filter(|&&(bci, _)| usize::from(bci) < method.code.len()) {
                method.record_traps(bci.into(), bits);
            }
            if saved.entries != 0 || !saved.cells.is_empty() {
                self.restore_counts(method, saved, rows);
            }
        }
    }

    fn restore_counts(&self, method: Ptr<Method>, saved: &MethodProfile, rows: &mut Vec<Row>) {
        let profile = craton_templates::allocate_profile(method);
        if profile.cells.len() != saved.cells.len() {
            return;
        }
        add(&profile.entries, saved.entries);
        let mut counts = saved.cells.clone();
        for site in profile.sites.iter().filter(|site| site.kind == SiteKind::Types) {
            for row in counts[site.first_cell as usize..][..2 * TYPE_ROWS].chunks_exact_mut(2) {
                let class = row[0].checked_sub(1).and_then(|index| self.classes.get(index as usize));
                rows.extend(class.map(|&class| Row { method, bci: site.bci.into(), class, count: row[1] }));
                row.fill(0);
            }
        }
        profile.cells.iter().zip(counts).for_each(|(cell, count)| add(cell, count));
    }
}

impl Row {
    /// Returns false if the class is not loaded.
    pub fn restore(&self, roster: &Roster) -> bool {
        let Some(class) = roster.find_named(self.class).map(Ptr::address) else { return false };
        if let Some((_, cells)) = self.method.state().profile.get().and_then(|profile| profile.cells_at(self.bci)) {
            let claims = |cell: &usize| {
                cells[*cell].compare_exchange(0, class, Relaxed, Relaxed).err().is_none_or(|other| other == class)
            };
            let row = (0..2 * TYPE_ROWS).step_by(2).find(claims);
            add(&cells[row.map_or(2 * TYPE_ROWS, |cell| cell + 1)], self.count);
        }
        true
    }
}
