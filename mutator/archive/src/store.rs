//! Which blocks of the cache hold what.
//!
//! | Key | Section | Holds |
//! |---|---|---|
//! | Of a class | `Code` | Its `Shelf` |
//! | | `Profiles` | Its `ClassProfiles` |
//! | Of the content of a version | `Code` | Its `Record` |
//! | | `RootMaps`, `Debug` | Its packed maps |
//! | | `Names` | Its tier and method, for `craton inspect` |

use craton_cache::{Key, Section, Session};
use craton_jit_protocol::Task;
use craton_maps::PackedMethod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::profiles::ClassProfiles;
use crate::record::Record;
use crate::roster::ClassId;
use crate::shelf::Shelf;

/// Smaller code is of no interest to a reader who looks for the largest.
const MIN_NAMED_BYTES: usize = 1024;

pub struct Store {
    pub session: &'static Session,
    variant: Key,
    pub has_code: bool,
}

impl Store {
    pub fn new(session: &'static Session, variant: &[u8]) -> Store {
        Store { session, variant: Key::of(&[variant, &processor_features()]), has_code: session.has_any(Section::Code) }
    }

    pub fn varying_key(&self) -> Key {
        self.variant.and(b"varying fields")
    }

    fn class_key(&self, id: ClassId) -> Key {
        self.variant.and(&id.0.to_le_bytes())
    }

    fn get<T: DeserializeOwned>(&self, section: Section, id: ClassId) -> Option<T> {
        postcard::from_bytes(&self.session.get(section, self.class_key(id))?).ok()
    }

    fn put(&self, section: Section, id: ClassId, value: &impl Serialize) {
        let bytes = postcard::to_stdvec(value).expect("plain data can be encoded");
        self.session.put(section, self.class_key(id), &bytes);
    }

    pub fn shelf(&self, id: ClassId) -> Option<Shelf> {
        self.get(Section::Code, id)
    }

    pub fn put_shelf(&self, id: ClassId, shelf: &Shelf) {
        self.put(Section::Code, id, shelf);
    }

    pub fn profiles(&self, id: ClassId) -> Option<ClassProfiles> {
        self.get(Section::Profiles, id)
    }

    pub fn put_profiles(&self, id: ClassId, profiles: &ClassProfiles) {
        self.put(Section::Profiles, id, profiles);
    }

    pub fn record(&self, key: Key) -> Option<Record> {
        Record::decode(self.session.get(Section::Code, key)?)
    }

    /// Gives the code of a record the bytes of its maps.
    pub fn add_maps(&self, key: Key, compiled: &mut PackedMethod) -> Option<()> {
        compiled.maps.roots = self.session.get(Section::RootMaps, key)?.into();
        if compiled.outline.optimized().is_some() {
            compiled.maps.debug = self.session.get(Section::Debug, key)?.into();
        }
        Some(())
    }

    pub fn put_code(&self, task: Task, mut record: Record) -> Key {
        let maps = &mut record.compiled.maps;
        let (roots, debug) = (std::mem::take(&mut maps.roots), std::mem::take(&mut maps.debug));
        let record = record.encode();
        let key = Key::of(&[&record, &roots, &debug]);
        self.session.put(Section::Code, key, &record);
        self.session.put(Section::RootMaps, key, &roots);
        if !debug.is_empty() {
            self.session.put(Section::Debug, key, &debug);
        }
        if record.len() >= MIN_NAMED_BYTES {
            self.session.put(Section::Names, key, task.to_string().as_bytes());
        }
        key
    }
}

/// All that the processor says of its instruction sets, so that no use of one by the compiler can be overlooked.
fn processor_features() -> Vec<u8> {
    use std::arch::x86_64::__cpuid_count as cpuid;
    let (basic, extended) = (cpuid(1, 0), cpuid(0x8000_0001, 0));
    // The system may have switched off the wide registers of a processor that has them.
    let enabled = [is_x86_feature_detected!("avx"), is_x86_feature_detected!("avx512f")].map(u32::from);
    let mut words = [&[basic.ecx, basic.edx, extended.ecx][..], &enabled].concat();
    if cpuid(0, 0).eax >= 7 {
        let later = cpuid(7, 0);
        words.extend([later.ebx, later.ecx, cpuid(7, 1).eax]);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
