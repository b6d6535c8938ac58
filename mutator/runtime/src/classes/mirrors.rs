//! Creates the `java.lang.Class` of a class, which also holds its statics and resolved constants.

use std::sync::atomic::Ordering;

use craton_classfile::ClassFile;
use craton_layout::object::{MIRROR_CLASS_OFFSET, MIRROR_REFERENCES_OFFSET, MIRROR_SIZE_OFFSET};
use craton_layout::{Access, Class, Ptr, Shape, root};
use craton_linker::MirrorLayout;

use crate::{Handle, JavaResult, Thread, offset, vm};

const CLASS: &str = "java/lang/Class";

/// What `Class.getModifiers` gives: a nested class has its own in the `InnerClasses` attribute.
pub(super) fn modifiers(file: &ClassFile<'_>) -> u16 {
    let mut rows = file.inner_classes();
    let own = rows.find(|row| row.inner_class != 0 && file.pool.class_name(row.inner_class) == file.name);
    own.map_or(file.access_flags, |row| row.access_flags) & !Access::SUPER.bits() & 0x7fff
}

pub(super) fn array_modifiers(element: Ptr<Class>) -> u16 {
    let visibility = Access::PUBLIC | Access::PRIVATE | Access::PROTECTED;
    Handle::mirror(element).get::<u16>(offset!(CLASS, "modifiers")) & visibility.bits()
        | (Access::ABSTRACT | Access::FINAL).bits()
}

impl Thread {
    /// The class must be enlisted before the next safepoint, as that is what keeps its mirror alive.
    pub(super) fn create_mirror(&self, class: Ptr<Class>, layout: MirrorLayout, modifiers: u16) -> JavaResult<()> {
        let own_class = (class.shape == Shape::Mirror).then_some(class);
        let mirror_class = own_class.or_else(|| root().boot_class(CLASS)).expect("java.lang.Class is loaded");
        let field = |name| mirror_class.field(name).expect("java.lang.Class has the field").offset;
        let size = mirror_class.instance_size + layout.extra_bytes;
        let mirror = self.allocate_with(size as usize, || {
            vm().heap.allocate_pinned(&self.block.heap, mirror_class, size as usize)
        })?;
        mirror.set(MIRROR_CLASS_OFFSET, class.address());
        mirror.set(MIRROR_SIZE_OFFSET, size);
        mirror.set(MIRROR_REFERENCES_OFFSET, layout.references);
        mirror.set(field("modifiers"), modifiers);
        mirror.set(field("primitive"), u8::from(class.is_primitive()));
        self.set_ref(mirror, field("classLoader"), self.loader_object(class.loader));
        self.set_ref(mirror, field("module"), self.module_object(class.module()));
        self.set_ref(mirror, field("componentType"), class.element.map(Handle::mirror));
        class.mirror.store(mirror.raw().compressed(), Ordering::Release);
        Ok(())
    }

    /// Gives mirrors to the supertypes of `java.lang.Class`, which has just been defined.
    pub(super) fn create_early_mirrors(&self) -> JavaResult<()> {
        for class in root().classes().filter(|class| class.mirror.load(Ordering::Relaxed) == 0) {
            // They have no statics, so there is at most one reference for each pool entry.
            let references = class.pool.entries.len() as u32;
            let layout = MirrorLayout { references, extra_bytes: (4 * references).next_multiple_of(8) };
            self.create_mirror(class, layout, super::class_file(class).map_or(0, |file| modifiers(&file)))?;
        }
        Ok(())
    }

    /// Keeps `value` in a fresh slot of the class's mirror, and gives the slot's address.
    pub(super) fn keep_constant(&self, class: Ptr<Class>, value: Option<Handle>) -> u64 {
        let mirror = Handle::mirror(class);
        let index = class.mirror_references_used.fetch_add(1, Ordering::Relaxed);
        assert!(index < mirror.get(MIRROR_REFERENCES_OFFSET), "{class} has no slot left for a constant");
        let offset = mirror.class().instance_size + 4 * index;
        self.set_ref(mirror, offset, value);
        mirror.raw().address() as u64 + u64::from(offset)
    }

    pub(super) fn kept_constant(&self, class: Ptr<Class>, address: u64) -> Option<Handle> {
        self.get_ref(Handle::mirror(class), (address - class.mirror().address() as u64) as u32)
    }
}
