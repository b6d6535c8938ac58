//! Which constants from the heap may be saved in code, and which the compiler should not take as constants at all.
//!
//! Invariant: of what the program has computed, no more is saved than a truth value, a small number or a length.

use craton_cache::{Key, Section, Session};
use craton_jit_protocol::{Object, Read};
use craton_layout::{BasicType, Class, ClassFlags, Field, LoaderKind, Ptr, root};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

/// Numbers of less than this size are flags, ordinals, counts and offsets.
const SMALL: u64 = 1000;
/// The JDK draws these at random in each run.
const RANDOM_FIELDS: [(&str, &str); 2] =
    [("java/util/ImmutableCollections", "SALT32L"), ("java/util/ImmutableCollections", "REVERSE")];

/// The field that is read; `None` for an element of an array, or a constant of a pool.
pub fn field_at(object: Object, offset: u32) -> Option<&'static Field> {
    let instance_field = |class: Ptr<Class>| {
        let mut fields = class.lineage().flat_map(|class| class.fields.as_slice());
        fields.find(|field| field.offset == offset && !field.is_static())
    };
    match object {
        Object::Other { class, .. } => instance_field(class),
        Object::Mirror(class) => (class.fields.as_slice().iter())
            .find(|field| field.offset == offset && field.is_static())
            .or_else(|| instance_field(root().boot_class("java/lang/Class")?)),
    }
}

pub fn is_small(basic_type: BasicType, bits: u64) -> bool {
    let size =
        if basic_type == BasicType::Long { (bits as i64).unsigned_abs() } else { (bits as i32).unsigned_abs().into() };
    if matches!(basic_type, BasicType::Float | BasicType::Double) { bits == 0 } else { size < SMALL }
}

fn is_of_jdk(class: Ptr<Class>) -> bool {
    let is_in_image = class.module().location.is_some_and(|location| location.starts_with(b"jrt:"));
    let is_base = class.loader.kind == LoaderKind::Boot && class.module().name.is_some();
    (is_base || is_in_image) && !class.flags.contains(ClassFlags::HIDDEN)
}

/// Whether the field holds what the JDK has computed for itself, such as an offset, a limit or a table.
pub fn is_jdk_state(field: &Field) -> bool {
    let class = field.class;
    let wraps_data = || {
        field.name == "value"
            || class.name == "java/lang/String"
            || class.flags.contains(ClassFlags::RECORD)
            || class.superclass.is_some_and(|parent| parent.name == "java/lang/invoke/BoundMethodHandle")
    };
    is_of_jdk(class) && (field.is_static() || !wraps_data())
}

pub fn may_save(field: &Field, bits: u64) -> bool {
    let is_character = field.basic_type == BasicType::Char;
    field.constant_value != 0 || is_jdk_state(field) || is_small(field.basic_type, bits) && !is_character
}

/// The fields of the JDK whose values have differed between runs, such as seeds, hash codes and addresses. The compiler
/// is not told those, so it loads them, and its code stays valid.
pub struct VaryingFields {
    key: Key,
    /// The identity of the class, and the offset.
    fields: Mutex<FxHashSet<(u128, u32)>>,
}

impl VaryingFields {
    pub fn read(session: &Session, key: Key) -> VaryingFields {
        let saved = session.get(Section::Profiles, key).and_then(|bytes| postcard::from_bytes(&bytes).ok());
        VaryingFields { key, fields: Mutex::new(saved.unwrap_or_default()) }
    }

    pub fn contains(&self, read: Read) -> bool {
        let Some(field) =
            (read.basic_type != BasicType::Reference).then(|| field_at(read.object, read.offset)).flatten()
        else {
            return false;
        };
        RANDOM_FIELDS.iter().any(|&(class, name)| field.name == name && field.class.name == class)
            || self.fields.lock().contains(&(field.class.identity, field.offset))
    }

    /// The field has `bits`, and had another value in an earlier run. A small number is a setting, which is worth a
    /// version of the code for each value.
    pub fn note_change(&self, session: &Session, field: &Field, bits: u64) {
        let mut fields = self.fields.lock();
        if is_jdk_state(field)
            && !is_small(field.basic_type, bits)
            && fields.insert((field.class.identity, field.offset))
        {
            session.put(Section::Profiles, self.key, &postcard::to_stdvec(&*fields).expect("numbers can be encoded"));
        }
    }
}
