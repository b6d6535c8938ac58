//! Gives classes names that mean the same in every run.
//!
//! A name covers all that compiled code can tell about a class: its bytes, the kind of its loader, and the names of its
//! supertypes. Twins, such as one class in two loaders, are numbered in the order of their definition.
//!
//! Invariant: at any time a name stands for at most one class, and a class has at most one name. Classes thus stand in
//! the same relations as those that had their names in another run.

use craton_cache::Key;
use craton_layout::{Class, ClassFlags, Ptr, root};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Further twins get no name.
const MAX_TWINS: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ClassId(#[serde(with = "postcard::fixint::le")] pub u64);

/// Names array classes too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ClassName {
    pub base: ClassId,
    pub dimensions: u8,
}

#[derive(Default)]
pub struct Roster {
    ids: FxHashMap<Ptr<Class>, ClassId>,
    classes: FxHashMap<ClassId, Ptr<Class>>,
    /// Where `catch_up` last began.
    newest: Option<Ptr<Class>>,
    /// Classes that have got their names, for whoever wants to take them.
    pub arrivals: Vec<Ptr<Class>>,
}

impl Roster {
    /// Names the classes that have been defined since the last call, the oldest first.
    pub fn catch_up(&mut self) {
        let mut new: Vec<_> = root().classes().take_while(|&class| Some(class) != self.newest).collect();
        let Some(&newest) = new.first() else { return };
        if self.newest.replace(newest).is_none() {
            new.extend(root().basic_classes.iter().filter_map(|class| class.get()));
        }
        new.into_iter().rev().filter(|class| !class.is_array()).for_each(|class| _ = self.id_of(class));
    }

    /// The class is no array.
    pub fn id_of(&mut self, class: Ptr<Class>) -> Option<ClassId> {
        if let Some(&id) = self.ids.get(&class) {
            return Some(id);
        }
        if class.is_unloaded() || class.version_of.is_some() {
            return None;
        }
        let first = self.hash(class)?;
        let mut ids = (0..MAX_TWINS).map(|twin| ClassId(first.wrapping_add(twin)));
        let id = ids.find(|id| !self.classes.contains_key(id))?;
        self.ids.insert(class, id);
        self.classes.insert(id, class);
        self.arrivals.push(class);
        Some(id)
    }

    fn hash(&mut self, class: Ptr<Class>) -> Option<u64> {
        let mut bytes = vec![class.loader.kind as u8];
        bytes.extend(class.flags.bits().to_le_bytes());
        // Which methods override which depends on the run-time packages.
        bytes.extend(class.lineage().map(|ancestor| u8::from(ancestor.package == class.package)));
        for &supertype in class.superclass.iter().chain(class.interfaces.iter()) {
            bytes.extend(self.id_of(supertype)?.0.to_le_bytes());
        }
        // This hash of the name differs between runs for a hidden class.
        if class.check_offset == Class::SECONDARY_CHECK {
            bytes.extend(class.secondary_hash.to_le_bytes());
        }
        Some(Key(class.identity).and(&bytes).0 as u64)
    }

    pub fn name_of(&mut self, class: Ptr<Class>) -> Option<ClassName> {
        let base = class.base_element();
        let dimensions = std::iter::successors(class.element, |array| array.element).count() as u8;
        if dimensions > 0 && base.flags.contains(ClassFlags::HIDDEN) {
            return None;
        }
        Some(ClassName { base: self.id_of(base)?, dimensions })
    }

    pub fn find(&self, id: ClassId) -> Option<Ptr<Class>> {
        self.classes.get(&id).copied()
    }

    /// `None` also if the array class has not been made yet.
    pub fn find_named(&self, name: ClassName) -> Option<Ptr<Class>> {
        (0..name.dimensions).try_fold(self.find(name.base)?, |element, _| element.array_class.get())
    }

    pub fn forget(&mut self, unloaded: &[Ptr<Class>]) {
        for class in unloaded {
            self.ids.remove(class).and_then(|id| self.classes.remove(&id));
        }
        self.newest.take_if(|class| class.is_unloaded());
        self.arrivals.retain(|class| !class.is_unloaded());
    }
}
