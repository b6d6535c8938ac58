//! The records of classes. A class's ID is that of its mirror.

use std::io::Write;

use craton_layout::{BasicType, Class, Field, FieldFlags, ObjRef, Ptr, root};
use craton_runtime::{Handle, Thread, offset};
use rustc_hash::FxHashMap;

use crate::records::{Bytes, Item, NO_TRACE, Record, Writer, value_bytes};

/// The name of the references that a mirror holds for the VM. They appear as statics, so that what they keep alive has
/// a path from a root.
const INTERNAL: &[u8] = b"<resolved_references>";

pub struct Classes {
    list: Vec<Ptr<Class>>,
    serials: FxHashMap<ObjRef, u32>,
}

/// Those that the class itself declares, without the VM's pointers.
pub fn instance_fields(class: Ptr<Class>) -> impl Iterator<Item = &'static Field> + Clone {
    let is_shown =
        |field: &&Field| field.basic_type == BasicType::Reference || !field.flags.contains(FieldFlags::INJECTED);
    class.fields.as_slice().iter().filter(|field| !field.is_static()).filter(is_shown)
}

/// The bytes of an instance's values in the dump.
pub fn instance_bytes(class: Ptr<Class>) -> u32 {
    class.lineage().flat_map(instance_fields).map(|field| value_bytes(field.basic_type) as u32).sum()
}

impl Classes {
    /// The mirrors of primitive types and of versions are dumped as instances.
    pub fn list() -> Classes {
        let list: Vec<_> =
            root().classes().filter(|class| !class.is_primitive() && class.version_of.is_none()).collect();
        Classes { serials: list.iter().map(|class| class.mirror()).zip(1..).collect(), list }
    }

    pub fn serial_of(&self, mirror: ObjRef) -> Option<u32> {
        self.serials.get(&mirror).copied()
    }

    pub fn write_names(&self, writer: &mut Writer<impl Write>) {
        writer.name(INTERNAL);
        for class in &self.list {
            writer.name(class.name.bytes());
            class.fields.iter().for_each(|field| _ = writer.name(field.name.bytes()));
        }
    }

    pub fn write_loads(&self, writer: &mut Writer<impl Write>) {
        for (class, serial) in self.list.iter().zip(1..) {
            let name = writer.name(class.name.bytes());
            let mut body = Bytes::default();
            writer.record(Record::LoadClass, body.u32(serial).object(Some(class.mirror())).u32(NO_TRACE).id(name));
        }
    }

    pub fn write_dumps(&self, writer: &mut Writer<impl Write>, thread: &Thread) {
        self.list.iter().for_each(|&class| thread.scope(|| write_dump(writer, thread, class)));
        for class in self.list.iter().filter(|class| !class.is_unloadable()) {
            writer.item(Item::ClassRoot).object(Some(class.mirror()));
        }
    }
}

fn write_dump(writer: &mut Writer<impl Write>, thread: &Thread, class: Ptr<Class>) {
    let mirror = class.mirror();
    let declared = class.fields.iter().filter(|field| field.is_static());
    let mut statics: Vec<_> = declared.map(|it| (writer.name(it.name.bytes()), it.basic_type, it.offset)).collect();
    let (internal, mut declared_offsets) = (writer.name(INTERNAL), statics.iter().map(|it| it.2).collect::<Vec<_>>());
    declared_offsets.sort_unstable();
    // SAFETY: nothing moves or changes while the world is stopped.
    unsafe {
        mirror.for_each_slot(&mirror.class(), |slot| {
            let offset = (slot as usize - mirror.address()) as u32;
            if *slot != 0 && declared_offsets.binary_search(&offset).is_err() {
                statics.push((internal, BasicType::Reference, offset));
            }
        });
    }
    statics.truncate(u16::MAX.into());
    let fields: Vec<_> = instance_fields(class).map(|it| (writer.name(it.name.bytes()), it.basic_type)).collect();

    let part = |offset| thread.get_ref(Handle::mirror(class), offset).map(Handle::raw);
    let item = writer.item(Item::Class);
    item.object(Some(mirror)).u32(NO_TRACE).object(class.superclass.map(|superclass| superclass.mirror()));
    item.object(part(offset!("java/lang/Class", "classLoader"))).object(part(offset!("java/lang/Class", "signers")));
    // Two reserved IDs follow, and no constant pool.
    item.object(part(offset!("java/lang/Class", "protectionDomain"))).id(0).id(0).u32(instance_bytes(class)).u16(0);
    item.u16(statics.len() as u16);
    for (name, basic_type, offset) in statics {
        // SAFETY: the mirror has such a value there.
        unsafe { item.id(name).basic_type(basic_type).value(mirror, offset as usize, basic_type) };
    }
    item.u16(fields.len() as u16);
    fields.into_iter().for_each(|(name, basic_type)| _ = item.id(name).basic_type(basic_type));
}
