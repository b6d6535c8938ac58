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
use craton_maps::Packed;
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
        Store { session, variant: Key::of(&[variant]), has_code: session.has_any(Section::Code) }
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
        Record::decode(&self.session.get(Section::Code, key)?)
    }

    pub fn maps(&self, task: Task, key: Key) -> Option<Packed> {
        let debug =
            if matches!(task, Task::Baseline(_)) { Vec::new() } else { self.session.get(Section::Debug, key)? };
        Some(Packed { roots: self.session.get(Section::RootMaps, key)?.into(), debug: debug.into() })
    }

    pub fn put_code(&self, task: Task, record: Record, maps: &Packed) -> Key {
        let record = record.encode();
        let key = Key::of(&[&record, &maps.roots, &maps.debug]);
        self.session.put(Section::Code, key, &record);
        self.session.put(Section::RootMaps, key, &maps.roots);
        if !maps.debug.is_empty() {
            self.session.put(Section::Debug, key, &maps.debug);
        }
        if record.len() >= MIN_NAMED_BYTES {
            self.session.put(Section::Names, key, task.to_string().as_bytes());
        }
        key
    }
}
