//! Classes, with what the collector, type checks and dispatch read. The virtual table follows the record.
//!
//! Invariant: what is not atomic is fixed before the class is published. Interface tables are filled when the class
//! is linked, which is before it has instances.

use std::fmt;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};

use crate::{
    Access, BasicType, ConstantPool, Field, Link, Loader, Method, Module, ObjRef, Package, Ptr, Slice, Symbol,
};

/// Classes with fewer superclasses than this are found in `Class::display`.
pub const DISPLAY_DEPTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Shape {
    /// Also interfaces and primitive types, which have no instances.
    Instance,
    /// `java.lang.ref.Reference` and its subclasses. The referent is not among the class's references.
    Reference,
    /// `java.lang.Class`: each instance has a size and static references of its own.
    Mirror,
    ReferenceArray,
    PrimitiveArray,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ReferenceKind {
    None,
    Soft,
    Weak,
    Final,
    Phantom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum ClassState {
    Loaded,
    Linked,
    Initializing,
    Failed,
    Initialized,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct ClassFlags: u16 {
        const HIDDEN = 1 << 0;
        const RECORD = 1 << 1;
        /// `int.class` and the like; `element_type` says which.
        const PRIMITIVE = 1 << 2;
        /// Instances are registered for finalization, so only the runtime allocates them.
        const FINALIZER = 1 << 3;
        const CLONEABLE = 1 << 4;
        /// An interface that declares an instance method with a body.
        const DECLARES_DEFAULTS = 1 << 5;
        const SEALED = 1 << 6;
        /// Its bytecode is not verified.
        const TRUSTED = 1 << 7;
        /// Its mirror is no root, so the class can die.
        const UNLOADABLE = 1 << 8;
    }
}

/// Consecutive reference fields.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ReferenceRun {
    pub offset: u32,
    pub count: u32,
}

/// A supertype that is not in the display: an interface, a deep class, or an array of either.
#[derive(Default)]
#[repr(C)]
pub struct SecondarySlot {
    pub class: Option<Ptr<Class>>,
    /// For an interface of a concrete class: the implementations, each at the interface method's `table_offset`.
    pub methods: Link<Ptr<Method>>,
}

#[repr(C, align(64))]
pub struct Class {
    pub shape: Shape,
    /// Of an array or a primitive type; `Void` otherwise.
    pub element_type: BasicType,
    pub element_shift: u8,
    state: AtomicU8,
    /// In bytes, with the header; a multiple of 8.
    pub instance_size: u32,
    /// Bit `i` is set if an instance has a reference field at offset `4 * i`.
    pub reference_bits: u64,
    /// The reference fields at offsets from 256 on.
    pub far_references: Slice<ReferenceRun>,
    /// `instance_size` if generated code may allocate instances; else `SLOW_ALLOCATION`, which fits no buffer.
    pub allocation_size: u32,
    /// The `java.lang.Class`, which is old and never moves, as a compressed reference.
    pub mirror: AtomicU32,

    /// The superclasses by depth, and this class; `None` beyond.
    pub display: [Option<Ptr<Class>>; DISPLAY_DEPTH],
    /// `S` is a subtype of `T` if the word at `S + T.check_offset` is `T`. If it is not, `S` is a subtype only if
    /// `T.check_offset` is `SECONDARY_CHECK` and `T` is among the secondaries of `S`.
    pub check_offset: u32,
    /// This class itself.
    pub this: Option<Ptr<Class>>,
    /// The search for `T` starts `T.secondary_hash & secondary_mask` bytes into this table, and goes up to an empty
    /// slot without wrapping.
    pub secondaries: Slice<SecondarySlot>,
    pub secondary_mask: u32,
    pub secondary_hash: u32,
    /// The component type of an array, primitive or not.
    pub element: Option<Ptr<Class>>,
    pub array_class: Link<Class>,

    /// Internal, such as `java/lang/String` or `[I`; `int` for a primitive type.
    pub name: Symbol,
    /// `Object` for interfaces and arrays.
    pub superclass: Option<Ptr<Class>>,
    /// Those that the class names directly.
    pub interfaces: Slice<Ptr<Class>>,
    pub access: Access,
    pub flags: ClassFlags,
    pub reference_kind: ReferenceKind,
    is_unloaded: AtomicBool,
    pub major_version: u16,
    pub loader: Ptr<Loader>,
    pub package: Ptr<Package>,
    /// In class file order, then the injected ones.
    pub fields: Slice<Field>,
    /// In class file order.
    pub methods: Slice<Method>,
    pub pool: ConstantPool,
    /// The class file, which reflection parses again.
    pub bytes: Slice<u8>,
    pub source_file: Option<Symbol>,
    /// Where the fields of a subclass may start.
    pub fields_end: u32,
    pub vtable_length: u32,
    pub nest_host: Link<Class>,
    /// How many of the mirror's static references are in use; resolved constants take the next.
    pub mirror_references_used: AtomicU32,

    /// Linked subclasses, as a list through `next_sibling`.
    pub first_subclass: Link<Class>,
    pub next_sibling: Link<Class>,
    /// The only linked, concrete class that is a subtype of this interface or abstract class; this class itself once
    /// there are several.
    pub implementor: Link<Class>,
    /// The class defined before this one.
    pub previous: Link<Class>,

    /// Present if this is no class, but a *version* of one that an agent has redefined. A version has only a class
    /// file, its pool and methods, and a mirror for the pool's constants, which Java never sees.
    pub version_of: Option<Ptr<Class>>,
    /// The version that has replaced this class or version.
    pub next_version: Link<Class>,
    /// What retransformation starts from, where that is not `bytes`.
    pub retransformation_input: Link<Slice<u8>>,
    /// A hash of the class file and of the supertypes' identities, the same in every run. Classes that share it have
    /// the same code, layout and pool indices, but may be distinct classes.
    pub identity: u128,
}

impl Class {
    pub const SLOW_ALLOCATION: u32 = 1 << 30;
    pub const SECONDARY_CHECK: u32 = offset_of!(Class, this) as u32;
    /// Where the virtual table starts: 4-byte method addresses.
    pub const VTABLE_OFFSET: u32 = size_of::<Class>() as u32;
    /// Where generated code reads the `ClassState`.
    pub const STATE_OFFSET: u32 = offset_of!(Class, state) as u32;

    /// A class without supertypes, members or instances, for its definer to fill in.
    pub fn new(name: Symbol, loader: Ptr<Loader>, package: Ptr<Package>) -> Class {
        Class {
            shape: Shape::Instance,
            element_type: BasicType::Void,
            element_shift: 0,
            state: AtomicU8::new(ClassState::Loaded as u8),
            instance_size: crate::object::HEADER_BYTES,
            reference_bits: 0,
            far_references: Slice::EMPTY,
            allocation_size: Self::SLOW_ALLOCATION,
            mirror: AtomicU32::new(0),
            display: [None; DISPLAY_DEPTH],
            check_offset: Self::SECONDARY_CHECK,
            this: None,
            secondaries: Slice::EMPTY,
            secondary_mask: 0,
            secondary_hash: name.text_hash(),
            element: None,
            array_class: Link::default(),
            name,
            superclass: None,
            interfaces: Slice::EMPTY,
            access: Access::empty(),
            flags: ClassFlags::empty(),
            reference_kind: ReferenceKind::None,
            is_unloaded: AtomicBool::new(false),
            major_version: 0,
            loader,
            package,
            fields: Slice::EMPTY,
            methods: Slice::EMPTY,
            pool: ConstantPool::default(),
            bytes: Slice::EMPTY,
            source_file: None,
            fields_end: crate::object::HEADER_BYTES,
            vtable_length: 0,
            nest_host: Link::default(),
            mirror_references_used: AtomicU32::new(0),
            first_subclass: Link::default(),
            next_sibling: Link::default(),
            implementor: Link::default(),
            previous: Link::default(),
            version_of: None,
            next_version: Link::default(),
            retransformation_input: Link::default(),
            identity: 0,
        }
    }

    #[inline]
    pub fn state(&self) -> ClassState {
        use ClassState::{Failed, Initialized, Initializing, Linked, Loaded};
        [Loaded, Linked, Initializing, Failed, Initialized][usize::from(self.state.load(Ordering::Acquire))]
    }

    pub fn set_state(&self, state: ClassState) {
        self.state.store(state as u8, Ordering::Release);
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state.load(Ordering::Acquire) == ClassState::Initialized as u8
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        matches!(self.shape, Shape::ReferenceArray | Shape::PrimitiveArray)
    }

    pub fn is_unloadable(&self) -> bool {
        self.flags.contains(ClassFlags::UNLOADABLE)
    }

    /// Its mirror has been collected; the rest of the record stays readable.
    pub fn is_unloaded(&self) -> bool {
        self.is_unloaded.load(Ordering::Acquire)
    }

    pub fn set_unloaded(&self) {
        self.is_unloaded.store(true, Ordering::Release);
    }

    pub fn is_interface(&self) -> bool {
        self.access.contains(Access::INTERFACE)
    }

    pub fn is_primitive(&self) -> bool {
        self.flags.contains(ClassFlags::PRIMITIVE)
    }

    /// The type of a field that holds a value of this class.
    pub fn basic_type(&self) -> BasicType {
        if self.is_primitive() { self.element_type } else { BasicType::Reference }
    }

    #[inline]
    pub fn mirror(&self) -> ObjRef {
        ObjRef::from_compressed(self.mirror.load(Ordering::Acquire)).expect("a published class has a mirror")
    }

    pub fn module(&self) -> Ptr<Module> {
        self.package.module.get().expect("a package has a module")
    }

    /// The class itself, or the innermost element type of an array.
    pub fn base_element(&self) -> Ptr<Class> {
        self.element.map_or_else(|| Ptr::to(self), |element| element.base_element())
    }

    /// The class that this is a version of, or else this class.
    #[inline]
    pub fn original(&self) -> Ptr<Class> {
        self.version_of.unwrap_or(Ptr::to(self))
    }

    /// This class or version, then those that have replaced it.
    pub fn versions(&self) -> impl Iterator<Item = Ptr<Class>> + use<> {
        std::iter::successors(Some(Ptr::to(self)), |version| version.next_version.get())
    }

    pub fn newest_version(&self) -> Ptr<Class> {
        self.versions().last().unwrap_or(Ptr::to(self))
    }

    /// This class, then its superclasses.
    pub fn lineage(&self) -> impl Iterator<Item = Ptr<Class>> + use<> {
        std::iter::successors(Some(Ptr::to(self)), |class| class.superclass)
    }

    /// Whether this class or a superclass has the name in a class entry of `holder`. It loads nothing.
    pub fn may_be_subclass_of(&self, holder: &Class, index: u16) -> bool {
        holder.pool.text(index).is_some_and(|name| self.lineage().any(|class| class.name.bytes() == name))
    }

    /// Every interface that the class implements or extends, directly or not, in no order.
    pub fn all_interfaces(&self) -> impl Iterator<Item = Ptr<Class>> + use<> {
        self.secondaries.as_slice().iter().filter_map(|slot| slot.class).filter(|class| class.is_interface())
    }

    /// A field that this class declares.
    pub fn field(&self, name: &str) -> Option<Ptr<Field>> {
        self.fields.pointers().find(|field| field.name == name)
    }

    /// A method that this class declares.
    #[inline]
    pub fn method(&self, name: Symbol, descriptor: Symbol) -> Option<Ptr<Method>> {
        self.methods.iter().find(|method| method.name == name && method.descriptor == descriptor).map(Ptr::to)
    }

    pub fn vtable(&self) -> &'static [Ptr<Method>] {
        let start = (Ptr::to(self).address() + Self::VTABLE_OFFSET) as usize;
        // SAFETY: the definer of a class writes `vtable_length` methods after it before publishing it.
        unsafe { std::slice::from_raw_parts(start as *const Ptr<Method>, self.vtable_length as usize) }
    }

    #[inline]
    pub fn secondary(&self, supertype: Ptr<Class>) -> Option<&'static SecondarySlot> {
        let first = (supertype.secondary_hash & self.secondary_mask) as usize / size_of::<SecondarySlot>();
        let slots = self.secondaries.as_slice().get(first..)?;
        slots.iter().take_while(|slot| slot.class.is_some()).find(|slot| slot.class == Some(supertype))
    }

    #[inline]
    pub fn is_subtype_of(&self, supertype: Ptr<Class>) -> bool {
        if supertype.check_offset == Self::SECONDARY_CHECK {
            return self.this == Some(supertype) || self.secondary(supertype).is_some();
        }
        self.display[(supertype.check_offset as usize - offset_of!(Class, display)) / 4] == Some(supertype)
    }

    /// What a virtual or interface call of `method` runs on an instance of this class, which may be abstract.
    /// `None` if this class is no subtype of the method's, or has no interface tables (yet).
    pub fn select(&self, method: Ptr<Method>) -> Option<Ptr<Method>> {
        if !self.is_subtype_of(method.class) {
            return None;
        }
        if !method.is_dispatched() {
            return Some(method);
        }
        if !method.class.is_interface() {
            return self.vtable().get((method.table_offset - Self::VTABLE_OFFSET) as usize / 4).copied();
        }
        let table = self.secondary(method.class)?.methods.get()?;
        // SAFETY: the table has an entry for each dispatched method of the interface.
        Some(unsafe { *((table.address() + method.table_offset) as usize as *const Ptr<Method>) })
    }

    /// Visits the offset of each reference field of an instance.
    #[inline]
    pub fn for_each_reference_offset(&self, mut visit: impl FnMut(u32)) {
        let mut bits = self.reference_bits;
        while bits != 0 {
            visit(bits.trailing_zeros() * 4);
            bits &= bits - 1;
        }
        for run in self.far_references.iter() {
            (0..run.count).for_each(|index| visit(run.offset + 4 * index));
        }
    }
}

/// The name that `Class.getName` gives. A hidden class's internal name has `+` before its suffix.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = self.name.to_string().replace('/', ".");
        if self.base_element().flags.contains(ClassFlags::HIDDEN)
            && let Some(plus) = name.rfind('+')
        {
            name.replace_range(plus..=plus, "/");
        }
        name.fmt(f)
    }
}
